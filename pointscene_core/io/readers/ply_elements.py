"""The tables in a PLY file, whose rows may hold lists of any length."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, NamedTuple

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.layout import binary_rows, read_header, text_lines, text_rows
from pointscene_core.prepare.limits import check_complete

_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_C_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES = _C_TYPES | {"half": "f2", "float": "f4", "double": "f8"}
_TYPES |= {np.dtype(code).name: code for code in (*_TYPES.values(), "i8", "u8")}


class _Property(NamedTuple):
    """`counter` is the type of a list's length, and None for a single value."""

    name: str
    dtype: np.dtype
    counter: np.dtype | None


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    @property
    def plural(self) -> str:
        return "points" if self.name == "vertex" else f"{self.name}s"


class Table(NamedTuple):
    """Single values as `columns` [N]. A wanted list is in `lists`, as its lengths [N] and all values in a row."""

    columns: dict[str, np.ndarray]
    lists: dict[str, tuple[np.ndarray, np.ndarray]]


def read_elements(file: BinaryIO) -> tuple[bool, list[Element]]:
    """Whether the data are text, and the elements that hold anything: PCL lists faces even where there are none."""
    first, *lines = read_header(file, "end_header", "PLY")
    if first[0].lower() != "ply":
        raise InputError("this is no complete PLY file: it does not begin with the word ply")
    order, elements = None, []

    def dtype(name: str) -> np.dtype:
        if name.lower() not in _TYPES:
            raise InputError(f"the header names the unknown type {name!r}")
        return np.dtype(order + _TYPES[name.lower()] if order else "<f8")  # text is read into doubles

    for keyword, *words in lines:
        match [keyword.lower(), *words]:
            case ["format", encoding, *_]:
                order = _ORDERS.get(encoding.lower())
            case ["element", name, count, *_] if count.isdigit():
                elements.append(Element(name.lower(), int(count)))
            case ["property", "list", counter, kind, name, *_] if elements:
                elements[-1].properties.append(_Property(name, dtype(kind), dtype(counter)))
            case ["property", kind, *name] if elements and name:
                elements[-1].properties.append(_Property(" ".join(name), dtype(kind), None))
            case ["element" | "property", *_]:
                raise InputError(f"the header's line {' '.join([keyword, *words])!r} is malformed")
    if order is None:
        raise InputError(f"the header's format must be one of {', '.join(_ORDERS)}")
    return not order, [element for element in elements if element.count and element.properties]


def read_tables(file: BinaryIO, is_text: bool, elements: list[Element], lists: tuple[str, ...]) -> Iterator[Table]:
    """A table for each of `elements`, which are the file's first. Lists that `lists` does not name are skipped."""
    lines = text_lines(file)
    for element in elements:
        names = [each.name for each in element.properties]
        if all(each.counter is None for each in element.properties):
            if is_text:
                columns = list(text_rows(lines, len(names), element.count, element.plural).T)
            else:
                layout = np.dtype([("", each.dtype) for each in element.properties])
                records = binary_rows(file, layout, element.count, element.plural)
                columns = [records[key] for key in layout.names or ()]
            yield Table(dict(zip(names, columns, strict=True)), {})
        elif is_text:
            data = np.fromstring(" ".join(islice(lines, element.count)), "<f8", sep=" ").tobytes()
            yield _with_lists(data, element, lists)[0]
        else:
            start = file.tell()
            table, size = _with_lists(file.read(), element, lists)
            file.seek(start + size)
            yield table


def _with_lists(data: bytes, element: Element, wanted: tuple[str, ...]) -> tuple[Table, int]:
    """The table at the start of `data`, and how many bytes it takes."""
    # Rows are usually all as long as the first, which the lengths found under that guess then confirm.
    size = _row_starts(data, element, 1)[1]
    if size * element.count <= len(data):
        even = np.arange(element.count) * size
        if all((lengths == lengths[0]).all() for lengths in _columns(data, element, even, ())[1]):
            return _columns(data, element, even, wanted)[0], size * element.count
    starts = _row_starts(data, element, element.count)
    return _columns(data, element, np.array(starts[:-1]), wanted)[0], starts[-1]


def _row_starts(data: bytes, element: Element, rows: int) -> list[int]:
    """Where each of the first `rows` rows begins, and where the last ends."""
    steps, gap = [], 0
    for _, dtype, counter in element.properties:
        if counter is None:
            gap += dtype.itemsize
        else:
            length = struct.Struct(counter.str[0].replace("|", "<") + counter.char.replace("l", "q").replace("L", "Q"))
            steps.append((gap, length.unpack_from, dtype.itemsize, length.size))
            gap = 0
    starts, at, end = [0], 0, len(data)
    with suppress(struct.error):  # past the end
        for _ in range(rows):
            for before, unpack, item_size, counter_size in steps:
                at += before + counter_size + abs(int(unpack(data, at + before)[0])) * item_size
            at += gap
            if at > end:
                break
            starts.append(at)
    if len(starts) <= rows:
        check_complete(len(starts) - 1, element.count, element.plural)
    return starts


def _columns(
    data: bytes, element: Element, starts: np.ndarray, wanted: tuple[str, ...]
) -> tuple[Table, list[np.ndarray]]:
    """The rows that begin at `starts` [N], and the lengths [N] of each of their lists."""

    def values(dtype: np.dtype, offsets: np.ndarray) -> np.ndarray:
        at_every_byte = np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))
        return at_every_byte[offsets.clip(0, len(at_every_byte) - 1)]

    table, all_lengths, at = Table({}, {}), [], starts
    for name, dtype, counter in element.properties:
        if counter is None:
            table.columns[name], at = values(dtype, at), at + dtype.itemsize
            continue
        lengths, at = values(counter, at).astype(np.int64), at + counter.itemsize
        if name in wanted:
            firsts = np.repeat(at - (lengths.cumsum() - lengths) * dtype.itemsize, lengths)
            table.lists[name] = lengths, values(dtype, firsts + np.arange(len(firsts)) * dtype.itemsize)
        all_lengths.append(lengths)
        at = at + lengths * dtype.itemsize
    return table, all_lengths
