"""Label files that people write: boxes with a yaw and walls by their ends, or a corrected scene.json."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.data.foreign_files import reading
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.geometry.walls import wall_corners
from pointscene_core.scene import Scene, SceneObject, Wall

FORMAT = 1
Item = TypeVar("Item")
_FILE_KEYS = ("format", "up", "metres_per_unit", "objects", "walls", "ignore")
_OBJECT_KEYS = ("label", "center", "size", "rotation", "yaw")
_WALL_KEYS = ("corners", "start", "end", "bottom", "top")
_ALIKE = 0.8  # the share of matching letters that one slip leaves in a word of five


@dataclass(frozen=True, eq=False)
class Labels:
    """A `scene` whose ids count each list's entries from 1, and the regions to `ignore` as a scene of their own."""

    scene: Scene
    ignore: Scene

    def moved(self, move: Similarity) -> "Labels":
        return Labels(move_scene(self.scene, move), move_scene(self.ignore, move))


def tidy_label(text: str) -> str:
    """`Trash bin` is `trash_bin`."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def read_labels(path: Path) -> Labels:
    """The labels in their cloud's own frame and units, which are z up and metres unless the file says otherwise."""
    with reading(path):
        stored = json.loads(path.read_bytes())
        if isinstance(stored, dict):
            _check_spelling(stored, _FILE_KEYS)
        if not isinstance(stored, dict) or not isinstance(stored.get("objects"), list):
            raise ValueError('it has no list of "objects"')
        if stored.get("format", FORMAT) > FORMAT:
            raise ValueError(f"it has format {stored['format']}, which needs a newer pointscene")
        frame = {"up": [0, 0, 1], "metres_per_unit": 1.0} | stored
        up, scale = _numbers(frame, "up", 3), float(_numbers(frame, "metres_per_unit"))
        if not up.any() or scale <= 0:
            raise ValueError("up must be a direction, and metres_per_unit positive")
        objects, walls = _entries(stored, "objects", _object), _entries(stored, "walls", _wall)
        ignore = _entries(stored, "ignore", lambda number, entry: _object(number, entry | {"label": "ignore"}))
    return Labels(Scene(objects, walls, up=up / np.linalg.norm(up), metres_per_unit=scale), Scene(ignore))


def _entries(stored: dict[str, Any], key: str, read: Callable[[int, dict[str, Any]], Item]) -> tuple[Item, ...]:
    items = []
    for number, entry in enumerate(stored.get(key) or (), 1):
        try:
            items.append(read(number, entry))
        except KeyError as error:
            raise ValueError(f"entry {number} of {key} lacks {error}") from error
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"entry {number} of {key}: {error}") from error
    return tuple(items)


def _check_spelling(entry: dict[str, Any], known: tuple[str, ...]) -> None:
    """Other keys are the user's own and are skipped, so a misspelt one would silently lose its value."""
    if not isinstance(entry, dict):
        raise ValueError(f"it must have keys such as {known[0]}, and is {entry!r}")
    for key in (key for key in entry if key not in known):
        word = tidy_label(key)
        bare = re.sub(r"_?(deg(rees)?|rad(ians)?|angle|z)$", "", word)  # "yaw_deg"
        for name in known:
            alike = sorted(bare) == sorted(name) or SequenceMatcher(None, word, name).ratio() >= _ALIKE
            if word == name or (alike and name not in entry):
                raise ValueError(f"the key {json.dumps(key)} is unknown: write {json.dumps(name)}, or a name unlike it")


def _object(number: int, entry: dict[str, Any]) -> SceneObject:
    _check_spelling(entry, _OBJECT_KEYS)
    if not isinstance(entry["label"], str) or not (label := tidy_label(entry["label"])):
        raise ValueError(f"label must be a name, not {entry['label']!r}")
    center, size = _numbers(entry, "center", 3), _numbers(entry, "size", 3)
    if (size <= 0).any():
        raise ValueError(f"size must be positive, not {entry['size']}")
    if "rotation" in entry and "yaw" in entry:
        raise ValueError("it has both a rotation and a yaw")
    if "rotation" in entry:
        return SceneObject(
            number, label, 1.0, center, size, Rotation.from_quat(_numbers(entry, "rotation", 4)).as_quat()
        )
    if abs(yaw := float(_numbers({"yaw": 0} | entry, "yaw"))) > 6.3:
        raise ValueError(f"yaw must be in radians, and {yaw:g} looks like degrees")
    return SceneObject(number, label, 1.0, center, size, Rotation.from_euler("z", yaw).as_quat())


def _wall(number: int, entry: dict[str, Any]) -> Wall:
    _check_spelling(entry, _WALL_KEYS)
    if "corners" in entry:
        corners = _numbers(entry, "corners", 4, 3)
    else:
        row = np.r_[
            _numbers(entry, "start", 2), _numbers(entry, "end", 2), _numbers(entry, "bottom"), _numbers(entry, "top")
        ]
        corners = wall_corners(row[None])[0]
    normal = np.cross(corners[1] - corners[0], corners[3] - corners[0])
    if not normal.any():
        raise ValueError("it has no length or no height")
    return Wall(number, 1.0, corners, normal / np.linalg.norm(normal))


def _numbers(entry: dict[str, Any], key: str, *shape: int) -> np.ndarray:
    array = np.array(entry[key], np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"{key} must be {' x '.join(map(str, shape)) + ' numbers' if shape else 'a number'}, not {entry[key]}"
        )
    return array
