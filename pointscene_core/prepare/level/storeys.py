"""A cloud in its level frame, cut into storeys and thinned."""

from dataclasses import dataclass

import numpy as np

from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import MAX_EXTENT, check_extent
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.thinning import POINT_SPACING, thin, thin_moved, voxel_means

_BELOW_GROUND = 0.5  # metres; anything deeper is a reflection, or outdoors
_BELOW_FLOOR = 0.1  # metres of an upper floor's slab that belong to its storey
_HEADROOM = 12.0  # metres above the top floor
_ROOM_SIZE = np.array([9.0, 9.0, 4.5])  # a storey within this has no far strays to look for
_STRAY_CELL, _STRAY_COUNT = 1.0, 8  # fewer points than this in a cube of this size are strays
_LEAST_PART = 500  # voxels that are no strays: about a square metre of surface


@dataclass(frozen=True, eq=False)
class Storey:
    """`points` [N, 3] float32, `POINT_SPACING` apart, with z = 0 on this storey's floor, `floor` metres up."""

    floor: float
    points: np.ndarray
    colors: np.ndarray | None = None


def split_storeys(cloud: RawCloud, frame: LevelFrame) -> list[Storey]:
    """One storey for each of the frame's floors, without far strays. More than strays out of reach are refused."""
    cuts = [-_BELOW_GROUND, *(floor - _BELOW_FLOOR for floor in frame.floors[1:]), frame.floors[-1] + _HEADROOM]
    storeys = []
    lost: np.ndarray | None = None  # the rows that no storey has taken
    for floor, bottom, top in zip(frame.floors, cuts[:-1], cuts[1:], strict=True):
        matrix = frame.to_level.matrix()
        matrix[2, 3] -= floor
        heights = bottom - floor, top - floor
        centroids, voxel_of_point = thin_moved(cloud.points, POINT_SPACING, matrix, heights, MAX_EXTENT)
        points = centroids.astype(np.float32)
        kept = _without_strays(points)
        colors = None
        if cloud.colors is not None:
            colors = (voxel_means(cloud.colors, voxel_of_point, len(points))[kept] + 0.5).astype(np.uint8)
        storeys.append(Storey(floor, points[kept], colors))
        lost = np.flatnonzero(voxel_of_point < 0) if lost is None else lost[voxel_of_point[lost] < 0]
    if lost is not None and len(lost) >= _LEAST_PART:
        _check_reach(frame.to_level.apply(cloud.points[lost]))
    return storeys


def _check_reach(lost: np.ndarray) -> None:
    """Refuse a far part among the level points [N, 3] that no storey took: levelling's sample can miss a sparse one."""
    far = thin(lost[np.abs(lost[:, :2]).max(1) >= MAX_EXTENT], POINT_SPACING)[0]
    if len(far) >= _LEAST_PART and len(far := far[_without_strays(far)]) >= _LEAST_PART:
        check_extent(float(np.hypot(far[:, 0], far[:, 1]).max()))


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of `points` [N, 3]; column by column, which is many times faster in NumPy."""
    columns = points.T.copy() if len(points) else np.zeros((3, 1))
    return columns.min(1), columns.max(1)


def _without_strays(points: np.ndarray) -> np.ndarray | slice:
    low, high = bounds(points)
    if (high - low <= _ROOM_SIZE).all():
        return slice(None)
    _, cell_of_point = thin(points, _STRAY_CELL)
    return np.flatnonzero((np.bincount(cell_of_point) >= _STRAY_COUNT)[cell_of_point])
