"""One storey as the page shows it, and what a click on it means."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.geometry.boxes import box_corners, object_rows
from pointscene_core.geometry.solids import solid_walls
from pointscene_core.geometry.storeys import one_storey, storey_of_box
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.scene import Scene, SceneObject
from pointscene_core.viewer.clumps import REACH, clump_at, loosely_around
from pointscene_core.viewer.fitting import OFF_SURFACE, fit_box, on_walls, plain_box, unboxed
from pointscene_core.viewer.picking import RADII, Ray, points_between, points_on

MOST_POINTS = 1_000_000  # in a layer, so that a building costs the browser no more than a few rooms
BEHIND = 0.05  # metres by which walls and floors are set back, so as not to hide their points
_UNDER_CEILING = 0.2  # metres: points that are nearer to the ceiling are part of it
_USUAL_CEILING = 2.5  # metres, where no room says


class Storey:
    """`scene` is the storey `index` of a z-up `building` in metres, and `heights` [N] its points' over the ground.

    `outline` [n, 3] are places that a view of all of it has to show.
    """

    def __init__(self, building: Scene, index: int) -> None:
        self.index, self.scene = index, one_storey(building, index)
        self._floors, points = Scene(floors=building.floors), self.scene.points
        self.walls, self._solids = wall_rows(self.scene.walls), solid_walls(self.scene)
        parts = points[::50], box_corners(object_rows(self.scene.objects)), *(w.corners for w in self.scene.walls)
        places = np.concatenate([part.reshape(-1, 3) for part in parts])
        self.outline = places if len(places) else np.array([[-1, -1, 0], [1, 1, 1.0]])
        floor = self.scene.floors[0] if self.scene.floors else self.outline[:, 2].min()
        self.heights = self.scene.footings[0].heights if self.scene.footings else points[:, 2] - floor
        rooms = [(room.ceiling - room.floor)[:, 2].mean() for room in self.scene.rooms]
        self.headroom = float(min(rooms, default=_USUAL_CEILING)) - _UNDER_CEILING
        self._on_wall = on_walls(points, self.walls) & (self.heights > OFF_SURFACE)

    def holds(self, item: SceneObject) -> bool:
        return storey_of_box(self._floors, item) == self.index

    def wall_faces(self, cut: float) -> np.ndarray:
        """The rectangles [F, 4, 3] that openings leave of the walls, up to `cut` metres, with corners as a wall's."""
        faces = []
        for wall in self._solids:
            for (left, _, bottom), (right, thickness, top) in wall.boxes.tolist():
                back, top = min(BEHIND, thickness * 0.9), min(top, cut)
                own = [[left, back, bottom], [right, back, bottom], [right, back, top], [left, back, top]]
                faces += [wall.in_scene(np.array(own))] * (top > bottom)
        return np.reshape(faces, (-1, 4, 3))

    def drawn(self, cut: float, of_walls: bool = False) -> np.ndarray:
        """The rows of the points under `cut` metres that are shown: those of the bare walls, or all the others."""
        rows = np.flatnonzero((self.heights <= cut) & ((self._on_wall & (self.scene.instances == 0)) == of_walls))
        return rows[np.random.default_rng(0).random(len(rows)) * len(rows) < MOST_POINTS]

    def box_at(self, ray: Ray, cut: float, boxes: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        """The box [7] of the first thing on a ray that is under `cut` and in none of `boxes` [K, 7].

        With `joined` [7], it also holds that box.
        """
        points, heights, things = self.scene.points, self.heights, self._things(max(cut, self.headroom))
        for radius in RADII:
            met = points_on(ray, points, radius)
            met = met[heights[met] <= cut]
            if len(loose := met[things[met] & unboxed(points[met], boxes)]):
                break
        if not len(met):
            raise InputError("there are no points under the mouse: click on the object's own")
        # Walls are seen through from behind, so of those it is the last that was meant.
        seed = next(iter((*loose, *met[~self._on_wall[met]], met[-1])))
        ground = float(points[seed, 2] - heights[seed])
        near = points[things & (np.abs(points[:, 0] - points[seed, 0]) <= REACH)]
        clump = clump_at(points[seed], near[unboxed(near, boxes)]) if len(loose) else points[:0]
        if joined is not None:
            return fit_box(np.vstack([box_corners(joined[None])[0], clump, points[seed]]), ground, self.walls)
        return fit_box(clump, ground, self.walls) if len(clump) else plain_box(points[seed], ground)

    def box_between(self, corners: Sequence[Ray], cut: float, boxes: np.ndarray) -> np.ndarray:
        """The box [7] of what is under `cut`, in none of `boxes` [K, 7], and amid a rectangle on the screen.

        The rays through its `corners` run clockwise.
        """
        points = self.scene.points
        rows = points_between(corners, points)
        rows = rows[self._things(cut)[rows] & unboxed(points[rows], boxes)]
        if not len(rows):
            raise InputError("the rectangle holds only points of the ground, of walls or of other objects")
        ground = float(points[rows[0], 2] - self.heights[rows[0]])
        return fit_box(loosely_around(points[rows[0]], points[rows]), ground, self.walls)

    def _things(self, top: float) -> np.ndarray:
        """Which points are of neither the ground nor a wall, and at most `top` metres high."""
        return ~self._on_wall & (self.heights > OFF_SURFACE) & (self.heights <= top)
