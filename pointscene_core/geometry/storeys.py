"""A scene's storeys, one at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.scene import Obstacle, Scene, SceneObject


def storey_of_box(scene: Scene, item: SceneObject | Obstacle) -> int:
    """The storey of a box's room, or else the one that its centre is in."""
    of_room = (room.storey for room in scene.rooms if room.id == item.room)
    return next(of_room, _storey_of_place(scene, item.center))


def one_storey(scene: Scene, storey: int) -> Scene:
    """A scene of that storey alone. It has points only if a footing says which they are, or it is the only one."""
    if len(scene.floors) < 2:
        return scene
    rows = scene.rows_of(storey) if scene.footings else slice(0)
    return replace(
        scene,
        objects=tuple(item for item in scene.objects if storey_of_box(scene, item) == storey),
        obstacles=tuple(item for item in scene.obstacles if storey_of_box(scene, item) == storey),
        walls=tuple(wall for wall in scene.walls if _storey_of_place(scene, wall.corners.mean(0)) == storey),
        openings=tuple(hole for hole in scene.openings if _storey_of_place(scene, hole.corners.mean(0)) == storey),
        rooms=tuple(room for room in scene.rooms if room.storey == storey),
        floors=scene.floors[storey : storey + 1],
        footings=scene.footings[storey : storey + 1],
        points=scene.points[rows],
        instances=scene.instances[rows],
        colors=None if scene.colors is None else scene.colors[rows],
    )


def ground_under(storey: Scene) -> Callable[[np.ndarray], np.ndarray]:
    """For one storey in metres with z up: the height [n] of the nearest ground that was seen to places [n, 2 or 3]."""
    if not storey.footings or not (drivable := storey.footings[0].drivable).any():
        return lambda places: np.full(len(places), storey.floors[0])
    seen = storey.points[drivable]
    tree, heights = KDTree(seen[:, :2], balanced_tree=False), seen[:, 2] - storey.footings[0].heights[drivable]
    return lambda places: heights[tree.query(places[:, :2])[1]]


def _storey_of_place(scene: Scene, place: np.ndarray) -> int:
    return int(np.searchsorted(scene.floors[1:], place @ scene.up))
