"""Clouds from the formats that may hold a mesh, whose surface is then sampled."""

import io
import logging
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import trimesh

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import UNITS_HINT

DENSITY = 2500  # points a square metre: four for each voxel that the networks see
_MOST_SAMPLES = 10_000_000
_LEAST_DENSITY = 150  # a larger mesh would get too few of those samples
_COMPRESSED = re.compile(rb'"extensionsRequired"[^]]*"(\w+_(draco_mesh|meshopt)_compression)"')

logging.getLogger("trimesh").setLevel(logging.ERROR)  # a missing texture is no matter


def read_mesh(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """An OBJ, glTF or STL file's meshes, each where its node puts it, or its loose points if it has more of those.

    Reconstruction programs write a cloud with a small mesh for each camera.
    """
    if distance_field:
        raise InputError(f"a {path.suffix} file has no field named {distance_field!r}")
    kind, content = path.suffix[1:].lower(), path.read_bytes()
    if kind == "obj":
        content = _plain_obj(content)
    elif compressed := _COMPRESSED.search(content):  # trimesh would give zeros for the vertices
        raise InputError(f"the mesh is packed with {compressed[1].decode()}: export it without compression")
    beside = trimesh.resolvers.FilePathResolver(str(path))
    parts = trimesh.load_scene(io.BytesIO(content), kind, beside, process=False).dump()
    meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    clouds = [part for part in parts if isinstance(part, trimesh.PointCloud)]
    if sum(len(mesh.vertices) for mesh in meshes) > sum(len(cloud.vertices) for cloud in clouds):
        return sample_meshes(meshes, scale)
    if not clouds:
        raise InputError("the file holds no faces and no points")
    points = np.concatenate([cloud.vertices for cloud in clouds])
    colored = all(len(cloud.colors) == len(cloud.vertices) for cloud in clouds)
    return RawCloud(points, np.concatenate([cloud.colors[:, :3] for cloud in clouds]) if colored else None)


def _plain_obj(content: bytes) -> bytes:
    """Without what trimesh misreads: a byte-order mark, names in another encoding, tabs and relative indices."""
    text = content.decode("utf-8-sig", errors="replace").replace("\t", " ")
    if re.search(r"\nf [^\n]*-", text):
        text = "\n".join(_with_absolute_indices(text.splitlines()))
    return text.encode()


def _with_absolute_indices(lines: Sequence[str]) -> Iterator[str]:
    """The index -1 means the last vertex before its face, where trimesh takes the last of the file."""
    seen = dict.fromkeys(("v", "vt", "vn"), 0)

    def absolute(corner: str) -> str:
        indices = zip(corner.split("/"), seen.values(), strict=False)
        return "/".join(str(count + 1 + int(index)) if index.startswith("-") else index for index, count in indices)

    for line in lines:
        kind, _, rest = line.lstrip().partition(" ")
        if kind in seen:
            seen[kind] += 1
        yield " ".join(["f", *map(absolute, rest.split())]) if kind == "f" else line


def sample_meshes(meshes: Sequence[trimesh.Trimesh], scale: float) -> RawCloud:
    """Points spread evenly over the faces, the same every time."""
    areas = [np.nan_to_num(mesh.area_faces, posinf=0) * scale**2 for mesh in meshes]
    total = sum(float(area.sum()) for area in areas)
    if total == 0:
        raise InputError("the mesh's faces have no area")
    density = min(max(DENSITY, 1000 / total), _MOST_SAMPLES / total)
    if density < _LEAST_DENSITY:
        limit = _MOST_SAMPLES // _LEAST_DENSITY
        raise InputError(
            f"the mesh has {total:,.0f} square metres of surface, past the limit of {limit:,}: ", UNITS_HINT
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
