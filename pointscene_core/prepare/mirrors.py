"""Mirrors. A range sensor sees a hole in the wall, and behind it a ghost of the room that it stands in.

A doorway also shows a room, and floors and side walls run on through both. So a hole is a mirror only if the things
behind it that would not fit a plane elsewhere are, nearly all, the images of things before it.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, LAYER, Columns, cell_at, count_layers
from pointscene_core.prepare.thinning import POINT_SPACING
from pointscene_core.prepare.tracing import tall_columns, trace_walls

_SHORTEST_WALL = 0.3  # metres of wall beside a mirror
_WIDTH = (0.3, 4.5)  # metres, of a hole
_FACE = (1 << 20) - (1 << 4)  # the layers from 0.35 to 1.95 m, of which a hole leaves five in a row empty
_DEPTH = (0.35, 10.0)  # metres behind the glass in which the ghost is looked for; nearer, a thick wall is its own image
_SPREADS = np.array([0.5, 1.0, 2.0, 4.0])  # metres that the ghost may widen to each side, for each metre of depth
_FIT = 0.05  # metres from an image to the real thing, across the glass: less than a partition is thick
_ELSEWHERE = 0.3  # metres by which images are shifted, to see whether they would fit anyway
_LEAST_FITTING = 60  # layers of cells, about 0.3 square metres
_LEAST_SHARE = 0.8  # of the telling things behind the hole, that are images
_LEAST_BESIDE = 12  # of the 70 places along the wall beside a hole, that show the room
_MOST_ENTERED = 0.4  # the share of the strip behind the wall that is scanned, beside the strip before it


@dataclass(frozen=True, eq=False)
class Mirror:
    """The hole runs for `width` metres from `start` [2] along the unit vector `along` [2], with the room on its left.

    `spread` is how fast the ghost widens with depth, and `filled` [steps] has the layers of wall at each step along it.
    """

    start: np.ndarray
    along: np.ndarray
    width: float
    spread: float
    filled: np.ndarray

    def hides(self, points: np.ndarray) -> np.ndarray:
        """Which of the level `points` [N, 3] lie in the ghost."""
        x, y = points[:, 0] - self.start[0], points[:, 1] - self.start[1]
        sideways, depth = x * self.along[0] + y * self.along[1], x * self.along[1] - y * self.along[0]
        within = np.abs(sideways - self.width / 2) < self.width / 2 + self.spread * depth
        return within & (depth > CELL) & (depth < _DEPTH[1])

    def glass(self) -> np.ndarray:
        """Points [G, 3] float32 that close the hole, up to the height of a door."""
        sideways, z = (grid.ravel() for grid in np.mgrid[0 : self.width : POINT_SPACING, 0.1:2.1:POINT_SPACING])
        filled = self.filled[np.minimum(sideways / CELL, len(self.filled) - 1).astype(int)]
        empty = filled >> np.rint(z / LAYER).astype(int) & 1 == 0
        return np.column_stack([self.start + np.outer(sideways, self.along), z])[empty].astype(np.float32)


def find_mirrors(columns: Columns) -> list[Mirror]:
    """The mirrors in the walls of a storey."""
    tall = tall_columns(columns)[0]
    corner = np.array([columns.x, columns.y])
    mirrors: list[Mirror] = []
    runs = trace_walls(columns, tall) - np.tile(corner, 2)
    for x, y, ux, uy, width, spread in _search(columns, tall, runs):
        start, along = corner + np.array([x, y]), np.array([ux, uy])
        middle = start + along * width / 2
        if all(np.linalg.norm(known.start + known.along * known.width / 2 - middle) > width / 2 for known in mirrors):
            filled = _wall_layers(columns.blocks, columns.layers, x, y, ux, uy, round(width / CELL))
            mirrors.append(Mirror(start, along, width, spread, filled))
    return mirrors


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    columns: Columns, tall: np.ndarray, runs: np.ndarray
) -> list[tuple[float, float, float, float, float, float]]:
    """Start, direction, width and spread of each hole, in or beside one of the `runs` [R, 4], that is a mirror."""
    found = []
    reach = int(_WIDTH[1] / CELL)
    for run in runs:
        length = np.hypot(run[2] - run[0], run[3] - run[1])
        if length < _SHORTEST_WALL:
            continue
        x, y, ux, uy = _refit(
            columns, tall, run[0], run[1], (run[2] - run[0]) / length, (run[3] - run[1]) / length, length
        )
        x, y, steps = x - reach * CELL * ux, y - reach * CELL * uy, int(length / CELL)
        filled = _wall_layers(columns.blocks, columns.layers, x, y, ux, uy, steps + 2 * reach)
        last_wall = -1
        for step in range(len(filled)):
            empty = ~filled[step] & _FACE
            if empty & empty >> 1 & empty >> 2 & empty >> 3 & empty >> 4:
                continue
            width = (step - last_wall - 1) * CELL
            touches_run = step > reach - 6 and last_wall < reach + steps + 6
            if last_wall >= 0 and touches_run and _WIDTH[0] <= width <= _WIDTH[1]:
                x0, y0 = x + (last_wall + 0.5) * CELL * ux, y + (last_wall + 0.5) * CELL * uy
                spread = _ghost_spread(columns, x0, y0, ux, uy, width)
                if spread:
                    found.append((x0, y0, ux, uy, width, spread))
            last_wall = step
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _refit(
    columns: Columns, tall: np.ndarray, x: float, y: float, ux: float, uy: float, length: float
) -> tuple[float, float, float, float]:
    """A run's line, fitted also to the wall on the far side of a hole: a short run alone points too roughly."""
    blocks, stats = columns.blocks, columns.stats
    for beyond in (1.5, 2.5):
        n = sum_s = sum_d = sum_ss = sum_sd = 0.0
        for s in np.arange(-beyond, length + beyond, CELL):
            for side in (-CELL, 0.0, CELL):
                cell = cell_at(blocks, x + s * ux - side * uy, y + s * uy + side * ux)
                if tall[cell]:
                    d, weight = (stats[cell, 1] - y) * ux - (stats[cell, 0] - x) * uy, stats[cell, 2]
                    n, sum_s, sum_d = n + weight, sum_s + weight * s, sum_d + weight * d
                    sum_ss, sum_sd = sum_ss + weight * s * s, sum_sd + weight * s * d
        if n:
            slope = (sum_sd - sum_s * sum_d / n) / (sum_ss - sum_s * sum_s / n + 1.0)
            offset, norm = (sum_d - slope * sum_s) / n, np.hypot(1.0, slope)
            x, y, ux, uy = x - offset * uy, y + offset * ux, (ux - slope * uy) / norm, (uy + slope * ux) / norm
    return x, y, ux, uy


