"""How much level surface a storey has at each height. Seats, tables and worktops lie at heights that all know."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from pointscene_core.prepare.thinning import GRID_PHASE, POINT_SPACING

_WALLS = 9  # layers over which the points of walls and clutter are taken to be even
_CEILING = 0.85  # the share of a storey's height above which a level surface is its ceiling
_ROOFED = 0.15  # the share of the floor's points that a scanned ceiling has


@dataclass(frozen=True, eq=False)
class Tops:
    """The `shares` [L] of a storey's points that lie on level surfaces at `heights` [L], floor and ceiling aside.

    `top` is the height that the points reach, and `is_roofed` whether they end in a ceiling.
    """

    heights: np.ndarray
    shares: np.ndarray
    top: float
    is_roofed: bool

    def between(self, low: float, high: float) -> float:
        return float(self.shares[(self.heights >= low) & (self.heights < high)].sum())


def find_tops(heights: np.ndarray) -> Tops:
    """The tops among the `heights` [N] of a storey's thinned points, in metres over its ground."""
    counts = np.bincount((np.maximum(heights, 0) / POINT_SPACING + GRID_PHASE).astype(np.intp), minlength=2)
    layers = np.arange(len(counts)) * POINT_SPACING
    top = float(layers[np.searchsorted(counts.cumsum(), 0.99 * counts.sum())])
    level = np.maximum(counts - 1.1 * median_filter(counts, _WALLS, mode="mirror"), 0) / max(counts.sum(), 1)
    between = (layers > 2 * POINT_SPACING) & (layers < _CEILING * top)
    is_roofed = level[layers >= _CEILING * top].sum() > _ROOFED * level[:2].sum() > 0
    return Tops(layers[between], level[between], top, bool(is_roofed))
