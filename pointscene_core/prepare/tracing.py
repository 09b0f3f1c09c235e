"""Straight runs of tall columns: candidates for walls that come from the points alone."""

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, Columns, cell_at, count_layers

TALL_LAYERS = 8  # of a column that may be part of a wall
MAX_GAP = 5  # cells without such a column that end a run
MIN_RUN = 0.12  # metres
_DIRECTIONS, _FEELER = 12, 4  # a run starts in the best of these directions, judged this many cells each way


def tall_columns(columns: Columns) -> tuple[np.ndarray, float]:
    """Which cells [cells] bool may be wall, and the height in metres to which the storey's walls were scanned."""
    tall = _filled_layers(columns.layers) >= TALL_LAYERS
    tops = np.sort(columns.stats[tall, 3])
    height = float(tops[int(0.8 * len(tops))]) if len(tops) else 0.0
    return tall & (columns.stats[:, 3] > 0.75 * min(height, 2.4)), height


def trace_walls(columns: Columns, tall: np.ndarray) -> np.ndarray:
    """Runs [R, 4] (start, end) of `tall` cells, once for each side on which something was scanned, that on the left."""
    seeds = np.flatnonzero(tall & ~columns.furnished)
    runs = np.empty((len(seeds), 6))
    runs = runs[: _trace(columns, tall, seeds, np.zeros(len(tall), bool), runs)]
    return np.concatenate([runs[runs[:, 4] > 0.25, :4], runs[runs[:, 5] > 0.25][:, [2, 3, 0, 1]]])


@njit(cache=True, nogil=True, error_model="numpy")
def _filled_layers(layers: np.ndarray) -> np.ndarray:
    counts = np.empty(len(layers), np.uint8)
    for cell in range(len(layers)):
        counts[cell] = count_layers(layers[cell] & ABOVE_FLOOR)
    return counts


@njit(cache=True, nogil=True, error_model="numpy")
def _trace(columns: Columns, tall: np.ndarray, seeds: np.ndarray, used: np.ndarray, runs: np.ndarray) -> int:
    """Walk both ways from each unused seed, steering by a least-squares line through the columns met so far.

    Each row of `runs` gets the two ends, then the shares of the run with something scanned on its left and right.
    """
    blocks, layers, stats = columns.blocks, columns.layers, columns.stats
    count = 0
    for seed in seeds:
        if used[seed]:
            continue
        x, y = stats[seed, 0], stats[seed, 1]
        ux, uy, most = 1.0, 0.0, 0.0
        for k in range(_DIRECTIONS):
            cos, sin, met = np.cos(k * np.pi / _DIRECTIONS), np.sin(k * np.pi / _DIRECTIONS), 0.0
            for step in range(-_FEELER, _FEELER + 1):
                cell = cell_at(blocks, x + step * CELL * cos, y + step * CELL * sin)
                if tall[cell]:
                    off = (stats[cell, 1] - y) * cos - (stats[cell, 0] - x) * sin
                    met += (0.3 if used[cell] else 1.0) * (1 - abs(off) / (2 * CELL))
            if met > most:
                ux, uy, most = cos, sin, met
        # The line is d = offset + slope * s in the frame of that direction.
        n = sum_s = sum_d = sum_ss = sum_sd = offset = slope = first = last = left = right = steps = 0.0
        for way in (1.0, -1.0):
            s, gap = 0.0, 0
            while gap < MAX_GAP and abs(slope) < 0.5:
                gap += 1
                for side in range(-1, 2):
                    d = offset + slope * s + side * CELL
                    cell = cell_at(blocks, x + s * ux - d * uy, y + s * uy + d * ux)
                    dx, dy = stats[cell, 0] - x, stats[cell, 1] - y
                    along, across = dx * ux + dy * uy, dy * ux - dx * uy
                    if tall[cell] and abs(across - offset - slope * along) < 1.2 * CELL:
                        used[cell], gap = True, 0
                        n, sum_s, sum_d = n + 1, sum_s + along, sum_d + across
                        sum_ss, sum_sd = sum_ss + along * along, sum_sd + along * across
                if gap == 0:
                    slope = (sum_sd - sum_s * sum_d / n) / (sum_ss - sum_s * sum_s / n + 0.05)
                    offset = (sum_d - slope * sum_s) / n
                    first, last, steps = min(first, s), max(last, s), steps + 1
                    d = offset + slope * s
                    left += layers[cell_at(blocks, x + s * ux - (d + 0.2) * uy, y + s * uy + (d + 0.2) * ux)] != 0
                    right += layers[cell_at(blocks, x + s * ux - (d - 0.2) * uy, y + s * uy + (d - 0.2) * ux)] != 0
                s += way * CELL
        if last - first >= MIN_RUN:
            for end in range(2):
                s = last if end else first
                runs[count, 2 * end] = columns.x + x + s * ux - (offset + slope * s) * uy
                runs[count, 2 * end + 1] = columns.y + y + s * uy + (offset + slope * s) * ux
            runs[count, 4], runs[count, 5] = left / steps, right / steps
            count += 1
    return count
