"""PCD files of any version, as text, binary or compressed."""

import math
import struct
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import lzf
import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import PACKED_COLORS, from_columns
from pointscene_core.io.readers.layout import binary_rows, bytes_left, read_header, text_lines, text_rows
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import check_complete, check_count

_PADDING = "_"
_TYPES = {f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {"f2", "f4", "f8"}


class _Field(NamedTuple):
    """`repeats` values of `dtype` in each point. Only the first is read."""

    name: str
    dtype: np.dtype
    repeats: int

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.repeats


def read_pcd(path: Path, distance_field: str | None) -> RawCloud:
    with path.open("rb") as file:
        header = {words[0].upper(): words[1:] for words in read_header(file, "DATA", "PCD")}
        fields, count, encoding = _fields(header), _count(header), "".join(header["DATA"][:1]).lower()
        if encoding not in _READERS:
            raise InputError(f"the header's DATA is {encoding!r}, not one of {', '.join(_READERS)}")
        columns = _READERS[encoding](file, fields, count)
    columns.pop(_PADDING, None)
    return from_columns(columns, distance_field)


def _fields(header: dict[str, list[str]]) -> list[_Field]:
    """Early versions say COLUMNS, and may leave out the rest: each field is then one float."""
    if not (names := header.get("FIELDS") or header.get("COLUMNS")):
        raise InputError("the header lists no FIELDS")
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
    kinds, sizes, repeats = (header.get(key, [default] * len(names)) for key, default in defaults.items())
    if not len(names) == len(kinds) == len(sizes) == len(repeats):
        raise InputError(f"the header's TYPE, SIZE and COUNT must have one entry for each of its {len(names)} FIELDS")
    fields = []
    for name, kind, size, times in zip(names, kinds, sizes, repeats, strict=True):
        if (code := kind.lower() + size) not in _TYPES or not times.isdigit():
            raise InputError(f"the field {name!r} has TYPE {kind}, SIZE {size} and COUNT {times}, which is no number")
        if int(times):
            fields.append(_Field(name, np.dtype(f"<{code}"), int(times)))
    return fields


def _count(header: dict[str, list[str]]) -> int:
    factors = header.get("POINTS") or [*header.get("WIDTH", [""]), *header.get("HEIGHT", [])]
    if not all(factor.isdigit() for factor in factors):
        raise InputError("the header does not count its POINTS")
    check_count(count := math.prod(map(int, factors)))
    if not count:
        raise InputError("the cloud has no points")
    return count


def _unpadded(fields: list[_Field]) -> list[_Field]:
    """Some writers list the padding of their memory in the header, and leave it out of text or compressed data."""
    return [field for field in fields if field.name != _PADDING]


def _text(file: BinaryIO, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    lines = text_lines(file)
    first = next(lines, "")
    if len(first.split()) < sum(field.repeats for field in fields):
        fields = _unpadded(fields)
    starts = np.cumsum([0, *(field.repeats for field in fields)])
    table = text_rows(chain([first], lines), starts[-1], count)
    return {
        name: table[:, start].astype(dtype if dtype.kind == "f" else np.int64).astype(dtype)
        if name.lower() in PACKED_COLORS
        else table[:, start]
        for (name, dtype, _), start in zip(fields, starts, strict=False)
    }


def _binary(file: BinaryIO, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    layout = np.dtype([("", field.dtype, (field.repeats,)) for field in fields])
    records = binary_rows(file, layout, count)
    return {field.name: records[key][:, 0] for field, key in zip(fields, layout.names or (), strict=True)}


def _compressed(file: BinaryIO, fields: list[_Field], count: int) -> dict[str, np.ndarray]:
    """One LZF stream that holds all values of the first field, then all of the second, and so on."""
    check_complete(bytes_left(file), 8, "bytes of data")
    packed, size = struct.unpack("<II", file.read(8))
    check_complete(bytes_left(file), packed, "bytes of data")
    if size != count * sum(field.size for field in fields):
        fields = _unpadded(fields)
    starts = np.cumsum([0, *(count * field.size for field in fields)])
    if size != starts[-1] or len(data := lzf.decompress(file.read(packed), size) or b"") != size:
        raise InputError(f"the file is damaged: its compressed data are not the {count:,} points that it lists")
    return {
        field.name: np.ndarray(count, field.dtype, data, start, (field.size,))
        for field, start in zip(fields, starts, strict=False)
    }


_READERS = {"ascii": _text, "binary": _binary, "binary_compressed": _compressed}
