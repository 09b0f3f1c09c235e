"""What of a scene is solid: walls with thickness and holes, floors, and the objects that are really in the way."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.boxes import span_corners
from pointscene_core.geometry.similarity import upright_rotation
from pointscene_core.scene import Opening, Room, Scene, SceneObject, Wall

WALL_THICKNESS = 0.1  # metres, of a wall whose other face is not known
_THINNEST = 0.01  # metres: no piece of a wall is thinner, shorter or lower
_SAME_CORNER = 0.05  # metres between the ends of two walls that meet
_IN_DOORWAY = 0.2  # metres from a doorway's plane: the middle of a leaf that stands open is farther off


@dataclass(frozen=True, eq=False)
class SolidWall:
    """A wall as boxes, in the scene's units.

    Its own frame starts at `origin` [3] and has the columns of `axes` [3, 3]: x runs along the face to the right, y
    into the wall and z up. In that frame, `boxes` [K, 2, 3] hold each box's lowest and highest corner, and `holes`
    likewise the box [2, 3] that each opening takes out, by the opening's id.
    """

    id: int
    origin: np.ndarray
    axes: np.ndarray
    boxes: np.ndarray
    holes: dict[int, np.ndarray]

    @property
    def rotation(self) -> np.ndarray:
        """`axes` as a quaternion [x, y, z, w]."""
        return Rotation.from_matrix(self.axes).as_quat()

    def in_scene(self, places: np.ndarray) -> np.ndarray:
        """`places` [..., 3] of the wall's own frame, in the scene's."""
        return places @ self.axes.T + self.origin


def solid_walls(scene: Scene) -> list[SolidWall]:
    """Each wall behind its face, with its openings cut out. Each face of a partition takes half of its thickness."""
    if not scene.walls:
        return []
    metre, walls = 1 / scene.metres_per_unit, {wall.id: wall for wall in scene.walls}
    normals, corners = (np.array([getattr(wall, name) for wall in scene.walls]) for name in ("normal", "corners"))
    along = np.cross(scene.up, normals)
    along /= np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-12)
    axes = np.stack([along, np.cross(scene.up, along), np.broadcast_to(scene.up, along.shape)], axis=2)
    thickness = np.array([_thickness(wall, walls.get(wall.back or 0), metre) for wall in scene.walls])
    local = (corners - corners[:, :1]) @ axes
    low, high = local.min(1), local.max(1)

    # Where a room's corner points outwards, both walls run on to close it.
    gaps, following = KDTree(corners[:, 0]).query(corners[:, 1])
    for row, other in zip(
        *(rows[gaps < _SAME_CORNER * metre] for rows in (np.arange(len(gaps)), following)), strict=True
    ):
        turn = np.arctan2(along[other] @ normals[row], along[other] @ along[row])
        share = np.clip(np.tan(turn / 2), 0, 1)
        high[row, 0] += share * thickness[other]
        low[other, 0] -= share * thickness[row]

    solids, openings = [], openings_by_wall(scene)
    for row, wall in enumerate(scene.walls):
        span = np.array([low[row], high[row]])
        holes: dict[int, np.ndarray] = {}
        span[:, 1] = 0, thickness[row]
        for opening in openings[wall.id]:
            x, _, z = ((opening.corners - wall.corners[0]) @ axes[row]).T
            bottom = -np.inf if opening.kind == "doorway" else z.min()
            hole = np.array([[x.min(), -np.inf, bottom], [x.max(), np.inf, z.max()]]).clip(*span)
            holes |= {opening.id: hole} if (hole[1] > hole[0]).all() else {}
        boxes = _without(span, list(holes.values()), _THINNEST * metre)
        solids.append(SolidWall(wall.id, wall.corners[0], axes[row], boxes, holes))
    return solids


def openings_by_wall(scene: Scene) -> dict[int, list[Opening]]:
    """For each wall's id, its own openings and those of the walls on the other face of its partition."""
    own: dict[int, list[Opening]] = {wall.id: [] for wall in scene.walls}
    for opening in scene.openings:
        for wall_id in own.keys() & opening.walls:
            own[wall_id].append(opening)
    found = {wall_id: list(openings) for wall_id, openings in own.items()}
    for wall in scene.walls:  # A long wall names only one of the walls behind it, but each of those names it.
        if wall.back in own:
            found[wall.id] += own[wall.back]
            found[wall.back] += own[wall.id]
    return {wall_id: list(dict.fromkeys(openings)) for wall_id, openings in found.items()}


