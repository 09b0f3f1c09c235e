"""Which columns of a text file are the coordinates: by its header, and by the numbers where that leaves doubt."""

import re
from itertools import takewhile

import numpy as np

from pointscene_core.errors import InputError

_WORD = re.compile(r"\w+")
_REMARK = re.compile(r"[(\[].*?[)\]]")  # such as a unit
_ROW_NAME = re.compile(r"\b(point|pt)\.? +(id|no|nr|number|name|index)\b", re.IGNORECASE)
_SURE_NAMES = {"x", "y", "z", "r", "g", "b", "red", "green", "blue"}
_ENOUGH_ROWS = 20  # with fewer, coordinates may be whole numbers by chance
_EPOCH = 1e9  # seconds: clocks have passed this since 2001


def header_names(lines: list[str], delimiter: str | None, width: int) -> list[str]:
    """Column names such as x, from "//X" or "X (m)"; none if no line names all of x, y and z."""
    for line in reversed(lines):
        line = _ROW_NAME.sub("id", _REMARK.sub("", line.lstrip("#/% ")))
        if delimiter and delimiter in line:
            cells = line.split(delimiter)
        else:
            cells = re.split(r"[,;]", line) if re.search(r"[,;]", line) else re.findall(r'"[^"]*"|\S+', line)
        names = ["_".join(_WORD.findall(cell.lower())) for cell in cells]
        # "pos_x" or "x_m" serve where there is no plain "x".
        for axis in set("xyz") - set(names):
            if len(like := [column for column, name in enumerate(names) if axis in name.split("_")]) == 1:
                names[like[0]] = axis
        if {"x", "y", "z"} <= set(names):
            return names
        if width > 3 and len(names) == width and all(name and not name[0].isdigit() for name in names[1:]):
            raise InputError(f"the columns are {', '.join(names)}: name the coordinates x, y and z")
    return []


def named_columns(names: list[str], width: int, columns: dict[int, np.ndarray]) -> dict[str, np.ndarray]:
    """The numeric `columns`, given by their place among `width`, under the header's `names`.

    A name with a space in it, or row numbers without a name, shift a header against its columns. The names are then
    counted from the left or from the right, whichever puts the coordinates where the numbers show them to be.
    """
    if len(names) != width:
        listed = min(names.index(axis) for axis in "xyz")
        shift = list(columns)[leading_labels(list(columns.values()))] - listed
        if shift not in (0, width - len(names)):
            raise InputError(
                f"the header has {len(names)} names for {width} columns: give each column one name, without spaces"
            )
        if shift == 0 and len(names) > width:  # somewhere to the right, a name has a space in it
            names = names[:listed] + list(takewhile(_SURE_NAMES.__contains__, names[listed:]))
        names = [""] * shift + names[max(-shift, 0) :]
    return {(names[k] if k < len(names) else "") or str(k + 1): values for k, values in columns.items()}


def leading_labels(columns: list[np.ndarray]) -> int:
    """How many of the `columns` [N] come before the coordinates: ids, times, or a scan's row and column."""
    if len(columns) < 4 or len(first := columns[0]) < 3:
        return 0
    steps = np.diff(first)
    if len(first) < _ENOUGH_ROWS:
        return int((steps == 1).all())
    if _is_whole(first):
        whole = [_is_whole(column) for column in columns[1:5]]
        if whole[:3] == [False] * 3:
            return 1
        if whole == [True, False, False, False]:
            return 2
        # Coordinates in whole millimetres repeat, and ids don't.
        return int(np.ptp(first) < 10 * len(first) and len(np.unique(first)) == len(first))
    ticks = steps.min() > 0 and steps.max() < 2 * steps.min()
    return int(ticks or (steps.min() >= 0 and first[0] > _EPOCH > 10 * abs(columns[1][0])))


def _is_whole(column: np.ndarray) -> bool:
    return not (column > np.floor(column)).any()
