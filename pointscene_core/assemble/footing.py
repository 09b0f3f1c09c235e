"""What a robot meets on a storey: which points are ground that it can drive on, and which are in its way."""

import numpy as np

from pointscene_core.options import Robot
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Footing

_DEVIATIONS = 4.0  # of the ground's noise: fewer than one floor point in 10,000 is farther off
_TERRACE = 0.7  # voxels by which the centres of a smooth floor's voxels leave it


def footing(storey: Storey, robot: Robot) -> Footing:
    """The footing of a storey, in the level frame."""
    ground, heights = storey.ground, storey.points[:, 2].copy()
    # Voxel centres are off by a bounded amount, not by a normal one.
    rough = min(max(_DEVIATIONS * storey.noise, _TERRACE * storey.voxel), 1.2 * storey.voxel or np.inf)
    least_step = max(robot.step_height, rough)

    steep = ground.steep(robot.max_slope, least_step)
    drivable = (np.abs(heights) <= least_step) & (ground.seen_area > 0)
    if steep.any():
        drivable &= ~steep[ground.cells.at(storey.points)]
    brinks = storey.sunken.astype(np.float64)
    brinks[:, 2] = ground.at(storey.sunken)
    return Footing(
        heights, drivable, brinks, -storey.sunken[:, 2], least_step, storey.voxel, ground.seen_area, robot.robot_height
    )
