"""scene.json: objects, walls and rooms, in the input's own frame and units."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.scene import Change, Obstacle, Opening, Report, Room, Scene, SceneObject, Wall

FORMAT = 1


def scene_json(scene: Scene) -> str:
    """The file's text, with one object, wall or room a line. The same scene gives the same text."""
    objects = [
        {"id": int(item.id), "label": item.label, "score": _rounded(item.score, 4), "center": _rounded(item.center)}
        | {"size": _rounded(item.size), "rotation": _rounded(item.rotation, 9)}
        | _ids(wall=item.wall, room=item.room, on=item.on)
        | ({"surfaces": [_rounded(top) for top in item.surfaces]} if item.surfaces else {})
        for item in scene.objects
    ]
    walls = [
        {
            "id": int(w.id),
            "score": _rounded(w.score, 4),
            "corners": _rounded(w.corners),
            "normal": _rounded(w.normal, 9),
        }
        | _ids(back=w.back)
        for w in scene.walls
    ]
    rooms = [
        {"id": int(room.id), "storey": int(room.storey), "floor": _rounded(room.floor)}
        | {"ceiling": _rounded(room.ceiling), "walls": [int(wall) for wall in room.walls], "kind": room.kind}
        for room in scene.rooms
    ]
    openings = [
        {"id": int(o.id), "kind": o.kind, "score": _rounded(o.score, 4), "corners": _rounded(o.corners)}
        | {"walls": list(map(int, o.walls)), "rooms": list(map(int, o.rooms)), "passable": bool(o.passable)}
        | _ids(object=o.object)
        for o in scene.openings
    ]
    obstacles = [
        {"id": int(o.id), "center": _rounded(o.center), "size": _rounded(o.size), "rotation": _rounded(o.rotation, 9)}
        | _ids(room=o.room)
        for o in scene.obstacles
    ]
    changes = [{"id": int(change.id), "change": change.change} for change in scene.changes]
    lists = {"objects": objects, "walls": walls, "rooms": rooms, "openings": openings, "obstacles": obstacles}
    # `floors` are distances along `up`, so far from the origin they need every digit of it.
    head = {"format": FORMAT, "up": _rounded(scene.up, 15), "metres_per_unit": _rounded(scene.metres_per_unit, 12)}
    head |= {"floors": _rounded(scene.floors)} | ({"why_empty": why} if (why := scene.report.why_empty) else {})
    head |= {"caution": note} if (note := scene.report.caution) else {}
    head |= {"least_step": _rounded(step, 3)} if (step := scene.report.least_step) else {}
    entries = [f'"{key}": {json.dumps(value)}' for key, value in head.items()]
    for key, rows in (*lists.items(), ("changes", changes)):
        lines = ",".join(f"\n    {json.dumps(row, allow_nan=False)}" for row in rows)
        entries.append(f'"{key}": [{lines}\n  ]' if rows else f'"{key}": []')
    return "{\n  " + ",\n  ".join(entries) + "\n}\n"


def read_scene_json(path: Path | str) -> Scene:
    """The scene in a scene.json, which holds no points and no meshes. Keys that it doesn't know are skipped."""
    try:
        stored = json.loads(Path(path).read_bytes())
        if stored["format"] > FORMAT:
            raise InputError(f"it has format {stored['format']}, which needs a newer pointscene")
        if _number(stored, "metres_per_unit") <= 0 or not np.isclose(np.linalg.norm(_array(stored, "up", 3)), 1, 0.01):
            raise InputError("metres_per_unit must be positive, and up a unit vector")
        return Scene(
            objects=tuple(_object(entry) for entry in stored["objects"]),
            walls=tuple(
                Wall(
                    int(w["id"]),
                    _number(w, "score"),
                    _array(w, "corners", 4, 3),
                    _array(w, "normal", 3),
                    _id(w, "back"),
                )
                for w in stored["walls"]
            ),
            rooms=tuple(_room(entry) for entry in stored["rooms"]),
            openings=tuple(_opening(entry) for entry in stored.get("openings", ())),
            obstacles=tuple(Obstacle(int(o["id"]), *_pose(o), _id(o, "room")) for o in stored.get("obstacles", ())),
            changes=tuple(Change(int(entry["id"]), str(entry["change"])) for entry in stored.get("changes", ())),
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


def _ids(**references: int | None) -> dict[str, int]:
    return {key: int(value) for key, value in references.items() if value is not None}


def _id(entry: dict[str, Any], key: str) -> int | None:
    return None if entry.get(key) is None else int(entry[key])


def _pose(entry: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    center, size, rotation = _array(entry, "center", 3), _array(entry, "size", 3), _array(entry, "rotation", 4)
    if size.min() < 0 or not rotation.any():
        raise InputError(f"the box {entry['id']} has a negative size, or a rotation of all zeros")
    return center, size, rotation


def _object(entry: dict[str, Any]) -> SceneObject:
    references = _id(entry, "wall"), _id(entry, "room"), _id(entry, "on")
    surfaces = tuple(_array({"surfaces": top}, "surfaces", len(top), 3) for top in entry.get("surfaces", ()))
    pose = _pose(entry)
    return SceneObject(
        int(entry["id"]), str(entry["label"]), _number(entry, "score"), *pose, None, *references, surfaces
    )


def _room(entry: dict[str, Any]) -> Room:
    floor, ceiling = (_array(entry, key, len(entry["floor"]), 3) for key in ("floor", "ceiling"))
    walls, kind = tuple(map(int, entry["walls"])), str(entry.get("kind", "other"))
    return Room(int(entry["id"]), int(entry["storey"]), floor, ceiling, walls, kind)


def _opening(entry: dict[str, Any]) -> Opening:
    walls, rooms = (tuple(map(int, entry[key])) for key in ("walls", "rooms"))
    named = int(entry["id"]), str(entry["kind"]), _number(entry, "score")
    return Opening(*named, _array(entry, "corners", 4, 3), walls, rooms, bool(entry["passable"]), _id(entry, "object"))


def _number(entry: dict[str, Any], key: str) -> float:
    return float(_array(entry, key))


def _array(entry: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    array = np.array(entry[key], np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        wanted = f"{' x '.join(map(str, shape))} finite numbers" if shape else "a finite number"
        raise InputError(f"{key} must be {wanted}, not {entry[key]}")
    return array
