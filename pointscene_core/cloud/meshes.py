"""Clouds from the formats that may hold a mesh, whose surface is then sampled."""

import logging
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import trimesh
from trimesh.exchange.ply import load_ply

from pointscene_core.cloud.columns import from_columns
from pointscene_core.cloud.limits import UNITS_HINT, check_count
from pointscene_core.cloud.raw import RawCloud
from pointscene_core.errors import InputError

DENSITY = 2500  # points a square metre: four for each voxel that the networks see
_MOST_SAMPLES = 10_000_000
_LEAST_DENSITY = 150  # a larger mesh would get too few of those samples

logging.getLogger("trimesh").setLevel(logging.ERROR)  # a missing texture is no matter


def read_ply(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """`scale` is in metres per unit."""
    with path.open("rb") as file:
        header = file.read(8192).splitlines()
        check_count(max((int(line.split()[2]) for line in header if line.startswith(b"element vertex")), default=0))
        file.seek(0)
        loaded = load_ply(file, skip_materials=True, fix_texture=False)
    elements = loaded["metadata"]["_ply_raw"]
    vertices = elements.get("vertex", {})
    if not vertices.get("length"):
        raise InputError("the cloud has no points")
    cloud = from_columns({name: vertices["data"][name] for name in vertices["properties"]}, distance_field)
    faces = loaded.get("faces")
    faces = () if faces is None else faces
    if len(cloud.points) < vertices["length"] or len(faces) < elements.get("face", {}).get("length", 0):
        raise InputError("the file is truncated: it holds less than its header lists")
    if not len(faces) or distance_field:
        return cloud
    return _sample([trimesh.Trimesh(cloud.points, faces, vertex_colors=cloud.colors, process=False)], scale)


def read_mesh(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """An OBJ, glTF or STL file's meshes, each where its node puts it; or, if it has none, its points."""
    if distance_field:
        raise InputError(f"a {path.suffix} file has no field named {distance_field!r}")
    parts = trimesh.load_scene(path, path.suffix[1:].lower(), process=False).dump()
    if meshes := [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]:
        return _sample(meshes, scale)
    clouds = [part for part in parts if isinstance(part, trimesh.PointCloud)]
    if not clouds:
        raise InputError("the file holds no faces and no points")
    points = np.concatenate([cloud.vertices for cloud in clouds])
    colored = all(len(cloud.colors) == len(cloud.vertices) for cloud in clouds)
    return RawCloud(points, np.concatenate([cloud.colors[:, :3] for cloud in clouds]) if colored else None)


def _sample(meshes: Sequence[trimesh.Trimesh], scale: float) -> RawCloud:
    """Points spread evenly over the faces, the same every time."""
    areas = [np.nan_to_num(mesh.area_faces, posinf=0) * scale**2 for mesh in meshes]
    total = sum(float(area.sum()) for area in areas)
    if total == 0:
        raise InputError("the mesh's faces have no area")
    density = min(max(DENSITY, 1000 / total), _MOST_SAMPLES / total)
    if density < _LEAST_DENSITY:
        limit = _MOST_SAMPLES // _LEAST_DENSITY
        raise InputError(
            f"the mesh has {total:,.0f} square metres of surface, past the limit of {limit:,}: {UNITS_HINT}"
        )
    random, points, colors = np.random.default_rng(0), [], []
    for mesh, area in zip(meshes, areas, strict=True):
        owners = np.searchsorted(area.cumsum() * density, np.arange(int(area.sum() * density)) + 0.5)
        corners, weights = np.asarray(mesh.faces)[owners], random.dirichlet(np.ones(3), len(owners))
        points.append(_blend(mesh.vertices, corners, weights))
        colors.append(_colors(mesh, owners, corners, weights))
    if all(color is None for color in colors):
        return RawCloud(np.concatenate(points))
    filled = [np.full(p.shape, 180) if color is None else color for p, color in zip(points, colors, strict=True)]
    return RawCloud(np.concatenate(points), np.concatenate(filled).astype(np.uint8))


def _blend(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per-vertex `values` [V, D] at the barycentric `weights` [N, 3] of the vertices `corners` [N, 3]."""
    return reduce(np.add, (np.asarray(values).take(corners[:, k], axis=0) * weights[:, k, None] for k in range(3)))


def _colors(mesh: trimesh.Trimesh, owners: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    visual = mesh.visual
    if isinstance(visual, trimesh.visual.TextureVisuals):
        image = getattr(visual.material, "baseColorTexture", None) or getattr(visual.material, "image", None)
        if image is None or visual.uv is None or len(visual.uv) != len(mesh.vertices):
            return None
        return trimesh.visual.color.uv_to_color(_blend(visual.uv, corners, weights), image)[:, :3]
    if not isinstance(visual, trimesh.visual.ColorVisuals) or not visual.defined:
        return None
    if visual.kind == "face":
        return visual.face_colors[owners, :3]
    return _blend(visual.vertex_colors[:, :3], corners, weights).round()
