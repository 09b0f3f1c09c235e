"""A Scene as messages. Numbers pass through `tolist` or `float`, since rclpy serialises NumPy scalars as garbage."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from nav_msgs.msg import OccupancyGrid
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.assemble.floor_plan import FloorPlan
from pointscene_core.io.writers.colors import instance_colors
from pointscene_core.scene import Obstacle, Opening, Room, Scene, SceneObject, Wall
from pointscene_ros import msg
from pointscene_ros.clouds import packed_colors, table_message
from pointscene_ros.parameters import in_ros_terms


def point(position: np.ndarray) -> Point:
    x, y, z = map(float, position.tolist())
    return Point(x=x, y=y, z=z)


def vector(direction: np.ndarray) -> Vector3:
    x, y, z = map(float, direction.tolist())
    return Vector3(x=x, y=y, z=z)


def quaternion(rotation: np.ndarray) -> Quaternion:
    x, y, z, w = map(float, rotation.tolist())
    return Quaternion(x=x, y=y, z=z, w=w)


def pose(position: np.ndarray, rotation: np.ndarray) -> Pose:
    return Pose(position=point(position), orientation=quaternion(rotation))


def _built_once(build: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A stream's scenes share the parts that have not changed, so in a building most messages are there already."""
    built: WeakKeyDictionary = WeakKeyDictionary()

    def message(part: Any) -> Any:
        if part not in built:
            built[part] = build(part)
        return built[part]

    return message


def scene_message(scene: Scene, header: Header) -> msg.Scene:
    return msg.Scene(
        header=header,
        up=vector(scene.up),
        objects=[_object(item) for item in scene.objects],
        walls=[_wall(wall) for wall in scene.walls],
        rooms=[_room(room) for room in scene.rooms],
        openings=[_opening(opening) for opening in scene.openings],
        obstacles=[_obstacle(obstacle) for obstacle in scene.obstacles],
        changes=[msg.Change(id=int(each.id), change=each.change) for each in scene.changes],
        floors=list(map(float, scene.floors)),
        why_empty=in_ros_terms(scene.report.why_empty),
        caution=in_ros_terms(scene.report.caution),
        least_step=float(scene.report.least_step),
    )


def instances_message(scene: Scene, header: Header) -> PointCloud2:
    """The parsed points with the fields `instance` and `rgb`."""
    ids = np.array([0, *(item.id for item in scene.objects)])
    palette = np.zeros(ids.max() + 1, "<f4")
    palette[ids] = packed_colors(instance_colors(ids))
    columns = {"rgb": palette.take(scene.instances), "instance": scene.instances.astype("<u4")}
    return table_message(scene.points, columns, header)


def floor_plan_message(plan: FloorPlan, header: Header) -> OccupancyGrid:
    message = OccupancyGrid(header=header)
    message.info.map_load_time, message.info.resolution = header.stamp, plan.resolution
    message.info.origin = pose(plan.corner @ plan.turn, Rotation.from_matrix(plan.turn.T).as_quat())
    message.info.height, message.info.width = plan.cells.shape
    message.data.frombytes(plan.cells.tobytes())
    return message


def detections_message(scene: Scene, header: Header) -> Any:
    """A vision_msgs/Detection3DArray. That package is optional."""
    from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

    message = Detection3DArray(header=header)
    for item in scene.objects:
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = item.label, float(item.score)
        detection = Detection3D(header=header, id=str(item.id), results=[result])
        detection.bbox.center = result.pose.pose = pose(item.center, item.rotation)
        detection.bbox.size = vector(item.size)
        message.detections.append(detection)
    return message


@_built_once
def _object(item: SceneObject) -> msg.SceneObject:
    message = msg.SceneObject(
        id=int(item.id),
        label=item.label,
        score=float(item.score),
        center=point(item.center),
        size=vector(item.size),
        rotation=quaternion(item.rotation),
        wall=int(item.wall or 0),
        room=int(item.room or 0),
        on=int(item.on or 0),
        surfaces=[msg.Surface(corners=_points(surface)) for surface in item.surfaces],
    )
    if item.mesh is not None:
        message.vertices.frombytes(item.mesh.vertices.astype(np.float32, copy=False).tobytes())
        message.faces.frombytes(item.mesh.faces.astype(np.int32, copy=False).tobytes())
        for convex in item.mesh.convexes:
            message.convex_vertices.frombytes(convex.astype(np.float32, copy=False).tobytes())
            message.convex_sizes.append(len(convex))
    return message


@_built_once
def _wall(wall: Wall) -> msg.Wall:
    return msg.Wall(
        id=int(wall.id),
        score=float(wall.score),
        corners=_points(wall.corners),
        normal=vector(wall.normal),
        back=int(wall.back or 0),
    )


@_built_once
def _room(room: Room) -> msg.Room:
    return msg.Room(
        id=int(room.id),
        storey=int(room.storey),
        floor=_points(room.floor),
        ceiling=_points(room.ceiling),
        walls=list(map(int, room.walls)),
        kind=room.kind,
    )


@_built_once
def _opening(opening: Opening) -> msg.Opening:
    return msg.Opening(
        id=int(opening.id),
        kind=opening.kind,
        score=float(opening.score),
        corners=_points(opening.corners),
        walls=list(map(int, opening.walls)),
        rooms=list(map(int, opening.rooms)),
        passable=bool(opening.passable),
        object=int(opening.object or 0),
    )


@_built_once
def _obstacle(obstacle: Obstacle) -> msg.Obstacle:
    return msg.Obstacle(
        id=int(obstacle.id),
        center=point(obstacle.center),
        size=vector(obstacle.size),
        rotation=quaternion(obstacle.rotation),
        room=int(obstacle.room or 0),
    )


def _points(positions: np.ndarray) -> list[Point]:
    return [point(position) for position in positions]
