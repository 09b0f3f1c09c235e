"""A storey's ground as a smooth surface that keeps its steps, and goes on under furniture and walls."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pointscene_core.prepare.ground.facets import CELL, Cells
from pointscene_core.prepare.ground.sheets import Levels
from pointscene_core.prepare.ground.steps import step_between

_WIDE, _NARROW = 4, 2  # cells to each side of a fitted plane: wider than a low thing, and narrow enough for a ramp
_WIDEST = 8  # the same among voxels, where a pallet is one terrace
_BUMP = 0.03  # metres over the wide plane at which a facet is the top of a low thing
_RELAXATIONS = 12  # rounds of averaging, which take the seams out of the unseen ground
_SEARCH = 16  # cells around a place without points in which its ground is looked for


@dataclass(frozen=True, eq=False)
class HeightMap:
    """The ground's `heights` [C + 1] in the level frame, at the centres of `cells`. `seen` marks where it was scanned.

    `steps` [C + 1] is how many metres it jumps across each cell, which smoothing may hide in `heights`.
    Row 0 is the storey's usual height, which also stands for places far from any point.
    """

    cells: Cells
    heights: np.ndarray
    seen: np.ndarray
    steps: np.ndarray

    @property
    def floor(self) -> float:
        return float(self.heights[0])

    @property
    def seen_area(self) -> float:
        """In square metres."""
        return np.count_nonzero(self.seen) * CELL**2

    def at(self, places: np.ndarray) -> np.ndarray:
        """The ground's height [n] under `places` [n, 2 or 3]."""
        return _interpolate(self.cells, self.heights, np.ascontiguousarray(places))

    def steep(self, max_slope: float, step_height: float) -> np.ndarray:
        """The cells [C + 1] where the ground rises by over `step_height`, at once or by over `max_slope` degrees."""
        rise = CELL * np.tan(np.radians(max_slope))
        return _steep(self.cells, self.heights, rise, float(step_height)) | (self.steps > step_height)


def flat_ground(cells: Cells, floor: float) -> HeightMap:
    """A level ground at the height `floor`, none of which was seen."""
    count = len(cells.places)
    return HeightMap(cells, np.full(count, float(floor)), np.zeros(count, bool), np.zeros(count))


def fit_ground(cells: Cells, levels: Levels, rise: np.ndarray, voxel: float) -> HeightMap:
    """The surface through `levels`, which holds some ground. `rise` and `voxel` are those of its facets."""
    seen = levels.sheets >= 0
    wide = _planes(cells, levels.heights, levels.sheets, seen, _WIDEST if voxel > _BUMP else _WIDE, rise)
    trusted = seen & (levels.heights - wide <= max(_BUMP, 0.7 * voxel))
    # Voxels turn a gentle slope into terraces, which only the wide plane evens out.
    heights = _planes(cells, levels.heights, levels.sheets, trusted, _WIDEST if voxel > _BUMP else _NARROW, rise)
    heights = np.where(np.isnan(heights), wide, heights)
    known, unknown = np.flatnonzero(seen), np.flatnonzero(~seen)[1:]
    nearest = KDTree(cells.places[known], balanced_tree=False, compact_nodes=False).query(cells.places[unknown])[1]
    heights[unknown], heights[0] = heights[known[nearest]], np.median(heights[known])
    _relax(cells, heights, unknown)
    steps = _steps(cells, levels.heights)
    return HeightMap(cells, heights, seen, np.where(steps > 1.1 * voxel, steps, 0.0))


