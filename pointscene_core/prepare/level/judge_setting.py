"""Whether a cloud is of the inside of a building. Outdoors, the networks take a car for a bed."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.errors import NoRoomError
from pointscene_core.options import axis_name
from pointscene_core.prepare.ground.facets import CELL
from pointscene_core.prepare.level.building import ANY_SIZE, CONVINCING, Building, Judge
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.level.storeys import Storey

_LEAST_GROUND = 40.0  # square metres: less may be the start of a room's map
_OVERHEAD = 2.0  # metres over the ground
_MOST_ROOFED = 0.15  # the share of the ground with anything overhead
_WALL = 0.75  # a wall reaches this share of the way to `_OVERHEAD`, or to the top of a lower cloud
_MOST_WALLED = 0.4  # the share of the views from the ground that end on a wall; two walls of a room give a half
_BARE = 0.01  # the share of the ground beside which something lower than a wall stands
_FACADE = 6.0  # metres: a scanner that sees walls this high would have seen a roof
_VIEWS, _STANDS = 8, 300
_LIKE_OUTDOORS = ANY_SIZE | {"bed", "sofa", "bathtub", "refrigerator"}  # as cars, hedges and kiosks look


def check_indoors(building: Building, guesses: Sequence[LevelFrame], judge: Judge) -> None:
    """Withhold wide ground under the sky, without walls around it, unless it has chairs and tables on it.

    A street may pass for a room when it is turned over, so those of the `guesses` that have +z up are checked too.
    """
    _check_sky(building, judge)
    upright = [guess for guess in guesses if axis_name(guess.to_level.rotation[2]) == "z"]
    if upright and axis_name(building.frame.to_level.rotation[2]) != "z" and not _is_furnished(building, judge):
        _check_sky(building.in_frame(upright[0]), judge)


def _is_furnished(building: Building, judge: Judge) -> bool:
    return building.sure_pieces(judge, _LIKE_OUTDOORS) >= CONVINCING / 2


def _check_sky(building: Building, judge: Judge) -> None:
    storey = building.main_storey
    if storey.ground.seen_area < _LEAST_GROUND:
        return
    ground, heights = storey.ground, storey.points[:, 2]
    cells = ground.cells.at(storey.points)
    overhead = np.bincount(cells[heights > _OVERHEAD], minlength=len(ground.seen)) > 0
    if overhead[ground.seen].mean() > _MOST_ROOFED:
        return
    standing = np.bincount(cells[(heights > 0.3) & (heights < _OVERHEAD)], minlength=len(ground.seen)) > 0
    if np.count_nonzero(standing & ~overhead) < _BARE * np.count_nonzero(ground.seen) and overhead.any():
        return  # walls alone, which are right indoors or out
    top = float(np.quantile(heights[:: len(heights) // 20_000 + 1], 0.999))
    if top < _FACADE and _walled_share(storey, cells[heights > _WALL * min(top, _OVERHEAD)]) > _MOST_WALLED:
        return
    if _is_furnished(building, judge):
        return
    raise NoRoomError(
        f"saw {ground.seen_area:,.0f} square metres of ground with no ceiling, no room's walls and no clear furniture: "
        "it seems to be outdoors, and only the insides of buildings can be parsed. If it is a hall, scan its roof"
    )


def _walled_share(storey: Storey, high_cells: np.ndarray) -> float:
    """The share of level views, from places on the ground, that meet one of `high_cells`."""
    cells = storey.ground.cells
    is_wall = np.bincount(high_cells, minlength=len(cells.places)) > 0
    stands = np.flatnonzero(storey.ground.seen & ~is_wall)
    starts = cells.centres(stands[:: len(stands) // _STANDS + 1])
    steps = np.arange(0, CELL * np.hypot(*cells.numbers.shape), CELL / 1.5)[:600]
    angles = (np.arange(_VIEWS) + 0.25) * (2 * np.pi / _VIEWS)
    views = np.stack([np.cos(angles), np.sin(angles)], 1)[:, None] * steps[:, None]
    return float(
        np.mean(
            [
                is_wall[cells.at((starts[:, None] + view).reshape(-1, 2))].reshape(len(starts), -1).any(1)
                for view in views
            ]
        )
    )
