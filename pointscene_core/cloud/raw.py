"""A cloud as a file or a message delivered it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class RawCloud:
    """`points` [N, 3] in the source's frame, units and precision, NaN and all.

    `colors` [N, 3] are uint8. `distances` [N] are signed distances to the surface, where the points are TSDF voxels.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    distances: np.ndarray | None = None
