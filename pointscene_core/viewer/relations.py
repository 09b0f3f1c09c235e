"""What follows in a scene when its objects are corrected."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import shapely

from pointscene_core.assemble.objects.placement import holding_walls
from pointscene_core.geometry.boxes import box_corners, object_rows, points_in_boxes
from pointscene_core.geometry.storeys import one_storey, storey_of_box
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.scene import OPENINGS, Scene, SceneObject
from pointscene_core.viewer.fitting import MARGIN, rows_in_box

_ROOM_REACH = 0.3  # metres outside a room's floor within which a box, such as a window's, is still in it
_COVERED = 0.1  # metres by which an obstacle may stick out of the box that takes its place


def related(scene: Scene, objects: tuple[SceneObject, ...], placed: Collection[int]) -> Scene:
    """A z-up `scene` in metres with other `objects`, and no reference that these make untrue.

    The ids `placed` are of new and moved boxes. Those get their room and their points, and replace obstacles in them.
    """
    before = {item.id: item for item in scene.objects}
    fixed = {item.id for item in objects if item.id not in placed}

    def relate(item: SceneObject) -> SceneObject:
        if item.id in placed:
            item = _housed(scene, item)
        if item.id in placed or item.label != before[item.id].label:
            item = replace(item, wall=_wall_of(scene, item))
        return replace(item, on=item.on if {item.id, item.on} <= fixed else None)

    objects = tuple(map(relate, objects))
    moved = sorted((item for item in objects if item.id in placed), key=lambda item: item.size.prod())
    boxes, fillings = object_rows(moved), {item.id for item in objects if item.label in OPENINGS}
    corners = box_corners(object_rows(scene.obstacles)).reshape(-1, 3)
    covered = points_in_boxes(corners, boxes, _COVERED).reshape(len(boxes), len(scene.obstacles), 8).all(2).any(0)
    instances = scene.instances * np.isin(scene.instances, list(fixed))
    ground = np.concatenate([f.drivable for f in scene.footings] or [np.zeros(len(instances), bool)])
    for item, box in zip(moved, boxes, strict=True):
        rows = rows_in_box(scene.points, box, MARGIN)
        instances[rows[(instances[rows] == 0) & ~ground[rows]]] = item.id
    deleted = before.keys() - {item.id for item in objects}
    return replace(
        scene,
        objects=objects,
        instances=instances,
        openings=tuple(replace(o, object=o.object if o.object in fillings else None) for o in scene.openings),
        obstacles=tuple(
            obstacle for obstacle, gone in zip(scene.obstacles, np.ravel(covered), strict=True) if not gone
        ),
        changes=tuple(change for change in scene.changes if change.id not in deleted),
    )


def _housed(scene: Scene, item: SceneObject) -> SceneObject:
    storey, place = storey_of_box(scene, replace(item, room=None)), shapely.Point(item.center[:2])
    rooms = [room for room in scene.rooms if room.storey == storey and len(room.floor) > 2]
    gap, room = min(((shapely.Polygon(r.floor[:, :2]).distance(place), r.id) for r in rooms), default=(np.inf, None))
    return replace(item, room=room if gap <= _ROOM_REACH else None)


def _wall_of(scene: Scene, item: SceneObject) -> int | None:
    if item.label not in OPENINGS or not (walls := one_storey(scene, storey_of_box(scene, item)).walls):
        return None
    row = holding_walls(object_rows([item]), wall_rows(walls)).get(0)
    return None if row is None else walls[row].id
