"""A storey's rooms and openings, and the references that tie objects and walls to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pointscene_core.assemble.objects.merging import Candidates
from pointscene_core.assemble.rooms.dividers import THICKEST, find_dividers
from pointscene_core.assemble.rooms.holes import Hole, find_holes
from pointscene_core.assemble.rooms.kinds import doubted, room_kinds
from pointscene_core.assemble.rooms.passage import passable
from pointscene_core.assemble.rooms.spaces import Space, find_spaces, locate
from pointscene_core.assemble.walls.outline import Outline
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_corners, wall_lengths, wall_normals
from pointscene_core.prepare.columns import Columns
from pointscene_core.scene import IN_WALL, OPENINGS, Footing, Obstacle, Opening, Room, Scene, SceneObject

LIKELY, SURE = 0.3, 0.5  # the scores from which an object tells of a room, and a door or window of an opening
REACH = 0.5  # metres outside a room within which a thing is still its own: windows, and furniture in a recess
_PROBE = 0.2  # metres from an opening's wall at which its rooms are looked up


@dataclass(frozen=True, eq=False)
class Layout:
    """`spaces` with their `kinds`, and the `holes` in the walls with the rows of the spaces on their `sides`, or -1."""

    spaces: list[Space]
    kinds: list[str]
    holes: list[Hole]
    sides: list[list[int]]


def find_layout(columns: Columns, outline: Outline, found: Candidates, classes: Sequence[str]) -> Layout:
    """The layout of a storey with the walls of `outline` and the objects `found`, of which only the likely count."""
    found = found.take(found.scores >= LIKELY)
    if not len(outline.rows) and not len(found.scores):  # a bare plane may be anything
        return Layout([], [], [], [])
    labels = np.array(classes)[found.labels]
    standing, fills = ~np.isin(labels, list(IN_WALL)), np.isin(labels, list(OPENINGS))
    fills &= found.scores >= SURE
    dividers = find_dividers(columns, outline)
    spaces = find_spaces(columns, outline.rows, dividers, found.boxes[standing, :2])
    lines = np.concatenate([outline.rows, np.pad(dividers, ((0, 0), (0, 2)))])
    holes = find_holes(columns, lines, found.boxes[fills], labels[fills].tolist(), found.scores[fills])
    sides = _sides(spaces, holes)
    links = [pair for pair, hole in zip(sides, holes, strict=True) if hole.gaping and min(pair) >= 0]
    kinds = room_kinds(spaces, links, locate(spaces, found.boxes[:, :2], REACH), labels.tolist(), found.scores)
    return Layout(spaces, kinds, holes, sides)


def _sides(spaces: list[Space], holes: list[Hole]) -> list[list[int]]:
    rows = np.array([hole.row for hole in holes]).reshape(-1, 6)
    middles, normals = (rows[:, :2] + rows[:, 2:4]) / 2, wall_normals(rows)[:, :2]
    probes = np.concatenate([middles + _PROBE * normals, middles - (THICKEST + _PROBE / 2) * normals])
    return list(locate(spaces, probes, 1.5 * _PROBE).reshape(2, -1).T.tolist())


def mark_down_unlikely(found: Candidates, classes: Sequence[str], layout: Layout) -> Candidates:
    """`found`, best first, once those that don't belong in their room have lost score."""
    rooms, labels = locate(layout.spaces, found.boxes[:, :2], REACH), [classes[k] for k in found.labels.tolist()]
    found = replace(found, scores=doubted(layout.spaces, layout.kinds, rooms, labels, found.scores))
    return found.take(np.argsort(-found.scores, kind="stable"))


def with_layout(
    scene: Scene, layout: Layout, wall_ids: Mapping[int, int], columns: Columns, footing: Footing | None
) -> Scene:
    """A flat storey's `scene` with its rooms and openings. `wall_ids` names the outline's rows that it has as walls."""
    first = max(scene.ids, default=0) + 1
    rooms = []
    for room_id, (space, kind) in enumerate(zip(layout.spaces, layout.kinds, strict=True), first):
        floor, walls = np.pad(space.corners, ((0, 0), (0, 1))), tuple(wall_ids[k] for k in space.walls if k in wall_ids)
        rooms.append(Room(room_id, 0, floor, floor + np.array([0, 0, space.height]), walls, kind))

    rows = np.array([hole.row for hole in layout.holes]).reshape(-1, 6)
    gaping = np.array([hole.gaping for hole in layout.holes], bool)
    free = np.zeros(len(rows), bool)
    if footing and gaping.any():
        free[gaping] = passable(rows[gaping], scene.objects, columns, footing)
    openings: list[Opening] = []
    parts = zip(layout.holes, wall_corners(rows), layout.sides, free.tolist(), _fillings(rows, scene), strict=True)
    for hole, corners, pair, is_free, item in parts:
        joined = tuple(dict.fromkeys(first + side for side in pair if side >= 0))
        walls = tuple(wall_ids[line] for line in hole.lines if line in wall_ids)
        if (len(joined) == 2 or (walls and joined)) and (is_free or not hole.frameless):
            kind, opening_id = "window" if hole.row[4] else "doorway", first + len(rooms) + len(openings)
            openings.append(Opening(opening_id, kind, hole.score, corners, walls, joined, is_free, item))
    return replace(scene, rooms=tuple(rooms), openings=tuple(openings))


def housed(scene: Scene, layout: Layout) -> Scene:
    """A scene from `with_layout` in which each object and obstacle has its room."""
    things: list[SceneObject | Obstacle] = [*scene.objects, *scene.obstacles]
    rows = locate(layout.spaces, np.array([thing.center[:2] for thing in things]).reshape(-1, 2), REACH).tolist()
    room_of = {thing.id: scene.rooms[row].id for thing, row in zip(things, rows, strict=True) if row >= 0}
    return replace(
        scene,
        objects=tuple(replace(item, room=room_of.get(item.id)) for item in scene.objects),
        obstacles=tuple(replace(obstacle, room=room_of.get(obstacle.id)) for obstacle in scene.obstacles),
    )


def _fillings(rows: np.ndarray, scene: Scene) -> list[int | None]:
    """The id of the door or window of each hole in `rows` [H, 6], nearest first. A leaf may stand open beside it."""
    items = [item for item in scene.objects if item.label in OPENINGS]
    centres = np.array([item.center[:2] for item in items]).reshape(-1, 2)
    hole, item = near_pairs_between(wall_bounds(rows, 2 * REACH), np.tile(centres, 2))
    distances = np.linalg.norm((rows[hole, :2] + rows[hole, 2:4]) / 2 - centres[item], axis=1)
    ids: list[int | None] = [None] * len(rows)
    taken, halves = set(), wall_lengths(rows) / 2
    for distance, h, k in sorted(zip(distances.tolist(), hole.tolist(), item.tolist(), strict=True)):
        is_door = items[k].label == "door"
        reach = halves[h] + is_door * (items[k].size[:2].max() / 2 + _PROBE)
        if ids[h] is None and k not in taken and is_door == (rows[h, 4] == 0) and distance < reach:
            ids[h] = items[k].id
            taken.add(k)
    return ids
