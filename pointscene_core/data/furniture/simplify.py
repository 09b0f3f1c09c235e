"""Vertex clustering, which brings a CAD model down to a budget of triangles."""

import numpy as np

from pointscene_core.scene import Mesh

FINEST_CELL = 0.004
GROWTH = 1.25
PULL_TO_MEAN = 0.02


def area_normals(mesh: Mesh) -> np.ndarray:
    """[F, 3] face normals, each as long as its face's area."""
    a, b, c = mesh.vertices[mesh.faces.T]
    return np.cross(b - a, c - a) / 2


def simplify(mesh: Mesh, budget: int) -> Mesh:
    """Merge the vertices that share a grid cell and face the same way, in the finest grid that meets `budget`.

    Keeping opposite sides apart saves legs and boards that are thinner than a cell. `mesh` is in metres.
    """
    mesh = _merge(mesh, _cells(mesh.vertices, 1e-4))
    normals = _sum_by(mesh.faces.ravel(), np.repeat(area_normals(mesh), 3, axis=0), len(mesh.vertices))
    facing = np.concatenate([normals, -normals], 1).argmax(1)
    cell, faces, keys = FINEST_CELL, mesh.faces, np.arange(len(mesh.vertices))
    while len(faces) > budget:
        keys = _cells(mesh.vertices, cell) * 6 + facing
        faces = _distinct(np.unique(keys, return_inverse=True)[1][mesh.faces])
        cell *= GROWTH
    return _merge(mesh, keys)


def _cells(vertices: np.ndarray, cell: float) -> np.ndarray:
    indices = ((vertices - vertices.min(0)) / cell).astype(np.int64)
    return np.ravel_multi_index(tuple(indices.T), indices.max(0) + 1)


def _distinct(faces: np.ndarray) -> np.ndarray:
    """The faces with three different corners, once each."""
    low, middle, high = np.sort(faces, axis=1).T
    count, proper = faces.max() + 1, (low < middle) & (middle < high)
    return faces[proper][np.unique(((low * count + middle) * count + high)[proper], return_index=True)[1]]


def _sum_by(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(groups, column, count) for column in rows.T], 1)


def _merge(mesh: Mesh, keys: np.ndarray) -> Mesh:
    """One vertex for each key, put nearest to the planes of its faces (Lindstrom's quadric placement)."""
    _, cluster, members = np.unique(keys, return_inverse=True, return_counts=True)
    mean = _sum_by(cluster, mesh.vertices, len(members)) / members[:, None]
    corners, normals = mesh.faces.ravel(), area_normals(mesh)
    normals = np.repeat(normals / np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True) + 1e-20), 3, axis=0)
    owner = cluster[corners]
    gap = ((mesh.vertices[corners] - mean[owner]) * normals).sum(1, keepdims=True)
    quadric = _sum_by(owner, (normals[:, :, None] * normals[:, None]).reshape(-1, 9), len(members)).reshape(-1, 3, 3)
    quadric += np.eye(3) * (PULL_TO_MEAN * np.trace(quadric, axis1=1, axis2=2) + 1e-20)[:, None, None]
    moved = mean + np.linalg.solve(quadric, _sum_by(owner, normals * gap, len(members))[..., None])[..., 0]
    used, faces = np.unique(_distinct(cluster[mesh.faces]).ravel(), return_inverse=True)
    return Mesh(moved[used].clip(mesh.vertices.min(0), mesh.vertices.max(0)), faces.reshape(-1, 3))
