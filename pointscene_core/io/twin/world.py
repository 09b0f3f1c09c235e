"""The world that a scene becomes, and the parts of its files that both formats share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity, lift_scene, move_scene, upright_rotation
from pointscene_core.geometry.solids import present_objects, solid_walls
from pointscene_core.geometry.storeys import ground_under, one_storey
from pointscene_core.io.twin.bodies import Body, floor_body, object_body, obstacle_body, wall_body
from pointscene_core.io.twin.settling import set_free
from pointscene_core.io.writers.colors import Color
from pointscene_core.scene import Mesh, Scene

FAR = 1000.0  # metres from the origin past which a world is moved there: simulators draw in single precision
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


@dataclass(frozen=True, eq=False)
class World:
    """`bodies` over the ground plane z = 0. `from_scene` takes the scene's frame to the world's."""

    bodies: list[Body]
    from_scene: Similarity

    def extent(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle [3] and the size [3] of the box around all bodies."""
        vertices = np.concatenate([solid for body in self.bodies for solid in body.solids()])
        return (vertices.min(0) + vertices.max(0)) / 2, np.ptp(vertices, axis=0)


def world_of(scene: Scene) -> World:
    """The scene upright, in metres, with each storey's floor made flat and the lowest at z = 0."""
    if not (scene.objects or scene.walls):
        raise InputError("the scene is empty", ": " * bool(scene.report.why_empty), scene.report.why_empty)
    if len(set(scene.ids)) < len(scene.ids):
        raise InputError(f"the scene has the id {max(scene.ids, key=scene.ids.count)} more than once")
    places = np.array([*(item.center for item in scene.objects), *(wall.corners[0] for wall in scene.walls)])
    if not scene.floors:
        bottoms = places @ scene.up - np.pad([item.size[2] / 2 for item in scene.objects], (0, len(scene.walls)))
        scene = replace(scene, floors=(float(bottoms.min()),))
    move = Similarity(upright_rotation(scene.up), scale=scene.metres_per_unit)
    middle = move.apply(places.mean(0))[:2].round()
    move = replace(move, translation=-np.append(middle * (np.abs(middle).max() > FAR), move.scale * scene.floors[0]))
    scene = move_scene(scene, move)
    storeys = (_storey_bodies(one_storey(scene, number), number) for number in range(len(scene.floors)))
    return World([body for bodies in storeys for body in bodies], move)


def _storey_bodies(storey: Scene, number: int) -> list[Body]:
    ground, floor = ground_under(storey), storey.floors[0]
    storey = lift_scene(replace(storey, points=storey.points[:0]), lambda places: floor - ground(places))
    objects = present_objects(storey)
    bodies = [*map(object_body, objects), *map(obstacle_body, storey.obstacles)]
    bodies += [wall_body(wall) for wall in solid_walls(storey) if len(wall.boxes)]
    bodies = set_free(bodies, {body.name: item.label for body, item in zip(bodies, objects, strict=False)}, floor)
    slab = floor_body(storey, number, bodies) if number else None
    return [*bodies, slab] if slab and slab.convexes else bodies


def meshes_of(body: Body) -> Iterator[tuple[str, Mesh]]:
    """A name for each of a body's convexes, and last for its own mesh. Labels have no part in them."""
    stem = body.name if body.mesh is None else f"object_{body.name.rpartition('_')[2]}"
    yield from ((f"{stem}_convex_{index}", convex) for index, convex in enumerate(body.convexes))
    if body.mesh is not None:
        yield stem, body.mesh


def mesh_path(folder: str, name: str) -> str:
    return f"{folder}/{name}.stl"


def mesh_files(world: World, folder: str) -> dict[str, bytes]:
    return {mesh_path(folder, name): _stl(mesh) for body in world.bodies for name, mesh in meshes_of(body)}


def numbers(values: Iterable[float]) -> str:
    return " ".join(f"{round(float(value), 6) + 0.0:.10g}" for value in values)


def rgba(color: Color) -> str:
    return numbers([*np.round(np.array(color) / 255, 3), 1])


def xml_file(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _stl(mesh: Mesh) -> bytes:
    triangles = np.zeros(len(mesh.faces), _STL_TRIANGLE)
    triangles["corners"] = corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
    return b"pointscene".ljust(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes()
