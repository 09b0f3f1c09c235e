"""Clouds as text: one point a line, as XYZ, PTS and CSV files hold them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from operator import length_hint
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import from_columns
from pointscene_core.io.readers.text_columns import header_names, leading_labels, named_columns
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import MAX_POINTS, check_count

_PREAMBLE = 100  # lines before the first point, at most
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_BLANK = ' \t\n,;|"\x1a'
_BLOCK = 1 << 16  # characters
_EMPTY = "+nan"  # for a cell that a program left empty, as against one in which it wrote nan
_BEFORE_A_LIST = 7  # columns: an id, x, y, z and a colour. Where rows differ in length after these, a list follows


def read_text(path: Path, distance_field: str | None) -> RawCloud:
    """Columns are named by a line with x, y and z above the points; without one, the first three are x, y and z.

    Ids or times before them, as in surveyors' files, are no coordinates.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = list(islice(file, 2 * _PREAMBLE))
        first, delimiter = _first_point(head[:_PREAMBLE])
        indexed = _numbers_its_columns(_cells(head[first], delimiter)) and first + 1 < len(head)
        first += indexed
        rows = [_cells(line, delimiter) for line in _PointLines([head[first:]], head[:first], delimiter)]
        numeric, width = _numeric_columns(rows), len(rows[0])
        names = header_names(head[:first], delimiter, width)
        lines = _PointLines(chain([head[first:]], iter(lambda: file.readlines(_BLOCK), [])), head[:first], delimiter)
        try:
            limited = islice(lines, MAX_POINTS + 1)
            table = np.loadtxt(limited, delimiter=delimiter, usecols=numeric, quotechar='"', ndmin=2, comments="#")
        except ValueError as error:
            number, line = lines.last()
            raise InputError(
                f"line {number} lacks the {len(numeric)} numbers of the others: {line.strip()[:60]!r}"
            ) from error
    check_count(len(table))
    columns = list(table.T)
    if names:
        return from_columns(named_columns(names, width, dict(zip(numeric, columns, strict=True))), distance_field)
    return from_columns(columns[int(indexed) or leading_labels(columns) :], distance_field)


class _PointLines:
    """The lines that hold points, ready for NumPy, from `blocks` of lines.

    Several scans may follow one another, each under the same `preamble` or, as in PTS, under its number of points.
    """

    def __init__(self, blocks: Iterable[list[str]], preamble: list[str], delimiter: str | None) -> None:
        self._blocks, self._delimiter = blocks, delimiter
        self._repeated = {"", *(line.strip(_BLANK) for line in preamble if not line.strip(_BLANK).isdigit())}
        self._block, self._unread, self._count = preamble, iter(preamble), len(preamble)
        self._width, self._filler, self._new_scan = 0, "", True
        # Several tabs may be there only to line columns up.
        self._gap = re.compile(rf"(?<![^{delimiter}])(?![^{delimiter}\n])") if delimiter in (",", ";", "|") else None

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self._ready, self._blocks))

    def last(self) -> tuple[int, str]:
        """The number and the text of the line that was read last."""
        left = length_hint(self._unread)
        return self._count - left, self._block[-1 - left]

    def _ready(self, block: list[str]) -> Iterator[str]:
        self._block, self._unread, self._count = block, iter(block), self._count + len(block)
        return self._unread if self._is_plain(block) else filter(None, map(self._tidied, self._unread))

    def _is_plain(self, block: list[str]) -> bool:
        """Whether no line needs tidying, which would take longer than reading it."""
        if self._new_scan or self._filler:
            return False
        text, mark = "".join(block), self._delimiter
        signs = ["#", "/", *filter(None, self._repeated), *([","] if mark != "," else [])]
        if any(sign in text for sign in signs):
            return False
        if self._gap and f"{mark}{mark}" in f"\n{text}".replace("\n", mark or ""):
            return False
        bare = list(map(str.strip, block, repeat(_BLANK)))
        return all(bare) and not any(map(str.isdigit, bare))

    def _tidied(self, line: str) -> str:
        bare, mark = line.strip(_BLANK), self._delimiter or " "
        if bare in self._repeated or bare[0] in "#/":
            return ""
        if bare.isdigit():
            self._new_scan = True
            return ""
        if self._new_scan:  # it may lack the colours of the first
            cells = len(line.split(self._delimiter))
            self._width, self._new_scan = self._width or cells, False
            self._filler = f"{mark}{_EMPTY}" * (self._width - cells) if cells >= 3 else ""
        if self._gap and (mark + mark in line or len(bare) + 1 != len(line)):
            line = self._gap.sub(_EMPTY, line)
        if self._filler:
            line = line.rstrip() + self._filler
        return line if mark == "," else line.replace(",", ".")


def _cells(line: str, delimiter: str | None) -> list[str]:
    """Quotes keep a name with delimiters in it together."""
    plain = re.sub(r'"[^"]*"', lambda quoted: re.sub(re.escape(delimiter or " "), "_", quoted[0]), line)
    return [cell.strip(' \t\n"') for cell in plain.split(delimiter)]


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """The columns to read, judged by the first `rows`. A column of notes may hold a number now and then."""
    width = len(rows[0])
    if len({len(row) for row in rows}) > 1 and min(map(len, rows)) >= _BEFORE_A_LIST:
        width = _BEFORE_A_LIST
    filled = [[row[k] for row in rows if k < len(row) and row[k] not in ("", _EMPTY)] for k in range(width)]
    clean = [bool(column) and all(map(_NUMBER.fullmatch, column)) for column in filled]
    # A coordinate with malformed values must fail: without it, the next column would take its place.
    meant = [k for k, column in enumerate(filled) if 2 * sum(map(_looks_measured, column)) >= len(column) > 0]
    return [k for k in meant if clean[k] or k in meant[:4]]


def _looks_measured(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or re.search(r"\d[.,]\d", cell))


def _first_point(head: list[str]) -> tuple[int, str | None]:
    """The first line with three numbers, and what separates them: None is white space."""
    for row, line in enumerate(head):
        for delimiter in (";", "|", "\t", None, ","):
            cells = _cells(line, delimiter)
            numbers = [cell for cell in cells if _NUMBER.fullmatch(cell) and not cell.endswith(",")]
            if len(numbers) >= max(3, sum(map(bool, cells)) - 2) and not line.lstrip().startswith(("#", "//")):
                return row, delimiter
    if "\0" in "".join(head):
        raise InputError("the file is binary or UTF-16: save it as UTF-8 text")
    raise InputError(f"none of the first {_PREAMBLE} lines holds the three numbers x, y and z")


def _numbers_its_columns(cells: list[str]) -> bool:
    """Whether this is the header ",0,1,2" that pandas writes over a bare array."""
    return cells == ["", *map(str, range(len(cells) - 1))]
