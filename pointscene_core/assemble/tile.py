"""What the assembly is given."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.models.detections import Detections


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of a storey and what each network found in it, in the storey's level frame.

    `rows` [n] are the storey's points that the networks saw, in the order of their masks. `core` (x0, y0, x1, y1) is
    the part that this tile answers for: cores don't overlap, and may be infinite.
    """

    rows: np.ndarray
    core: tuple[float, float, float, float]
    detections: tuple[Detections, ...]

    def touches_core(self, bounds: np.ndarray) -> np.ndarray:
        """Which rectangles of `bounds` [K, 4] (x0, y0, x1, y1) reach into the core, as [K] bool."""
        x0, y0, x1, y1 = self.core
        return (bounds[:, 2] >= x0) & (bounds[:, 3] >= y0) & (bounds[:, 0] <= x1) & (bounds[:, 1] <= y1)
