"""The versioned container behind weights, samples and shape libraries."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pointscene_core.errors import InputError
from pointscene_core.files.whole import write_whole


def write_arrays(
    path: Path, kind: str, version: int, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]
) -> None:
    """Write the file that `pack_arrays` makes."""
    write_whole(path, pack_arrays(kind, version, arrays, header))


def pack_arrays(kind: str, version: int, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> bytes:
    """A safetensors file whose metadata holds its kind, format version and `header` as JSON."""
    metadata = {"pointscene": json.dumps({"kind": kind, "format": version, **header})}
    return save({name: np.asarray(a, order="C") for name, a in arrays.items()}, metadata)


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and header of a file from `write_arrays`. Other kinds, and formats past `version`, are refused."""
    with _opened(path, kind, version) as (file, header):
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118 (not a dict)


def read_header(path: Path, kind: str, version: int) -> dict[str, Any]:
    """`read_arrays` without the arrays."""
    with _opened(path, kind, version) as (_, header):
        return header


@contextmanager
def _opened(path: Path, kind: str, version: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {}).get("pointscene", "{}"))
            if not (isinstance(header, dict) and isinstance(header.get("format"), int)):
                raise InputError(f"{path} holds no pointscene data, not {kind}")
            if header.get("kind") != kind:
                raise InputError(f"{path} holds {header.get('kind')}, not {kind}")
            if header["format"] > version:
                raise InputError(f"{path} has format {header['format']}, which needs a newer pointscene")
            yield file, header
    except (OSError, SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"cannot read {kind} from {path}: {error}") from error
