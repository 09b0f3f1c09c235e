"""What each room is for, from its furniture and its shape; and which furniture is then unlikely to be there."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.rooms.spaces import Space
from pointscene_core.scene import ROOM_KINDS

# How much a sure object of each class speaks for a kind. Further ones of the same class add less and less.
SIGNS = {
    "bedroom": {"bed": 5.0, "cabinet": 0.2},
    "living_room": {"sofa": 3.2, "display": 0.4, "table": 0.4, "bookshelf": 0.2},
    "kitchen": {"counter": 2.0, "refrigerator": 1.8, "sink": 1.3, "cabinet": 0.2, "table": 0.3},
    "bathroom": {"toilet": 4.0, "bathtub": 2.5, "shower_curtain": 1.5, "sink": 1.3},
    "office": {"desk": 2.0, "display": 0.3, "chair": 0.3, "bookshelf": 0.2},
    "meeting_room": {"chair": 0.5, "table": 0.6},
}
LEAST_SIGN = 1.0  # with less, a room is "other"
CORRIDOR_WIDTH, CORRIDOR_ASPECT = 2.0, 2.0  # a corridor is at most so many metres wide and so many times as long,
HALLWAY_WIDTH, HALLWAY_ASPECT = 3.5, 4.0  # or so
CORRIDOR_SIGN = 3.0  # that of such a shape

# The kinds of room that these classes stand in, when they are not alone in telling a room's kind.
FIXTURES = frozenset({"toilet", "bathtub", "shower_curtain"})
AT_HOME = {**dict.fromkeys(FIXTURES, ("bathroom", "other")), "bed": ("bedroom", "living_room", "office", "other")}
LARGEST_BATHROOM = 20.0  # square metres, unless it has several fixtures
UNLIKELY = 0.15  # the factor on the odds of an object that is not at home


def room_kinds(spaces: Sequence[Space], rooms: np.ndarray, labels: Sequence[str], scores: np.ndarray) -> list[str]:
    """The kind of each of `spaces`, given K objects with the rows of their `rooms` [K] or -1."""
    held: list[dict[str, list[float]]] = [{} for _ in spaces]
    for room, label, score in zip(rooms.tolist(), labels, scores.tolist(), strict=True):
        if room >= 0:
            held[room].setdefault(label, []).append(score)
    return [_kind(space, objects) for space, objects in zip(spaces, held, strict=True)]


def doubted(kinds: Sequence[str], rooms: np.ndarray, labels: Sequence[str], scores: np.ndarray) -> np.ndarray:
    """The `scores` [K] of objects in `rooms` [K] of these `kinds`, lowered for those that don't belong there."""
    unlikely = [
        room >= 0 and kinds[room] not in AT_HOME.get(label, ROOM_KINDS)
        for room, label in zip(rooms.tolist(), labels, strict=True)
    ]
    return np.where(unlikely, UNLIKELY * scores / (UNLIKELY * scores + 1 - scores), scores)


def _kind(space: Space, objects: dict[str, list[float]]) -> str:
    amounts = {
        label: sum(score / rank for rank, score in enumerate(sorted(scores, reverse=True), 1))
        for label, scores in objects.items()
    }
    signs = {"other": LEAST_SIGN, "corridor": CORRIDOR_SIGN * _is_corridor(space)}
    for kind, weights in SIGNS.items():
        signs[kind] = sum(weight * amounts.get(label, 0.0) for label, weight in weights.items())
    if space.shape.area > LARGEST_BATHROOM and sum(len(objects.get(label, ())) for label in (*FIXTURES, "sink")) < 2:
        del signs["bathroom"]
    return max(signs, key=signs.__getitem__)


def _is_corridor(space: Space) -> bool:
    """By the rectangle with the same area and perimeter, so that a corridor may bend."""
    half, area = space.shape.length / 2, space.shape.area
    width = (half - np.sqrt(max(half**2 - 4 * area, 0))) / 2
    aspect = area / width**2
    return bool(
        (width < CORRIDOR_WIDTH and aspect > CORRIDOR_ASPECT) or (width < HALLWAY_WIDTH and aspect > HALLWAY_ASPECT)
    )
