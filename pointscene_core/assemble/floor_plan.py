"""The floor plan that a robot drives on. It comes from the points alone, so what was not recognised still blocks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import upright_rotation
from pointscene_core.scene import Scene

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
FLOOR_TOLERANCE = 0.08  # metres: points this near the floor's height are floor
ROBOT_HEIGHT = 1.6  # metres: points from the floor up to here are obstacles
SAMPLING_GAP = 0.1  # metres: a gap this narrow lies between the samples of one surface
MAX_CELLS = 100_000_000


@dataclass(frozen=True, eq=False)
class OccupancyGrid:
    """`cells` [rows along y, columns along x] int8 are FREE, OCCUPIED or UNKNOWN, as in nav_msgs/OccupancyGrid.

    `position` [3] and `rotation` [x, y, z, w] place the outer corner of cell (0, 0) on the floor, with z up.
    `position` and `resolution`, the side of a cell, are in the scene's frame and units.
    """

    cells: np.ndarray
    resolution: float
    position: np.ndarray
    rotation: np.ndarray


def occupancy_grid(scene: Scene, storey: int = 0, resolution: float = 0.05) -> OccupancyGrid:
    """One storey's grid with cells of `resolution` metres. A scene without a floor gives one without cells."""
    if not 0 < resolution < np.inf:
        raise InputError(f"the floor plan's resolution must be a positive number of metres, not {resolution}")
    if scene.floors and not 0 <= storey < len(scene.floors):
        raise InputError(f"there is no storey {storey}: the scene has storeys 0 to {len(scene.floors) - 1}")
    upright = upright_rotation(scene.up)
    side = resolution / scene.metres_per_unit
    rotation = Rotation.from_matrix(upright.T).as_quat()
    floor = scene.floors[storey] if scene.floors else np.nan
    x, y, z = upright @ scene.points.T
    height = (z - floor) * scene.metres_per_unit
    near = np.flatnonzero((height >= -FLOOR_TOLERANCE) & (height <= ROBOT_HEIGHT))
    if not len(near):
        return OccupancyGrid(np.empty((0, 0), np.int8), side, np.zeros(3), rotation)

    # Cell edges lie on multiples of the resolution, so they stay put as a map grows.
    column, row = np.floor(x[near] / side), np.floor(y[near] / side)
    left, bottom = column.min(), row.min()
    shape = int(row.max() - bottom) + 1, int(column.max() - left) + 1
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(f"a floor plan of {shape[1]} x {shape[0]} cells is too large: use a coarser resolution")
    cell = ((row - bottom) * shape[1] + (column - left)).astype(np.int64)
    raised = height[near] > FLOOR_TOLERANCE
    cells = np.full(shape, UNKNOWN, np.int8)
    cells[_covered(cell[~raised], shape, resolution)] = FREE
    cells[_covered(cell[raised], shape, resolution)] = OCCUPIED
    return OccupancyGrid(cells, side, np.array([left * side, bottom * side, floor]) @ upright, rotation)


def _covered(cell: np.ndarray, shape: tuple[int, int], resolution: float) -> np.ndarray:
    """The cells under a surface, given the flat indices of those that hold its samples."""
    hit = np.zeros(shape, np.uint8)
    hit.ravel()[cell] = 1
    gap = int(SAMPLING_GAP / resolution + 1e-6)
    closed = ndimage.grey_closing(np.pad(hit, gap), size=gap + 1, mode="constant")
    return closed[gap : gap + shape[0], gap : gap + shape[1]] > 0
