"""The meshes and points of a glTF scene, each where a viewer would first show it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import opaque
from pointscene_core.io.readers.gltf_file import GltfFile
from pointscene_core.io.readers.surfaces import Surface, fan_triangles, mesh_cloud, strip_triangles
from pointscene_core.prepare.cloud import RawCloud, byte_colors
from pointscene_core.prepare.limits import check_count

Entry = dict[str, Any]

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_OPACITY = "KHR_gaussian_splatting:OPACITY"
# The extensions that are applied here, and those that change only how surfaces look.
_UNDERSTOOD = re.compile(
    r"KHR_mesh_quantization|EXT_mesh_gpu_instancing|KHR_node_visibility|KHR_gaussian_splatting"
    r"|[A-Z]+_(materials|texture|lights|techniques|animation|xmp)\w*"
)


def read_gltf(path: Path, scale: float) -> RawCloud:
    """`scale` is in metres per unit."""
    file = GltfFile(path)
    for name in file.tree.get("extensionsRequired", ()):
        if "compression" in name:
            raise InputError(f"the mesh is packed with {name}: export it without compression")
        if not _UNDERSTOOD.fullmatch(name):
            raise InputError(f"the file needs the glTF extension {name}: export it without")
    surfaces, clouds, vertices = [], [], 0
    for primitive, points in _placed_primitives(file):
        check_count(vertices := vertices + len(points))
        attributes, mode = primitive["attributes"], primitive.get("mode", _TRIANGLES)
        colors = byte_colors(file.array(attributes["COLOR_0"])[:, :3]) if "COLOR_0" in attributes else None
        corners = file.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
        if mode == _POINTS:
            cloud = RawCloud(points, colors).subset(corners)
            clouds.append(
                opaque(cloud, file.array(attributes[_OPACITY])[corners, 0]) if _OPACITY in attributes else cloud
            )
        elif mode in (_TRIANGLES, _STRIP, _FAN):
            surfaces.append(Surface(points, _faces(corners, mode), colors, *_texture(file, primitive)))
    return mesh_cloud(surfaces, clouds, scale)


def _placed_primitives(file: GltfFile) -> Iterator[tuple[Entry, np.ndarray]]:
    """Every shown copy of every primitive, with its vertices [V, 3] in the scene's frame."""
    poses = _node_poses(file.tree)
    for index, pose in poses.items():
        if "mesh" not in (node := file.tree["nodes"][index]):
            continue
        mesh = file.tree["meshes"][node["mesh"]]
        for primitive in (each for each in mesh["primitives"] if "POSITION" in each["attributes"]):
            points = file.array(primitive["attributes"]["POSITION"]).astype(float)
            weights = node.get("weights", mesh.get("weights", ()))
            for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
                points += weight * file.array(target["POSITION"]).astype(float) if "POSITION" in target else 0
            if "skin" in node:
                yield (
                    primitive,
                    _skinned(file, file.tree["skins"][node["skin"]], primitive["attributes"], points, poses),
                )
                continue
            for copy in pose @ _instances(file, node):
                yield primitive, points @ copy[:3, :3].T + copy[:3, 3]


def _node_poses(tree: Entry) -> dict[int, np.ndarray]:
    """The pose [4, 4] of each visible node in the default scene."""
    nodes = tree.get("nodes", [])
    if tree.get("scenes"):
        roots = tree["scenes"][tree.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())})
    poses: dict[int, np.ndarray] = {}
    pending = [(root, np.eye(4)) for root in roots]
    for index, parent in pending:
        if index in poses:
            raise InputError(f"the file is damaged: its node {index} has several parents")
        node = nodes[index]
        if _extension(node, "KHR_node_visibility").get("visible", True):
            own = np.reshape(node["matrix"], (4, 4)).T if "matrix" in node else _matrices(node)[0]
            poses[index] = parent @ own
            pending += [(child, poses[index]) for child in node.get("children", ())]
    return poses


def _extension(entry: Entry, name: str) -> Entry:
    return entry.get("extensions", {}).get(name, {})


def _matrices(parts: Entry) -> np.ndarray:
    """[N, 4, 4] from a translation, rotation and scale, each of which is left out, single or given N times."""
    turns = Rotation.from_quat(np.array(parts.get("rotation", (0, 0, 0, 1)), float, ndmin=2)).as_matrix()
    linear = turns * np.reshape(parts.get("scale", (1, 1, 1)), (-1, 1, 3))
    shifts = np.reshape(parts.get("translation", (0, 0, 0)), (-1, 3))
    matrices = np.tile(np.eye(4), (max(len(linear), len(shifts)), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = linear, shifts
    return matrices


def _instances(file: GltfFile, node: Entry) -> np.ndarray:
    attributes = _extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
    return _matrices({name.lower(): file.array(accessor) for name, accessor in attributes.items()})


def _skinned(
    file: GltfFile, skin: Entry, attributes: Entry, points: np.ndarray, poses: dict[int, np.ndarray]
) -> np.ndarray:
    """A skinned mesh follows its joints, and not its own node."""
    joints = np.array([poses[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        joints = joints @ file.array(skin["inverseBindMatrices"])[: len(joints)].reshape(-1, 4, 4).transpose(0, 2, 1)
    moved = np.zeros_like(points)
    for name in (name for name in attributes if name.startswith("JOINTS_")):
        weights = file.array(attributes[name.replace("JOINTS", "WEIGHTS")])
        for owners, weight in zip(file.array(attributes[name]).T, weights.T, strict=True):
            moved += weight[:, None] * (np.einsum("nij,nj->ni", joints[owners, :3, :3], points) + joints[owners, :3, 3])
    return moved


def _faces(corners: np.ndarray, mode: int) -> np.ndarray:
    if mode == _TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    return (strip_triangles if mode == _STRIP else fan_triangles)(corners, np.array([len(corners)]))


def _texture(file: GltfFile, primitive: Entry) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The base colour's picture [H, W, 3] and where the vertices lie on it [V, 2], if there is one."""
    material = file.tree["materials"][primitive["material"]] if "material" in primitive else {}
    use = material.get("pbrMetallicRoughness", {}).get("baseColorTexture")
    if not (use := use or _extension(material, "KHR_materials_pbrSpecularGlossiness").get("diffuseTexture")):
        return None, None
    texture, change = file.tree["textures"][use["index"]], _extension(use, "KHR_texture_transform")
    source = texture.get("source", _extension(texture, "EXT_texture_webp").get("source"))
    accessor = primitive["attributes"].get(f"TEXCOORD_{change.get('texCoord', use.get('texCoord', 0))}")
    if source is None or accessor is None:
        return None, None
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    uv = (file.array(accessor) * np.array(change.get("scale", 1.0))) @ np.array([[cos, -sin], [sin, cos]])
    return file.picture(source), uv + change.get("offset", 0)
