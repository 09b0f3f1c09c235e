"""What a network finds in one tile, in the level frame: metres, z up, the floor at z = 0.

A box is a row (x, y, z, size x, size y, size z, yaw): its centre, its full extent, and the anticlockwise angle from the
frame's +x to its front. A wall is a row (start x, start y, end x, end y, bottom, top), with its room on the left.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from pointscene_core.scene import Mesh

# Shape codes [K, D] and labels -> meshes in [-0.5, 0.5]^3. D is 0 if no network gives codes.
Mesher = Callable[[np.ndarray, Sequence[str]], list[Mesh]]


@dataclass(frozen=True, eq=False)
class Detections:
    """K objects and W walls, each about best first, not yet cut off by score. DOCTR's `paper` weights leave twins in.

    `boxes` [K, 7]; `class_scores` [K, C], the chance that a box is right and of each class; `walls` [W, 6];
    `wall_scores` [W]; `owners` [N] int16, the row of the object whose mask holds each of the tile's points, or -1;
    `shape_codes` [K, D] for the shape model; `masks` [K, N] bool, which may overlap, from `detect_raw` alone.
    """

    boxes: np.ndarray
    class_scores: np.ndarray
    walls: np.ndarray = field(default_factory=lambda: np.empty((0, 6), np.float32))
    wall_scores: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    owners: np.ndarray | None = None
    shape_codes: np.ndarray | None = None
    masks: np.ndarray | None = None


class Detector(Protocol):
    """A trained network, ready to run."""

    classes: tuple[str, ...]

    def detect(self, points: np.ndarray) -> Detections:
        """Parse one tile: `points` [N, 3] float32 in the level frame, `POINT_SPACING` apart, at any x and y."""
        ...

    def detect_raw(self, points: np.ndarray) -> Detections:
        """The network's output as its paper decodes it, whatever the preset, for `points` at any spacing."""
        ...

    def start(self, points: np.ndarray) -> Callable[[], Detections]:
        """Like `detect`, but a GPU is left working: the call returned waits for it. One tile is in flight at a time."""
        ...
