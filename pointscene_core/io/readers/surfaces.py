"""Clouds from meshes, whose surface is sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud, joined
from pointscene_core.prepare.limits import UNITS_HINT

DENSITY = 2500  # points a square metre: four for each voxel that the networks see
_MOST_SAMPLES = 10_000_000
_LEAST_DENSITY = 150  # a larger mesh would get too few of those samples


@dataclass(frozen=True, eq=False)
class Surface:
    """`vertices` [V, 3] and `faces` [F, 3], with uint8 `colors` [V, 3] or a `texture` [H, W, 3].

    `uv` [V, 2] run from the texture's top left corner.
    """

    vertices: np.ndarray
    faces: np.ndarray
    colors: np.ndarray | None = None
    texture: np.ndarray | None = None
    uv: np.ndarray | None = None


def fan_triangles(corners: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """[F, 3] from polygons whose `corners` follow one another, `lengths` [P] to each."""
    corners = corners.astype(np.int64)
    if (lengths == 3).all():
        return corners.reshape(-1, 3)
    firsts, thirds = _third_corners(lengths)
    return np.column_stack([corners[firsts], corners[thirds - 1], corners[thirds]])


def strip_triangles(corners: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The same for triangle strips, in which the corner -1 begins a new strip."""
    triangles = corners.astype(np.int64)[_third_corners(lengths)[1][:, None] - (2, 1, 0)]
    return triangles[(triangles >= 0).all(1)]


def _third_corners(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every corner from a run's third on: where its run begins, and its own place."""
    firsts = np.repeat(lengths.cumsum() - lengths, lengths)
    thirds = np.flatnonzero(np.arange(len(firsts)) - firsts >= 2)
    return firsts[thirds], thirds


def mesh_cloud(surfaces: Sequence[Surface], clouds: Sequence[RawCloud], scale: float) -> RawCloud:
    """A file's surfaces, or its loose points if it has more of those than vertices.

    Reconstruction programs write a cloud with a small mesh for each camera.
    """
    surfaces = [surface for surface in surfaces if len(surface.faces)]
    if sum(len(surface.vertices) for surface in surfaces) > sum(len(cloud.points) for cloud in clouds):
        return sample_surfaces(surfaces, scale)
    if not clouds:
        raise InputError("the file holds no faces and no points")
    return joined(clouds)


def sample_surfaces(surfaces: Sequence[Surface], scale: float) -> RawCloud:
    """Points spread evenly over the faces, the same every time. `scale` is in metres per unit."""
    areas = [_areas(surface) * scale**2 for surface in surfaces]
    total = sum(float(area.sum()) for area in areas)
    if total == 0:
        raise InputError("the mesh's faces have no area")
    density = min(max(DENSITY, 1000 / total), _MOST_SAMPLES / total)
    if density < _LEAST_DENSITY:
        limit = _MOST_SAMPLES // _LEAST_DENSITY
        raise InputError(
            f"the mesh has {total:,.0f} square metres of surface, past the limit of {limit:,}: ", UNITS_HINT
        )
    random, clouds, owed = np.random.default_rng(0), [], 0.5
    for surface, area in zip(surfaces, areas, strict=True):
        # The share of a point that one surface leaves goes to the next, so that many small ones get theirs.
        shares = area.cumsum() * density
        places = np.arange(owed, shares[-1])
        owed += len(places) - shares[-1]
        corners = surface.faces[np.searchsorted(shares, places)]
        weights = random.dirichlet(np.ones(3), len(corners))
        clouds.append(RawCloud(_blend(surface.vertices, corners, weights), _colors(surface, corners, weights)))
    return joined(clouds)


def _areas(surface: Surface) -> np.ndarray:
    if surface.faces.min() < 0 or surface.faces.max() >= len(surface.vertices):
        raise InputError(f"the mesh is damaged: a face names a vertex that is not among its {len(surface.vertices):,}")
    a, b, c = (surface.vertices.take(surface.faces[:, k], axis=0).astype(float, copy=False) for k in range(3))
    normals = np.cross(b - a, c - a)
    return np.nan_to_num(np.sqrt(np.einsum("ij,ij->i", normals, normals)) / 2, posinf=0)


def _blend(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per-vertex `values` [V, D] at the barycentric `weights` [N, 3] of the vertices `corners` [N, 3]."""
    return reduce(np.add, (values.take(corners[:, k], axis=0) * weights[:, k, None] for k in range(3)))


def _colors(surface: Surface, corners: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    if surface.texture is not None and surface.uv is not None and len(surface.uv) == len(surface.vertices):
        height, width = surface.texture.shape[:2]
        u, v = np.floor(np.nan_to_num(_blend(surface.uv, corners, weights)) * (width, height)).astype(np.int64).T
        return surface.texture[v % height, u % width]
    return None if surface.colors is None else _blend(surface.colors, corners, weights).round().astype(np.uint8)
