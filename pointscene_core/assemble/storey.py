"""One storey's scene from what the networks found in its tiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.assemble.objects.fitting import fit_objects
from pointscene_core.assemble.objects.instances import claim_points
from pointscene_core.assemble.objects.merging import Candidates, merge_networks, rank
from pointscene_core.assemble.objects.placement import holding_walls, seat_in_walls
from pointscene_core.assemble.objects.racks import mark_down_stacked
from pointscene_core.assemble.objects.seams import merge_tiles
from pointscene_core.assemble.obstacles import find_obstacles
from pointscene_core.assemble.rooms.layout import LIKELY, find_layout, housed, mark_down_unlikely, with_layout
from pointscene_core.assemble.tile import Tile
from pointscene_core.assemble.walls.outline import find_walls
from pointscene_core.assemble.walls.partitions import find_backs
from pointscene_core.geometry.boxes import yaw_quaternions
from pointscene_core.geometry.similarity import scale_mesh
from pointscene_core.geometry.walls import wall_lengths, walls_from_rows
from pointscene_core.models.detections import Mesher
from pointscene_core.prepare.columns import Columns, mark_furniture
from pointscene_core.scene import OPENINGS, Footing, Mesh, Scene, SceneObject, Wall

MIN_WALL_LENGTH = 0.18  # metres: shorter ones only shape their room's polygon
TALL_FURNITURE, SURE_FURNITURE = 1.7, 0.4  # the top in metres and the score of an object whose faces are not walls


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
    seated = seat_in_walls(found.boxes, np.isin(classes, list(OPENINGS))[found.labels], wall_rows)
    sure = np.count_nonzero(found.scores >= SURE_FURNITURE)
    fit = fit_objects(columns, seated, [classes[label] for label in found.labels.tolist()], sure, wall_rows)
    found.boxes[:] = fit.boxes
    found = found.take(found.scores >= min_score)
    owner, counts = claim_points(points, columns, tiles, found, fit.clear[: len(found.scores)])
    fit = fit.take(np.flatnonzero(counts))
    if not counts.all():
        found, owner = found.take(counts > 0), np.append(0, (counts > 0).cumsum()).astype(np.int32).take(owner)

    walls = walls_from_rows(wall_rows, outline.scores[reported], len(found.scores) + 1, find_backs(wall_rows))
    labels = [classes[label] for label in found.labels.tolist()]
    objects = fit.furnish(_objects(found, labels, _meshes(found, labels, tiles, mesher), wall_rows, walls))
    wall_ids = {row: wall.id for row, wall in zip(reported.tolist(), walls, strict=True)}
    scene = Scene(objects, walls, floors=(0.0,), points=points, instances=owner)
    scene = with_layout(scene, layout, wall_ids, columns, footing)
    if footing:
        obstacles = find_obstacles(columns, footing, found.boxes, wall_rows, scene.openings, len(scene.ids) + 1)
        scene = replace(scene, obstacles=obstacles)
    return housed(scene, layout)


def _meshes(found: Candidates, labels: list[str], tiles: Sequence[Tile], mesher: Mesher | None) -> list[Mesh | None]:
    """Each object's mesh in its box. One without a shape code gets the zero code, which is its class's usual shape."""
    widths = [d.shape_codes.shape[1] for tile in tiles for d in tile.detections if d.shape_codes is not None]
    if mesher is None or not labels:
        return [None] * len(labels)
    codes = np.zeros((len(labels), max(widths, default=0)), np.float32)
    for code, tile, (network, row) in zip(codes, found.tiles.tolist(), found.codes.tolist(), strict=True):
        if network >= 0 and (known := tiles[tile].detections[network].shape_codes) is not None:
            code[:] = known[row]
    return [scale_mesh(mesh, box[3:6]) for mesh, box in zip(mesher(codes, labels), found.boxes, strict=True)]


def _objects(
    found: Candidates, labels: list[str], meshes: list[Mesh | None], wall_rows: np.ndarray, walls: Sequence[Wall]
) -> tuple[SceneObject, ...]:
    openings = [k for k, label in enumerate(labels) if label in OPENINGS]
    holders = holding_walls(found.boxes[openings], wall_rows) if openings else {}
    wall_of = {openings[opening]: walls[wall].id for opening, wall in holders.items()}
    parts = zip(labels, found.scores.tolist(), found.boxes, yaw_quaternions(found.boxes[:, 6]), meshes, strict=True)
    return tuple(
        SceneObject(k + 1, label, score, box[:3], box[3:6], rotation, mesh, wall_of.get(k))
        for k, (label, score, box, rotation, mesh) in enumerate(parts)
    )
