"""What each room is for, from its furniture and its shape; and which furniture is then unlikely to be there."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from pointscene_core.assemble.rooms.spaces import Space

# How much one sure object of each class speaks for a kind. Four of a class count twice as much.
SIGNS = {
    "bedroom": {"bed": 7.0, "cabinet": 0.2},
    "living_room": {"sofa": 3.2, "display": 0.4, "table": 0.4, "bookshelf": 0.2},
    "kitchen": {"counter": 2.0, "refrigerator": 1.8, "sink": 1.3, "cabinet": 0.2, "table": 0.3},
    "bathroom": {"toilet": 3.6, "bathtub": 2.2, "shower_curtain": 1.5, "sink": 1.3},
    "office": {"desk": 2.0, "display": 0.4, "chair": 0.3, "bookshelf": 0.2},
    "meeting_room": {"chair": 0.9, "table": 0.7, "counter": -1.0, "sink": -1.0},
}
LEAST_SIGN = 1.0  # with less, a room is "other"
CORRIDOR_SIGN = 3.0  # that of a corridor's shape
CORRIDORS = ((2.0, 1.6), (3.5, 4.0))  # the most width in metres, and the least ratio of length to width
LEAST_WALLED = 0.5  # the share of its perimeter that has walls, for a room's shape to be its own and not the scan's
LEAST_SEATS = 3.0  # sure chairs in a meeting room
BATH = ("bathtub", "shower_curtain")  # one fixture: what is mistaken for the one is often taken for the other too
FIXTURES = ("toilet", *BATH)
CUBICLE = 8.0  # square metres: a larger room is no bathroom on the word of one doubtful fixture
PASSED_THROUGH = ("bathroom", "other")  # between two corridors, such a room is a stretch of them

NEVER_SLEPT_IN = ("corridor", "bathroom", "kitchen", "meeting_room")
COMPANY = 0.7  # the score from which a fixture or a sink vouches for another fixture in its room
UNLIKELY = 0.15  # the factor on the odds of an object that does not belong in its room


def room_kinds(
    spaces: Sequence[Space], links: Sequence[list[int]], rooms: np.ndarray, labels: Sequence[str], scores: np.ndarray
) -> list[str]:
    """The kind of each of `spaces`, given the pairs that open doorways join, and K objects in `rooms` [K] or -1."""
    held: list[dict[str, float]] = [defaultdict(float) for _ in spaces]
    for room, label, score in zip(rooms.tolist(), labels, scores.tolist(), strict=True):
        if room >= 0:
            held[room][label] += score**2.5  # so that a doubtful object says little
    kinds = [_kind(space, counts) for space, counts in zip(spaces, held, strict=True)]
    corridors: dict[int, set[int]] = defaultdict(set)
    for here, there in (*links, *(pair[::-1] for pair in links)):
        if kinds[there] == "corridor":
            corridors[here].add(there)
    return ["corridor" if len(corridors[k]) > 1 and kind in PASSED_THROUGH else kind for k, kind in enumerate(kinds)]


def doubted(
    spaces: Sequence[Space], kinds: Sequence[str], rooms: np.ndarray, labels: Sequence[str], scores: np.ndarray
) -> np.ndarray:
    """The `scores` [K] of objects in `rooms` [K], lowered for those that don't belong in a room of that kind."""
    things = list(zip(rooms.tolist(), labels, strict=True))
    plumbing: dict[int, set[str]] = defaultdict(set)
    for (room, label), score in zip(things, scores.tolist(), strict=True):
        if room >= 0 and score > COMPANY and (label in FIXTURES or (label == "sink" and kinds[room] != "kitchen")):
            plumbing[room].add(label)

    def is_unlikely(room: int, label: str) -> bool:
        if label not in FIXTURES:
            return label == "bed" and kinds[room] in NEVER_SLEPT_IN
        at_home = kinds[room] == "bathroom" or (kinds[room] == "other" and spaces[room].shape.area < CUBICLE)
        return not at_home and not plumbing[room] - set(BATH if label in BATH else [label])

    unlikely = [room >= 0 and is_unlikely(room, label) for room, label in things]
    return np.where(unlikely, UNLIKELY * scores / (UNLIKELY * scores + 1 - scores), scores)


def _kind(space: Space, counts: dict[str, float]) -> str:
    signs = {"other": LEAST_SIGN, "corridor": CORRIDOR_SIGN * _is_corridor(space)}
    for kind, weights in SIGNS.items():
        signs[kind] = sum(weight * math.sqrt(counts[label]) for label, weight in weights.items())
    if space.shape.area > CUBICLE and counts["toilet"] + counts["sink"] + max(counts[label] for label in BATH) < 0.5:
        del signs["bathroom"]
    if counts["chair"] < LEAST_SEATS:
        del signs["meeting_room"]
    return max(signs, key=signs.__getitem__)


def _is_corridor(space: Space) -> bool:
    """By the rectangle with the same area and perimeter, so that a corridor may bend; if no part of it is broad."""
    half, area = space.shape.length / 2, space.shape.area
    width = (half - math.sqrt(max(half**2 - 4 * area, 0))) / 2
    return space.walled > LEAST_WALLED and any(
        width < widest and area > ratio * width**2 and shapely.buffer(space.shape, -0.55 * widest).area < 0.01 * area
        for widest, ratio in CORRIDORS
    )
