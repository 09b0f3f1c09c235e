"""Layout F1 after SceneCAD: a polygon is right if each of its corners is within 0.4 m of a true polygon's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from pointscene_core.data.sample import Sample
from pointscene_core.evaluation.metrics.ranking import f1
from pointscene_core.geometry.walls import wall_corners

CORNER_RADIUS = 0.4  # metres
AUTHORS_MOST_POLYGONS = 32  # their labels are padded and cut to this many a room

_WAYS_ROUND = [np.roll(order, shift) for order in ([0, 1, 2, 3], [3, 2, 1, 0]) for shift in range(4)]


@dataclass(frozen=True)
class Tally:
    """Polygons that are `right`, were `predicted` and are `true`. Tallies add up over rooms."""

    right: int = 0
    predicted: int = 0
    true: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.right + other.right, self.predicted + other.predicted, self.true + other.true)

    @property
    def f1(self) -> float:
        return f1(self.right, self.predicted, self.true)


def wall_f1(truths: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> float:
    """Strict F1 of walls in percent, pooled over rooms. Each room's walls are [W, 6], already cut off by score."""
    return sum((strict_walls(*pair) for pair in zip(truths, found, strict=True)), Tally()).f1


def strict_walls(truth: np.ndarray, walls: np.ndarray) -> Tally:
    """One prediction for each true wall, facing the same way."""
    return _one_to_one(_close(_corners(walls), _corners(truth)))


def strict_polygons(sample: Sample, walls: np.ndarray, horizontals: Sequence[np.ndarray]) -> Tally:
    """Walls, floors and ceilings, matched one to one. `horizontals` are the predicted [P, 3] floors and ceilings.

    A sample keeps the corners of quads only. So other predicted polygons go unjudged, and other true ones are missed.
    """
    quads = np.reshape([polygon for polygon in horizontals if len(polygon) == 4], (-1, 4, 3))
    close = np.any([_close(quads[:, order], _horizontals(sample)) for order in _WAYS_ROUND], axis=0)
    return strict_walls(_walls(sample), walls) + _one_to_one(close) + Tally(true=sample.other_polygons)


def authors_walls(truth: np.ndarray, walls: np.ndarray) -> Tally:
    """With the matching of PQ-Transformer's scorer, in which every duplicate of a true wall is right again."""
    return Tally(int(_close(_corners(walls), _corners(truth)).any(1).sum()), len(walls), len(truth))


def authors_polygons(sample: Sample, walls: np.ndarray) -> Tally:
    """As PQ-Transformer's scorer counts: recall is over all polygons, but a floor or ceiling needs exactly two walls.

    That scorer lists the walls' top (or bottom) corners, replaces one that lies near an earlier entry by the mean of
    the two without removing that entry, and judges the list only if it has four entries. A wrong one costs nothing.
    """
    truth, horizontals = _walls(sample), _horizontals(sample)
    extra = 0
    if len(walls) == 2:
        for edges in np.split(_corners(walls), 2, axis=1):
            listed: list[np.ndarray] = []
            for corner in edges.reshape(4, 3):
                near = next((entry for entry in listed if np.linalg.norm(entry - corner) <= CORNER_RADIUS), corner)
                listed.append((near + corner) / 2)
            extra += int(_close(np.array([listed]), horizontals).any())
    polygons = min(len(truth) + len(horizontals) + sample.other_polygons, AUTHORS_MOST_POLYGONS)
    return Tally(authors_walls(truth, walls).right + extra, len(walls) + extra, polygons)


def floors_and_ceilings(walls: np.ndarray) -> list[np.ndarray]:
    """A [P, 3] floor and ceiling for each loop of `walls` [W, 6]. As in PQ-Transformer, near corners are averaged."""
    gaps = np.linalg.norm(walls[:, None, 2:4] - walls[None, :, :2], axis=-1) + np.diag(np.full(len(walls), np.inf))
    following = {wall: int(row.argmin()) for wall, row in enumerate(gaps) if row.min() <= CORNER_RADIUS}
    corners, polygons = wall_corners(walls), []
    while following:
        chain = [next(iter(following))]
        while chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if len(loop := chain[chain.index(chain[-1]) :]) > 3:
            ends, starts = corners[loop[:-1]], corners[loop[1:]]
            polygons += [(ends[:, 0] + starts[:, 1]) / 2, (ends[:, 3] + starts[:, 2]) / 2]
    return polygons


def _walls(sample: Sample) -> np.ndarray:
    return np.empty((0, 6)) if sample.walls is None else sample.walls


def _horizontals(sample: Sample) -> np.ndarray:
    return np.empty((0, 4, 3)) if sample.horizontals is None else sample.horizontals


def _corners(walls: np.ndarray) -> np.ndarray:
    """[W, 4, 3] in the order of PQ-Transformer's scorer: top end, top start, bottom end, bottom start."""
    return wall_corners(np.reshape(walls, (-1, 6)).astype(np.float64))[:, [3, 2, 0, 1]]


def _close(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[K, L]: whether all the same-index corners of quads [K, 4, 3] and [L, 4, 3] are near each other."""
    return (np.linalg.norm(found[:, None] - truth[None], axis=-1) <= CORNER_RADIUS).all(-1)


def _one_to_one(close: np.ndarray) -> Tally:
    return Tally(int(close[linear_sum_assignment(close, maximize=True)].sum()), *close.shape)
