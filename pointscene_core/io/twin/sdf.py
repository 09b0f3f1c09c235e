"""scene.sdf: a world in SDFormat, for Gazebo."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from pointscene_core.io.twin.bodies import Body
from pointscene_core.io.twin.world import World, mesh_path, meshes_of, numbers, rgba, xml_file
from pointscene_core.io.writers.colors import FLOOR, Color

VERSION = "1.7"  # read by Gazebo 11, and by every later Gazebo
_ORIGIN = np.zeros(3)


def sdf(world: World, meshes: str) -> bytes:
    root, (middle, size) = Element("sdf", version=VERSION), world.extent()
    top = SubElement(root, "world", name="pointscene")
    _fill(SubElement(top, "light", name="sun", type="directional"), direction="0.2 0.3 -1", diffuse="0.8 0.8 0.8 1")
    plane = {"plane": {"normal": "0 0 1", "size": numbers(size[:2] + 2)}}
    _add_part(_add_model(top, "scene_ground", middle * (1, 1, 0), 0.0, True), "plane", plane, FLOOR, True)
    for body in world.bodies:
        _add_body(top, body, meshes)
    return xml_file(root)


def _add_body(top: Element, body: Body, meshes: str) -> None:
    link = _add_model(top, body.name, body.position, body.yaw, body.inertial is None)
    if own := body.inertial:
        moments = {name: numbers([moment]) for name, moment in zip(("ixx", "iyy", "izz"), own.moments, strict=True)}
        _fill(link, inertial={"pose": _pose(own.center), "mass": numbers([own.mass]), "inertia": moments})
    for index, (low, high) in enumerate(body.boxes):
        _add_part(link, f"box_{index}", {"box": {"size": numbers(high - low)}}, body.color, True, (low + high) / 2)
    for name, mesh in meshes_of(body):
        color = body.color if body.mesh is None or mesh is body.mesh else None
        _add_part(link, name, {"mesh": {"uri": mesh_path(meshes, name)}}, color, mesh is not body.mesh)


def _add_model(top: Element, name: str, position: np.ndarray, yaw: float, static: bool) -> Element:
    """Returns its one link."""
    model = SubElement(top, "model", name=name)
    _fill(model, static=str(static).lower(), pose=_pose(position, yaw))
    return SubElement(model, "link", name="link")


def _add_part(
    link: Element, name: str, geometry: dict[str, Any], color: Color | None, collides: bool, at: np.ndarray = _ORIGIN
) -> None:
    """A part without a colour is not drawn."""
    if collides:
        _fill(SubElement(link, "collision", name=f"{name}_collision"), pose=_pose(at), geometry=geometry)
    if color:
        material = dict.fromkeys(("ambient", "diffuse"), rgba(color))
        _fill(SubElement(link, "visual", name=f"{name}_visual"), pose=_pose(at), geometry=geometry, material=material)


def _pose(position: np.ndarray, yaw: float = 0.0) -> str:
    return numbers([*position, 0, 0, yaw])


def _fill(element: Element, **children: Any) -> None:
    """Add `children`, each a text or a dictionary of its own children."""
    for tag, content in children.items():
        if isinstance(content, dict):
            _fill(SubElement(element, tag), **content)
        else:
            SubElement(element, tag).text = content