def hole_corners(walls: list[SolidWall]) -> dict[int, list[np.ndarray]]:
    """For each opening's id, the corners [8, 3] of what it takes out of each wall, in the scene's frame."""
    found: dict[int, list[np.ndarray]] = {}
    for wall in walls:
        for opening_id, hole in wall.holes.items():
            found.setdefault(opening_id, []).append(wall.in_scene(span_corners(hole)))
    return found


def floor_triangles(floor: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The triangles [T, 3, 3] that fill a polygon [P, 3], anticlockwise seen from above."""
    if len(floor) < 3:
        return np.empty((0, 3, 3))
    turn = upright_rotation(up)
    level = (floor - floor[0]) @ turn.T
    flat = area_triangles(shapely.make_valid(shapely.Polygon(level[:, :2])))
    heights = level[np.abs(flat[:, :, None] - level[:, :2]).sum(3).argmin(2), 2]
    return np.dstack([flat, heights]) @ turn + floor[0]


def area_triangles(area: shapely.Geometry) -> np.ndarray:
    """The anticlockwise triangles [T, 3, 2] that fill an area."""
    triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(area))
    return shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]


def room_middle(room: Room, up: np.ndarray) -> np.ndarray:
    """The centroid [3] of a room's floor, or another place on that floor if it bends around its centroid."""
    turn = upright_rotation(up)
    level = (room.floor - room.floor[0]) @ turn.T
    floor = shapely.Polygon(level[:, :2])
    middle = floor.centroid if shapely.contains_xy(floor, *floor.centroid.coords[0]) else floor.point_on_surface()
    return np.array([middle.x, middle.y, level[:, 2].mean()]) @ turn + room.floor[0]


def present_objects(scene: Scene) -> list[SceneObject]:
    """The objects, less each door whose box spans a passable doorway: only its frame is there."""
    doorways = {opening.object: opening for opening in scene.openings if opening.passable}

    def spans(item: SceneObject, doorway: Opening) -> bool:
        left, right = doorway.corners[:2]
        width = np.linalg.norm(right - left)
        along, across = (item.center - left) @ np.array([right - left, np.cross(scene.up, right - left)]).T
        return bool(0 < along < width**2 and abs(across) * scene.metres_per_unit < _IN_DOORWAY * width)

    return [item for item in scene.objects if not (item.id in doorways and spans(item, doorways[item.id]))]


def _thickness(wall: Wall, back: Wall | None, metre: float) -> float:
    if back is None:
        return WALL_THICKNESS * metre
    short, long = sorted((wall, back), key=lambda face: float(np.linalg.norm(face.corners[1] - face.corners[0])))
    return max(float((long.corners[0] - short.corners.mean(0)) @ long.normal) / 2, _THINNEST * metre)


def _without(whole: np.ndarray, holes: list[np.ndarray], least: float) -> np.ndarray:
    """The boxes [K, 2, 3] that `holes` [2, 3] leave of `whole` [2, 3], in strips of at least `least`."""
    (start, front, floor), (end, back, ceiling) = whole.tolist()
    cuts, pieces = [hole[:, ::2].tolist() for hole in holes], []
    for left, right in pairwise(sorted({start, end, *(x for cut in cuts for x, _ in cut)})):
        gaps, bottom = sorted((z0, z1) for (x0, z0), (x1, z1) in cuts if x0 < (left + right) / 2 < x1), floor
        for low, high in [*gaps, (ceiling, ceiling)]:
            if min(right - left, low - bottom) >= least:
                pieces.append([[left, front, bottom], [right, back, low]])
            bottom = max(bottom, high)
    return np.reshape(pieces, (-1, 2, 3))
