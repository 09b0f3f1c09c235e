"""scene.details: the meshes, convexes, points and footings that scene.json does not hold.

Users correct scene.json, and it has the last word. So the file also records what it was written for, and each part is
used only while that still holds.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.files import pack_arrays, read_arrays
from pointscene_core.geometry.similarity import scale_mesh
from pointscene_core.scene import Convexes, Footing, Mesh, Scene, SceneObject

DETAILS, KIND, FORMAT = "scene.details", "a scene's details", 1
_FOOTING_ARRAYS = ("heights", "drivable", "brinks", "depths")
_FOOTING_NUMBERS = ("least_step", "voxel", "area", "robot_height")
_ROUNDING = 1e-4  # scene.json keeps scores to this, and all else more finely


def scene_details(scene: Scene) -> bytes:
    arrays = {"points": scene.points, "instances": scene.instances, "frame": _frame(scene)}
    arrays["boxes"] = np.array([_box(item) for item in scene.objects]).reshape(-1, 10)
    arrays["walls"] = np.array([wall.corners for wall in scene.walls], np.float64).reshape(-1, 4, 3)
    if scene.colors is not None:
        arrays["colors"] = scene.colors
    for storey, footing in enumerate(scene.footings):
        arrays |= {f"storey{storey}.{name}": getattr(footing, name) for name in _FOOTING_ARRAYS}
    for row, item in enumerate(scene.objects):
        if item.mesh is not None:
            convexes = list(item.mesh.convexes)
            arrays |= {f"{row}.vertices": item.mesh.vertices, f"{row}.faces": item.mesh.faces}
            arrays[f"{row}.convexes"] = np.concatenate([item.mesh.vertices[:0], *convexes])
            arrays[f"{row}.counts"] = np.array(list(map(len, convexes)), np.int32)
    header = {
        "objects": [{"id": int(item.id), "label": item.label, "score": float(item.score)} for item in scene.objects],
        "footings": [{name: float(getattr(each, name)) for name in _FOOTING_NUMBERS} for each in scene.footings],
    }
    return pack_arrays(KIND, FORMAT, arrays, header)


def with_details(scene: Scene, path: Path) -> Scene:
    """`scene`, as read from scene.json, with those of the details in `path` that still belong to it."""
    arrays, header = read_arrays(path, KIND, FORMAT)
    try:
        return _paired(scene, arrays, header)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: parse again, or delete it to go on without meshes") from error


def _paired(scene: Scene, arrays: dict[str, np.ndarray], header: dict[str, Any]) -> Scene:
    rows = {entry["id"]: row for row, entry in enumerate(header["objects"])}
    objects, unmoved = [], []
    for item in scene.objects:
        if (row := rows.get(item.id)) is not None:
            then, box = header["objects"][row], arrays["boxes"][row]
            in_place = _same(_box(item), box)
            unmoved += [item.id] * in_place
            # A box that was moved is known by its score: another parse gives other objects the same ids.
            if item.label == then["label"] and (in_place or _same(item.score, then["score"])):
                stretch = 1.0 if in_place else item.size / box[3:6]
                item = replace(item, mesh=scale_mesh(_mesh(arrays, row), stretch))
        objects.append(item)
    scene = replace(scene, objects=tuple(objects))

    walls = arrays["walls"]
    anchored = unmoved or any(_same(wall.corners, then) for wall in scene.walls for then in walls)
    bare = not (rows or len(walls) or scene.objects or scene.walls)
    if not (_same(_frame(scene), arrays["frame"]) and (anchored or bare)):
        return scene
    footings = tuple(
        Footing(**{name: arrays[f"storey{storey}.{name}"] for name in _FOOTING_ARRAYS} | numbers)
        for storey, numbers in enumerate(header["footings"])
    )
    instances = arrays["instances"] * np.isin(arrays["instances"], unmoved)
    return replace(scene, points=arrays["points"], instances=instances, colors=arrays.get("colors"), footings=footings)


def _mesh(arrays: dict[str, np.ndarray], row: int) -> Mesh | None:
    if f"{row}.vertices" not in arrays:
        return None
    ends = arrays[f"{row}.counts"].cumsum().tolist()
    convexes = Convexes(arrays[f"{row}.convexes"], list(map(slice, [0, *ends], ends)))
    return Mesh(arrays[f"{row}.vertices"], arrays[f"{row}.faces"], convexes)


def _frame(scene: Scene) -> np.ndarray:
    return np.array([*scene.up, np.log(scene.metres_per_unit), *scene.floors], np.float64)


def _box(item: SceneObject) -> np.ndarray:
    return np.concatenate([item.center, item.size, item.rotation], dtype=np.float64)


def _same(now: np.ndarray | float, then: np.ndarray | float) -> bool:
    return np.shape(now) == np.shape(then) and bool((np.abs(np.subtract(now, then)) <= _ROUNDING).all())
