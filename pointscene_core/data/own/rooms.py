"""A labelled cloud as samples: levelled and thinned as the parser will see it, with masks taken from the boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pointscene_core.data.own.labels import Labels
from pointscene_core.data.sample import Sample
from pointscene_core.geometry.boxes import object_rows, points_in_boxes, turn_about_z
from pointscene_core.geometry.similarity import Similarity, lift_scene, upright_rotation
from pointscene_core.geometry.walls import wall_rows
from pointscene_core.io.readers.formats import read_cloud
from pointscene_core.prepare.level.frame import find_level
from pointscene_core.prepare.level.storeys import Storey, split_storeys
from pointscene_core.prepare.surface import as_cloud, surface, surface_points

MARGIN = 0.03  # metres around a box within which points are its object's
SKIN = 0.04  # metres from the floor or a wall within which points are that surface's


@dataclass(frozen=True, eq=False)
class LevelRoom:
    """One storey's `points` [N, 3] and its `labels`, in its level frame."""

    name: str
    points: np.ndarray
    labels: Labels


def level_rooms(path: Path, labels: Labels) -> list[LevelRoom]:
    """The storeys of the cloud in `path`. If it has several, their names are numbered from the lowest."""
    scale = labels.scene.metres_per_unit
    upright = Similarity(upright_rotation(labels.scene.up), scale=scale)
    cloud = surface(upright.apply(surface_points(as_cloud(read_cloud(path, units=str(scale)).points)).points))
    frame = find_level(cloud.points, "z")
    storeys, labels = split_storeys(cloud, frame), labels.moved(upright).moved(frame.to_level)
    names = [path.stem] if len(storeys) == 1 else [f"{path.stem}.storey{k}" for k in range(len(storeys))]
    cuts = [-np.inf, *(storey.ground.floor for storey in storeys[1:]), np.inf]
    return [
        LevelRoom(name, storey.points, _on_storey(labels, storey, *cuts[k : k + 2]))
        for k, (name, storey) in enumerate(zip(names, storeys, strict=True))
    ]


def room_sample(room: LevelRoom, classes: Sequence[str], has_fronts: bool) -> Sample:
    """Objects of other classes become background, and what stands in an ignored region is cut out of the cloud."""
    objects = [item for item in room.labels.scene.objects if item.label in classes]
    boxes, walls = object_rows(objects), wall_rows(room.labels.scene.walls)
    instances, above_floor = np.full(len(room.points), -1, np.int16), room.points[:, 2] > SKIN
    for row in np.argsort(-boxes[:, 3:6].prod(1)):  # the smallest box wins a point
        lies_flat = boxes[row, 2] + boxes[row, 5] / 2 < 2 * SKIN
        instances[points_in_boxes(room.points, boxes[row, None], MARGIN)[0] & (above_floor | lies_flat)] = row
    ignored = points_in_boxes(room.points, object_rows(room.labels.ignore.objects)).any(0)
    on_wall = points_in_boxes(room.points, wall_slabs(walls, -SKIN, SKIN)).any(0)
    kept = ~ignored | on_wall | ~above_floor | (instances >= 0)
    sample = Sample(
        room.name,
        tuple(classes),
        room.points[kept],
        boxes.astype(np.float32),
        np.array([classes.index(item.label) for item in objects], np.int16),
        instances[kept],
        has_fronts=has_fronts,
    )
    return replace(sample, walls=walls.astype(np.float32)) if len(walls) else sample


def wall_slabs(walls: np.ndarray, near: float, far: float) -> np.ndarray:
    """Boxes [W, 7] that reach from `near` to `far` metres in front of `walls` [W, 6], and `SKIN` below them."""
    along = walls[:, 2:4] - walls[:, :2]
    yaw, thickness = np.arctan2(along[:, 1], along[:, 0]), np.full(len(walls), far - near)
    middle = walls[:, :2] + along / 2 + turn_about_z(np.tile([0, (near + far) / 2], (len(walls), 1)), yaw)
    bottom, top = walls[:, 4] - SKIN, walls[:, 5]
    return np.column_stack([middle, (bottom + top) / 2, np.hypot(*along.T), thickness, top - bottom, yaw])


def _on_storey(labels: Labels, storey: Storey, bottom: float, top: float) -> Labels:
    objects = tuple(item for item in labels.scene.objects if bottom <= item.center[2] < top)
    walls = tuple(wall for wall in labels.scene.walls if bottom <= wall.corners[:, 2].mean() < top)
    own = replace(labels.scene, objects=objects, walls=walls)
    return Labels(*(lift_scene(scene, lambda places: -storey.ground.at(places)) for scene in (own, labels.ignore)))
