"""Reading back what `save_scene` wrote."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.files import settled
from pointscene_core.io.writers.details import DETAILS, with_details
from pointscene_core.io.writers.ply import read_labelled_ply
from pointscene_core.io.writers.scene_json import read_scene_json
from pointscene_core.options import Robot
from pointscene_core.scene import Footing, Scene, SceneObject

_FLAT_STEP = 0.05  # metres off one plane within which a floor's points count as ground, where no ground was stored
_UNDER_FLOOR = 0.15  # metres under a storey's floor down to which points are its own, not the ceiling's below
_NEARLY_HALF = 0.6  # of a box's size: a table that was seen from above has all its points on one face
_CELL = 0.25  # metres: the squares in which that floor's area is counted


def read_scene(path: Path | str) -> Scene:
    """The scene in a result folder, given the folder or its scene.json, with its meshes, points and floor plan.

    Of a scene file under any other name, only what it holds itself is read.
    """
    path = Path(path) / "scene.json" if Path(path).is_dir() else Path(path)
    if path.name != "scene.json":
        return read_scene_json(path)
    with settled(path.parent):
        scene = read_scene_json(path)
        if (details := path.with_name(DETAILS)).exists():
            return with_details(scene, details)
        labelled = read_labelled_ply(path.with_name("points.ply"))
    return _with_flat_floors(scene, *labelled) if labelled else scene


def _with_flat_floors(scene: Scene, points: np.ndarray, instances: np.ndarray) -> Scene:
    """`scene` with `points` [N, 3], if their `instances` [N] show that they are its own, and each floor as a plane."""
    placed = [item.id for item in scene.objects if _holds(item, points[instances == item.id])]
    if not placed or not scene.floors:
        return scene
    heights = (points @ scene.up)[None] - np.array(scene.floors)[:, None]
    heights *= scene.metres_per_unit
    storeys = (heights[1:] > -_UNDER_FLOOR).sum(0)
    footings = []
    for storey, over in enumerate(heights):
        over = over[storeys == storey].astype(np.float32)
        drivable = np.abs(over) <= _FLAT_STEP
        cells = np.floor(points[storeys == storey][drivable] * scene.metres_per_unit / _CELL)
        area = len(np.unique(np.delete(cells, np.abs(scene.up).argmax(), axis=1), axis=0)) * _CELL**2
        footings.append(Footing(over, drivable, np.empty((0, 3)), np.empty(0), _FLAT_STEP, 0, area, Robot.robot_height))
    order = np.argsort(storeys, kind="stable")
    instances = instances * np.isin(instances, placed)
    return replace(scene, points=points[order], instances=instances[order], footings=tuple(footings))


def _holds(item: SceneObject, points: np.ndarray) -> bool:
    """Whether the middle of `points` [n, 3] lies in an object's box."""
    if not len(points):
        return False
    middle = Rotation.from_quat(item.rotation).inv().apply(points.mean(0) - item.center)
    return bool((np.abs(middle) <= item.size * _NEARLY_HALF).all())
