"""What the assembly is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pointscene_core.detections import Detections
from pointscene_core.scene import Mesh

# Shape codes [K, D] and labels -> meshes in [-0.5, 0.5]^3. D is 0 if no network gives codes.
Mesher = Callable[[np.ndarray, Sequence[str]], list[Mesh]]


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
