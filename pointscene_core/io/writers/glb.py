"""scene.glb: points, objects, walls, floors and obstacles as named nodes, in metres and y-up as glTF asks."""

from dataclasses import replace

import numpy as np

from pointscene_core.geometry.boxes import EDGES, FACES, UNIT_CORNERS, span_corners
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.solids import floor_triangles, hole_corners, solid_walls
from pointscene_core.io.writers.colors import BACKGROUND, FLOOR, OBSTACLE, WALL, Color, label_color
from pointscene_core.io.writers.gltf_builder import LINES, TRIANGLES, GltfBuilder
from pointscene_core.scene import Scene

MOST_POINTS = 2_000_000  # viewers stall on more
_Z_TO_Y = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])
_OUTLINE: Color = (60, 64, 72)
_OBSTACLE_OPACITY = 0.25


def scene_glb(scene: Scene) -> bytes:
    """Vertices are local to their node, whose pose is float64, so survey coordinates lose nothing."""
    step = len(scene.points) // MOST_POINTS + 1
    scene = replace(scene, points=scene.points[::step], colors=None if scene.colors is None else scene.colors[::step])
    nearest_axis = np.eye(3)[np.abs(scene.up).argmax()] * np.sign(scene.up[np.abs(scene.up).argmax()])
    scene = move_scene(
        scene, Similarity(np.rint(_Z_TO_Y @ upright_rotation(nearest_axis)), scale=scene.metres_per_unit)
    )
    file = GltfBuilder()
    if len(scene.points):
        colors = np.array(BACKGROUND) if scene.colors is None else scene.colors
        cloud = file.add_cloud("points", scene.points - scene.points[0], colors)
        file.add_node("points", cloud, translation=scene.points[0])
    _add_things(file, scene)
    _add_building(file, scene)
    return file.finished()


def _add_things(file: GltfBuilder, scene: Scene) -> None:
    for item in scene.objects:
        color, pose = label_color(item.label), {"translation": item.center, "rotation": item.rotation}
        name = f"box_{item.id}" + "_edges" * (item.label == "box")  # that class's mesh has the plain name
        file.add_node(name, file.add_mesh(name, LINES, UNIT_CORNERS * item.size, EDGES, color), **pose)
        if item.mesh is not None and len(item.mesh.faces):
            name = f"{item.label}_{item.id}"
            file.add_node(name, file.add_mesh(name, TRIANGLES, item.mesh.vertices, item.mesh.faces, color), **pose)
    if scene.obstacles:
        cube = file.add_mesh("obstacle", TRIANGLES, UNIT_CORNERS, FACES, OBSTACLE, _OBSTACLE_OPACITY)
        for box in scene.obstacles:
            file.add_node(f"obstacle_{box.id}", cube, translation=box.center, rotation=box.rotation, scale=box.size)


def _add_building(file: GltfBuilder, scene: Scene) -> None:
    def add(name: str, mode: int, places: np.ndarray, indices: np.ndarray, color: Color) -> None:
        if len(indices):
            places = places.reshape(-1, 3)
            file.add_node(name, file.add_mesh(name, mode, places - places[0], indices, color), translation=places[0])

    def add_triangles(name: str, triangles: np.ndarray, color: Color) -> None:
        add(name, TRIANGLES, triangles, np.arange(3 * len(triangles)), color)

    walls = solid_walls(scene)
    for wall in walls:
        faces = FACES + 8 * np.arange(len(wall.boxes))[:, None, None]
        add(f"wall_{wall.id}", TRIANGLES, wall.in_scene(span_corners(wall.boxes)), faces, WALL)
    holes = hole_corners(walls)
    for doorway in (opening for opening in scene.openings if opening.kind == "doorway" and opening.id in holes):
        add_triangles(f"floor_{doorway.id}", np.vstack([hole[FACES[:2, ::-1]] for hole in holes[doorway.id]]), FLOOR)
    for room in scene.rooms:
        add_triangles(f"floor_{room.id}", floor_triangles(room.floor, scene.up), FLOOR)
        ring = np.arange(len(room.floor))
        edges = np.column_stack([ring, np.roll(ring, -1)])
        outlines = np.concatenate([edges, edges + len(ring)])
        add(f"room_{room.id}", LINES, np.concatenate([room.floor, room.ceiling]), outlines, _OUTLINE)
