"""Drawing a storey. Each layer is a few large nodes, so that a building draws as smoothly as a room."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import viser

from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, RESOLUTION, floor_plan
from pointscene_core.geometry.boxes import EDGES, box_corners, object_rows, turn_about_z
from pointscene_core.geometry.solids import floor_triangles, room_middle
from pointscene_core.io.writers.colors import FLOOR, OBSTACLE, WALL, Color, label_color
from pointscene_core.scene import SceneObject
from pointscene_core.viewer.storey import BEHIND, Storey

# Each layer, and whether it is shown at first.
LAYERS = {
    "Points": True, "Wall points": False, "Meshes": True, "Boxes": True, "Names": True, "Walls": True,
    "Openings": True, "Rooms": True, "Obstacles": False, "Floor plan": False,
}  # fmt: skip
MOST_NAMES = 40  # more would hide the scene: the least certain objects get them
_MESHES_A_NODE = 64  # ids; an edit sends one node again
_POINT_SIZE = 0.014  # metres
_PLAN_PIXELS = 4096  # along a side: every browser takes a texture of this size
_OUTLINE: Color = (70, 74, 84)
_PASSABLE: Color = (40, 170, 90)
_LOW, _HIGH = np.array([176, 172, 164]), np.array([40, 70, 120])  # points without colour, at the floor and 2 m over it

Node = tuple[str, Hashable, Callable[[str], Any]]  # its name, all that it depends on, and what draws it


class Layers:
    """What one tab shows. `show` sends only the nodes that have changed."""

    def __init__(self, page: viser.SceneApi) -> None:
        self._page = page
        self._drawn: dict[str, tuple[Hashable, Any]] = {}

    def show(
        self, storey: Storey, objects: Sequence[SceneObject], layers: Collection[str], cut: float, selected: int | None
    ) -> None:
        """`objects` come least certain first. Points and walls end `cut` metres over the ground.

        The `selected` object shows its points, which its mesh would hide.
        """
        others = [item for item in objects if item.id != selected]
        nodes = {
            name: (key, draw)
            for layer in layers
            for name, key, draw in self._nodes(layer, storey, others if layer == "Meshes" else objects, cut)
        }
        for name in self._drawn.keys() - nodes.keys():
            self._drawn.pop(name)[1].remove()
        for name, (key, draw) in nodes.items():
            if name not in self._drawn or self._drawn[name][0] != key:
                self._drawn[name] = key, draw(name)

    def _nodes(self, layer: str, storey: Storey, objects: Sequence[SceneObject], cut: float) -> Iterator[Node]:
        scene = storey.scene
        if layer in ("Points", "Wall points") and len(scene.points):
            yield f"/{layer}", (storey, cut), partial(self._points, storey, cut, layer != "Points")
        elif layer == "Meshes":
            groups = defaultdict(list)
            for item in sorted((item for item in objects if item.mesh), key=lambda item: item.id):
                groups[label_color(item.label), item.id // _MESHES_A_NODE].append(item)
            for (color, number), items in groups.items():
                yield f"/meshes_{bytes(color).hex()}_{number}", tuple(items), partial(self._meshes, items, color)
        elif layer == "Boxes" and objects:
            colors = np.array([label_color(item.label) for item in objects], np.uint8)
            yield "/boxes", tuple(objects), partial(self._boxes, object_rows(objects), colors)
        elif layer == "Names":
            for item in objects[:MOST_NAMES]:
                yield f"/name_{item.id}", item, partial(self._name, item.label, item.center + item.size * (0, 0, 0.5))
        elif layer == "Walls" and scene.walls:
            yield "/walls", (storey, cut), partial(self._walls, storey, cut)
        elif layer == "Openings" and scene.openings:
            yield "/openings", storey, partial(self._openings, storey)
        elif layer == "Rooms" and scene.rooms:
            yield "/rooms", storey, partial(self._rooms, storey)
        elif layer == "Obstacles" and scene.obstacles:
            colors = np.tile(np.array(OBSTACLE, np.uint8), (len(scene.obstacles), 1))
            yield "/obstacles", storey, partial(self._boxes, object_rows(scene.obstacles), colors)
        elif layer == "Floor plan" and scene.footings:
            yield "/plan", storey, partial(self._plan, storey)

    def _points(self, storey: Storey, cut: float, of_walls: bool, name: str) -> Any:
        rows, colors = storey.drawn(cut, of_walls), storey.scene.colors
        shades = _LOW + np.clip(storey.heights[rows, None] / 2, 0, 1) ** 0.5 * (_HIGH - _LOW)
        colors = shades.astype(np.uint8) if colors is None else colors[rows]
        return self._page.add_point_cloud(
            name, storey.scene.points[rows], colors, point_size=_POINT_SIZE, precision="float32", point_shading="flat"
        )

    def _meshes(self, items: Sequence[SceneObject], color: Color, name: str) -> Any:
        vertices, faces, count = [], [], 0
        for item, box in zip(items, object_rows(items), strict=True):
            assert item.mesh
            vertices.append(turn_about_z(item.mesh.vertices, box[6]) + box[:3])
            faces.append(item.mesh.faces + count)
            count += len(item.mesh.vertices)
        return self._solid(name, np.concatenate(vertices), np.concatenate(faces), color)

    def _boxes(self, boxes: np.ndarray, colors: np.ndarray, name: str) -> Any:
        return self._lines(name, box_corners(boxes)[:, EDGES], colors[:, None, None])

    def _name(self, text: str, place: np.ndarray, name: str) -> Any:
        return self._page.add_label(name, text, position=place, font_screen_scale=0.8, anchor="bottom-center")

    def _walls(self, storey: Storey, cut: float, name: str) -> Any:
        """Faces are one-sided, so that one looks into a room from outside."""
        group, faces = self._page.add_frame(name, show_axes=False), storey.wall_faces(cut)
        if len(faces):
            self._triangles(f"{name}/faces", faces[:, [[0, 1, 2], [0, 2, 3]]], WALL)
            self._lines(f"{name}/tops", faces[:, 2:], _OUTLINE)
        return group

    def _openings(self, storey: Storey, name: str) -> Any:
        holes = storey.scene.openings
        colors = [_PASSABLE if o.passable else label_color("window" if o.kind == "window" else "door") for o in holes]
        rings = np.array([_ring(hole.corners) for hole in holes])
        return self._lines(name, rings, np.array(colors, np.uint8)[:, None, None], 4.0)

    def _rooms(self, storey: Storey, name: str) -> Any:
        group, rooms, up = self._page.add_frame(name, show_axes=False), storey.scene.rooms, storey.scene.up
        floors = np.concatenate([floor_triangles(room.floor, up) for room in rooms])
        self._triangles(f"{name}/floors", floors - BEHIND * up, FLOOR)
        self._lines(f"{name}/outlines", np.concatenate([_ring(room.floor) for room in rooms]), _OUTLINE)
        for room in [room for room in rooms if len(room.floor) > 2][:MOST_NAMES]:
            self._name(
                f"{room.kind.replace('other', 'room')} {room.id}".upper(), room_middle(room, up), f"{name}/{room.id}"
            )
        return group

    def _plan(self, storey: Storey, name: str) -> Any:
        plan = floor_plan(storey.scene, 0, max(RESOLUTION, np.ptp(storey.outline[:, :2], axis=0).max() / _PLAN_PIXELS))
        if plan is None:
            return self._page.add_frame(name, show_axes=False)
        picture = np.zeros((*plan.cells.shape, 4), np.uint8)
        picture[plan.cells == FREE], picture[plan.cells == OCCUPIED] = (190, 235, 200, 255), (30, 30, 30, 255)
        width, length = np.array(plan.cells.shape[::-1]) * plan.resolution
        middle = plan.corner + np.array([width / 2, length / 2, BEHIND])
        return self._page.add_image(name, picture, width, length, format="png", position=middle, cast_shadow=False)

    def _triangles(self, name: str, triangles: np.ndarray, color: Color) -> Any:
        vertices = triangles.reshape(-1, 3)
        return self._solid(name, vertices, np.arange(len(vertices)).reshape(-1, 3), color)

    def _solid(self, name: str, vertices: np.ndarray, faces: np.ndarray, color: Color) -> Any:
        return self._page.add_mesh_simple(
            name, vertices, faces, color=color, flat_shading=True, cast_shadow=False, receive_shadow=False
        )

    def _lines(self, name: str, ends: np.ndarray, colors: np.ndarray | Color, pixels: float = 2.0) -> Any:
        """`ends` [..., 2, 3], and `colors` that broadcast to them."""
        linear = 255 * (np.asarray(colors) / 255) ** 2.2  # as lines take their colours
        each = np.broadcast_to(linear.round().astype(np.uint8), ends.shape).reshape(-1, 2, 3)
        return self._page.add_line_segments(
            name, ends.reshape(-1, 2, 3), each, thickness=pixels, thickness_units="screen"
        )


def _ring(corners: np.ndarray) -> np.ndarray:
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=1)
