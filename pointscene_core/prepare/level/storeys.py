"""A cloud in its level frame: thinned, cut into storeys, and each laid flat on its ground."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pointscene_core.prepare.columns import Columns, build_columns
from pointscene_core.prepare.ground.facets import Cells, find_cells, find_facets
from pointscene_core.prepare.ground.height_map import HeightMap, fit_ground, flat_ground
from pointscene_core.prepare.ground.sheets import find_ground
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.limits import MAX_EXTENT, check_extent
from pointscene_core.prepare.mirrors.finding import find_mirrors
from pointscene_core.prepare.surface import Surface
from pointscene_core.prepare.thinning import POINT_SPACING, thin, thin_moved, voxel_means

STEEPEST = 12.0  # degrees: the ground is followed up slopes this steep, whatever the robot can climb
_HEADROOM, _DEPTH = 30.0, 12.0  # metres above the top floor, and below the lowest
_SLAB = 0.1  # metres under the ground that still belong to its storey
_ROOM_SIZE = np.array([9.0, 9.0, 4.5])  # a cloud within this has no far strays to look for
_STRAY_CELL, _STRAY_COUNT = 1.0, 8  # fewer points than this in a cube of this size are strays
_LEAST_PART = 500  # voxels that are no strays: about a square metre of surface
_GLASS = 128  # the grey of a mirror


@dataclass(frozen=True, eq=False)
class Storey:
    """`points` [N, 3] float32 are `POINT_SPACING` apart, with the level frame's x and y and their height over `ground`.

    `sunken` [S, 3] are those beneath it: in stairwells and pits, or reflections. `voxel` is the size in metres of the
    mapper's voxels, or 0.
    """

    points: np.ndarray
    ground: HeightMap
    colors: np.ndarray | None = None
    sunken: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    voxel: float = 0.0

    @cached_property
    def columns(self) -> Columns:
        return build_columns(self.points)

    @cached_property
    def noise(self) -> float:
        """The standard deviation, in metres, of the floor's points about the ground."""
        sample = self.points[:: len(self.points) // 8000 + 1]
        offsets = np.abs(sample[self.ground.seen[self.ground.cells.at(sample)], 2])
        offsets = offsets[offsets < _SLAB + self.voxel]
        return 1.48 * float(np.median(offsets)) if len(offsets) else 0.0  # that of a normal with this median


def flat_storey(points: np.ndarray) -> Storey:
    """The storey of thinned `points` [N, 3] float32 whose floor is known to be the plane z = 0."""
    return Storey(points, flat_ground(find_cells(points, *bounds(points)), 0.0))


def split_storeys(cloud: Surface, frame: LevelFrame, steepest: float = STEEPEST) -> list[Storey]:
    """The storeys of `frame.floors`, lowest first, without far strays and mirrors' ghosts.

    A floor that proves to be a shelf begins no storey. More than strays out of reach are refused.
    """
    points, colors = _thinned(cloud, frame)
    cells, voxel = find_cells(points, *bounds(points)), cloud.voxel * frame.to_level.scale
    grounds = _grounds(points, cells, frame, voxel, steepest)
    storeys: list[Storey] = []
    for ground in reversed(grounds):
        lying = points.copy()
        lying[:, 2] -= ground.at(points)
        own = lying[:, 2] >= -max(_SLAB, 1.5 * voxel)
        sunken = lying[~own if ground is grounds[0] else slice(0)]
        storey = Storey(lying.compress(own, 0), ground, colors if colors is None else colors[own], sunken, voxel)
        storeys.insert(0, _without_ghosts(storey))
        points, colors = points[~own], colors if colors is None else colors[~own]
    return storeys


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of `points` [N, 3]; column by column, which is many times faster in NumPy."""
    columns = points.T.copy() if len(points) else np.zeros((3, 1))
    return columns.min(1), columns.max(1)


def _thinned(cloud: Surface, frame: LevelFrame) -> tuple[np.ndarray, np.ndarray | None]:
    heights = -_DEPTH, frame.floors[-1] + _HEADROOM
    centroids, voxel_of_point = thin_moved(cloud.points, POINT_SPACING, frame.to_level.matrix(), heights, MAX_EXTENT)
    if len(lost := np.flatnonzero(voxel_of_point < 0)) >= _LEAST_PART:
        _check_reach(frame.to_level.apply(cloud.points[lost]))
    points = centroids.astype(np.float32)
    kept = _without_strays(points)
    if cloud.colors is None:
        return points[kept], None
    return points[kept], (voxel_means(cloud.colors, voxel_of_point, len(points))[kept] + 0.5).astype(np.uint8)


def _grounds(points: np.ndarray, cells: Cells, frame: LevelFrame, voxel: float, steepest: float) -> list[HeightMap]:
    grounds: list[HeightMap] = []
    for floor in frame.floors:
        facets = find_facets(points, cells, floor, voxel, steepest)
        levels = find_ground(cells, facets, floor)
        if grounds and levels.is_shelf:
            continue
        is_seen = (levels.sheets >= 0).any() and (frame.floor_seen or grounds)
        grounds.append(fit_ground(cells, levels, facets.rise, voxel) if is_seen else flat_ground(cells, floor))
    return grounds


def _without_ghosts(storey: Storey) -> Storey:
    """The storey with each mirror's glass in place of what seems to lie behind it."""
    for mirror in find_mirrors(storey.columns, storey.ground.cells):
        real, glass = ~mirror.hides(storey.points), mirror.glass()
        colors = storey.colors
        if colors is not None:
            colors = np.concatenate([colors[real], np.full(glass.shape, _GLASS, np.uint8)])
        storey = replace(storey, points=np.concatenate([storey.points[real], glass]), colors=colors)
    return storey


def _check_reach(lost: np.ndarray) -> None:
    """Refuse a far part among the level points [N, 3] that no storey took: levelling's sample can miss a sparse one."""
    far = thin(lost[np.abs(lost[:, :2]).max(1) >= MAX_EXTENT], POINT_SPACING)[0]
    if len(far) >= _LEAST_PART and len(far := far[_without_strays(far)]) >= _LEAST_PART:
        check_extent(float(np.hypot(far[:, 0], far[:, 1]).max()))


def _without_strays(points: np.ndarray) -> np.ndarray | slice:
    low, high = bounds(points)
    if (high - low <= _ROOM_SIZE).all():
        return slice(None)
    _, cell_of_point = thin(points, _STRAY_CELL)
    return np.flatnonzero((np.bincount(cell_of_point) >= _STRAY_COUNT)[cell_of_point])
