"""Where a saved scene lies in a new one. Both are z up, in metres."""

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.scene import Scene
from pointscene_core.tracking.difference import strangers
from pointscene_core.tracking.drift import estimate_drift
from pointscene_core.tracking.jump import Landmarks, estimate_jump, landmarks

_SURE_SHARE = 0.5  # of the landmarks, which place a scene by themselves: fewer may be the corner of any room
_MISFIT = 0.2  # the share of the smaller scene's points that the other may lack, if the landmarks are not sure
_SAMPLE, _FITTED = 20_000, 200_000  # points that are tested, and saved points to which they are fitted


def placement(saved: Landmarks, points: np.ndarray, found: Scene) -> Similarity | None:
    """The motion from a scene with the `saved` landmarks and `points` [N, 3] to `found`, if they show one place."""
    new = landmarks(found.objects, found.walls)
    if not len(points) or not len(found.points):
        return estimate_jump(saved, new)
    sample = found.points[spread_rows(len(found.points), _SAMPLE)]

    def misfit(motion: Similarity) -> float:
        moved = motion.apply(points)
        return min(
            strangers(sample, moved).mean(), strangers(moved[spread_rows(len(moved), _SAMPLE)], found.points).mean()
        )

    # A scene that is in place needs no landmarks, and their noise must not move it.
    best = min((Similarity(), estimate_jump(saved, new) or Similarity()), key=misfit)
    best = best.then(
        estimate_drift(KDTree(best.apply(points[spread_rows(len(points), _FITTED)])), sample) or Similarity()
    )
    return best if misfit(best) < _MISFIT or estimate_jump(saved, new, _SURE_SHARE) else None
