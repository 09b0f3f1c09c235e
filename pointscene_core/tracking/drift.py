"""How a part of a map has slid a little, as after a graph optimisation, judged from its points."""

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.tracking.jump import fit_motion

LEAST_DRIFT = 0.015  # metres: a map that has moved less stands still
_SAMPLE = 300  # points that are followed
_REACHES = (0.5, 0.25, 0.12, 0.06)  # metres within which a point has a partner, from stage to stage
_ROUNDS, _SETTLED = 8, 0.01  # of a stage, which ends early once a round asks for this share of its reach
_NEAR = 0.1  # metres: a point that is farther from its partner is a misfit
_STILL, _IN_PLACE = 0.004, 0.9  # metres that the first round may ask for, and the share of partners, in a still map
_BETTER = 0.8  # of the misfit, which a drift may leave


def estimate_drift(before: KDTree, points: np.ndarray) -> Similarity | None:
    """The turn about z and the shift that take `before` to `points` [N, 3], if they fit clearly better with it."""
    sample = points[spread_rows(len(points), _SAMPLE)].astype(np.float64)
    if min(len(sample), before.n) < _SAMPLE / 3:
        return None

    def step(back: Similarity, reach: float) -> tuple[Similarity, np.ndarray]:
        """One round of closest points, and the distances that it started from."""
        gaps, partner = before.query(back.apply(sample), distance_upper_bound=reach)
        met = np.isfinite(gaps)
        return fit_motion(sample[met], before.data[partner[met]]) if met.sum() > 3 else back, np.minimum(gaps, reach)

    back, gaps = step(Similarity(), _NEAR)
    if travel(back, sample) < _STILL and np.mean(gaps < _NEAR) > _IN_PLACE:
        return None
    for reach in _REACHES:
        for _ in range(_ROUNDS):
            last, back = back, step(back, reach)[0]
            if travel(last.inverse().then(back), sample) < reach * _SETTLED:
                break
    is_better = step(back, _NEAR)[1].mean() < _BETTER * gaps.mean()
    return back.inverse() if is_better and travel(back, sample) > LEAST_DRIFT else None


def travel(motion: Similarity, places: np.ndarray) -> float:
    """The farthest, in metres, that `motion` takes any of `places` [n, 3]."""
    return float(np.linalg.norm(motion.apply(places) - places, axis=1).max(initial=0))
