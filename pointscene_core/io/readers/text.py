"""Clouds as text: one point a line, as XYZ, PTS and CSV files hold them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import MAX_POINTS, check_count
from pointscene_core.io.readers.fields import from_columns

_PREAMBLE = 100  # lines before the first point, at most
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_BLANK = ' \t\n,;|"'


def read_text(path: Path, distance_field: str | None) -> RawCloud:
    """Columns are named by a line with x, y and z above the points; without one, the first three are x, y and z.

    A first column that counts the rows, as in surveyors' files, is no coordinate.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = list(islice(file, _PREAMBLE))
        first, delimiter = _first_point(head)
        indexed = _numbers_its_columns(_cells(head[first], delimiter)) and first + 1 < len(head)
        first += indexed
        rows = [_cells(line, delimiter) for line in head[first:] if not line.startswith("#")]
        numeric = sorted(
            {k for cells in rows for k, cell in enumerate(cells[: len(rows[0])]) if _NUMBER.fullmatch(cell)}
        )
        names = _header(head[:first], delimiter, len(rows[0]))
        lines = _PointLines(chain(head[first:], file), first, decimal_comma=delimiter != ",")
        try:
            table = np.loadtxt(lines, delimiter=delimiter, usecols=numeric, quotechar='"', ndmin=2, comments="#")
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            shown = lines.last.strip()[:60]
            raise InputError(
                f"line {lines.number} lacks the {len(numeric)} numbers of the others: {shown!r}"
            ) from error
    if names:
        return from_columns(
            {names[column]: values for column, values in zip(numeric, table.T, strict=True)}, distance_field
        )
    indexed |= table.shape[1] > 3 and len(table) > 2 and bool((np.diff(table[:, 0]) == 1).all())
    return from_columns(list(table.T[int(indexed) :]), distance_field)


class _PointLines:
    """The lines that are not blank, with decimal points, while `number` and `last` say where the reader is."""

    def __init__(self, lines: Iterable[str], skipped: int, decimal_comma: bool) -> None:
        self._lines, self._decimal_comma = lines, decimal_comma
        self.number, self.last = skipped, ""

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self.number, self.last = self.number + 1, line
            if self.number > MAX_POINTS:
                check_count(self.number)
            if line.strip(_BLANK):
                yield line.replace(",", ".") if self._decimal_comma else line


def _cells(line: str, delimiter: str | None) -> list[str]:
    return [cell.strip(' \t\n"') for cell in line.split(delimiter)]


def _first_point(head: list[str]) -> tuple[int, str | None]:
    """The first line with three numbers, and what separates them: None is white space."""
    for row, line in enumerate(head):
        for delimiter in (";", "|", "\t", None, ","):
            cells = _cells(line, delimiter)
            numbers = [cell for cell in cells if _NUMBER.fullmatch(cell) and not cell.endswith(",")]
            if len(numbers) >= max(3, sum(map(bool, cells)) - 2) and not line.startswith(("#", "//")):
                return row, delimiter
    if "\0" in "".join(head):
        raise InputError("the file is binary or UTF-16: save it as UTF-8 text")
    raise InputError(f"none of the first {_PREAMBLE} lines holds the three numbers x, y and z")


def _numbers_its_columns(cells: list[str]) -> bool:
    """Whether this is the header ",0,1,2" that pandas writes over a bare array."""
    return cells == ["", *map(str, range(len(cells) - 1))]


def _header(lines: list[str], delimiter: str | None, width: int) -> list[str]:
    """Column names such as x, from "//X" or "X (m)"; none if no line names all of x, y and z."""
    for line in reversed(lines):
        cells = _cells(re.sub(r"[(\[].*?[)\]]", "", line.lstrip("#/ ")), delimiter)
        names = ["_".join(_WORD.findall(cell.lower())) for cell in cells]
        # "pos_x" or "x_m" serve where there is no plain "x".
        for axis in set("xyz") - set(names):
            if len(like := [column for column, name in enumerate(names) if axis in name.split("_")]) == 1:
                names[like[0]] = axis
        if {"x", "y", "z"} <= set(names):
            return names + [str(column + 1) for column in range(len(names), width)]
        if width > 3 and len(names) == width and all(name and not name[0].isdigit() for name in names[1:]):
            raise InputError(f"the columns are {', '.join(names)}: name the coordinates x, y and z")
    return []
