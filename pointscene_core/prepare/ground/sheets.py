"""Facets joined into continuous surfaces, and which of those are ground and not the tops of things."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.prepare.columns import count_layers
from pointscene_core.prepare.ground.facets import CELL, Cells, Facets
from pointscene_core.prepare.ground.steps import step_between

_AROUND = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))
_GAP = 16  # cells of unseen ground, 2.4 m, across which a sheet continues
_DRIFT = 0.02  # metres that it may rise or fall for each metre of such a gap
_MOST_DRIFT = 0.12  # metres that it may do so in all, away from its solid parts
_SOLID = 7  # of a facet's eight neighbours, that continue a solid part
_IN_THE_WAY = 0.25  # metres: a facet this near in height ends the gap, so a sheet never skips a low thing
_AT_FLOOR = 0.12  # metres from a storey's floor height within which its main sheet passes

# A further level of the floor is larger than a bed, and walls surround it where a table has an edge.
_LEAST_LOWER, _LEAST_RAISED = 3.0, 5.0  # square metres
_MOST_COVERED = 0.2  # the share of a level under or over which other ground was seen
_LEAST_WALLED, _MOST_OVERLOOKING = 0.4, 0.35  # shares of a raised level's outline
_BESIDE = 3  # cells past an outline in which a wall or lower ground is looked for
_WALL = (0.35, 1.0)  # metres above a sheet, between which a wall fills three layers or more

# An upper storey is closed in, or else wider than a rack's shelf.
_MOST_OPEN = 0.25  # the share of its outline with nothing but air beside it
_ROOMY = 5  # cells to each side of the middle of a clear square, which is then about 1.5 m wide


class Levels(NamedTuple):
    """For each cell [C + 1], the height in metres of its ground and the sheet that this is part of; NaN and -1 where
    none was seen. `is_shelf` says that the main sheet is narrow and hangs in the air."""

    heights: np.ndarray
    sheets: np.ndarray
    is_shelf: bool


def find_ground(cells: Cells, facets: Facets, floor: float) -> Levels:
    """The sheet that has most facets at the height `floor`, and the split levels beside it."""
    heights, sheets = np.full(len(cells.places), np.nan), np.full(len(cells.places), -1)
    members, ends = _join(cells, facets)
    at_floor = np.abs(facets.heights[members] - floor) < _AT_FLOOR
    if not at_floor.any():
        return Levels(heights, sheets, False)
    sizes = np.diff(ends)
    main = int(np.add.reduceat(at_floor, ends[:-1], dtype=int).argmax())
    large = np.flatnonzero(sizes * CELL**2 >= _LEAST_LOWER)
    is_shelf, scratch = False, np.zeros(len(heights), bool)
    for sheet in dict.fromkeys([main, *large[np.argsort(-sizes[large], kind="stable")].tolist()]):
        rows = members[ends[sheet] : ends[sheet + 1]]
        own, own_heights = facets.cells[rows], facets.heights[rows]
        vacant = sheets[own] < 0
        if vacant.mean() < 1 - _MOST_COVERED:
            continue
        inner, walled, overlooking, in_the_air, roomy = _survey(cells, facets, rows, heights, scratch)
        if sheet == main:
            is_shelf = in_the_air > _MOST_OPEN and not roomy
        elif overlooking == 0 and own_heights.mean() < floor + _IN_THE_WAY:
            if inner < _LEAST_LOWER:
                continue
        elif inner < _LEAST_RAISED or walled < _LEAST_WALLED or overlooking > _MOST_OVERLOOKING:
            continue
        heights[own[vacant]], sheets[own[vacant]] = own_heights[vacant], sheet
    return Levels(heights, sheets, is_shelf)


@njit(cache=True, nogil=True, error_model="numpy")
def _join(cells: Cells, facets: Facets) -> tuple[np.ndarray, np.ndarray]:
    """The facets in the order of their sheets, and where each sheet begins and ends. A sheet has one facet a cell.

    Only solid parts may climb. Scattered facets are held to the last solid one, or clutter would be a stair.
    """
    numbers, places, starts, owners, heights = cells.numbers, cells.places, facets.starts, facets.cells, facets.heights
    solid, at_step = np.zeros(len(heights), np.bool_), np.zeros(len(heights), np.bool_)
    for facet in range(len(heights)):
        agreeing = 0
        for down, right in _AROUND:
            cell = numbers[places[owners[facet], 0] + down, places[owners[facet], 1] + right]
            agreeing += _nearest(starts, heights, cell, heights[facet], facets.rise[owners[facet]]) >= 0
        solid[facet] = agreeing >= _SOLID
        for down, right in _AROUND[:2]:
            step = _step(numbers, facets, places[owners[facet]], heights[facet], down, right, -1, 1)
            at_step[facet] |= step > facets.jump[owners[facet]]
    anchors, slack = heights.copy(), np.zeros(len(heights))  # the last solid height, and the drift allowed since
    members, ends = np.empty(len(heights), np.int64), np.zeros(len(heights) + 1, np.int64)
    joined, last_sheet = np.zeros(len(heights), np.bool_), np.full(len(places), -1)
    count = sheet = 0
    for seed in np.argsort(heights - 1e3 * (solid & ~at_step), kind="mergesort"):
        if joined[seed]:
            continue
        members[count], joined[seed], last_sheet[owners[seed]] = seed, True, sheet
        done, count = count, count + 1
        while done < count:
            facet = members[done]
            done += 1
            if at_step[facet]:  # it may lie half on each level
                continue
            row, column = places[owners[facet], 0], places[owners[facet], 1]
            rise, jump = facets.rise[owners[facet]], facets.jump[owners[facet]]
            for down, right in _AROUND:
                for steps in range(1, _GAP + 1):
                    cell = numbers[row + steps * down, column + steps * right]
                    other = _nearest(starts, heights, cell, heights[facet], _IN_THE_WAY)
                    if other < 0:
                        continue
                    drift = min(slack[facet] + _DRIFT * CELL * steps, _MOST_DRIFT)
                    if (
                        not joined[other]
                        and last_sheet[cell] != sheet
                        and abs(heights[other] - heights[facet]) <= rise + _DRIFT * CELL * (steps - 1)
                        and abs(heights[other] - anchors[facet]) <= rise + drift
                        and _step(numbers, facets, places[owners[facet]], heights[facet], down, right, 0, steps)
                        <= jump + _DRIFT * CELL * (steps - 1)
                    ):
                        members[count], joined[other], last_sheet[cell] = other, True, sheet
                        count += 1
                        if not solid[other]:
                            anchors[other], slack[other] = anchors[facet], drift
                    break
        sheet += 1
        ends[sheet] = count
    return members, ends[: sheet + 1]


@njit(cache=True, nogil=True, error_model="numpy")
def _step(
    numbers: np.ndarray, facets: Facets, place: np.ndarray, height: float, down: int, right: int, first: int, last: int
) -> float:
    """The step in the surface near `height`, between `first` and `last` cells from `place` along a direction."""
    starts, heights, row, column = facets.starts, facets.heights, place[0], place[1]
    start = _height(starts, heights, numbers[row + first * down, column + first * right], height)
    end = _height(starts, heights, numbers[row + last * down, column + last * right], height)
    if not abs(end - start) > facets.jump[numbers[row, column]]:
        return 0.0
    # Slopes count over two cells, since one cell that lies half on each level is no slope.
    behind = _height(starts, heights, numbers[row + (first - 2) * down, column + (first - 2) * right], start)
    beyond = _height(starts, heights, numbers[row + (last + 2) * down, column + (last + 2) * right], end)
    return step_between((behind + start) / 2, start, end, (beyond + end) / 2, last - first)


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _height(starts: np.ndarray, heights: np.ndarray, cell: int, height: float) -> float:
    facet = _nearest(starts, heights, cell, height, _IN_THE_WAY)
    return heights[facet] if facet >= 0 else np.nan


@njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _nearest(starts: np.ndarray, heights: np.ndarray, cell: int, height: float, reach: float) -> int:
    """The facet of a cell that is nearest to `height` and within `reach` of it, or -1."""
    nearest = -1
    for facet in range(starts[cell], starts[cell + 1]):
        if abs(heights[facet] - height) <= reach:
            nearest, reach = facet, abs(heights[facet] - height)
    return nearest


@njit(cache=True, nogil=True, error_model="numpy")
def _survey(
    cells: Cells, facets: Facets, rows: np.ndarray, ground: np.ndarray, inside: np.ndarray
) -> tuple[float, float, float, float, bool]:
    """For the sheet of the facets `rows`: its area without thin strips; the shares of its outline that are walled,
    that overlook lower `ground`, and that have only air beside them; and whether it holds a roomy square.

    `inside` [C + 1] is scratch space, all false before and after.
    """
    numbers, places, layers = cells.numbers, cells.places, facets.layers
    for facet in rows:
        inside[facets.cells[facet]] = True
    inner = outline = walled = overlooking = walled_off = in_the_air = 0
    roomy = False
    for facet in rows:
        row, column, height = places[facets.cells[facet], 0], places[facets.cells[facet], 1], facets.heights[facet]
        wall = _between(facets, height + _WALL[0], height + _WALL[1])
        near = _between(facets, height - _WALL[1], height + _WALL[1])
        neighbours = 0
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            has_wall = is_lower = is_hole = False
            cell = 0
            for steps in range(1, _BESIDE + 1):
                cell = numbers[row + steps * down, column + steps * right]
                if inside[cell]:
                    is_hole, neighbours = True, neighbours + (steps == 1)
                    break
                has_wall |= count_layers(layers[cell] & wall) >= 3
                is_lower |= ground[cell] < height
            if not is_hole:
                outline, walled = outline + 1, walled + has_wall
                overlooking += is_lower and not has_wall
                walled_off += is_lower and has_wall
                in_the_air += cell > 0 and layers[cell] & near == 0
        inner += neighbours >= 3
        if neighbours == 4 and not roomy:
            filled = 0
            for i in range(row - _ROOMY, row + _ROOMY + 1):
                for j in range(column - _ROOMY, column + _ROOMY + 1):
                    filled += inside[numbers[i, j]]
            roomy = filled > 0.9 * (2 * _ROOMY + 1) ** 2
    for facet in rows:
        inside[facets.cells[facet]] = False
    overlooking += 0 if roomy else walled_off  # the goods on a narrow shelf are no walls
    return inner * CELL**2, walled / outline, overlooking / outline, in_the_air / outline, roomy


@njit(cache=True, nogil=True, error_model="numpy")
def _between(facets: Facets, low: float, high: float) -> int:
    """The bits of the layers between two heights."""
    first = min(max(int((low - facets.bottom) / facets.layer), 0), 62)
    last = min(max(int((high - facets.bottom) / facets.layer), 0), 62)
    return (1 << last) - (1 << first)
