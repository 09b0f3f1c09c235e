"""How a part of a map has slid a little, as after a graph optimisation, judged from its points."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.tracking.difference import novel, strangers

LEAST_DRIFT = 0.015  # metres: a map that has moved less stands still
_SAMPLE = 300  # points that are followed
_REACHES = (0.5, 0.25, 0.1)  # metres within which a point has a partner, from stage to stage
_ROUNDS, _SETTLED = 5, 0.03  # of a stage, which ends early once a round asks for this share of its reach
_PATCH, _THIN = 10, 0.005  # points that show how a surface lies, and the metres that it is at least thick
_NEAR = 0.1  # metres: a point that is farther from its partner is a misfit
_STILL, _IN_PLACE = 0.008, 0.9  # metres that the first round may ask for, and the share of partners, in a still map
_BETTER = 0.75  # of the squared misfit, which a drift may leave
_MISFITS = 0.02  # the share of the points that it may leave without a partner
_THING, _WIDESPREAD = 20, 0.35  # points that are more than strays, and the share of a place's span that no thing has


def estimate_drift(before: KDTree, points: np.ndarray) -> Similarity | None:
    """The turn about z and the shift that take `before` to `points` [N, 3], if they fit clearly better with it."""
    sample = points[spread_rows(len(points), _SAMPLE)].astype(np.float64)
    if min(len(sample), before.n) < _SAMPLE / 3:
        return None

    def gaps(back: Similarity) -> np.ndarray:
        return before.query(back.apply(sample), distance_upper_bound=_NEAR)[0].clip(max=_NEAR)

    back, unmoved = Similarity(), gaps(Similarity())
    if travel(_step(before, sample, _NEAR), sample) < _STILL and np.mean(unmoved < _NEAR) > _IN_PLACE:
        return None
    for reach in _REACHES:
        for _ in range(_ROUNDS):
            back = back.then(step := _step(before, moved := back.apply(sample), reach))
            if travel(step, moved) < reach * _SETTLED:
                break
    is_better = np.mean(gaps(back) ** 2) < _BETTER * np.mean(unmoved**2)
    return back.inverse() if is_better and travel(back, sample) > LEAST_DRIFT else None


def is_of_the_map(motion: Similarity, before: np.ndarray, points: np.ndarray) -> bool:
    """Whether a `motion` that fits `before` [M, 3] to `points` [N, 3] is the map's, and not that of a thing in it.

    Rooms are alike, so after a long jump a little drift fits the walls of another. And along a corridor the walls fit
    any slide, so one follows a cabinet that was pushed.
    """
    misfits = before.compress(strangers(motion.apply(before), points), 0)
    if len(misfits) > _MISFITS * len(before):
        return False
    if np.count_nonzero(~strangers(misfits, points)) > max(_THING, len(misfits) / 2):  # something has stayed
        return False
    left = novel(before, points)
    return len(left) <= _THING or _span(left) > _WIDESPREAD * _span(before)


def _span(points: np.ndarray) -> float:
    return float(np.hypot(np.ptp(points[:, 0]), np.ptp(points[:, 1])))


def _step(onto: KDTree, points: np.ndarray, reach: float) -> Similarity:
    """One round of generalised ICP. A gap counts across the surface that it ends on, so the
    many points that could slide along theirs do not hold back the few that show the drift.
    """
    gaps, rows = onto.query(points, _PATCH)
    if np.count_nonzero(met := gaps[:, 0] < reach) < _PATCH:
        return Similarity()
    patches, middle = onto.data[rows[met]], points[met].mean(0)
    misses, (x, y, _) = patches[:, 0] - points[met], (points[met] - middle).T
    patches = patches - patches.mean(1, keepdims=True)
    weights = np.linalg.inv(patches.transpose(0, 2, 1) @ patches / _PATCH + _THIN**2 * np.eye(3))
    moves = np.tile(np.eye(3, 4), (len(x), 1, 1))  # of each point, for a shift along each axis and for a turn
    moves[:, 0, 3], moves[:, 1, 3] = -y, x
    pulls = moves.transpose(0, 2, 1) @ weights
    *shift, turn = np.linalg.lstsq((pulls @ moves).sum(0), (pulls @ misses[..., None]).sum(0)[:, 0], rcond=None)[0]
    rotation = Rotation.from_rotvec((0, 0, turn)).as_matrix()
    return Similarity(rotation, middle + shift - rotation @ middle)


def travel(motion: Similarity, places: np.ndarray) -> float:
    """The farthest, in metres, that `motion` takes any of `places` [n, 3]."""
    return float(np.linalg.norm(motion.apply(places) - places, axis=1).max(initial=0))
