"""Moving points and whole scenes between frames."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.points import move_points
from pointscene_core.scene import Convexes, Mesh, Obstacle, Scene, SceneObject

_FEW = 200  # points, which NumPy moves faster than the kernel is called
Box = TypeVar("Box", SceneObject, Obstacle)


@dataclass(frozen=True, eq=False)
class Similarity:
    """The map x -> scale * rotation @ x + translation, with `rotation` [3, 3] and `translation` [3] in float64."""

    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    translation: np.ndarray = field(default_factory=lambda: np.zeros(3))
    scale: float = 1.0

    def apply(self, points: np.ndarray) -> np.ndarray:
        """Move `points` [..., 3]."""
        if np.shape(points)[1:] == (3,) and len(points) > _FEW:
            return move_points(points, self.matrix())
        return points @ (self.scale * self.rotation.T) + self.translation

    def matrix(self) -> np.ndarray:
        """The map as an affine matrix [3, 4] float64."""
        return np.column_stack([self.scale * self.rotation, self.translation]).astype(np.float64)

    def then(self, other: "Similarity") -> "Similarity":
        """This map, followed by `other`."""
        return Similarity(other.rotation @ self.rotation, other.apply(self.translation), other.scale * self.scale)

    def inverse(self) -> "Similarity":
        return Similarity(self.rotation.T, -self.rotation.T @ self.translation / self.scale, 1 / self.scale)


def upright_rotation(up: np.ndarray) -> np.ndarray:
    """The smallest rotation [3, 3] that takes the unit vector `up` to +z."""
    axis = np.array([up[1], -up[0], 0.0])
    sine = np.linalg.norm(axis)
    axis = axis / sine if sine > 1e-12 else np.array([1.0, 0.0, 0.0])
    return Rotation.from_rotvec(axis * np.arctan2(sine, up[2])).as_matrix()


def move_scene(scene: Scene, move: Similarity) -> Scene:
    """The same scene in another frame: poses, sizes, meshes, points, `up`, `floors` and `metres_per_unit`."""
    up = move.rotation @ scene.up
    return replace(
        scene,
        objects=tuple(
            replace(o, mesh=scale_mesh(o.mesh, move.scale), surfaces=tuple(map(move.apply, o.surfaces)))
            for o in _move_boxes(scene.objects, move)
        ),
        obstacles=_move_boxes(scene.obstacles, move),
        openings=tuple(replace(o, corners=move.apply(o.corners)) for o in scene.openings),
        walls=tuple(replace(w, corners=move.apply(w.corners), normal=move.rotation @ w.normal) for w in scene.walls),
        rooms=tuple(replace(r, floor=move.apply(r.floor), ceiling=move.apply(r.ceiling)) for r in scene.rooms),
        up=up,
        metres_per_unit=scene.metres_per_unit / move.scale,
        floors=tuple(float(move.scale * height + up @ move.translation) for height in scene.floors),
        points=move_points(scene.points, move.matrix()),
        footings=tuple(replace(footing, brinks=move.apply(footing.brinks)) for footing in scene.footings),
    )


def lift_scene(scene: Scene, lift: Callable[[np.ndarray], np.ndarray]) -> Scene:
    """A z-up scene with each place [n, 3] raised by its `lift` [n]. Boxes stay upright, and so do walls' edges."""

    def lifted(places: np.ndarray) -> np.ndarray:
        places = np.array(places, np.float64).reshape(-1, 3)
        places[:, 2] += lift(places)
        return places

    def boxes(items: tuple[Box, ...]) -> list[tuple[Box, np.ndarray]]:
        """Each box where it then is, and how far [3] it has moved."""
        centers = lifted(np.array([item.center for item in items]))
        return [
            (replace(item, center=center), center - item.center) for item, center in zip(items, centers, strict=True)
        ]

    return replace(
        scene,
        objects=tuple(replace(o, surfaces=tuple(top + up for top in o.surfaces)) for o, up in boxes(scene.objects)),
        obstacles=tuple(obstacle for obstacle, _ in boxes(scene.obstacles)),
        walls=tuple(replace(wall, corners=lifted(wall.corners)) for wall in scene.walls),
        openings=tuple(replace(opening, corners=lifted(opening.corners)) for opening in scene.openings),
        rooms=tuple(replace(room, floor=lifted(room.floor), ceiling=lifted(room.ceiling)) for room in scene.rooms),
        points=lifted(scene.points),
    )


def _move_boxes(objects: tuple[Box, ...], move: Similarity) -> tuple[Box, ...]:
    if not objects:
        return ()
    centers = move.apply(np.array([item.center for item in objects]))
    x, y, z, w = _quaternion(move.rotation)
    rotations = np.array([item.rotation for item in objects]) @ [
        [w, z, -y, -x],
        [-z, w, x, -y],
        [y, -x, w, -z],
        [x, y, z, w],
    ]
    rotations /= np.linalg.norm(rotations, axis=1, keepdims=True)
    return tuple(
        replace(item, center=center, size=item.size * move.scale, rotation=turn)
        for item, center, turn in zip(objects, centers, rotations, strict=True)
    )


def _quaternion(rotation: np.ndarray) -> list[float]:
    """A multiple of the quaternion [x, y, z, w] of `rotation` [3, 3] (Shepperd's method). SciPy's checks cost more."""
    trace, skew = rotation.trace(), rotation - rotation.T
    products = np.empty((4, 4))  # of the quaternion's entries, times 4
    products[:3, :3] = rotation + rotation.T + (1 - trace) * np.eye(3)
    products[3] = products[:, 3] = skew[2, 1], skew[0, 2], skew[1, 0], 1 + trace
    return products[products.diagonal().argmax()].tolist()


def scale_mesh(mesh: Mesh | None, factor: np.ndarray | float) -> Mesh | None:
    """Stretch a mesh about its origin by a positive `factor`, one number or [3]."""
    if mesh is None or (isinstance(factor, float) and factor == 1.0):
        return mesh
    stretch, convexes = np.asarray(factor, np.float32), mesh.convexes
    if isinstance(convexes, Convexes):
        return Mesh(mesh.vertices * stretch, mesh.faces, Convexes(convexes.points * stretch, convexes.rows))
    return Mesh(mesh.vertices * stretch, mesh.faces, tuple(convex * stretch for convex in convexes))
