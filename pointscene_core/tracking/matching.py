"""Which parts of one scene are those of another. Both are z up, in metres. Matches are {new index: old index}."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.geometry.boxes import box_bounds, object_rows, thickened
from pointscene_core.geometry.overlap import pair_overlaps
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.scene import Obstacle, Opening, Room
from pointscene_core.tracking.tracks import MIN_AFFINITY, best_pairs

_THICKNESS = 0.35  # metres: the overlap of thinner boxes says little about whether they agree
_SAMPLES = (np.stack(np.meshgrid(np.arange(16), np.arange(16)), -1).reshape(-1, 2) + 0.5) / 16


def match_obstacles(old: Sequence[Obstacle], new: Sequence[Obstacle]) -> dict[int, int]:
    return _match_boxes(object_rows(old), object_rows(new))


def match_openings(old: Sequence[Opening], new: Sequence[Opening]) -> dict[int, int]:
    return _match_boxes(_opening_boxes(old), _opening_boxes(new))


def match_rooms(old: Sequence[Room], new: Sequence[Room]) -> dict[int, int]:
    """A room continues the one with which it shares the most floor."""
    a, b = (np.array([[*r.floor.min(0)[:2], *r.floor.max(0)[:2]] for r in own]).reshape(-1, 4) for own in (old, new))
    i, j = near_pairs_between(a, b)
    shared = np.zeros(len(i))
    for k, (first, second) in enumerate(zip(i, j, strict=True)):
        if abs(old[first].floor[:, 2].mean() - new[second].floor[:, 2].mean()) < 1.0:  # on one storey
            low, high = np.maximum(a[first, :2], b[second, :2]), np.minimum(a[first, 2:], b[second, 2:])
            places = low + _SAMPLES * (high - low)
            both = _inside(places, old[first].floor) & _inside(places, new[second].floor)
            shared[k] = both.mean() * (high - low).prod()
    return best_pairs(i, j, np.where(shared > 0.5, shared, 0.0))


def _inside(places: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    a = polygon[None, :, :2] - places[:, None]
    b = np.roll(a, -1, axis=1)
    crosses = (a[..., 1] > 0) != (b[..., 1] > 0)
    return (crosses & ((a[..., 0] * b[..., 1] > a[..., 1] * b[..., 0]) == (b[..., 1] > 0))).sum(1) % 2 == 1


def _opening_boxes(openings: Sequence[Opening]) -> np.ndarray:
    corners = np.array([opening.corners for opening in openings]).reshape(-1, 4, 3)
    dx, dy, _ = (corners[:, 1] - corners[:, 0]).T
    height = corners[:, 3, 2] - corners[:, 0, 2]
    return np.column_stack([corners.mean(1), np.hypot(dx, dy), np.full(len(dx), 0.6), height, np.arctan2(dy, dx)])


def _match_boxes(old: np.ndarray, new: np.ndarray) -> dict[int, int]:
    old, new = thickened(old, _THICKNESS), thickened(new, _THICKNESS)
    i, j = near_pairs_between(box_bounds(old), box_bounds(new))
    iou, inside = pair_overlaps(old, new, i, j)
    affinity = np.maximum(iou, inside / 2)
    return best_pairs(i, j, np.where(affinity >= MIN_AFFINITY, affinity, 0.0))