@njit(cache=True, nogil=True, error_model="numpy")
def _wall_layers(
    blocks: np.ndarray, layers: np.ndarray, x: float, y: float, ux: float, uy: float, steps: int
) -> np.ndarray:
    """The layers [steps] that hold points within a cell of a line."""
    filled = np.zeros(steps, np.int64)
    for step in range(steps):
        for side in (-CELL, 0.0, CELL):
            filled[step] |= layers[cell_at(blocks, x + step * CELL * ux - side * uy, y + step * CELL * uy + side * ux)]
    return filled


@njit(cache=True, nogil=True, error_model="numpy")
def _ghost_spread(columns: Columns, x: float, y: float, ux: float, uy: float, width: float) -> float:
    """The widest of `_SPREADS` within which a ghost lies behind a hole, or 0 if it is no mirror."""
    blocks, layers, stats = columns.blocks, columns.layers, columns.stats
    behind = before = 0
    for depth in (0.2, 0.3, 0.4):
        for sideways in np.arange(0.7 * depth + CELL, 1.5, 2 * CELL):
            for s in (-sideways, width + sideways):
                behind += layers[cell_at(blocks, x + s * ux + depth * uy, y + s * uy - depth * ux)] != 0
                before += layers[cell_at(blocks, x + s * ux - depth * uy, y + s * uy + depth * ux)] != 0
    if before < _LEAST_BESIDE or behind > _MOST_ENTERED * before:  # no wall, or the scanner has been behind it
        return 0.0
    inner = -1.0
    for spread in _SPREADS:
        telling = fitting = 0
        for depth in np.arange(_DEPTH[0], _DEPTH[1], CELL):
            for s in np.arange(-spread * depth, width + spread * depth, CELL):
                cell = cell_at(blocks, x + s * ux + depth * uy, y + s * uy - depth * ux)
                ghost = layers[cell] & ABOVE_FLOOR
                if ghost == 0 or (inner > 0 and -inner * depth <= s < width + inner * depth):
                    continue
                out = (stats[cell, 0] - x) * uy - (stats[cell, 1] - y) * ux
                px, py = x + s * ux - out * uy, y + s * uy + out * ux
                anyway = -1
                for shift in (-_ELSEWHERE, _ELSEWHERE):
                    anyway &= _layers_at(blocks, layers, stats, px - shift * uy, py + shift * ux, ux, uy)
                ghost &= ~anyway
                telling += count_layers(ghost)
                fitting += count_layers(ghost & _layers_at(blocks, layers, stats, px, py, ux, uy))
        if fitting < (_LEAST_FITTING if inner < 0 else 0) or fitting < _LEAST_SHARE * telling - (inner > 0) * 20:
            break
        inner = spread
    return max(inner, 0.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _layers_at(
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
