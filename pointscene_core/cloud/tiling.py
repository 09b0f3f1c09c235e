"""Overlapping tiles of the size that the networks were trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pointscene_core.cloud.storeys import bounds

TILE = 9.0  # metres: the longest side
OVERLAP = 1.0  # metres by which a tile reaches past its core, so that anything up to 2 m long is whole in one tile
CORE = TILE - 2 * OVERLAP
FEWEST_POINTS = 100  # in a core that is worth parsing

Core = tuple[float, float, float, float]


@dataclass(frozen=True)
class TileGrid:
    """Where a storey's cores meet along x and y, in its level frame. The outer cores reach to infinity."""

    xs: tuple[float, ...] = ()
    ys: tuple[float, ...] = ()

    def covering(self, points: np.ndarray) -> "TileGrid":
        """A grid for `points` [N, 3] that keeps this one's seams, so that a growing map keeps its tiles."""
        low, high = (corner.tolist() for corner in bounds(points))
        return TileGrid(_seams(self.xs, low[0], high[0]), _seams(self.ys, low[1], high[1]))

    def tiles(self, points: np.ndarray) -> Iterator[tuple[Core, np.ndarray]]:
        """Each tile's core (x0, y0, x1, y1) and ascending rows of `points`. Nearly empty tiles are left out."""
        if not self.xs and not self.ys:
            if len(points) >= FEWEST_POINTS:
                yield (-np.inf, -np.inf, np.inf, np.inf), np.arange(len(points))
            return
        all_x = points[:, 0].copy()
        for x0, x1 in pairwise((-np.inf, *self.xs, np.inf)):
            strip = np.flatnonzero((all_x >= x0 - OVERLAP) & (all_x < x1 + OVERLAP))
            x, y = all_x[strip], points[strip, 1]
            core_y = y[(x >= x0) & (x < x1)]
            for y0, y1 in pairwise((-np.inf, *self.ys, np.inf)):
                if np.count_nonzero((core_y >= y0) & (core_y < y1)) >= FEWEST_POINTS:
                    yield (x0, y0, x1, y1), strip[(y >= y0 - OVERLAP) & (y < y1 + OVERLAP)]


def _seams(kept: tuple[float, ...], low: float, high: float) -> tuple[float, ...]:
    seams = [seam for seam in kept if low + OVERLAP < seam < high - OVERLAP]
    if not seams:
        count = int(np.ceil((high - low - 2 * OVERLAP) / CORE))
        return tuple(np.linspace(low + OVERLAP, high - OVERLAP, max(count, 1) + 1)[1:-1].tolist())
    while seams[0] - low > CORE + OVERLAP:
        seams.insert(0, seams[0] - CORE)
    while high - seams[-1] > CORE + OVERLAP:
        seams.append(seams[-1] + CORE)
    return tuple(seams)
