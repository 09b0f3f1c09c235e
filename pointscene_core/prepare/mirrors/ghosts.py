"""Whether what lies behind a hole is the image of what lies before it. Places count from the columns' corner."""

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, Columns, cell_at, count_layers

WIDTH = (0.3, 4.5)  # metres, of a hole
DEPTH = (0.35, 10.0)  # metres behind the glass in which the ghost is looked for; nearer, a thick wall is its own image
_SPREADS = np.array([0.5, 1.0, 2.0, 4.0])  # metres that the ghost may widen to each side, for each metre of depth
_HIGH = (1 << 20) - (1 << 15)  # the layers from 1.45 to 1.95 m, which walls fill and most furniture does not
_LOW = (1 << 15) - (1 << 3)  # those of furniture, from 0.25 m up to them
_FIT = 0.05  # metres from an image to the real thing, across the glass: less than a partition is thick
_ELSEWHERE = 0.3  # metres by which images are shifted, to see whether they would fit anyway
_LEAST_FITTING = 60  # layers of cells, about 0.3 square metres
_LEAST_SHARE = 0.8  # of the telling things behind the hole, that are images

Hole = tuple[float, float, float, float, float, float]  # its start x, y, direction x, y, width, and its ghost's spread


@njit(cache=True, nogil=True, error_model="numpy")
def ghost_spread(columns: Columns, x: float, y: float, ux: float, uy: float, width: float, was_fitted: bool) -> float:
    """The widest of `_SPREADS` within which a ghost lies behind a hole, or 0 if it is no mirror.

    A plane that `was_fitted` to the ghost matches any bare room down its middle. Then only furniture is
    evidence, and not at the best-filled depth, which may be a wall that was scanned no higher.
    """
    blocks, layers, stats = columns.blocks, columns.layers, columns.stats
    inner = -1.0
    for spread in _SPREADS:
        telling, fitting, furniture = 0, 0, np.zeros(int(DEPTH[1] / _ELSEWHERE) + 2, np.int64)
        for depth in np.arange(DEPTH[0], DEPTH[1], CELL):
            for s in np.arange(-spread * depth, width + spread * depth, CELL):
                cell = cell_at(blocks, x + s * ux + depth * uy, y + s * uy - depth * ux)
                ghost = layers[cell] & ABOVE_FLOOR
                if ghost == 0 or (inner > 0 and -inner * depth <= s < width + inner * depth):
                    continue
                out = (stats[cell, 0] - x) * uy - (stats[cell, 1] - y) * ux
                px, py = x + s * ux - out * uy, y + s * uy + out * ux
                anyway = -1
                for shift in (-_ELSEWHERE, _ELSEWHERE):
                    anyway &= layers_at(blocks, layers, stats, px - shift * uy, py + shift * ux, ux, uy)
                ghost &= ~anyway
                telling += count_layers(ghost)
                image = layers_at(blocks, layers, stats, px, py, ux, uy)
                fitting += count_layers(ghost & image)
                furniture[int(depth / _ELSEWHERE)] += count_layers(ghost & image) * (image & _HIGH == 0)
        evidence = furniture.sum() - (furniture[1:] + furniture[:-1]).max() if was_fitted else fitting
        # But for the last, a widening needs only no evidence against it: when in doubt, floor is better unknown.
        needed = _LEAST_FITTING if inner < 0 else _LEAST_FITTING // 3 if spread > 2 else 0
        if evidence < needed or fitting < _LEAST_SHARE * telling - (inner > 0) * 20:
            break
        inner = spread
    return inner if inner > 0 and _unmirrored(columns, x, y, ux, uy, width) < _LEAST_FITTING else 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def _unmirrored(columns: Columns, x: float, y: float, ux: float, uy: float, width: float) -> int:
    """The layers of furniture before a hole at whose image there is only bare floor, less those that have an image."""
    blocks, layers, stats = columns.blocks, columns.layers, columns.stats
    balance = 0
    for depth in np.arange(DEPTH[0], DEPTH[1], CELL):
        for s in np.arange(-_SPREADS[0] * depth, width + _SPREADS[0] * depth, CELL):
            real = layers[cell_at(blocks, x + s * ux - depth * uy, y + s * uy + depth * ux)]
            if real & _LOW and not real & _HIGH:
                px, py = x + s * ux + depth * uy, y + s * uy - depth * ux
                if layers_at(blocks, layers, stats, px, py, ux, uy) & _LOW:
                    balance -= count_layers(real & _LOW)
                elif layers[cell_at(blocks, px, py)] & 1:
                    balance += count_layers(real & _LOW)
    return balance


@njit(cache=True, nogil=True, error_model="numpy")
def layers_at(
    blocks: np.ndarray, layers: np.ndarray, stats: np.ndarray, x: float, y: float, ux: float, uy: float
) -> int:
    """The layers, and those next to them, that hold points around a place and within `_FIT` across the glass."""
    found = 0
    for i in range(-1, 2):
        for j in range(-1, 2):
            cell = cell_at(blocks, x + i * CELL, y + j * CELL)
            if abs((stats[cell, 1] - y) * ux - (stats[cell, 0] - x) * uy) < _FIT:
                found |= layers[cell]
    return found | found << 1 | found >> 1
