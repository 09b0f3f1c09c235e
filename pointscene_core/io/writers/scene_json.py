"""scene.json: objects, walls and rooms, in the input's own frame and units."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.scene import Report, Room, Scene, SceneObject, Wall

FORMAT = 1


def scene_json(scene: Scene) -> str:
    """The file's text, with one object, wall or room a line. The same scene gives the same text."""
    objects = [
        {"id": int(item.id), "label": item.label, "score": _rounded(item.score, 4), "center": _rounded(item.center)}
        | {"size": _rounded(item.size), "rotation": _rounded(item.rotation, 9)}
        | ({} if item.wall is None else {"wall": int(item.wall)})
        for item in scene.objects
    ]
    walls = [
        {
            "id": int(w.id),
            "score": _rounded(w.score, 4),
            "corners": _rounded(w.corners),
            "normal": _rounded(w.normal, 9),
        }
        for w in scene.walls
    ]
    rooms = [
        {"id": int(room.id), "storey": int(room.storey), "floor": _rounded(room.floor)}
        | {"ceiling": _rounded(room.ceiling), "walls": [int(wall) for wall in room.walls]}
        for room in scene.rooms
    ]
    # `floors` are distances along `up`, so far from the origin they need every digit of it.
    head = {"format": FORMAT, "up": _rounded(scene.up, 15), "metres_per_unit": _rounded(scene.metres_per_unit, 12)}
    head |= {"floors": _rounded(scene.floors)} | ({"why_empty": why} if (why := scene.report.why_empty) else {})
    head |= {"caution": note} if (note := scene.report.caution) else {}
    head |= {"least_step": _rounded(step, 3)} if (step := scene.report.least_step) else {}
    entries = [f'"{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, rows in (("objects", objects), ("walls", walls), ("rooms", rooms)):
        lines = ",".join(f"\n    {json.dumps(row, allow_nan=False)}" for row in rows)
        entries.append(f'"{key}": [{lines}\n  ]' if rows else f'"{key}": []')
    return "{\n  " + ",\n  ".join(entries) + "\n}\n"


def read_scene(path: Path | str) -> Scene:
    """The scene in a scene.json, which holds no points and no meshes. Keys that it doesn't know are skipped."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(f"it has format {stored['format']}, which needs a newer pointscene")
        return Scene(
            objects=tuple(_object(entry) for entry in stored["objects"]),
            walls=tuple(
                Wall(int(w["id"]), _number(w, "score"), _array(w, "corners", 4, 3), _array(w, "normal", 3))
                for w in stored["walls"]
            ),
            rooms=tuple(_room(entry) for entry in stored["rooms"]),
            up=_array(stored, "up", 3),
            metres_per_unit=_number(stored, "metres_per_unit"),
            floors=tuple(_array(stored, "floors", len(stored["floors"])).tolist()) if "floors" in stored else (),
            report=Report(
                why_empty=stored.get("why_empty", ""),
                caution=stored.get("caution", ""),
                least_step=_number(stored, "least_step") if "least_step" in stored else 0.0,
            ),
        )
    except KeyError as error:
        raise InputError(f"cannot read the scene {path}: the key {error} is missing") from error
    except OverflowError as error:
        raise InputError(f"cannot read the scene {path}: it holds a number that is too large") from error
    except (OSError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the scene {path}: {error}") from error


def _rounded(values: Any, digits: int = 6) -> Any:
    return (np.round(np.asarray(values, np.float64), digits) + 0.0).tolist()  # the sum turns -0.0 into 0.0


def _object(entry: dict[str, Any]) -> SceneObject:
    pose = _array(entry, "center", 3), _array(entry, "size", 3), _array(entry, "rotation", 4)
    return SceneObject(int(entry["id"]), str(entry["label"]), _number(entry, "score"), *pose, wall=entry.get("wall"))


def _room(entry: dict[str, Any]) -> Room:
    floor, ceiling = (_array(entry, key, len(entry["floor"]), 3) for key in ("floor", "ceiling"))
    return Room(int(entry["id"]), int(entry["storey"]), floor, ceiling, tuple(int(wall) for wall in entry["walls"]))


def _number(entry: dict[str, Any], key: str) -> float:
    return float(_array(entry, key))


def _array(entry: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    array = np.array(entry[key], np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = f"{' x '.join(map(str, shape))} finite numbers" if shape else "a finite number"
        raise InputError(f"{key} must be {wanted}, not {entry[key]}")
    return array
