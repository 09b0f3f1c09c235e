"""Level surfaces on furniture, where things can be put."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.assemble.objects.contents import contents
from pointscene_core.prepare.columns import Columns
from pointscene_core.scene import LABELS

TABLES = frozenset({"table", "desk"})
# Classes of a user's own may have surfaces too.
BARE = frozenset(LABELS) - TABLES - {"counter", "cabinet", "bookshelf", "refrigerator"}
# In metres:
_SEARCH = 0.3  # under the top of a box, and over a table's
TOP_ERROR = 0.1  # by which the networks may miss the top of other furniture
_DOUBT = 0.15  # a level this far from the top counts half
_CELL, _LAYER = 0.05, 0.02  # of the grid that tells what lies over a point
_HEADROOM = 0.14  # that a point of a surface has over it: so upright faces and undersides are none
_BIN, _ROUGHNESS = 0.005, 0.01  # of heights; the spread of a scanned surface's
THICKNESS = 0.03  # over and under a level, within which points are on it
_SAG = 0.05  # by which a surface's rim may be rounded down, or books lie on it, and still show its extent
_LOWEST = 0.15  # under this is the floor
_PATCH = 0.1  # the side of the squares in which coverage is counted; sparse scans hit most
_SEAT = 0.55  # the top of a higher box is not looked for below this, where the seats of chairs are
# The share of a footprint, without its rim, on which a level has to be seen: at the box's top, and elsewhere.
_SEEN_TOP, _SEEN_ELSEWHERE = 0.2, 0.4


class Level(NamedTuple):
    """A surface at `height` over the floor, its `rows` [n] of the points, and their `places` [n, 2] in its box."""

    height: float
    rows: np.ndarray
    places: np.ndarray


def find_levels(columns: Columns, boxes: np.ndarray, labels: Sequence[str], ceiling: float) -> list[list[Level]]:
    """The surfaces of each of `boxes` [K, 7], highest first: its top, and a bookshelf's boards.

    All were seen, and lie under the `ceiling`, which to the points looks like any level.
    """
    rows = [k for k, label in enumerate(labels) if label not in BARE]
    shelved = np.array([labels[k] == "bookshelf" for k in rows], bool)
    tops, spaces = boxes[rows, 2] + boxes[rows, 5] / 2, boxes[rows]
    lows = np.maximum(tops - _SEARCH, np.minimum(_SEAT, tops - TOP_ERROR))
    lows = np.maximum(np.where(shelved, tops - spaces[:, 5], np.maximum(lows, spaces[:, 2])), _LOWEST)
    highs = np.minimum(tops + [_SEARCH if labels[k] in TABLES else TOP_ERROR for k in rows], ceiling - TOP_ERROR)
    spaces[:, 2], spaces[:, 5] = (lows + highs + _HEADROOM) / 2, highs + _HEADROOM - lows
    members, places, ends = contents(columns, spaces)
    levels: list[list[Level]] = [[] for _ in labels]
    for k, space, top, shelves, start, end in zip(rows, spaces, tops, shelved, ends[:-1], ends[1:], strict=True):
        if end == start:
            continue
        chosen = start + np.flatnonzero(_exposed(places[start:end], space[3:6]))
        exposed = places.take(chosen, 0)
        for height in _heights(exposed, space[3:6], top - space[2], shelves):
            over = exposed[:, 2] - height
            doubt = np.abs(over[np.abs(over) < THICKNESS]).mean() / 2  # a rough surface leans to the networks' top
            own = chosen[np.abs(over) < _SAG]
            fitted = min(max(top - space[2], height - doubt), height + doubt) + space[2]
            levels[k].append(Level(fitted, members[own], places[own, :2]))
        levels[k].sort(key=lambda level: -level.height)
    return levels


@njit(cache=True, nogil=True)
def _exposed(places: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Which `places` [n, 3] in a box of `size` have headroom, as [n] bool."""
    wide, high = int(size[1] / _CELL) + 1, int((size[2] + _HEADROOM) / _LAYER) + 3
    filled = np.zeros((int(size[0] / _CELL) + 1) * wide * high, np.bool_)
    cells, exposed = np.empty(len(places), np.int64), np.empty(len(places), np.bool_)
    for n in range(len(places)):
        column = int((places[n, 0] + size[0] / 2) / _CELL) * wide + int((places[n, 1] + size[1] / 2) / _CELL)
        cells[n] = column * high + int((places[n, 2] + size[2] / 2) / _LAYER)
        filled[cells[n]] = True
    for n in range(len(places)):
        exposed[n] = places[n, 2] < size[2] / 2 - _HEADROOM
        for layer in range(2, int(_HEADROOM / _LAYER) + 1):
            exposed[n] &= not filled[cells[n] + layer]
    return exposed


@njit(cache=True, nogil=True)
def _heights(places: np.ndarray, size: np.ndarray, top: float, shelves: bool) -> list[float]:
    """The commonest height of `places` [n, 3] near the `top`, or with `shelves` each common one, if broad."""
    blur, apart = int(THICKNESS / _BIN), int(_HEADROOM / _BIN)
    counts, votes = np.zeros(int(size[2] / _BIN) + 1), np.zeros(int(size[2] / _BIN) + 1)
    deep, wide = max(size[0] / 2 - _CELL, size[0] / 4), max(size[1] / 2 - _CELL, size[1] / 4)
    for n in range(len(places)):
        counts[int((places[n, 2] + size[2] / 2) / _BIN)] += abs(places[n, 0]) < deep and abs(places[n, 1]) < wide
    for step in range(-blur, blur + 1):
        weight = np.exp(-0.5 * (step * _BIN / _ROUGHNESS) ** 2)
        for b in range(max(-step, 0), min(len(votes) - step, len(votes))):
            off = 0.0 if shelves else ((b + 0.5) * _BIN - size[2] / 2 - top) / _DOUBT
            votes[b] += weight * counts[b + step] / (1 + off * off)
    rows, columns = max(int(2 * deep / _PATCH), 1), max(int(2 * wide / _PATCH), 1)
    heights: list[float] = []
    while True:
        best = 0
        for b in range(len(votes)):
            best = b if votes[b] > votes[best] else best
        height, total, weights, seen = (best + 0.5) * _BIN - size[2] / 2, 0.0, 1e-9, 0
        patches = np.zeros(rows * columns, np.bool_)
        for n in range(len(places)):
            x, y, off = places[n, 0], places[n, 1], places[n, 2] - height
            if abs(off) < THICKNESS and abs(x) < deep and abs(y) < wide:
                weight = np.exp(-0.5 * (off / _ROUGHNESS) ** 2)
                total, weights = total + weight * off, weights + weight
                patch = int((x + deep) / (2 * deep) * rows) * columns + int((y + wide) / (2 * wide) * columns)
                seen += not patches[min(patch, len(patches) - 1)]
                patches[min(patch, len(patches) - 1)] = True
        share = _SEEN_TOP if abs(height - top) < TOP_ERROR else _SEEN_ELSEWHERE
        if votes[best] <= 0 or seen < max(share * len(patches), 2):
            return heights
        heights.append(height + total / weights)
        if not shelves:
            return heights
        votes[max(best - apart, 0) : best + apart] = 0
