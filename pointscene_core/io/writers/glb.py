"""scene.glb: points, boxes, walls, rooms and meshes as named nodes, in metres and y-up as glTF asks."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.exchange.gltf import export_glb
from trimesh.path.entities import Line
from trimesh.visual.material import PBRMaterial

from pointscene_core.geometry.boxes import EDGES, UNIT_CORNERS
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.io.writers.colors import BACKGROUND, Color, label_color
from pointscene_core.scene import Scene

MOST_POINTS = 2_000_000  # viewers stall on more
_Z_TO_Y = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])
_WALL: Color = (226, 221, 211)
_OUTLINE: Color = (60, 64, 72)


def scene_glb(scene: Scene) -> bytes:
    """Vertices are local to their node, whose pose is float64, so survey coordinates lose nothing."""
    step = len(scene.points) // MOST_POINTS + 1
    scene = replace(scene, points=scene.points[::step], colors=None if scene.colors is None else scene.colors[::step])
    nearest_axis = np.eye(3)[np.abs(scene.up).argmax()] * np.sign(scene.up[np.abs(scene.up).argmax()])
    scene = move_scene(
        scene, Similarity(np.rint(_Z_TO_Y @ upright_rotation(nearest_axis)), scale=scene.metres_per_unit)
    )
    world = trimesh.Scene()

    def add(name: str, geometry: trimesh.parent.Geometry, origin: np.ndarray, turn: np.ndarray | None = None) -> None:
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = np.eye(3) if turn is None else Rotation.from_quat(turn).as_matrix(), origin
        world.add_geometry(geometry, node_name=name, geom_name=name, transform=pose)

    if len(scene.points):
        colors = np.broadcast_to(BACKGROUND, scene.points.shape) if scene.colors is None else scene.colors
        linear = (_linear(colors) * 255).round().astype(np.uint8)
        add("points", trimesh.PointCloud(scene.points - scene.points[0], linear), scene.points[0])
    for item in scene.objects:
        color = label_color(item.label)
        name = f"box_{item.id}" + "_edges" * (item.label == "box")  # that class's mesh has the plain name
        add(name, _lines(UNIT_CORNERS * item.size, EDGES, color), item.center, item.rotation)
        if item.mesh is not None:
            add(
                f"{item.label}_{item.id}",
                _solid(item.mesh.vertices, item.mesh.faces, color),
                item.center,
                item.rotation,
            )
    for wall in scene.walls:  # one-sided, so that a viewer outside sees into the room
        quad = _solid(wall.corners - wall.corners[0], np.array([[0, 1, 2], [0, 2, 3]]), _WALL)
        add(f"wall_{wall.id}", quad, wall.corners[0])
    for room in scene.rooms:
        ring = np.arange(len(room.floor))
        edges = np.column_stack([ring, np.roll(ring, -1)])
        corners = np.concatenate([room.floor, room.ceiling]) - room.floor[0]
        add(f"room_{room.id}", _lines(corners, np.concatenate([edges, edges + len(ring)]), _OUTLINE), room.floor[0])
    return export_glb(world, include_normals=False)


def _linear(colors: np.ndarray | Color) -> np.ndarray:
    """glTF's colours are linear, from 0 to 1."""
    return (np.asarray(colors, np.float32) / 255) ** 2.2


def _solid(vertices: np.ndarray, faces: np.ndarray, color: Color) -> trimesh.Trimesh:
    material = PBRMaterial(baseColorFactor=np.append(_linear(color), 1.0), metallicFactor=0.0, roughnessFactor=0.8)
    return trimesh.Trimesh(vertices, faces, visual=trimesh.visual.TextureVisuals(material=material), process=False)


def _lines(vertices: np.ndarray, edges: np.ndarray, color: Color) -> trimesh.path.Path3D:
    rgba = np.append(_linear(color) * 255, 255).round().astype(np.uint8)
    lines = trimesh.path.Path3D([Line(edge) for edge in edges], vertices, process=False)
    lines.colors = np.tile(rgba, (len(edges), 1))
    return lines
