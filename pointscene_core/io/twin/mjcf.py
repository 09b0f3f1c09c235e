"""scene.xml: a world in MuJoCo's MJCF."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from pointscene_core.geometry.boxes import yaw_quaternions
from pointscene_core.io.twin.bodies import Body
from pointscene_core.io.twin.world import World, mesh_path, meshes_of, numbers, rgba, xml_file
from pointscene_core.io.writers.colors import FLOOR

_HIDDEN = "3"  # the group of geoms that MuJoCo's viewer does not draw at first


def mjcf(world: World, meshes: str) -> bytes:
    """It sets no defaults and no compiler options, so that it can be included beside any robot."""
    root, (middle, size) = Element("mujoco", model="pointscene"), world.extent()
    assets, top = SubElement(root, "asset"), SubElement(root, "worldbody")
    overhead = numbers([*middle[:2], size[2] + 3])
    SubElement(top, "light", pos=overhead, dir="0.2 0.3 -1", directional="true", castshadow="false")
    drawn = numbers([*size[:2] / 2 + 1, 1])
    SubElement(
        top, "geom", name="scene_ground", type="plane", pos=numbers([*middle[:2], 0]), size=drawn, rgba=rgba(FLOOR)
    )
    for body in world.bodies:
        _add_body(top, assets, body, meshes)
    return xml_file(root)


def _add_body(top: Element, assets: Element, body: Body, meshes: str) -> None:
    turn, color = np.roll(yaw_quaternions(np.array([body.yaw]))[0], 1), rgba(body.color)
    element = SubElement(top, "body", name=body.name, pos=numbers(body.position), quat=numbers(turn))
    if own := body.inertial:
        SubElement(element, "freejoint", name=body.name)
        SubElement(
            element, "inertial", pos=numbers(own.center), mass=numbers([own.mass]), diaginertia=numbers(own.moments)
        )
    for low, high in body.boxes:
        SubElement(
            element, "geom", type="box", pos=numbers((low + high) / 2), size=numbers((high - low) / 2), rgba=color
        )
    for name, mesh in meshes_of(body):
        SubElement(assets, "mesh", name=name, file=mesh_path(meshes, name))
        geom = SubElement(element, "geom", type="mesh", mesh=name, rgba=color)
        if mesh is body.mesh:
            geom.attrib |= {"contype": "0", "conaffinity": "0"}
        elif body.mesh is not None:
            geom.set("group", _HIDDEN)
