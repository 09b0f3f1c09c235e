"""Small level pieces of surface with air above them: all that may be ground."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import count_layers
from pointscene_core.prepare.ground.noise import SQUARE, floor_noise
from pointscene_core.prepare.thinning import GRID_PHASE

CELL = 0.15  # metres: the side of a facet
MARGIN = 20  # empty cells around a grid, so that kernels can look that far without a check
_LAYERS, _LEAST_LAYER = 62, 0.065  # the layers of a cell reach 2 m above and below a storey's floor
_THICKEST = 8  # layers: a floor with 5 cm of noise is no thicker
_HEADROOM = 0.38  # metres of air over a facet; the rings that a laser draws on a wall are closer together
_LEAST_JUMP = 0.025  # metres: less is taken for the unevenness of a floor
_ON_FLOOR = 0.15  # metres from a storey's floor within which facets show its noise


class Cells(NamedTuple):
    """The squares of the plan that hold points, numbered from 1 in the order of the grid, whatever the points' order.

    `numbers` [rows along y, columns along x] is 0 elsewhere. `places` [C + 1, 2] holds each cell's row and column,
    and `of_point` [N] each point's cell. (`x`, `y`) is the grid's corner, in metres.
    """

    x: float
    y: float
    numbers: np.ndarray
    places: np.ndarray
    of_point: np.ndarray

    def at(self, places: np.ndarray) -> np.ndarray:
        """The cell [n] of each of `places` [n, 2 or 3], or 0."""
        return _look_up(np.ascontiguousarray(places), self.x, self.y, self.numbers)

    def centres(self, cells: np.ndarray) -> np.ndarray:
        """The x and y [n, 2] of `cells` [n]."""
        return (self.places[cells, ::-1] + 0.5) * CELL + (self.x, self.y)


class Facets(NamedTuple):
    """The facets of cell c are the rows `starts[c] : starts[c + 1]` of `cells` and `heights` [F], lowest first.

    `layers` [C + 1] has a bit for each layer of a cell that holds points; layer k begins `bottom + k * layer` metres
    up. Two neighbouring facets of one surface differ in height by at most `rise` [C + 1] metres, and by at most
    `jump` [C + 1] more than the slope beside them explains.
    """

    starts: np.ndarray
    cells: np.ndarray
    heights: np.ndarray
    layers: np.ndarray
    bottom: float
    layer: float
    rise: np.ndarray
    jump: np.ndarray


def find_cells(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> Cells:
    """The cells of level `points` [N, 3] float32, which lie between the corners `low` and `high` [3]."""
    x, y = ((np.floor(low[:2].astype(float) / CELL) - MARGIN - GRID_PHASE) * CELL).tolist()
    numbers = np.zeros((int((high[1] - y) / CELL) + MARGIN + 2, int((high[0] - x) / CELL) + MARGIN + 2), np.int32)
    of_point, filled = _mark(points, x, y, numbers)
    filled.sort()
    numbers.ravel()[filled] = np.arange(1, len(filled) + 1)
    places = np.column_stack(np.divmod(np.append(0, filled), numbers.shape[1]))
    return Cells(x, y, numbers, places, numbers.ravel().take(of_point))


def find_facets(points: np.ndarray, cells: Cells, floor: float, voxel: float, steepest: float) -> Facets:
    """The facets around the height `floor` that slope by at most `steepest` degrees.

    `voxel` is the size in metres of the mapper's voxels if the points are their centres, and 0 otherwise.
    """
    layer = max(_LEAST_LAYER, 1.05 * voxel)
    bottom = floor - (_LAYERS + 1) // 2 * layer + layer / 2
    headroom = round(_HEADROOM / layer)
    layers, owners, moments = _runs(points, cells.of_point, len(cells.places), bottom, layer, headroom)
    counts = moments[:, 0]
    means = moments[:, 1] / counts
    spreads = np.sqrt(np.maximum(moments[:, 2] / counts - means**2, 0))
    telling = (counts >= 4) & (np.abs(means + bottom - floor) < _ON_FLOOR)
    phase = np.floor(np.array([cells.y, cells.x]) / CELL).astype(int) % SQUARE  # a window has the whole map's squares
    noise = floor_noise(cells.places + phase, owners[telling], means[telling], spreads[telling])
    rise = CELL * np.tan(np.radians(steepest))
    # A cell that straddles a step is rougher than noise, the steepest slope and the mapper's voxels explain.
    flat = spreads**2 <= (2 * noise[owners]) ** 2 + (0.38 * rise) ** 2 + (0.55 * voxel) ** 2
    starts = np.searchsorted(owners[flat], np.arange(len(cells.places) + 1))
    rough = np.maximum(1.1 * voxel, 2 * noise)
    heights = means[flat] + bottom
    return Facets(starts, owners[flat], heights, layers, bottom, layer, rough.clip(rise), rough.clip(_LEAST_JUMP))


@njit(cache=True, nogil=True, error_model="numpy")
def _mark(points: np.ndarray, x: float, y: float, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's place in the flattened `numbers`, and the distinct places."""
    marks, places, filled = numbers.ravel(), np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    count = 0
    for k in range(len(points)):
        place = places[k] = int((points[k, 1] - y) / CELL) * numbers.shape[1] + int((points[k, 0] - x) / CELL)
        if not marks[place]:
            marks[place], filled[count] = 1, place
            count += 1
    return places, filled[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _look_up(places: np.ndarray, x: float, y: float, numbers: np.ndarray) -> np.ndarray:
    cells = np.zeros(len(places), np.int32)
    for k in range(len(places)):
        row, column = (places[k, 1] - y) / CELL, (places[k, 0] - x) / CELL
        if 0 <= row < numbers.shape[0] and 0 <= column < numbers.shape[1]:
            cells[k] = numbers[int(row), int(column)]
    return cells


@njit(cache=True, nogil=True, error_model="numpy")
def _runs(
    points: np.ndarray, cell_of_point: np.ndarray, cells: int, bottom: float, layer: float, headroom: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's occupied layers; and for each thin run of them with `headroom` empty layers above it, its cell and
    the count, sum and sum of squares of its points' heights over `bottom`."""
    layers, bits = np.zeros(cells, np.int64), np.zeros(len(points), np.int64)
    for k in range(len(points)):
        level = (points[k, 2] - bottom) / layer
        if 0 <= level < _LAYERS:
            bits[k] = 1 << int(level)
            layers[cell_of_point[k]] |= bits[k]
    kept, first = np.zeros(cells, np.int64), np.zeros(cells + 1, np.int64)
    for cell in range(cells):
        rest = layers[cell]
        first[cell + 1] = first[cell]
        while rest:
            lowest = rest & -rest
            run = rest & ~(rest + lowest)  # the carry passes through the lowest run of ones
            rest ^= run
            if count_layers(run) <= _THICKEST and (rest == 0 or (rest & -rest) >> headroom >= run + lowest):
                kept[cell] |= run
                first[cell + 1] += 1
    owners, moments = np.empty(first[-1], np.int64), np.zeros((first[-1], 3))
    for k in range(len(points)):
        cell = cell_of_point[k]
        if kept[cell] & bits[k]:
            run_starts = kept[cell] & ~(kept[cell] << 1)
            row = first[cell] + count_layers(run_starts & (2 * bits[k] - 1)) - 1
            height = points[k, 2] - bottom
            owners[row] = cell
            moments[row, 0] += 1
            moments[row, 1] += height
            moments[row, 2] += height * height
    return layers, owners, moments
