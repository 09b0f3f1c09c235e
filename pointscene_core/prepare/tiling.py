"""The stage `tile`: overlapping tiles of the size that the networks were trained on."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

TILE = 9.0  # metres: the longest side
OVERLAP = 1.0  # metres by which a tile reaches past its core, so that anything up to 2 m long is whole in one tile
CORE = TILE - 2 * OVERLAP
_STEP = 0.25  # metres to which a gap between parts is measured
FEWEST_POINTS = 100  # in a core that is worth parsing

Core = tuple[float, float, float, float]


@dataclass(frozen=True)
class TileGrid:
    """Where a storey's cores meet along x and y, in its level frame. The outer cores reach to infinity."""

    xs: tuple[float, ...] = ()
    ys: tuple[float, ...] = ()

    def covering(self, points: np.ndarray) -> "TileGrid":
        """A grid for `points` [N, 3] that keeps this one's seams, so that a growing map keeps its tiles."""
        return TileGrid(_seams(self.xs, points[:, 0].copy()), _seams(self.ys, points[:, 1].copy()))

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


@dataclass(frozen=True, eq=False)
class Cut:
    """One tile of a storey: the `core` that it answers for, and the `rows` [n] of the `storey`'s points in it."""

    core: Core
    rows: np.ndarray
    storey: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return self.storey if len(self.rows) == len(self.storey) else self.storey.take(self.rows, axis=0)


def tile(points: np.ndarray, grid: TileGrid | None = None) -> list[Cut]:
    """One tile for a room's `points` [N, 3] and many for a building's, along `grid` if one is given."""
    return [Cut(core, rows, points) for core, rows in (grid or TileGrid().covering(points)).tiles(points)]


def _seams(kept: tuple[float, ...], along: np.ndarray) -> tuple[float, ...]:
    """Each part of the coordinates `along` [N] one axis is cut as if it were alone, with one seam in each gap."""
    if not len(along):
        return ()
    parts = _parts(along)
    seams = list(_seams_within(kept, *parts[0]))
    for (_, end), (low, high) in pairwise(parts):
        seams.append(next((seam for seam in kept if end + OVERLAP <= seam <= low - OVERLAP), (end + low) / 2))
        seams += _seams_within(kept, low, high)
    return tuple(seams)


def _parts(along: np.ndarray) -> list[tuple[float, float]]:
    """The ends of the stretches between gaps that no tile's overlap reaches across."""
    low, high = float(along.min()), float(along.max())
    if high - low <= TILE:
        return [(low, high)]
    filled = np.flatnonzero(np.bincount(((along - low) / _STEP).astype(np.int64)))
    gaps = np.flatnonzero((np.diff(filled) - 1) * _STEP >= 2 * OVERLAP)
    starts, ends = low + filled[gaps + 1] * _STEP, low + (filled[gaps] + 1) * _STEP
    return list(zip([low, *starts.tolist()], [*ends.tolist(), high], strict=True))


def _seams_within(kept: tuple[float, ...], low: float, high: float) -> tuple[float, ...]:
    seams = [seam for seam in kept if low + OVERLAP < seam < high - OVERLAP]
    if not seams:
        count = int(np.ceil((high - low - 2 * OVERLAP) / CORE))
        return tuple(np.linspace(low + OVERLAP, high - OVERLAP, max(count, 1) + 1)[1:-1].tolist())
    for a, b in list(pairwise(seams)):  # further apart than a core where a gap has been filled
        seams += np.linspace(a, b, int(np.ceil((b - a) / CORE - 1e-6)) + 1)[1:-1].tolist()
    seams.sort()
    while seams[0] - low > CORE + OVERLAP:
        seams.insert(0, seams[0] - CORE)
    while high - seams[-1] > CORE + OVERLAP:
        seams.append(seams[-1] + CORE)
    return tuple(seams)
