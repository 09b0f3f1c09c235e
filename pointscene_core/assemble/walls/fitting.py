"""Moving a rough wall sideways and turning it until it lies on the scanned surface."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.geometry.walls import wall_lengths
from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, Columns, cell_at, count_layers

SEARCH = 0.3  # metres to either side
MAX_SLOPE = 0.2  # of the fitted line against the given one
INLIER = 0.05  # metres
HIGH_LAYERS = -1 << 21  # above doors and most furniture; these count three times
_BIN = 0.025
_SIDEWAYS, _BINS = round(SEARCH / CELL), 2 * round(SEARCH / _BIN) + 1


class Fit(NamedTuple):
    """Walls `rows` [W, 4] (start, end) with their `support` [W], which is about 1 for each square metre of surface.

    That surface has its middle `pivot` [W] metres from the start, and a standard deviation `extent` [W] along the wall.
    """

    rows: np.ndarray
    support: np.ndarray
    pivot: np.ndarray
    extent: np.ndarray


def fit_walls(columns: Columns, walls: np.ndarray, trust: float, turn: bool = True) -> Fit:
    """Fit `walls` [W, 4], each thought to be within `trust` metres of its surface. Without one, it stays where it is.

    Unless they may `turn`, they only move sideways.
    """
    fitted = np.array(walls, np.float64, order="C")
    lengths, found = wall_lengths(fitted), np.zeros((3, len(walls)))
    samples = np.empty((int(lengths.max(initial=0) / CELL + 2) * (2 * _SIDEWAYS + 1), 3))
    _fit(columns, fitted, lengths, trust, turn, samples, np.empty(_BINS + 2), found)
    return Fit(fitted, found[0], found[1] + lengths / 2, found[2])


@njit(cache=True, nogil=True, error_model="numpy")
def _visible_columns(columns: Columns, x: float, y: float, ux: float, uy: float, half: float, out: np.ndarray) -> int:
    """Write (along, across, weight) for the columns beside a wall with its middle at (x, y), and return their number.

    A layer counts only if nothing hides it from the room. That sets aside the far face of a partition and the ceiling.
    """
    blocks, layers, stats, furnished = columns.blocks, columns.layers, columns.stats, columns.furnished
    x, y = x - columns.x, y - columns.y
    count = 0
    reach = int(half / CELL)
    hiding = np.zeros(2 * _SIDEWAYS + 4, np.int64)  # from the previous step, which covers the gaps of a sparse cloud
    cells = np.zeros(len(hiding), np.int64)
    for step in range(-reach, reach + 1):
        hidden = previous = 0
        for k in range(len(hiding)):
            d = (_SIDEWAYS + 3 - k) * CELL
            cells[k] = cell_at(blocks, x + step * CELL * ux - d * uy, y + step * CELL * uy + d * ux)
        for k in range(len(hiding)):
            cell = np.uint64(cells[k])
            bits = layers[cell]
            visible = bits & ABOVE_FLOOR & ~(hidden | hiding[k])
            hiding[k] = hidden
            hidden, previous = hidden | previous, bits
            if visible and k >= 3 and count_layers(visible) >= 2:
                dx, dy = stats[cell, 0] - x, stats[cell, 1] - y
                weight = (count_layers(visible) + 2 * count_layers(visible & HIGH_LAYERS)) * CELL / 15
                out[count, 0], out[count, 1] = dx * ux + dy * uy, dy * ux - dx * uy
                out[count, 2] = weight * (0.3 if furnished[cell] else 1.0)
                count += 1
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def _fit(
    columns: Columns,
    walls: np.ndarray,
    lengths: np.ndarray,
    trust: float,
    may_turn: bool,
    samples: np.ndarray,
    votes: np.ndarray,
    found: np.ndarray,
) -> None:
    """A Hough transform over offset and slope, weighted towards the given line, then least squares on the inliers."""
    for w in range(len(walls)):
        half = lengths[w] / 2
        if half < CELL / 2:
            continue
        x, y = (walls[w, 0] + walls[w, 2]) / 2, (walls[w, 1] + walls[w, 3]) / 2
        ux, uy = (walls[w, 2] - x) / half, (walls[w, 3] - y) / half
        count = _visible_columns(columns, x, y, ux, uy, half - min(0.1, half / 3), samples)
        best = offset = slope = 0.0
        turns = may_turn * int(min(trust, MAX_SLOPE * half) / _BIN)
        for turn in range(-turns, turns + 1):
            tried = turn * _BIN / half
            for b in range(len(votes)):
                votes[b] = 0.0
            for k in range(count):
                b = int((samples[k, 1] - tried * samples[k, 0] + SEARCH) / _BIN + 1.5)
                if 0 <= b < len(votes):
                    votes[b] += samples[k, 2]
            for b in range(1, _BINS + 1):
                d = (b - 1) * _BIN - SEARCH
                prior = 1 + (d * d + (turn * _BIN) ** 2) / (trust * trust) + (tried / MAX_SLOPE) ** 2 / 4
                score = (votes[b] + 0.7 * (votes[b - 1] + votes[b + 1])) / prior
                if score > best:
                    best, offset, slope = score, d, tried
        for _ in range(2):
            n = sum_s = sum_d = sum_ss = sum_sd = 0.0
            for k in range(count):
                s, weight = samples[k, 0], samples[k, 2]
                d = samples[k, 1] - offset - slope * s
                if abs(d) < INLIER:
                    n, sum_s, sum_d = n + weight, sum_s + weight * s, sum_d + weight * d
                    sum_ss, sum_sd = sum_ss + weight * s * s, sum_sd + weight * s * d
            if n > 0:
                change = may_turn * (sum_sd - sum_s * sum_d / n) / (sum_ss - sum_s * sum_s / n + 0.02 * n)
                offset, slope = offset + (sum_d - change * sum_s) / n, slope + change
                found[0, w], found[1, w], found[2, w] = n, sum_s / n, max(sum_ss / n - (sum_s / n) ** 2, 0.0) ** 0.5
        for end in range(2):
            d = offset + slope * (half if end else -half)
            walls[w, 2 * end] -= d * uy
            walls[w, 2 * end + 1] += d * ux
