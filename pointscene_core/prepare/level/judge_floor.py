"""The height of a floor that is not in the cloud, as when a mapper filters the ground out."""

from dataclasses import replace

import numpy as np
from numba import njit

from pointscene_core.prepare.level.building import CONVINCING, Building, Judge
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.prepare.level.tops import find_tops
from pointscene_core.scene import IN_WALL

_AMPLE = 0.62  # the share of a storey's area over which ground is too large to be the top of a bed
_DEPTHS = np.array([0.0, 0.15, 0.3, 0.45])  # metres from the lowest points down to the floor
_FINE_DEPTHS = np.arange(0, _DEPTHS[-1], 0.01)
# The height and spread, in metres, and the weight of seats and beds, of tables, and of worktops.
_USUAL_TOPS = np.array([[0.48, 0.07, 0.7], [0.74, 0.035, 1.0], [0.9, 0.035, 0.5]])
_LEEWAY = 0.22  # metres for ground that covers the whole storey
_WIDE, _BED = 0.25, 5.0  # a share of the storey, and square metres: more ground than that is no bed's top
_SCRAP = 0.2  # square metres of ground that prove nothing
_FEWEST_WALLS = 8  # cells
_LOW = (-0.8, 0.1)  # metres over the ground between which a wall begins, if its foot was seen
_WALL = 0.8  # metres: a cell with points this far apart in height holds a wall
_FEET = 0.04  # metres within which the feet of walls lie where a cloud was cut off
_BESIDE, _LEAST_BESIDE = 3, 0.8  # cells, and the share of the walls that a floor comes so near if their feet were seen
_CAUTION = "no floor was seen, so its height is a guess and the floor plan frees nothing: keep the ground in the map"


def settle_floor(building: Building, judge: Judge) -> Building:
    """`building` or, if its lowest ground is really the top of a bed or seat, the same with a guessed floor.

    A cloud that was cut off has walls that all begin at one height, and they pass such a top or stand far from it.
    """
    storey = building.storeys[0]
    ground = storey.ground
    if ground.seen.mean() > _AMPLE or not len(storey.points):
        return building
    walls, feet = _usual_feet(storey)
    if len(walls) >= _FEWEST_WALLS and not _reaches_below(storey, float(np.median(feet))):
        # Noise takes walls a little past a real floor, which is believed the more readily the more of it was seen.
        leeway = min(_FEET + min(storey.noise + storey.voxel, _FEET), _LEEWAY * ground.seen.mean())
        is_passed = np.median(ground.heights[walls] - feet) > leeway
        is_wide = ground.seen.mean() > _WIDE or ground.seen_area > _BED
        if not is_passed and (is_wide or _beside_ground(storey, walls) > _LEAST_BESIDE):
            return building
    elif ground.seen_area > _SCRAP:
        return building
    bottom = float(np.median(feet)) if len(walls) >= _FEWEST_WALLS else ground.floor
    pieces = np.array([_lowered(building, bottom - depth).sure_pieces(judge, IN_WALL) for depth in _DEPTHS])
    if pieces.max() < CONVINCING / 2:  # the feet of the walls stand unless furniture speaks against them
        return _lowered(building, bottom)
    fit = _fit_of_tops(storey.points[:, 2] + ground.at(storey.points) - bottom)
    odds = np.interp(_FINE_DEPTHS, _DEPTHS, pieces / pieces.max()) + fit
    return _lowered(building, bottom - float(_FINE_DEPTHS[odds.argmax()]))


def _fit_of_tops(heights: np.ndarray) -> np.ndarray:
    """How usual, from 0 to 1, the tops among `heights` [N] are over a floor at each of `_FINE_DEPTHS`."""
    tops = find_tops(heights)
    usual, spread, weight = _USUAL_TOPS.T[..., None, None]
    fit = (weight * np.exp(-0.5 * ((tops.heights + _FINE_DEPTHS[:, None] - usual) / spread) ** 2)).sum(0)
    return fit @ tops.shares / (tops.shares.sum() + 0.01)


def _lowered(building: Building, floor: float) -> Building:
    frame = replace(building.frame, floors=(floor, *building.frame.floors[1:]), floor_seen=False)
    return building.in_frame(frame, building.caution or _CAUTION)


def _reaches_below(storey: Storey, height: float) -> bool:
    """Whether many points, such as reflections, lie well under a `height` in the level frame: no cut was made there."""
    lower = storey.sunken[:, 2] + storey.ground.at(storey.sunken) < height - _DEPTHS[2]
    return bool(np.count_nonzero(lower) > 0.01 * len(storey.points))


def _usual_feet(storey: Storey) -> tuple[np.ndarray, np.ndarray]:
    """The cells [W] of the walls that begin at the commonest low height, and those heights [W] in the level frame."""
    ground, points = storey.ground, np.concatenate([storey.points, storey.sunken])
    feet, tops = _spans(points, ground.cells.at(points), len(ground.heights))
    walls = np.flatnonzero((tops - feet > _WALL) & (feet > _LOW[0]) & (feet < _LOW[1]))
    feet = feet[walls] + ground.heights[walls]
    ordered, window = np.sort(feet), _FEET + storey.voxel
    if not len(walls):
        return walls, feet
    lowest = ordered[(np.searchsorted(ordered, ordered + window) - np.arange(len(ordered))).argmax()]
    usual = (feet >= lowest) & (feet < lowest + window)
    return walls[usual], feet[usual]


@njit(cache=True, nogil=True)
def _spans(points: np.ndarray, cells: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest point of each cell, the ceiling aside."""
    lows, highs = np.full(count, np.inf), np.full(count, -np.inf)
    for k in range(len(points)):
        if points[k, 2] < 1.5 * _WALL:
            lows[cells[k]], highs[cells[k]] = min(lows[cells[k]], points[k, 2]), max(highs[cells[k]], points[k, 2])
    return lows, highs


def _beside_ground(storey: Storey, walls: np.ndarray) -> float:
    """The share of the cells `walls` that have ground within `_BESIDE` cells."""
    cells, steps = storey.ground.cells, np.arange(-_BESIDE, _BESIDE + 1)
    rows, columns = cells.places[walls].T[..., None, None]
    return float(storey.ground.seen[cells.numbers[rows + steps[:, None], columns + steps]].any((1, 2)).mean())
