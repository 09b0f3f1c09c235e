"""A cloud as a file or a message delivered it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_GREY = 180


@dataclass(frozen=True, eq=False)
class RawCloud:
    """`points` [N, 3] in the source's frame, units and precision, NaN and all.

    `colors` [N, 3] are uint8. `distances` [N] are signed distances to the surface, where the points are TSDF voxels.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    distances: np.ndarray | None = None

    def subset(self, rows: np.ndarray) -> "RawCloud":
        """`rows` is a mask [N] or indices."""
        colors, distances = (None if values is None else values[rows] for values in (self.colors, self.distances))
        return RawCloud(self.points[rows], colors, distances)


def joined(clouds: Sequence[RawCloud]) -> RawCloud:
    """The points of one or more `clouds`. If only some have colours, the others are grey."""
    if len(clouds) == 1:
        return clouds[0]
    points = np.concatenate([cloud.points for cloud in clouds])
    if all(cloud.colors is None for cloud in clouds):
        return RawCloud(points)
    colors = [np.full(each.points.shape, _GREY, np.uint8) if each.colors is None else each.colors for each in clouds]
    return RawCloud(points, np.concatenate(colors))


def byte_colors(colors: np.ndarray) -> np.ndarray:
    """uint8 colours from those that run to 1.0, to 255 or to 65,535."""
    if colors.dtype == np.uint8:
        return colors
    colors = np.nan_to_num(colors, posinf=0, neginf=0)
    brightest = colors.max(initial=0)
    scale = 255 if brightest <= 1.001 and colors.dtype.kind == "f" else 1 if brightest <= 255 else 1 / 257
    return np.clip(colors * np.float32(scale) + 0.5, 0, 255).astype(np.uint8)
