"""Half-precision safetensors with their configuration, classes and format version inside."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pointscene_core.errors import InputError, Setting
from pointscene_core.files import read_arrays, write_arrays

FORMAT = 1
SHIPPED = Path(__file__).parents[1] / "weights"


@dataclass(frozen=True, eq=False)
class Weights:
    """One network's file. `config` holds the fields of its configuration; `notes` anything else that it records."""

    path: Path
    config: dict[str, Any]
    classes: tuple[str, ...]
    state: dict[str, Tensor]
    notes: dict[str, Any] = field(default_factory=dict)

    def load_into(self, network: nn.Module) -> None:
        if not self.classes:
            raise InputError(f"{self.path} holds a backbone alone: train from it with ", Setting("init"))
        try:
            network.load_state_dict(self.state)
        except RuntimeError as error:
            raise InputError(f"{self.path} does not fit the network that its configuration describes") from error


def weights_path(folder: Path, network: str) -> Path:
    """Where a folder of weights keeps those of `pq`, `doctr` or `shape`."""
    return folder / f"{network}.safetensors"


def write_weights(
    folder: Path, name: str, network: nn.Module, config: Any, classes: tuple[str, ...], notes: Mapping[str, Any]
) -> None:
    """Save a network with its configuration, a dataclass."""
    arrays = {key: _halved(value.detach().cpu()).numpy() for key, value in network.state_dict().items()}
    header = {"config": asdict(config), "classes": classes, "notes": dict(notes), "checksum": checksum(arrays)}
    write_arrays(weights_path(folder, name), f"{name} weights", FORMAT, arrays, header)


def read_weights(folder: Path, name: str) -> Weights:
    path = weights_path(folder, name)
    arrays, header = read_arrays(path, f"{name} weights", FORMAT)
    kinds = {"config": dict, "classes": list, "notes": dict}
    if lacking := [name for name, kind in kinds.items() if not isinstance(header.get(name), kind)]:
        raise InputError(f"{path} is damaged: its header lacks {lacking[0]}")
    if header.get("checksum") != checksum(arrays):
        raise InputError(f"{path} is damaged: its values do not match their checksum")
    state = {key: torch.from_numpy(value) for key, value in arrays.items()}
    if not all(value.isfinite().all() for value in state.values()):
        raise InputError(f"{path} is damaged: it holds values that are not finite")
    return Weights(path, header["config"], tuple(header["classes"]), state, header["notes"])


def checksum(arrays: Mapping[str, np.ndarray]) -> int:
    """CRC-32 of the arrays' bytes, in order of name."""
    crc = 0
    for name in sorted(arrays):
        crc = zlib.crc32(arrays[name].tobytes(), crc)
    return crc


def _halved(value: Tensor) -> Tensor:
    """Vectors stay in full precision: they are small, and running variances can overflow a half."""
    return value.half() if value.is_floating_point() and value.ndim > 1 else value
