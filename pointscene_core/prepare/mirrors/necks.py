"""Mirrors whose wall is hidden or was hardly scanned. Seen from above, the ghost hangs on the room by a neck.

The plane is found by fitting the ghost to the room, near each neck that runs along one of the level frame's axes.
"""

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import ABOVE_FLOOR, CELL, Columns, cell_at, count_layers
from pointscene_core.prepare.ground import facets
from pointscene_core.prepare.ground.facets import Cells
from pointscene_core.prepare.mirrors.ghosts import DEPTH, WIDTH, Hole, ghost_spread, layers_at
from pointscene_core.prepare.mirrors.holes import refit

_SIDE = facets.CELL
_OUTSIDE, _EDGE, _THROAT = range(3)
_SHOULDER = 4  # cells of room beside a neck, with nothing behind them
_BODY = (1 << 20) - 1 & ABOVE_FLOOR  # the layers of furniture and walls
_SAMPLES = 96  # columns of the ghost that a plane is fitted to
_SHIFTS = np.linspace(-0.075, 0.075, 7)  # metres: each row of cells answers for its own width
_TURNS = np.radians(np.linspace(-1.5, 1.5, 9))  # of a wall from the frame's axis
_PROMISING = 0.6  # the share of the samples that fits a plane worth turning


@njit(cache=True, nogil=True, error_model="numpy")
def mirrors_at_necks(columns: Columns, tall: np.ndarray, cells: Cells) -> list[Hole]:
    """The necks among a storey's `cells` that are mirrors."""
    numbers, found = cells.numbers, []
    for cell in range(1, len(cells.places)):
        row, column = cells.places[cell, 0], cells.places[cell, 1]
        for nx, ny in ((1, 0), (-1, 0), (0, 1), (0, -1)):  # towards the ghost
            if _kind(numbers, row, column, nx, ny) != _THROAT:
                continue
            for way in (1, -1):
                ax, ay, throat = -way * ny, way * nx, 1
                if not _is_shoulder(numbers, row, column, -ax, -ay, nx, ny):
                    continue
                while (
                    throat * _SIDE <= WIDTH[1]
                    and _kind(numbers, row + throat * ay, column + throat * ax, nx, ny) == _THROAT
                ):
                    throat += 1
                if WIDTH[0] <= throat * _SIDE <= WIDTH[1]:
                    x = cells.x - columns.x + (column + 0.5 + ax * (throat - 1) / 2) * _SIDE
                    y = cells.y - columns.y + (row + 0.5 + ay * (throat - 1) / 2) * _SIDE
                    ux, uy, width = float(-ny), float(nx), throat * _SIDE
                    hole = _fitted(columns, x, y, ux, uy, width)
                    if not hole[5]:  # the wall may be askew
                        _, _, ux, uy = refit(columns, tall, x, y, ux, uy, 0.0)
                        hole = _fitted(columns, x, y, ux, uy, width)
                    if hole[5]:
                        found.append(hole)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _is_shoulder(numbers: np.ndarray, row: int, column: int, ax: int, ay: int, nx: int, ny: int) -> bool:
    """Whether the room's edge runs on from a cell along (ax, ay), with more behind it than a hole in the floor."""
    for step in range(1, _SHOULDER + 1):
        i, j = row + step * ay, column + step * ax
        if _kind(numbers, i, j, nx, ny) != _EDGE:
            return False
        for depth in range(4, step + 3):  # the ghost may widen by a cell for each cell of depth
            if numbers[i + depth * ny, j + depth * nx]:
                return False
    return True


@njit(cache=True, nogil=True, error_model="numpy")
def _kind(numbers: np.ndarray, row: int, column: int, nx: int, ny: int) -> int:
    """Whether the room lies before a cell and, if so, whether anything lies behind it."""
    if not numbers[row - 2 * ny, column - 2 * nx]:
        return _OUTSIDE
    return _THROAT if numbers[row + 2 * ny, column + 2 * nx] or numbers[row + 3 * ny, column + 3 * nx] else _EDGE


@njit(cache=True, nogil=True, error_model="numpy")
def _fitted(columns: Columns, x: float, y: float, ux: float, uy: float, width: float) -> Hole:
    """The hole about the middle (x, y) whose plane best mirrors what lies behind it. Its spread is 0 if none does."""
    blocks, layers = columns.blocks, columns.layers
    ghost = []
    for depth in np.arange(DEPTH[0], DEPTH[1], CELL):
        for s in np.arange(-(width + depth) / 2, (width + depth) / 2, 4 * CELL):
            cell = cell_at(blocks, x + s * ux + depth * uy, y + s * uy - depth * ux)
            if layers[cell] & _BODY:
                ghost.append(cell)
    samples = np.array(ghost)[:: len(ghost) // _SAMPLES + 1]
    best, best_x, best_y, best_ux, best_uy = 0.0, x, y, ux, uy
    for turn in _TURNS[np.argsort(np.abs(_TURNS))]:
        vx, vy = ux * np.cos(turn) - uy * np.sin(turn), uy * np.cos(turn) + ux * np.sin(turn)
        for shift in _SHIFTS:
            share = _share(columns, samples, x + shift * uy, y - shift * ux, vx, vy)
            if share > best:
                best, best_x, best_y, best_ux, best_uy = share, x + shift * uy, y - shift * ux, vx, vy
        if best < _PROMISING:
            return x, y, ux, uy, width, 0.0
    x, y = best_x - best_ux * width / 2, best_y - best_uy * width / 2
    return x, y, best_ux, best_uy, width, ghost_spread(columns, x, y, best_ux, best_uy, width, True)


@njit(cache=True, nogil=True, error_model="numpy")
def _share(columns: Columns, samples: np.ndarray, x: float, y: float, ux: float, uy: float) -> float:
    """The share of the layers of the cells `samples` whose images in a plane hold points."""
    blocks, layers, stats = columns.blocks, columns.layers, columns.stats
    fitting, total = 0, 1
    for cell in samples:
        out = (stats[cell, 0] - x) * uy - (stats[cell, 1] - y) * ux
        image = layers_at(blocks, layers, stats, stats[cell, 0] - 2 * out * uy, stats[cell, 1] + 2 * out * ux, ux, uy)
        fitting, total = (
            fitting + count_layers(layers[cell] & _BODY & image),
            total + count_layers(layers[cell] & _BODY),
        )
    return fitting / total
