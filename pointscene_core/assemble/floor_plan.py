"""The floor plan that a robot drives on.

A cell is free only over ground that was seen, with nothing on it or over it up to the robot's height. It comes from
the points, so what was not recognised still blocks, and no wall closes a doorway.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pointscene_core.errors import InputError, Setting
from pointscene_core.geometry.similarity import upright_rotation
from pointscene_core.scene import Footing, Scene

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
RESOLUTION = 0.05  # metres
SAMPLING_GAP = 0.1  # metres: a gap this narrow lies between the samples of one surface
MAX_CELLS = 400_000_000  # the largest cloud that is parsed, at the default resolution
MAX_TILT = np.radians(30)  # of up from +z, within which a plan keeps the scene's own x and y
_SHALLOW = 0.35  # metres: only a drop that is shallower may be narrower than the sampling gap
# Metres under its top in which a standing piece of furniture may have parts.
_UNDERSIDES = {"table": 0.2, "desk": 0.2, "bed": np.inf, "cabinet": np.inf, "refrigerator": np.inf}
_STANDING = 0.5  # metres over the storey's usual floor within which a cabinet stands, and does not hang
_OFF_STOREY = 2.2  # metres: the ground is followed no farther from a storey's usual floor
_ABOVE_STOREY = 1.0  # metres by which a robot may be under its storey's usual floor


@dataclass(frozen=True, eq=False)
class FloorPlan:
    """`cells` [rows along y, columns along x] int8 are FREE, OCCUPIED or UNKNOWN, as in nav_msgs/OccupancyGrid.

    `corner` [3] is the outer corner of cell (0, 0), at the floor's height, and `resolution` the side of a cell. Both
    are in metres, in the scene's frame after `turn` [3, 3], which is the identity unless up is far from +z.
    """

    cells: np.ndarray
    resolution: float
    corner: np.ndarray
    turn: np.ndarray


def main_storey(scene: Scene) -> int:
    """The storey with the most floor."""
    return int(np.argmax([footing.area for footing in scene.footings] or [0]))


def storey_at(scene: Scene, position: np.ndarray) -> int:
    """The storey on which a robot at `position` [3], in the scene's frame, stands."""
    height = position @ scene.up + _ABOVE_STOREY / scene.metres_per_unit
    return int(np.searchsorted(scene.floors[1:], height))


def robots_storey(scene: Scene, position: np.ndarray) -> int | None:
    """`storey_at`, or None for a robot that is so far above or below that storey that it must be on another."""
    storey = storey_at(scene, position)
    return storey if abs(position @ scene.up - scene.floors[storey]) * scene.metres_per_unit < _OFF_STOREY else None


def floor_plan(scene: Scene, storey: int = 0, resolution: float = RESOLUTION) -> FloorPlan | None:
    """One storey's plan with cells of `resolution` metres, or None if the scene does not have that storey."""
    if not 0 < resolution < np.inf:
        raise InputError(f"the floor plan's resolution must be a positive number of metres, not {resolution}")
    if not 0 <= storey < len(scene.footings):
        return None
    footing, points = scene.footings[storey], scene.points[scene.rows_of(storey)]
    turn = np.eye(3) if scene.up[2] > np.cos(MAX_TILT) else upright_rotation(scene.up)
    to_plan, up = scene.metres_per_unit * turn, turn @ scene.up
    near = np.flatnonzero(footing.heights <= footing.robot_height + footing.voxel / 2)
    if not len(near):
        return None
    # Each point stands for the place on the ground beneath it, which in a tilted map has another x and y.
    feet = to_plan @ points.take(near, axis=0).T - np.outer(up, footing.heights[near])
    grid = _Grid(feet[:2], resolution, max(SAMPLING_GAP, footing.voxel))
    heights, drivable = footing.heights[near], footing.drivable[near]
    sampled = grid.hit(feet[:2, drivable])
    ground, sunk = grid.closed(sampled), heights < -footing.least_step
    # Points under the ground are a drop, unless ground was seen over them: then it is thick, or they are reflections.
    brinks = to_plan[:2] @ footing.brinks.T
    shallow = grid.hit(np.hstack([feet[:2, sunk], brinks[:, footing.depths < _SHALLOW]])) & ~sampled
    blocked = grid.closed(grid.hit(feet[:2, ~drivable & ~sunk]) | shallow) | grid.closed(grid.hit(brinks)) & ~ground
    for corner, length, width in _low_furniture(scene, storey, footing):
        steps = (
            np.linspace(0, 1, int(np.linalg.norm(to_plan @ side) / resolution * 2) + 2) for side in (length, width)
        )
        along, across = (values.ravel() for values in np.meshgrid(*steps))
        blocked.ravel()[grid.cells(to_plan[:2] @ (corner + np.outer(along, length) + np.outer(across, width)).T)] = True
    cells = np.where(blocked, np.int8(OCCUPIED), np.where(ground, np.int8(FREE), np.int8(UNKNOWN)))
    return FloorPlan(cells, resolution, np.append(grid.first * resolution, np.median(feet[2, ::16])), turn)


def _low_furniture(scene: Scene, storey: int, footing: Footing) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """A corner [3] and two sides [3] of the bottom of each piece of furniture that the robot would not pass under.

    A low sensor sees the floor under them, and may miss their tops.
    """
    bottoms = []
    for item in scene.objects:
        if (
            item.label in _UNDERSIDES
            and item.size[2] * scene.metres_per_unit - _UNDERSIDES[item.label] < footing.robot_height
        ):
            sides = Rotation.from_quat(item.rotation).apply(np.diag(item.size))
            corner = item.center - sides.sum(0) / 2
            hangs = (corner @ scene.up - scene.floors[storey]) * scene.metres_per_unit > _STANDING
            if storey_at(scene, corner) == storey and not (hangs and item.label == "cabinet"):
                bottoms.append((corner, sides[0], sides[1]))
    return bottoms


class _Grid:
    """Cells that cover `places` [2, n]. Their edges lie on multiples of `side`, so they stay put as a map grows."""

    def __init__(self, places: np.ndarray, side: float, gap: float) -> None:
        self.side, self._gap = side, int(gap / side + 1e-6)
        self.first = np.floor(places.min(1) / side) - self._gap - 1
        columns, rows = (np.floor(places.max(1) / side) - self.first).astype(int) + self._gap + 2
        if int(rows) * int(columns) > MAX_CELLS:
            raise InputError(f"a floor plan of {columns} x {rows} cells is too large: raise ", Setting("resolution"))
        self.shape = rows, columns

    def cells(self, places: np.ndarray) -> np.ndarray:
        """The flat indices of the cells that hold `places` [2, n]. Those outside the grid are left out."""
        column, row = (np.floor(places / self.side) - self.first[:, None]).astype(np.int64)
        return (row * self.shape[1] + column)[
            (column >= 0) & (column < self.shape[1]) & (row >= 0) & (row < self.shape[0])
        ]

    def hit(self, places: np.ndarray) -> np.ndarray:
        """Which cells hold one of `places` [2, n]."""
        hit = np.zeros(self.shape, bool)
        hit.ravel()[self.cells(places)] = True
        return hit

    def closed(self, hit: np.ndarray) -> np.ndarray:
        """The cells under a surface whose samples lie in the cells `hit`."""
        return ndimage.grey_closing(hit, size=self._gap + 1, mode="constant") if hit.any() else hit
