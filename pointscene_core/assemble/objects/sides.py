"""Moving the sides of boxes to where the points end."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from pointscene_core.assemble.objects.contents import Contents, contents
from pointscene_core.assemble.objects.placement import WALL_SKIN
from pointscene_core.geometry.boxes import move_sides
from pointscene_core.prepare.columns import Columns

# These end in a face or a straight edge. The points say less about a chair's ends than the networks do.
SQUARE = frozenset({"cabinet", "bookshelf", "refrigerator", "table", "desk", "counter", "bed", "sofa", "bathtub"})
SHEETS = frozenset({"picture", "curtain", "shower_curtain"})
_BIN = 0.01  # metres
_REACH, _BAND, _BLUR = 12, 4, 2  # in bins: the longest move; the spacing of the points; the thickness of a surface
_HALF = _REACH + _BLUR + _BAND
_DOUBT, _DOUBT_PER_METRE = 0.004, 0.007  # metres: the scale of the networks' error in a side, which grows with size
_TRUST = 2.2  # the power of the drop in density, against that error's likelihood
_STRAYS = 0.6  # of a band's usual number of points: what neighbours and noise may put into any band


def fit_sides(columns: Columns, boxes: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """`boxes` [K, 7] with the front and ends of `SQUARE` furniture at the likeliest drop in the density of points.

    A back is left as it is: it is seldom seen, and the wall behind it always is.
    """
    rows = [k for k, label in enumerate(labels) if label in SQUARE]
    moves, own = np.zeros((len(boxes), 2, 2)), boxes[rows]
    counts = np.zeros((len(rows), 3, 2 * _HALF + 2))
    _profiles(contents(columns, own, (_HALF * _BIN, _HALF * _BIN, _BLUR * _BIN)), own, counts)
    sums = counts.cumsum(2)
    bands = sums[..., _BAND:] - sums[..., :-_BAND]
    steps = np.arange(-_REACH, _REACH + 1)
    inside, outside = bands[..., steps + _HALF + 1 - _BAND], bands[..., steps + _HALF + 1 + _BLUR]
    strays = 2 + _STRAYS * inside.mean(2, keepdims=True)
    doubt = _DOUBT + _DOUBT_PER_METRE * own[:, [3, 4, 4], None]
    weights = ((inside + strays) / (outside + strays)) ** _TRUST * np.exp(-np.hypot(1, steps * _BIN / doubt))
    moves[rows, 1, 0], moves[rows, 1, 1], moves[rows, 0, 1] = (weights @ steps * _BIN / weights.sum(2)).T
    return move_sides(boxes, np.maximum(moves, -boxes[:, None, 3:5] / 4))


@njit(cache=True, nogil=True)
def _profiles(held: Contents, boxes: np.ndarray, counts: np.ndarray) -> None:
    """Count the points by how far they are beyond each box's front, left and right. The first bin stays empty."""
    places, ends = held.places, held.ends
    for k in range(len(boxes)):
        deep, wide = boxes[k, 3] / 2, boxes[k, 4] / 2
        for n in range(ends[k], ends[k + 1]):
            ahead, left = places[n, 0], places[n, 1]
            if places[n, 2] + boxes[k, 2] < WALL_SKIN or ahead < WALL_SKIN - deep:
                continue
            for side, beyond, within in (
                (0, ahead - deep, abs(left) < wide - _BLUR * _BIN),
                (1 + int(left < 0), abs(left) - wide, ahead < deep + _BLUR * _BIN),
            ):
                place = int(beyond * (1 / _BIN) + _HALF + 1.5)
                if within and 0 < place < counts.shape[2]:
                    counts[k, side, place] += 1


def centre_sheets(columns: Columns, boxes: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """`boxes` [K, 7] with each of the `SHEETS` moved halfway to the median of its points, forwards or back.

    The networks and the points are about equally far off, and a few centimetres are much of so thin a box.
    """
    rows = [k for k, label in enumerate(labels) if label in SHEETS]
    _, places, ends = contents(columns, boxes[rows], (_BLUR * _BIN, 0.0, 0.0))
    moves = np.zeros((len(boxes), 2, 2))
    for k, start, end in zip(rows, ends[:-1].tolist(), ends[1:].tolist(), strict=True):
        if end > start:
            median = np.partition(places[start:end, 0], (end - start) // 2)[(end - start) // 2]
            moves[k, :, 0] = -median / 2, median / 2
    return move_sides(boxes, moves)
