"""Objects, walls, rooms, openings and obstacles, treated alike. They are z up, in metres."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.walls import wall_directions, wall_lengths, wall_rows
from pointscene_core.scene import Scene

Part = Any  # a SceneObject, Wall, Room, Opening or Obstacle

# For each kind of part, which is also a field of `Scene`: the fields that hold ids of other parts.
LINKS = {
    "objects": ("wall", "room", "on"),
    "walls": ("back",),
    "rooms": ("walls",),
    "openings": ("walls", "rooms", "object"),
    "obstacles": ("room",),
}


def boxes_of(kind: str, parts: Sequence[Part]) -> np.ndarray:
    """An upright box [K, 7] around each part. Those of walls and openings have no thickness."""
    if kind in ("objects", "obstacles"):
        return object_rows(parts)
    if kind == "rooms":
        ends = np.array([(room.floor.min(0), room.ceiling.max(0)) for room in parts]).reshape(-1, 2, 3)
        return np.column_stack([ends.mean(1), ends[:, 1] - ends[:, 0], np.zeros(len(ends))])
    rows = wall_rows(parts)
    (ux, uy), heights = wall_directions(rows).T, rows[:, 5] - rows[:, 4]
    middles = np.column_stack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 4] + heights / 2])
    return np.column_stack([middles, wall_lengths(rows), np.zeros(len(rows)), heights, np.arctan2(uy, ux)])


def linked(link: int | tuple[int, ...] | None) -> tuple[int, ...]:
    """The ids in one of a part's `LINKS`."""
    return link if isinstance(link, tuple) else () if link is None else (link,)


def relinked(kind: str, part: Part, new_id: Callable[[int], int | None]) -> Part:
    """`part` with each id that it refers to replaced, or left out where `new_id` gives None."""
    changes = {}
    for name in LINKS[kind]:
        if link := getattr(part, name):
            new = tuple(filter(None, map(new_id, link))) if isinstance(link, tuple) else new_id(link)
            if new != link:
                changes[name] = new
    return replace(part, **changes) if changes else part


def scene_of(kind: str, parts: Sequence[Part]) -> Scene:
    return with_parts(Scene(), {kind: parts})


def pruned(scene: Scene) -> Scene:
    """`scene` without references to parts that it lacks. A wall's back has that wall for its own."""
    known, parts = {name: name for name in scene.ids}, {}
    valid = {None, *known}
    for kind, names in LINKS.items():
        parts[kind] = own = list(getattr(scene, kind))
        for name in names:
            for row, link in enumerate(map(attrgetter(name), own)):
                if not (link in valid or (isinstance(link, tuple) and valid.issuperset(link))):
                    own[row] = relinked(kind, own[row], known.get)
    backs = {wall.id: wall.back for wall in parts["walls"]}
    parts["walls"] = [w if not w.back or backs.get(w.back) == w.id else replace(w, back=None) for w in parts["walls"]]
    return with_parts(scene, parts)


def with_parts(scene: Scene, parts: Mapping[str, Any]) -> Scene:
    """`scene` with other `parts`, by kind."""
    return replace(scene, **{kind: tuple(own) for kind, own in parts.items()})  # type: ignore[arg-type]
