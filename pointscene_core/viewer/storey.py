"""One storey as the page shows it, and what a click on it means."""

from dataclasses import replace

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.geometry.boxes import box_corners, object_rows
from pointscene_core.geometry.storeys import one_storey, storey_of_box
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.scene import Scene, SceneObject
from pointscene_core.viewer.fitting import OFF_SURFACE, clump_at, fit_box, on_walls, plain_box, unboxed
from pointscene_core.viewer.picking import Ray, points_on

MOST_POINTS = 1_000_000  # in a layer, so that a building costs the browser no more than a few rooms
_UNDER_CEILING = 0.2  # metres: points that are nearer to the ceiling are part of it
_USUAL_CEILING = 2.5  # metres, where no room says


class Storey:
    """`scene` is the storey `index` of a z-up `building` in metres, and `heights` [N] its points' over the ground."""

    def __init__(self, building: Scene, index: int) -> None:
        self.building, self.index, self.scene = building, index, one_storey(building, index)
        points = self.scene.points
        self.walls = wall_rows(self.scene.walls)
        parts = points, box_corners(object_rows(self.scene.objects)), *(wall.corners for wall in self.scene.walls)
        places = np.concatenate([part.reshape(-1, 3) for part in parts])
        self.bounds = np.array([places.min(0), places.max(0)]) if len(places) else np.array([[-1, -1, 0], [1, 1, 1.0]])
        self.floor = float(self.scene.floors[0] if self.scene.floors else self.bounds[0, 2])
        self.heights = self.scene.footings[0].heights if self.scene.footings else points[:, 2] - self.floor
        rooms = [(room.ceiling - room.floor)[:, 2].mean() for room in self.scene.rooms]
        self.headroom = float(min(rooms, default=_USUAL_CEILING)) - _UNDER_CEILING
        self._on_wall = on_walls(points, self.walls) & (self.heights > OFF_SURFACE)

    def holds(self, item: SceneObject) -> bool:
        return len(self.building.floors) < 2 or storey_of_box(self.building, replace(item, room=None)) == self.index

    def drawn(self, cut: float, of_walls: bool = False) -> np.ndarray:
        """The rows of the points under `cut` metres that are shown: those of the bare walls, or all the others."""
        rows = np.flatnonzero((self.heights <= cut) & ((self._on_wall & (self.scene.instances == 0)) == of_walls))
        return rows[np.random.default_rng(0).random(len(rows)) * len(rows) < MOST_POINTS]

    def box_at(self, ray: Ray, cut: float, boxes: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        """The box [7] of the first thing on a ray that is under `cut` and in none of `boxes` [K, 7].

        With `joined` [7], it also holds that box.
        """
        points, heights = self.scene.points, self.heights
        met = points_on(ray, points)
        if not len(met := met[heights[met] <= cut]):
            raise InputError("there are no points under the mouse: click on the object's own")
        things = ~self._on_wall & (heights > OFF_SURFACE) & (heights <= max(cut, self.headroom))
        loose = met[things[met] & unboxed(points[met], boxes)]
        # Walls are seen through from behind, so of those it is the last that was meant.
        seed = next(iter((*loose, *met[~self._on_wall[met]], met[-1])))
        ground, candidates = float(points[seed, 2] - heights[seed]), points[things]
        clump = candidates[clump_at(points[seed], candidates, boxes) if len(loose) else []]
        if joined is not None:
            return fit_box(np.vstack([box_corners(joined[None])[0], clump, points[seed]]), ground, self.walls)
        return fit_box(clump, ground, self.walls) if len(clump) else plain_box(points[seed], ground)
