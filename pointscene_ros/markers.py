"""A Scene as serialised MarkerArrays. Each begins by deleting all markers, so what has vanished goes from RViz too."""

import struct

import numpy as np
from geometry_msgs.msg import Point
from rclpy.serialization import serialize_message
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from pointscene_core.geometry.solids import room_middle
from pointscene_core.io.writers.colors import OBSTACLE, label_color
from pointscene_core.scene import Scene

UNTURNED = np.array([0.0, 0.0, 0.0, 1.0])
WALL_COLOR = (0.75, 0.8, 0.9, 0.25)
OUTLINE_COLOR = (0.9, 0.9, 0.9, 1.0)
TEXT_COLOR = (1.0, 1.0, 1.0, 1.0)
PASSABLE_COLOR, BLOCKED_COLOR, WINDOW_COLOR = (0.3, 0.85, 0.4, 1.0), (0.9, 0.35, 0.3, 1.0), (0.35, 0.7, 0.9, 1.0)
SURFACE_COLOR = (1.0, 0.85, 0.3, 1.0)
GRAPH_HEIGHT = 1.0  # metres over the floor at which rooms are linked
TEXT_HEIGHT = 0.14  # metres
LINE_WIDTH = 0.02  # metres

# The one point of a list that has yet to be filled in. No scene holds such coordinates.
_STAND_IN = (1.1e300, 2.2e300, 3.3e300)
_STAND_IN_LIST = struct.pack("=I3d", 1, *_STAND_IN)


def object_markers(scene: Scene, header: Header) -> bytes:
    """A translucent box and a label for each object, and a grey box for each obstacle."""
    markers = _Markers(header)
    for item, color in zip(scene.objects, _colors(scene), strict=True):
        markers.add("boxes", item.id, Marker.CUBE, item.center, item.rotation, item.size, (*color, 0.25))
        above = item.center + scene.up * (item.size[2] / 2 + TEXT_HEIGHT)
        label = markers.add("labels", item.id, Marker.TEXT_VIEW_FACING, above, UNTURNED, TEXT_HEIGHT, TEXT_COLOR)
        label.text = f"{item.label}_{item.id}"
    grey = (*(channel / 255 for channel in OBSTACLE), 0.25)
    for obstacle in scene.obstacles:
        markers.add("obstacles", obstacle.id, Marker.CUBE, obstacle.center, obstacle.rotation, obstacle.size, grey)
    return markers.serialized()


def mesh_markers(scene: Scene, header: Header) -> bytes:
    markers = _Markers(header)
    for item, color in zip(scene.objects, _colors(scene), strict=True):
        if item.mesh is not None and len(item.mesh.faces):
            corners = item.mesh.vertices.astype(np.float64).take(item.mesh.faces.ravel(), axis=0)
            markers.add(
                "meshes", item.id, Marker.TRIANGLE_LIST, item.center, item.rotation, 1.0, (*color, 1.0), corners
            )
    return markers.serialized()


def wall_markers(scene: Scene, header: Header) -> bytes:
    """A quad for each wall, and the outline of each room's floor."""
    markers = _Markers(header)
    for wall in scene.walls:
        corners = wall.corners[[0, 1, 2, 0, 2, 3]] - wall.corners[0]
        markers.add("walls", wall.id, Marker.TRIANGLE_LIST, wall.corners[0], UNTURNED, 1.0, WALL_COLOR, corners)
    for room in scene.rooms:
        markers.add_line("rooms", room.id, _ring(room.floor), OUTLINE_COLOR)
    return markers.serialized()


def graph_markers(scene: Scene, header: Header) -> bytes:
    """Each room's kind, the outlines of openings and surfaces, and a link through each doorway between two rooms."""
    markers, rise = _Markers(header), GRAPH_HEIGHT * scene.up
    middles = {room.id: room_middle(room, scene.up) + rise for room in scene.rooms}
    for room in scene.rooms:
        markers.add("rooms", room.id, Marker.SPHERE, middles[room.id], UNTURNED, TEXT_HEIGHT, OUTLINE_COLOR)
        above = middles[room.id] + 2 * TEXT_HEIGHT * scene.up
        kind = markers.add("kinds", room.id, Marker.TEXT_VIEW_FACING, above, UNTURNED, 2 * TEXT_HEIGHT, TEXT_COLOR)
        kind.text = f"{room.kind}_{room.id}"
    for opening in scene.openings:
        color = WINDOW_COLOR if opening.kind == "window" else PASSABLE_COLOR if opening.passable else BLOCKED_COLOR
        markers.add_line("openings", opening.id, _ring(opening.corners), color)
        ends = [middles[room] for room in opening.rooms if room in middles]
        if opening.kind == "doorway" and len(ends) == 2:
            through = opening.corners[:2].mean(0) + rise
            markers.add_line("links", opening.id, np.array([ends[0], through, ends[1]]), color)
    for item in (item for item in scene.objects if item.surfaces):
        edges = np.concatenate([_ring(surface).repeat(2, axis=0)[1:-1] for surface in item.surfaces])
        markers.add_line("surfaces", item.id, edges, SURFACE_COLOR, Marker.LINE_LIST)
    return markers.serialized()


def _ring(polygon: np.ndarray) -> np.ndarray:
    return np.concatenate([polygon, polygon[:1]])


def _colors(scene: Scene) -> list[list[float]]:
    return [[channel / 255 for channel in label_color(item.label)] for item in scene.objects]


class _Markers:
    """rclpy needs 2 microseconds for each Point, so it serialises a stand-in, and the arrays' bytes take its place.

    A Point is 24 bytes, so the alignment of all that follows stays as CDR wants it, whatever else a Marker holds.
    """

    def __init__(self, header: Header) -> None:
        self._header = header
        self._markers = [Marker(header=header, action=Marker.DELETEALL)]  # RViz ignores it without a frame.
        self._lists: list[np.ndarray] = []

    def add(
        self, ns: str, id: int, shape: int, position: np.ndarray, rotation: np.ndarray, scale: np.ndarray | float,
        color: tuple[float, ...], points: np.ndarray | None = None,
    ) -> Marker:  # fmt: skip
        """`points` [P, 3] are in the marker's own frame."""
        marker = Marker(header=self._header, ns=ns, id=int(id), type=shape)
        at, turn, size, paint = marker.pose.position, marker.pose.orientation, marker.scale, marker.color
        at.x, at.y, at.z = map(float, position.tolist())
        turn.x, turn.y, turn.z, turn.w = map(float, rotation.tolist())
        size.x, size.y, size.z = np.full(3, scale, np.float64).tolist()
        paint.r, paint.g, paint.b, paint.a = color
        if points is not None:
            marker.points.append(Point(x=_STAND_IN[0], y=_STAND_IN[1], z=_STAND_IN[2]))
            self._lists.append(np.ascontiguousarray(points, np.float64))
        self._markers.append(marker)
        return marker

    def add_line(
        self, ns: str, id: int, points: np.ndarray, color: tuple[float, ...], shape: int = Marker.LINE_STRIP
    ) -> None:
        """`points` [P, 3] are in the scene's frame."""
        self.add(ns, id, shape, points[0], UNTURNED, LINE_WIDTH, color, points - points[0])

    def serialized(self) -> bytes:
        first, *rest = serialize_message(MarkerArray(markers=self._markers)).split(_STAND_IN_LIST)
        parts: list[bytes | memoryview] = [first]
        for points, following in zip(self._lists, rest, strict=True):
            parts += [struct.pack("=I", len(points)), points.data, following]
        return b"".join(parts)
