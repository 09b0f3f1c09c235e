"""What is worth keeping from one cloud of a map to the next."""

from dataclasses import dataclass, field, replace

import numpy as np

from pointscene_core.models.detections import Detections
from pointscene_core.prepare.level.frame import LevelFrame
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.prepare.tiling import Core, TileGrid

# A level frame is kept until the map's own differs from it by one of these.
_TILT = np.radians(0.3)
_YAW = np.radians(5)
_FLOOR = 0.03  # metres
_SHIFT = 200.0  # metres

_CHANGED_VOXELS = 20  # a tile is parsed again once more than this many have come or gone; a small bin has 150


@dataclass(frozen=True)
class UpCheck:
    """`note` names the axis that seems to be up in place of the given one, if any. `certain` is beyond doubt."""

    note: str = ""
    certain: bool = False


@dataclass(eq=False)
class MapMemory:
    """A map's level frame, each storey's tile grid, and what was found in each tile. A new one remembers nothing.

    `up_check` holds the size of the cloud on which a given up was last questioned, and the answer.
    """

    frame: LevelFrame | None = None
    grids: dict[int, TileGrid] = field(default_factory=dict)
    found: dict[tuple[int, Core], tuple[np.ndarray, tuple[Detections, ...]]] = field(default_factory=dict)
    up_check: tuple[int, UpCheck] | None = None

    def steady_frame(self, latest: LevelFrame) -> LevelFrame:
        """The frame in use if `latest` agrees with it. Otherwise the map has jumped, and all starts afresh."""
        if self.frame is None or not _agree(self.frame, latest):
            self.frame, self.grids, self.found, self.up_check = latest, {}, {}, None
        return self.frame

    def tiles(self, storey: int, points: np.ndarray) -> list[tuple[Core, np.ndarray]]:
        """A storey's tiles, as `TileGrid.tiles` gives them. Those that it no longer has are forgotten."""
        self.grids[storey] = self.grids.get(storey, TileGrid()).covering(points)
        tiles = list(self.grids[storey].tiles(points))
        cores = {core for core, _ in tiles}
        self.found = {key: found for key, found in self.found.items() if key[0] != storey or key[1] in cores}
        return tiles

    def remember(self, storey: int, core: Core, points: np.ndarray, detections: tuple[Detections, ...]) -> None:
        self.found[storey, core] = points, detections

    def recall(self, storey: int, core: Core, points: np.ndarray) -> tuple[Detections, ...] | None:
        """What was found in a tile, if its `points`, in any order, still fill the voxels that were parsed."""
        if (storey, core) not in self.found:
            return None
        parsed, detections = self.found[storey, core]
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


def _agree(kept: LevelFrame, latest: LevelFrame) -> bool:
    if kept.to_level.scale != latest.to_level.scale or len(kept.floors) != len(latest.floors):
        return False
    turn = kept.to_level.rotation @ latest.to_level.rotation.T
    origin = kept.to_level.apply(latest.to_level.inverse().translation)
    return bool(
        turn[2, 2] > np.cos(_TILT)
        and np.abs(turn[0, :2]).max() > np.cos(_YAW)
        and np.abs(origin[2] + np.subtract(latest.floors, kept.floors)).max() < _FLOOR
        and np.hypot(origin[0], origin[1]) < _SHIFT
    )
