"""One storey's scene from what the networks found in its tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.assemble.objects.fitting import fit_objects
from pointscene_core.assemble.objects.merging import SURE_FURNITURE, merge_networks, rank
from pointscene_core.assemble.objects.racks import mark_down_stacked
from pointscene_core.assemble.objects.seams import merge_tiles
from pointscene_core.assemble.obstacles import find_obstacles
from pointscene_core.assemble.rooms.layout import LIKELY, find_layout, housed, mark_down_unlikely, with_layout
from pointscene_core.assemble.tile import Tile
from pointscene_core.assemble.walls.outline import find_walls
from pointscene_core.assemble.walls.partitions import find_backs
from pointscene_core.geometry.boxes import object_rows
from pointscene_core.geometry.walls import wall_lengths, walls_from_rows
from pointscene_core.models.detections import Mesher
from pointscene_core.prepare.columns import Columns, mark_furniture
from pointscene_core.scene import Footing, Scene

MIN_WALL_LENGTH = 0.18  # metres: shorter ones only shape their room's polygon
TALL_FURNITURE = 1.7  # metres: the faces of a sure object that is taller are not walls


def assemble_storey(
    columns: Columns,
    tiles: Sequence[Tile],
    classes: Sequence[str],
    min_score: float,
    mesher: Mesher | None = None,
    footing: Footing | None = None,
) -> Scene:
    """The scene in `columns`, on a flat ground, with ids from 1: objects best first, then walls, rooms and the rest.

    `min_score` only shortens the list of objects: no score, box, wall or room depends on it. Obstacles and passable
    doorways need the `footing`. Obstacles stand in for the objects that are left out.
    """
    points, classes = columns.points, tuple(classes)
    if not len(points) or not tiles:
        return Scene(floors=(0.0,), points=points, instances=np.zeros(len(points), np.int32))
    parts = [merge_networks(tile.detections, classes, index) for index, tile in enumerate(tiles)]
    found = merge_tiles(points, tiles, parts, classes)
    mark_down_stacked(found, classes, columns)
    found = rank(found, classes, min(min_score, SURE_FURNITURE, LIKELY))

    standing = np.array([label not in {"window", "picture", "display"} for label in classes])[found.labels]
    tall = found.boxes[:, 2] + found.boxes[:, 5] / 2 > TALL_FURNITURE
    mark_furniture(columns, found.boxes[standing & tall & (found.scores >= SURE_FURNITURE)])
    outline = find_walls(columns, tiles)
    reported = np.flatnonzero(wall_lengths(outline.rows) >= MIN_WALL_LENGTH)
    wall_rows = outline.rows[reported]

    layout = find_layout(columns, outline, found, classes)
    found = mark_down_unlikely(found, classes, layout)
    objects, owner = fit_objects(columns, tiles, found, classes, min_score, wall_rows, mesher)

    walls = walls_from_rows(wall_rows, outline.scores[reported], len(objects) + 1, find_backs(wall_rows))
    wall_ids = {row: wall.id for row, wall in zip(reported.tolist(), walls, strict=True)}
    scene = Scene(objects, walls, floors=(0.0,), points=points, instances=owner)
    scene = with_layout(scene, layout, wall_ids, columns, footing)
    if footing:
        boxes = object_rows(objects)
        obstacles = find_obstacles(columns, footing, boxes, wall_rows, scene.openings, len(scene.ids) + 1)
        scene = replace(scene, obstacles=obstacles)
    return housed(scene, layout)
