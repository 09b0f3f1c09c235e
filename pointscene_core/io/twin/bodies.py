"""A scene's objects, obstacles, walls and floors as rigid bodies, in metres with z up."""

import re
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.spatial import ConvexHull, QhullError

from pointscene_core.geometry.boxes import object_rows, span_corners, turn_about_z
from pointscene_core.geometry.solids import WALL_THICKNESS, SolidWall, area_triangles
from pointscene_core.io.writers.colors import FLOOR, OBSTACLE, WALL, Color, label_color
from pointscene_core.scene import Mesh, Obstacle, Scene, SceneObject

SLAB = 0.1  # metres: the thickness of an upper storey's floor
_THINNEST = 0.002  # metres: simulators refuse a solid without volume
_FEET, _TOP = 0.04, 0.02  # metres from a mesh's bottom and top within which its convexes are made level


@dataclass(frozen=True, eq=False)
class Inertial:
    """`mass` in kilograms, and in the body's frame its `center` [3] and the principal `moments` [3]."""

    mass: float
    center: np.ndarray
    moments: np.ndarray


@dataclass(frozen=True, eq=False)
class Body:
    """Upright at `position` [3], turned by `yaw`. It is free if it has an `inertial`, and fixed if not.

    It collides as its `boxes` [K, 2, 3], each a lowest and a highest corner, and its `convexes`, all in its own frame.
    It looks like those too, unless it has a `mesh`.
    """

    name: str
    color: Color
    position: np.ndarray
    yaw: float
    boxes: np.ndarray
    convexes: tuple[Mesh, ...] = ()
    mesh: Mesh | None = None
    inertial: Inertial | None = None

    def solids(self) -> list[np.ndarray]:
        """The vertices [V, 3] of each box and convex, in the world."""
        own = [*span_corners(self.boxes), *(convex.vertices for convex in self.convexes)]
        return [turn_about_z(vertices, self.yaw) + self.position for vertices in own]


def object_body(item: SceneObject) -> Body:
    """An object of a z-up scene. Without convexes, it is its box."""
    word = re.sub(r"[^\w-]+", "_", item.label).strip("_")[:60]  # SDF reserves "::" and leading underscores
    body = _box_body(f"{word or 'object'}_{item.id}", label_color(item.label), item)
    if item.mesh is None or not len(item.mesh.convexes) or not len(item.mesh.faces):
        return body
    heights = np.concatenate([convex[:, 2] for convex in item.mesh.convexes])
    hulls = (_hull(_levelled(convex, heights.min(), heights.max())) for convex in item.mesh.convexes)
    convexes = tuple(hull for hull in hulls if hull is not None)
    return replace(body, boxes=body.boxes[:0], convexes=convexes, mesh=item.mesh) if convexes else body


def obstacle_body(obstacle: Obstacle) -> Body:
    return _box_body(f"obstacle_{obstacle.id}", OBSTACLE, obstacle)


def wall_body(wall: SolidWall) -> Body:
    return Body(f"wall_{wall.id}", WALL, wall.origin, float(np.arctan2(wall.axes[1, 0], wall.axes[0, 0])), wall.boxes)


def floor_body(storey: Scene, number: int, standing: list[Body]) -> Body:
    """The slab under an upper storey's rooms, or under all that is `standing` on it if it has none."""
    areas = [shapely.make_valid(shapely.Polygon(room.floor[:, :2])) for room in storey.rooms if len(room.floor) > 2]
    areas = areas or [
        shapely.MultiPoint([xy for body in standing for part in body.solids() for xy in part]).convex_hull
    ]
    slab = shapely.union_all(areas).buffer(2 * WALL_THICKNESS, join_style="mitre").simplify(0.02)  # joins the rooms
    prisms = (np.vstack([np.insert(corners, 2, z, axis=1) for z in (-SLAB, 0)]) for corners in area_triangles(slab))
    convexes = tuple(hull for hull in map(_hull, prisms) if hull is not None)
    return Body(f"storey_{number}_floor", FLOOR, np.array([0, 0, storey.floors[0]]), 0.0, np.empty((0, 2, 3)), convexes)


def _box_body(name: str, color: Color, item: SceneObject | Obstacle) -> Body:
    half = np.maximum(item.size, _THINNEST) / 2
    return Body(name, color, item.center, float(object_rows([item])[0, 6]), np.array([[-half, half]]))


def _levelled(vertices: np.ndarray, bottom: float, top: float) -> np.ndarray:
    """The shape model's legs differ in length by a centimetre or two, so chairs would rock and tops would slope."""
    vertices, share = np.array(vertices, np.float64), min((top - bottom) / (4 * _FEET), 1)
    heights = vertices[:, 2]
    heights[heights < bottom + share * _FEET] = bottom
    if heights.min() < top - share * _TOP:
        heights[heights > top - share * _TOP] = top
    return vertices


def _hull(vertices: np.ndarray) -> Mesh | None:
    """The convex hull of `vertices` [V, 3] with outward faces, or None if it is flat."""
    try:
        hull = ConvexHull(vertices)
    except (QhullError, ValueError):
        return None
    if hull.volume < _THINNEST * hull.area / 6:
        return None
    a, b, c = vertices[hull.simplices].transpose(1, 0, 2)
    inward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(1) < 0
    faces = np.where(inward[:, None], hull.simplices[:, ::-1], hull.simplices)
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(vertices[used].astype(np.float32), faces.reshape(-1, 3).astype(np.int32))
