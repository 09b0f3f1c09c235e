"""Clouds as text: one point a line, as XYZ, PTS and CSV files hold them."""

import re
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import MAX_POINTS, check_count
from pointscene_core.io.readers.fields import from_columns
from pointscene_core.io.readers.text_columns import header_names, leading_labels, named_columns

_PREAMBLE = 100  # lines before the first point, at most
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_BLANK = ' \t\n,;|"\x1a'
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
        rows = [_cells(line, delimiter) for line in _PointLines(head[first:], head[:first], delimiter)]
        numeric, width = _numeric_columns(rows), len(rows[0])
        names = header_names(head[:first], delimiter, width)
        lines = _PointLines(chain(head[first:], file), head[:first], delimiter)
        try:
            with closing(iter(lines)) as tidy:
                limited = islice(tidy, MAX_POINTS + 1)
                table = np.loadtxt(limited, delimiter=delimiter, usecols=numeric, quotechar='"', ndmin=2, comments="#")
        except ValueError as error:
            shown = lines.last.strip()[:60]
            raise InputError(
                f"line {lines.number} lacks the {len(numeric)} numbers of the others: {shown!r}"
            ) from error
    check_count(len(table))
    columns = list(table.T)
    if names:
        return from_columns(named_columns(names, width, dict(zip(numeric, columns, strict=True))), distance_field)
    return from_columns(columns[int(indexed) or leading_labels(columns) :], distance_field)


class _PointLines:
    """The lines that hold points, ready for NumPy. Once closed, `number` and `last` say where the reader stopped.

    Several scans may follow one another, each under the same `preamble` or, as in PTS, under its number of points.
    """

    def __init__(self, lines: Iterable[str], preamble: list[str], delimiter: str | None) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._repeated = {"", *(line.strip(_BLANK) for line in preamble if not line.strip(_BLANK).isdigit())}
        self.number, self.last = len(preamble), ""

    def __iter__(self) -> Generator[str, None, None]:
        delimiter, repeated = self._delimiter or " ", self._repeated
        has_gaps = delimiter in ",;|"  # several tabs may be there only to line columns up
        gap, twice = re.compile(rf"(?<![^{delimiter}])(?![^{delimiter}\n])"), 2 * delimiter
        number, given, width, new_scan, filler = self.number, "", 0, True, ""
        try:
            for given in self._lines:
                number, line, bare = number + 1, given, given.strip(_BLANK)
                if bare in repeated or bare[0] in "#/":
                    continue
                if bare.isdigit():
                    new_scan = True
                    continue
                if new_scan:  # it may lack the colours of the first
                    cells = len(line.split(self._delimiter))
                    width, new_scan = width or cells, False
                    filler = f"{delimiter}{_EMPTY}" * (width - cells) if cells >= 3 else ""
                if has_gaps and (twice in line or len(bare) + 1 != len(line)):
                    line = gap.sub(_EMPTY, line)
                if filler:
                    line = line.rstrip() + filler
                yield line if delimiter == "," else line.replace(",", ".")
        finally:
            self.number, self.last = number, given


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
