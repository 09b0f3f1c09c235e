"""Which parts of one scene may be those of another. Both are z up, in metres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from pointscene_core.assemble.rooms.layout import REACH
from pointscene_core.geometry.boxes import box_bounds, thickened
from pointscene_core.geometry.overlap import pair_overlaps
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths, wall_rows
from pointscene_core.scene import Room, Wall
from pointscene_core.tracking.parts import Part, boxes_of

MIN_AFFINITY = 0.2
WALL_OFFSET, WALL_ANGLE = 0.3, np.radians(25)  # how far a wall may shift and turn
_THICKNESS = 0.35  # metres: the overlap of thinner boxes says little about whether they agree
_MOSTLY, _SAME_IOU = 0.6, 0.45  # of the smaller part in the larger, and of two boxes, at which they are one thing
_ONE_STOREY = 1.0  # metres between the floors of parts that may be the same


class Pairs(NamedTuple):
    """The rows `old` [P] and `new` [P] of parts that overlap. `rivals` are those that one scene would not both have."""

    old: np.ndarray
    new: np.ndarray
    affinity: np.ndarray
    rivals: np.ndarray


def pairs_of(kind: str, old: Sequence[Part], new: Sequence[Part]) -> Pairs:
    if kind == "walls":
        return _wall_pairs(old, new)
    if kind == "rooms":
        return _room_pairs(old, new)
    a, b = (
        thickened(boxes_of(kind, parts), 2 * _THICKNESS if kind == "openings" else _THICKNESS) for parts in (old, new)
    )
    i, j = near_pairs_between(box_bounds(a), box_bounds(b))
    iou, inside = pair_overlaps(a, b, i, j)
    alike = np.array([kind != "objects" or old[k].label == new[m].label for k, m in zip(i, j, strict=True)], bool)
    # A part that grows into the whole has a low IoU, but lies inside it. A chair under a table is no part of it.
    grown = alike | (b[j, 3:6].prod(1) > a[i, 3:6].prod(1))
    affinity = np.maximum(iou, grown * inside / 2) * np.where(alike, 1.0, 0.5)
    return Pairs(i, j, affinity * (affinity >= MIN_AFFINITY), alike & (inside > _MOSTLY) | (iou > _SAME_IOU))


def best_pairs(old: np.ndarray, new: np.ndarray, affinity: np.ndarray) -> dict[int, int]:
    """One-to-one matches {new: old} among pairs with a positive affinity, taken greedily."""
    order = np.argsort(-affinity, kind="stable")[: np.count_nonzero(affinity > 0)]
    matches: dict[int, int] = {}
    taken = set()
    for a, b in zip(old[order].tolist(), new[order].tolist(), strict=True):
        if a not in taken and b not in matches:
            matches[b] = a
            taken.add(a)
    return matches


def rooms_at(rooms: Sequence[Room], places: np.ndarray) -> list[int | None]:
    """The id of the room that holds each of `places` [n, 3], or nearly does."""
    floors, spots = _floors(rooms), shapely.points(places[:, :2])
    j, i = shapely.STRtree(floors).query(spots, "dwithin", REACH)
    boxes, found = boxes_of("rooms", rooms), {}
    on_storey = np.abs(places[j, 2] - boxes[i, 2]) < boxes[i, 5] / 2 + _THICKNESS / 2
    for k in np.argsort(-shapely.distance(floors[i], spots[j])).tolist():
        if on_storey[k]:
            found[j[k]] = rooms[i[k]].id
    return [found.get(row) for row in range(len(places))]


def _floors(rooms: Sequence[Room]) -> np.ndarray:
    """The rooms' floors in plan, as Shapely's polygons [R]."""
    return shapely.make_valid(np.array([shapely.Polygon(room.floor[:, :2]) for room in rooms], object))


def _wall_pairs(old: Sequence[Wall], new: Sequence[Wall]) -> Pairs:
    """Walls that lie on one another, by their IoU along the wall. Of two that are abreast, the nearer wins."""
    a, b = wall_rows(old), wall_rows(new)
    i, j = near_pairs_between(wall_bounds(a, WALL_OFFSET), wall_bounds(b))
    a, b = a[i], b[j]
    swap = (wall_lengths(a) < wall_lengths(b))[:, None]
    long, short = np.where(swap, b, a), np.where(swap, a, b)
    (start, before), (end, after) = wall_coordinates(long, short[:, :2]), wall_coordinates(long, short[:, 2:4])
    length, offset = wall_lengths(long), np.abs(before + after) / 2
    shared = np.minimum(end, length) - np.maximum(start, 0)
    same = (
        ((wall_directions(a) * wall_directions(b)).sum(1) > np.cos(WALL_ANGLE))
        & (offset < WALL_OFFSET)
        & (shared > MIN_AFFINITY * wall_lengths(short))
        & (np.abs(a[:, 4] - b[:, 4]) < _ONE_STOREY)
    )
    affinity = (shared * (1 - offset))[same] / (length + end - start - shared)[same]
    return Pairs(i[same], j[same], affinity, (shared > _MOSTLY / 2 * wall_lengths(short))[same])


def _room_pairs(old: Sequence[Room], new: Sequence[Room]) -> Pairs:
    """A room continues the one with which it shares the most floor."""
    a, b = _floors(old), _floors(new)
    j, i = shapely.STRtree(a).query(b)
    shared = shapely.area(shapely.intersection(a[i], b[j]))
    heights = [np.array([room.floor[:, 2].mean() for room in rooms]) for rooms in (old, new)]
    same = shared > MIN_AFFINITY * np.minimum(shapely.area(a[i]), shapely.area(b[j]))
    same &= np.abs(heights[0][i] - heights[1][j]) < _ONE_STOREY
    return Pairs(i[same], j[same], shared[same], same[same])
