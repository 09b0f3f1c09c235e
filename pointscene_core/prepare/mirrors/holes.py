"""Mirrors in walls that were scanned, whose plane is therefore known. Places count from the columns' corner."""

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import CELL, Columns, cell_at
from pointscene_core.prepare.mirrors.ghosts import WIDTH, Hole, ghost_spread

_SHORTEST_WALL = 0.3  # metres of wall beside a mirror
_FACE = (1 << 20) - (1 << 4)  # the layers from 0.35 to 1.95 m, of which a hole leaves five in a row empty
_LEAST_BESIDE = 12  # of the 70 places along the wall beside a hole, that show the room
_MOST_ENTERED = 0.4  # the share of the strip behind the wall that is scanned, beside the strip before it


@njit(cache=True, nogil=True, error_model="numpy")
def mirrors_in_walls(columns: Columns, tall: np.ndarray, runs: np.ndarray) -> list[Hole]:
    """The holes, in or beside one of the `runs` [R, 4], that are mirrors."""
    found = []
    reach = int(WIDTH[1] / CELL)
    for run in runs:
        length = np.hypot(run[2] - run[0], run[3] - run[1])
        if length < _SHORTEST_WALL:
            continue
        x, y, ux, uy = refit(
            columns, tall, run[0], run[1], (run[2] - run[0]) / length, (run[3] - run[1]) / length, length
        )
        x, y, steps = x - reach * CELL * ux, y - reach * CELL * uy, int(length / CELL)
        filled = wall_layers(columns.blocks, columns.layers, x, y, ux, uy, steps + 2 * reach)
        last_wall = -1
        for step in range(len(filled)):
            empty = ~filled[step] & _FACE
            if empty & empty >> 1 & empty >> 2 & empty >> 3 & empty >> 4:
                continue
            width = (step - last_wall - 1) * CELL
            touches_run = step > reach - 6 and last_wall < reach + steps + 6
            if last_wall >= 0 and touches_run and WIDTH[0] <= width <= WIDTH[1]:
                x0, y0 = x + (last_wall + 0.5) * CELL * ux, y + (last_wall + 0.5) * CELL * uy
                if _is_wall_beside(columns, x0, y0, ux, uy, width):
                    spread = ghost_spread(columns, x0, y0, ux, uy, width, False)
                    if spread:
                        found.append((x0, y0, ux, uy, width, spread))
            last_wall = step
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def refit(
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
def wall_layers(
    blocks: np.ndarray, layers: np.ndarray, x: float, y: float, ux: float, uy: float, steps: int
) -> np.ndarray:
    """The layers [steps] that hold points within a cell of a line."""
    filled = np.zeros(steps, np.int64)
    for step in range(steps):
        for side in (-CELL, 0.0, CELL):
            filled[step] |= layers[cell_at(blocks, x + step * CELL * ux - side * uy, y + step * CELL * uy + side * ux)]
    return filled


@njit(cache=True, nogil=True, error_model="numpy")
def _is_wall_beside(columns: Columns, x: float, y: float, ux: float, uy: float, width: float) -> bool:
    """Whether the room goes on beside a hole, and the scanner has not been behind the wall there."""
    blocks, layers = columns.blocks, columns.layers
    behind = before = 0
    for depth in (0.2, 0.3, 0.4):
        for sideways in np.arange(0.7 * depth + CELL, 1.5, 2 * CELL):
            for s in (-sideways, width + sideways):
                behind += layers[cell_at(blocks, x + s * ux + depth * uy, y + s * uy - depth * ux)] != 0
                before += layers[cell_at(blocks, x + s * ux - depth * uy, y + s * uy + depth * ux)] != 0
    return before >= _LEAST_BESIDE and behind <= _MOST_ENTERED * before
