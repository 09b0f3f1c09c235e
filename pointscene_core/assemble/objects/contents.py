"""The points that lie in boxes."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.geometry.boxes import box_bounds
from pointscene_core.geometry.overlap import box_rows
from pointscene_core.prepare.columns import BLOCK, CELL, Columns

_SIDE = BLOCK * CELL


class Contents(NamedTuple):
    """Box k holds the storey's points `rows[ends[k] : ends[k + 1]]`. `places` [n, 3] are those in its own frame."""

    rows: np.ndarray
    places: np.ndarray
    ends: np.ndarray


def contents(columns: Columns, boxes: np.ndarray, margin: float | tuple[float, float, float] = 0.0) -> Contents:
    """The points within `margin` metres of each of `boxes` [K, 7], along the box's own axes."""
    boxes = box_rows(boxes)
    boxes[:, 3:6] += np.multiply(margin, 2)
    spans = np.floor((box_bounds(boxes) - [columns.x, columns.y] * 2) / _SIDE) + np.array([0, 0, 1, 1])
    spans = np.clip(spans, 0, columns.blocks.shape[::-1] * 2).astype(np.int64)
    ends, room = np.zeros(len(boxes) + 1, np.int64), len(columns.points)
    while True:
        rows, places = np.empty(room, np.int32), np.empty((room, 3))
        _gather(columns, boxes, spans, rows, places, ends)
        if ends[-1] <= room:
            return Contents(rows[: ends[-1]], places[: ends[-1]], ends)
        room = ends[-1]


@njit(cache=True, nogil=True, error_model="numpy")
def _gather(
    columns: Columns, boxes: np.ndarray, spans: np.ndarray, rows: np.ndarray, places: np.ndarray, ends: np.ndarray
) -> None:
    """Counts on when `rows` is full. `spans` [K, 4] are the blocks under each box."""
    blocks, starts, members, points = columns.blocks, columns.starts, columns.members, columns.points
    count = 0
    for k in range(len(boxes)):
        x, y, z, cos, sin = boxes[k, 0], boxes[k, 1], boxes[k, 2], np.cos(boxes[k, 6]), np.sin(boxes[k, 6])
        deep, wide, high = boxes[k, 3] / 2, boxes[k, 4] / 2, boxes[k, 5] / 2
        for j in range(spans[k, 1], spans[k, 3]):
            for i in range(spans[k, 0], spans[k, 2]):
                dx, dy = columns.x + (i + 0.5) * _SIDE - x, columns.y + (j + 0.5) * _SIDE - y
                if max(abs(cos * dx + sin * dy) - deep, abs(cos * dy - sin * dx) - wide) > _SIDE * 0.71:
                    continue  # a long, slanting box misses most blocks within its bounds
                for m in range(starts[blocks[j, i]], starts[blocks[j, i] + 1]):
                    row = members[m]
                    dx, dy, up = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
                    ahead, left = cos * dx + sin * dy, cos * dy - sin * dx
                    if count < len(rows):
                        rows[count], places[count, 0], places[count, 1], places[count, 2] = row, ahead, left, up
                    count += (abs(ahead) <= deep) & (abs(left) <= wide) & (abs(up) <= high)
        ends[k + 1] = count
