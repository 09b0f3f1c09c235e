"""The stages `tile` and `detect` with a memory: a tile whose points have not changed is not parsed again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pointscene_core.models.detections import Detections
from pointscene_core.prepare.level.building import Building
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.prepare.tiling import Core, Cut, TileGrid, tile

_CHANGED_VOXELS = 20  # a tile is parsed again once more than this many have come or gone; a small bin has 150

Found = tuple[Detections, ...]


class TileCache:
    """Each storey's tile grid, and what was found in each tile, for as long as the level frame lasts."""

    def __init__(self) -> None:
        self._frame: LevelFrame | None = None
        self._grids: dict[int, TileGrid] = {}
        self._found: dict[tuple[int, Core], tuple[np.ndarray, Found]] = {}
        self._keys: dict[Cut, tuple[int, Core]] = {}

    def tile(self, building: Building) -> list[list[Cut]]:
        """Each storey's tiles, along the seams that it had before. Those that it no longer has are forgotten."""
        if building.frame is not self._frame:
            self._frame, self._grids, self._found = building.frame, {}, {}
        cuts = []
        for number, storey in enumerate(building.storeys):
            self._grids[number] = self._grids.get(number, TileGrid()).covering(storey.points)
            cuts.append(tile(storey.points, self._grids[number]))
        self._keys = {cut: (number, cut.core) for number, own in enumerate(cuts) for cut in own}
        self._found = {key: self._found[key] for key in self._keys.values() if key in self._found}
        return cuts

    def detect(self, cut: Cut, find: Callable[[np.ndarray], Found]) -> Found:
        """What was found in one of the last `tile`'s cuts or, if its points have changed, what `find` finds now."""
        key, points = self._keys[cut], cut.points
        if key not in self._found or (found := _carried_over(*self._found[key], points)) is None:
            self._found[key] = points, (found := find(points))
        return found


def _carried_over(parsed: np.ndarray, detections: Found, points: np.ndarray) -> Found | None:
    """The `detections` in the points `parsed`, if `points`, in any order, still fill the same voxels."""
    if abs(len(parsed) - len(points)) > _CHANGED_VOXELS:
        return None
    if np.array_equal(parsed, points):
        return detections
    voxels, voxel_of_point = thin(np.concatenate([parsed, points]), POINT_SPACING)
    if 2 * len(voxels) - len(parsed) - len(points) > _CHANGED_VOXELS:
        return None
    row_of_voxel = np.full(len(voxels), -1)
    row_of_voxel[voxel_of_point[: len(parsed)]] = np.arange(len(parsed))
    rows = row_of_voxel[voxel_of_point[len(parsed) :]]
    return tuple(
        d if d.owners is None else replace(d, owners=np.where(rows >= 0, d.owners[rows], -1)) for d in detections
    )
