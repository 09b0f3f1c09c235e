"""Rooms, their kinds, their openings, and the links that doorways make between them."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.layout import Tally
from pointscene_core.geometry.walls import wall_coordinates, wall_lengths
from pointscene_core.scene import ROOM_KINDS, Opening, Room, Scene

LEAST_IOU = 0.5  # of two rooms' areas, or of two openings' spans along their wall
OPENING_REACH = 0.45  # metres across the wall: an opening may be given on either face
_SAME_PLACE = 0.25  # the share of a found room that must lie in true ones for it to be judged


def score_graph(sample: Sample, scene: Scene) -> dict[str, Tally]:
    """Tallies of "doorways", "windows", "rooms", "links" and "kinds", as far as `sample` has labels for them.

    What the scan does not show is not asked for, and costs nothing if it is found all the same.
    """
    tallies = {}
    if sample.openings is not None and sample.opening_seen is not None:
        for kind, own in (("doorway", sample.openings[:, 4] == 0), ("window", sample.openings[:, 4] > 0)):
            found = [opening for opening in scene.openings if opening.kind == kind]
            tallies[f"{kind}s"] = _tally(_span_ious(found, sample.openings[own]), sample.opening_seen[own])
    if sample.room_corners is None or sample.room_kinds is None or sample.room_seen is None:
        return tallies
    corners, seen = sample.room_corners, sample.room_seen
    truths = np.array([shapely.Polygon(corners[corners[:, 2] == row, :2]) for row in range(len(seen))])
    floors = shapely.make_valid(np.array([shapely.Polygon(room.floor[:, :2]) for room in scene.rooms], object))
    shared = shapely.area(shapely.intersection(floors[:, None], truths[None]))
    judged = shared.sum(1) > _SAME_PLACE * shapely.area(floors)
    rooms, shared = [room for room, keep in zip(scene.rooms, judged, strict=True) if keep], shared[judged]
    tallies["rooms"] = _tally(shared / (shapely.area(floors[judged])[:, None] + shapely.area(truths) - shared), seen)
    right = sum(
        bool(shared[:, row].any() and rooms[shared[:, row].argmax()].kind == ROOM_KINDS[sample.room_kinds[row]])
        for row in np.flatnonzero(seen)
    )
    tallies["kinds"] = Tally(right, int(seen.sum()), int(seen.sum()))
    if sample.opening_rooms is not None and sample.opening_seen is not None:
        tallies["links"] = _links(sample.opening_rooms, sample.opening_seen, scene.openings, rooms, shared)
    return tallies


def _span_ious(found: Sequence[Opening], truths: np.ndarray) -> np.ndarray:
    """[F, T] for openings and true rows [T, 6], along the true one's wall; 0 where they lie in different walls."""
    ious = np.zeros((len(found), len(truths)))
    for row, opening in zip(ious, found, strict=True):
        along, out = np.stack([wall_coordinates(truths, corner[:2]) for corner in opening.corners[:2]], axis=1)
        start, end, length = along.min(0), along.max(0), wall_lengths(truths)
        shared = np.maximum(np.minimum(end, length) - np.maximum(start, 0), 0)
        row[:] = shared / (length + end - start - shared) * (np.abs(out).max(0) < OPENING_REACH)
    return ious


def _tally(ious: np.ndarray, seen: np.ndarray) -> Tally:
    """One to one, from `ious` [F, T] and which of the true ones are `seen` [T]."""
    close = ious >= LEAST_IOU
    found, true = linear_sum_assignment(close * (1 + seen), maximize=True)
    matched = seen[true[close[found, true]]]
    return Tally(int(matched.sum()), len(ious) - int((~matched).sum()), int(seen.sum()))


def _links(
    joined: np.ndarray, seen: np.ndarray, openings: Sequence[Opening], rooms: Sequence[Room], shared: np.ndarray
) -> Tally:
    """Each of `rooms` stands for the true room with which it has the most `shared` [F, T] area."""
    true_room = {room.id: int(areas.argmax()) for room, areas in zip(rooms, shared, strict=True)}
    pairs = {frozenset(o.rooms) for o in openings if o.kind == "doorway" and len(true_room.keys() & o.rooms) == 2}
    found = [frozenset(true_room[room] for room in pair) for pair in pairs]
    inner = (joined >= 0).all(1)
    asked = set(map(frozenset, joined[inner & seen].tolist()))
    excused = set(map(frozenset, joined[inner].tolist())) - asked
    return Tally(len(asked & set(found)), sum(pair not in excused for pair in found), len(asked))
