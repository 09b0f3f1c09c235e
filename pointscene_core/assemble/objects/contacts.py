"""Objects against each other: side by side, one under another, and one on another."""

import math
from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.objects.surfaces import TABLES, THICKNESS, TOP_ERROR, Level
from pointscene_core.geometry.boxes import box_bounds
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.scene import IN_WALL

SOFT = IN_WALL | {"shower_curtain"}
HOLLOW = TABLES | {"counter"}  # chairs, and what is lower than these, fit under them
_HUNG = SOFT | {"display", "sink"}  # these do not stand on the floor, however low they are
MAX_YIELD = 0.25  # the share of a box that it may lose to a neighbour
# In metres:
_NESTED = 0.25  # a box that is deeper in another is no error of the networks: it is in a sofa's bend, or on a shelf
_STACKED = 0.15  # boxes that share less height lie one over the other
_ON_FLOOR = 0.12  # a box that ends lower stands on the floor
_HOVER, _SUNK = 0.1, 0.15  # how far over and under a surface the box of what stands on it may end
_SLAB = 0.03  # the thickness of a table's top


def separate(boxes: np.ndarray, labels: Sequence[str], sure: int) -> np.ndarray:
    """`boxes` [K, 7], best first, trimmed so that solid neighbours only touch.

    Two of the first `sure` both give way, in proportion to their lengths, as the networks' errors are. Otherwise the
    worse does, so a doubtful box never changes a better one.
    """
    rows = boxes.tolist()
    for a, b in _neighbours(boxes):
        first, second = rows[a], rows[b]
        (low, top), (other_low, other_top) = _span(first), _span(second)
        if labels[a] in SOFT or labels[b] in SOFT or min(top, other_top) - max(low, other_low) < _STACKED:
            continue
        if _fits_under(labels[a], labels[b], other_top - top) or _fits_under(labels[b], labels[a], top - other_top):
            continue
        depth, heading = _penetration(first, second)
        sides = _side(first, heading), _side(second, heading + math.pi)
        lengths = first[sides[0][0]] * (b < sure), second[sides[1][0]]
        if not 0 < depth <= min(MAX_YIELD * sum(lengths), _NESTED):
            continue
        for box, (axis, facing), length in zip((first, second), sides, lengths, strict=True):
            cut = depth * length / sum(lengths) / abs(math.cos(heading - facing))
            box[axis] -= cut
            box[0], box[1] = box[0] - cut / 2 * math.cos(facing), box[1] - cut / 2 * math.sin(facing)
    return np.array(rows).reshape(-1, 7)


def stack(
    boxes: np.ndarray, labels: Sequence[str], levels: list[list[Level]], sure: int
) -> tuple[np.ndarray, dict[int, int]]:
    """`boxes` [K, 7] that end at their top `levels` and rest on the floor or on another's level; and which is on which.

    A level that is really the top of a table or counter over the object is taken out of `levels`. As in `separate`,
    only better boxes and the first `sure` have a say.
    """
    rows, spans = boxes.tolist(), [list(_span(box)) for box in boxes.tolist()]
    pairs = [pair for a, b in _neighbours(boxes) for pair in ((b, a), (a, b))[: 1 + (b < sure)]]
    pairs = [(k, host) for k, host in pairs if levels[host] and labels[k] not in SOFT and _over(rows[k], rows[host])]
    lids = {
        k: levels[host][0].height - _SLAB
        for k, host in pairs
        if labels[host] in HOLLOW
        and labels[k] not in HOLLOW | _HUNG | {"chair"}
        and levels[host][0].height > max(spans[k][0] + _STACKED, spans[k][1] - TOP_ERROR)
    }
    for k, (span, label) in enumerate(zip(spans, labels, strict=True)):
        if k in lids:
            levels[k] = [level for level in levels[k] if level.height < lids[k] + _SLAB - THICKNESS]
        if levels[k] and (label in TABLES or abs(levels[k][0].height - span[1]) < TOP_ERROR):
            span[1] = levels[k][0].height
        span[1] = min(span[1], lids.get(k, np.inf))
        if span[0] < _ON_FLOOR and label not in _HUNG:
            span[0] = 0.0
    rests = sorted(
        (abs(spans[k][0] - level.height), k, host, level.height)
        for k, host in pairs
        for level in levels[host]
        if -_SUNK < spans[k][0] - level.height < _HOVER and spans[k][1] - level.height > _SUNK
    )
    on: dict[int, int] = {}
    for _, k, host, height in rests:
        if k not in on and spans[k][0] > spans[host][0]:
            on[k] = host
            if labels[k] != "sink":  # a basin is let into its top
                spans[k][0] = height
    low, top = np.reshape(spans, (-1, 2)).T
    return np.column_stack([boxes[:, :2], (low + top) / 2, boxes[:, 3:5], top - low, boxes[:, 6]]), on


def _neighbours(boxes: np.ndarray) -> list[tuple[int, int]]:
    """The pairs (better, worse) whose bounds overlap, in order of the worse."""
    better, worse = near_pairs(box_bounds(boxes))
    return [(a, b) for b, a in sorted(zip(worse.tolist(), better.tolist(), strict=True))]


def _span(box: list[float]) -> tuple[float, float]:
    return box[2] - box[5] / 2, box[2] + box[5] / 2


def _fits_under(host: str, guest: str, taller: float) -> bool:
    """Whether a `guest` that is `taller` than its `host`, in metres, may be within the host's box."""
    if guest == "sink":
        return host in HOLLOW or host == "cabinet"
    if host == "counter" and guest == "cabinet":
        return taller < TOP_ERROR
    return host in HOLLOW and (guest == "chair" or taller < -(TOP_ERROR if guest in HOLLOW else 0))


def _over(box: list[float], host: list[float]) -> bool:
    """Whether a box's centre is within the footprint of another."""
    dx, dy, cos, sin = box[0] - host[0], box[1] - host[1], math.cos(host[6]), math.sin(host[6])
    return abs(cos * dx + sin * dy) < host[3] / 2 and abs(cos * dy - sin * dx) < host[4] / 2


def _penetration(a: list[float], b: list[float]) -> tuple[float, float]:
    """The shortest move of box `b` in plan that clears `a`, and its heading: by the separating axis theorem."""
    moves = []
    for heading in (a[6], a[6] + math.pi / 2, b[6], b[6] + math.pi / 2):
        apart = (b[0] - a[0]) * math.cos(heading) + (b[1] - a[1]) * math.sin(heading)
        reach = sum(abs(math.cos(heading - c[6])) * c[3] + abs(math.sin(heading - c[6])) * c[4] for c in (a, b)) / 2
        moves.append((reach - abs(apart), heading + math.pi * (apart < 0)))
    return min(moves)


def _side(box: list[float], heading: float) -> tuple[int, float]:
    """The side of a box that faces most nearly along a `heading`: the column of its size, and its own heading."""
    quarters = round((heading - box[6]) / (math.pi / 2))
    return 3 + quarters % 2, box[6] + quarters * math.pi / 2