@njit(cache=True, nogil=True, error_model="numpy")
def _planes(
    cells: Cells, heights: np.ndarray, sheets: np.ndarray, trusted: np.ndarray, reach: int, rises: np.ndarray
) -> np.ndarray:
    """At each cell of a sheet, the height of the plane through the `trusted` cells of that sheet around it, or NaN."""
    numbers, places = cells.numbers, cells.places
    fitted, stride = np.full(len(heights), np.nan), max(reach // _WIDE, 1)
    for cell in range(1, len(heights)):
        if sheets[cell] < 0:
            continue
        rise = rises[cell]
        n = si = sj = sz = sii = sij = sjj = siz = sjz = 0.0
        for i in range(-reach, reach + 1, stride):
            for j in range(-reach, reach + 1, stride):
                other = numbers[places[cell, 0] + i, places[cell, 1] + j]
                z = heights[other] - heights[cell]
                # The last test leaves out the floor beside a ramp's edge.
                if trusted[other] and sheets[other] == sheets[cell] and abs(z) <= rise * (1 + max(abs(i), abs(j))):
                    n, si, sj, sz = n + 1, si + i, sj + j, sz + z
                    sii, sij, sjj, siz, sjz = sii + i * i, sij + i * j, sjj + j * j, siz + i * z, sjz + j * z
        if n:
            # The halves hold the slope at 0 where the cells lie on a line.
            a, b, c = sii - si * si / n + 0.5, sij - si * sj / n, sjj - sj * sj / n + 0.5
            u, v = siz - si * sz / n, sjz - sj * sz / n
            along_i, along_j = (c * u - b * v) / (a * c - b * b), (a * v - b * u) / (a * c - b * b)
            fitted[cell] = heights[cell] + (sz - along_i * si - along_j * sj) / n
    return fitted


@njit(cache=True, nogil=True, error_model="numpy")
def _steps(cells: Cells, heights: np.ndarray) -> np.ndarray:
    """The step across each cell, between the nearest of the facets' `heights` on its two sides."""
    numbers, steps = cells.numbers, np.zeros(len(heights))
    for cell in range(1, len(heights)):
        row, column = cells.places[cell, 0], cells.places[cell, 1]
        for i, j in ((0, 1), (1, 0)):
            first = 1 + np.isnan(heights[numbers[row - i, column - j]])
            last = 1 + np.isnan(heights[numbers[row + i, column + j]])
            start, end = (
                heights[numbers[row - first * i, column - first * j]],
                heights[numbers[row + last * i, column + last * j]],
            )
            if not np.isnan(start + end):
                behind = heights[numbers[row - (first + 1) * i, column - (first + 1) * j]]
                beyond = heights[numbers[row + (last + 1) * i, column + (last + 1) * j]]
                steps[cell] = max(steps[cell], step_between(behind, start, end, beyond, first + last))
    return steps


@njit(cache=True, nogil=True, error_model="numpy")
def _relax(cells: Cells, heights: np.ndarray, unknown: np.ndarray) -> None:
    numbers, places = cells.numbers, cells.places
    for _ in range(_RELAXATIONS):
        for cell in unknown:
            total, count = heights[cell], 1
            for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                other = numbers[places[cell, 0] + down, places[cell, 1] + right]
                if other:
                    total, count = total + heights[other], count + 1
            heights[cell] = total / count


@njit(cache=True, nogil=True, error_model="numpy")
def _interpolate(cells: Cells, heights: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Bilinear among the cells that exist; where none does, the mean of the nearest square of cells that has any."""
    numbers, found = cells.numbers, np.full(len(places), heights[0])
    rows, columns = numbers.shape
    for k in range(len(places)):
        u, v = (places[k, 1] - cells.y) * (1 / CELL) - 0.5, (places[k, 0] - cells.x) * (1 / CELL) - 0.5
        if not (0 <= u < rows - 1 and 0 <= v < columns - 1):
            continue
        row, column = int(u), int(v)
        total = weights = 0.0
        for i in range(2):
            for j in range(2):
                cell = numbers[row + i, column + j]
                weight = (cell > 0) * (u - row if i else 1 - u + row) * (v - column if j else 1 - v + column)
                total, weights = total + weight * heights[cell], weights + weight
        reach = 0
        while weights == 0 and reach < _SEARCH:
            reach += 2
            for i in range(max(row - reach, 0), min(row + reach + 2, rows)):
                for j in range(max(column - reach, 0), min(column + reach + 2, columns)):
                    if numbers[i, j]:
                        total, weights = total + heights[numbers[i, j]], weights + 1
        if weights:
            found[k] = total / weights
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _steep(cells: Cells, heights: np.ndarray, most_rise: float, step: float) -> np.ndarray:
    numbers, places, steep = cells.numbers, cells.places, np.zeros(len(heights), np.bool_)
    for cell in range(1, len(heights)):
        row, column, own = places[cell, 0], places[cell, 1], heights[cell]
        along_x = along_y = 0.0
        for side in (-1, 1):
            other = numbers[row, column + side]
            if other:
                along_x = max(along_x, abs(heights[other] - own))
            other = numbers[row + side, column]
            if other:
                along_y = max(along_y, abs(heights[other] - own))
        if np.hypot(along_x, along_y) > most_rise:
            for i in range(row - _WIDE, row + _WIDE + 1):
                for j in range(column - _WIDE, column + _WIDE + 1):
                    steep[cell] |= numbers[i, j] > 0 and abs(heights[numbers[i, j]] - own) > step
    return steep
