"""How a map has moved between two clouds, as after a loop closure, judged from what stands in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.boxes import object_rows, turn_about_z, wrap_angle
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.geometry.walls import wall_directions, wall_rows
from pointscene_core.scene import SceneObject, Wall

AGREEMENT = 0.2  # metres within which a moved landmark has met its new self
STEADY_SHARE = 0.75  # with this share of the landmarks in place, no jump is looked for
MIN_SHARE, MIN_LANDMARKS = 0.33, 3  # what a jump must explain
ANCHORS, PARTNERS, WITNESSES, FINALISTS = 12, 24, 48, 6  # these bound the search in a building of any size
_KIND_SPACING = 1e3  # as a fourth coordinate, keeps landmarks of different kinds apart


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Object centres and wall ends, z up, in metres: `places` [M, 3], `headings` [M] and integer `kinds` [M]."""

    places: np.ndarray
    headings: np.ndarray
    kinds: np.ndarray


def landmarks(objects: Sequence[SceneObject], walls: Sequence[Wall]) -> Landmarks:
    boxes, rows = object_rows(objects), wall_rows(walls)
    along = wall_directions(rows)
    headings = np.arctan2(along[:, 1], along[:, 0])
    return Landmarks(
        np.concatenate([boxes[:, :3], rows[:, [0, 1, 4]], rows[:, [2, 3, 4]]]),
        np.concatenate([boxes[:, 6], headings, headings]),
        np.concatenate([[crc32(item.label.encode()) for item in objects], np.repeat([-1, -2], len(rows))]),
    )


def estimate_jump(old: Landmarks, new: Landmarks, least_share: float = MIN_SHARE) -> Similarity | None:
    """The rigid motion that takes `old` to `new`, or None if too few of them agree on one."""
    most = min(len(old.places), len(new.places))
    if most < MIN_LANDMARKS:
        return None
    if len(old.places) > 2 * most:  # the search starts from a few of `old`, which would lie outside a small `new`
        back = estimate_jump(new, old, least_share)
        return back and back.inverse()
    tree = KDTree(_keys(new.places, new.kinds))
    steady, in_place = _refine(Similarity(), old, tree, (AGREEMENT,))
    best, most_met, best_merit = steady, in_place, in_place + 1.0
    if in_place < STEADY_SHARE * most:
        for guess in _guesses(old, new, tree):
            jump, met = _refine(guess, old, tree, (2 * AGREEMENT, AGREEMENT))
            if (merit := met * _plausibility(np.arctan2(jump.rotation[1, 0], jump.rotation[0, 0]))) > best_merit:
                best, most_met, best_merit = jump, met, merit
    return best if most_met >= max(MIN_LANDMARKS, least_share * most) else None


def fit_motion(source: np.ndarray, target: np.ndarray) -> Similarity:
    """The turn about z and the shift that bring `source` [n, 3] nearest to `target` [n, 3]."""
    start, end = source.mean(0), target.mean(0)
    moments = (source - start).T @ (target - end)
    turn = turn_about_z(np.eye(3), np.arctan2(moments[0, 1] - moments[1, 0], moments[0, 0] + moments[1, 1])).T
    return Similarity(turn, end - turn @ start)


def _plausibility(yaw: np.ndarray) -> np.ndarray:
    """A room's walls fit as well after half a turn, but loop closures turn a map only a little."""
    return 1 - 0.4 * np.abs(wrap_angle(yaw)) / np.pi


def _keys(places: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    keys = np.empty((*places.shape[:-1], 4))
    keys[..., :3], keys[..., 3] = places, kinds * _KIND_SPACING
    return keys


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _guesses(old: Landmarks, new: Landmarks, tree: KDTree) -> list[Similarity]:
    """The best motions that each take one landmark onto another of its kind. Of two as good, the smaller leads."""
    anchors = _spread(len(old.places), ANCHORS)
    partners = tree.query(_keys(old.places[anchors], old.kinds[anchors]), min(PARTNERS, tree.n))[1]
    a, b = np.repeat(anchors, partners.shape[1]), partners.ravel()
    alike = old.kinds[a] == new.kinds[b]
    a, b = a[alike], b[alike]
    yaw = new.headings[b] - old.headings[a]
    witnesses = _spread(len(old.places), WITNESSES)
    moved = turn_about_z(old.places[witnesses] - old.places[a, None], yaw[:, None]) + new.places[b, None]
    miss = tree.query(_keys(moved, old.kinds[witnesses]), distance_upper_bound=2 * AGREEMENT)[0]
    travel = np.linalg.norm(moved - old.places[witnesses], axis=2).mean(1)
    guesses = []
    for k in np.lexsort((travel, -np.isfinite(miss).sum(1) * _plausibility(yaw)))[:FINALISTS]:
        turn = Rotation.from_euler("z", yaw[k]).as_matrix()
        guesses.append(Similarity(turn, new.places[b[k]] - turn @ old.places[a[k]]))
    return guesses


def _refine(move: Similarity, old: Landmarks, tree: KDTree, radii: tuple[float, ...]) -> tuple[Similarity, int]:
    """Iterate closest points over yaw and translation. Also returns how many landmarks met a partner."""
    for radius in radii:
        miss, partner = tree.query(_keys(move.apply(old.places), old.kinds), distance_upper_bound=radius)
        met = np.isfinite(miss)
        if met.sum() < MIN_LANDMARKS:
            return move, 0
        move = fit_motion(old.places[met], tree.data[partner[met], :3])
    return move, len(np.unique(partner[met]))
