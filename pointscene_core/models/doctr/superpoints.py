"""Superpoints: Felzenszwalb and Huttenlocher's graph segmentation on normals, as ScanNet's segmentator applies it."""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

SCALE = 0.01  # the paper's k: larger gives larger segments
MIN_POINTS = 20
NEIGHBOURS = 10  # of a point in a cloud, for its normal and its edges


def superpoints(points: np.ndarray, faces: np.ndarray | None = None) -> np.ndarray:
    """Split finite points [N, 3] into smooth patches -> int32 [N], numbered from 0 without gaps.

    The graph is the edges of faces [F, 3] or, for a cloud, each point's nearest neighbours.
    """
    points = np.asarray(points, np.float64)
    if len(points) < 2:
        return np.zeros(len(points), np.int32)
    edges, weights = _cloud_graph(points) if faces is None else _mesh_graph(points, np.asarray(faces, np.int64))
    order = np.argsort(weights)
    roots = _merge(len(points), edges[order], weights[order])
    return (np.cumsum(roots == np.arange(len(points))) - 1).astype(np.int32)[roots]


def _mesh_graph(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges [E, 2] and their weights. A vertex's normal is the mean of its faces', and is not made unit again."""
    a, b, c = points[faces.T]
    face_normals = np.cross(b - a, c - a)
    face_normals /= np.maximum(np.linalg.norm(face_normals, axis=1, keepdims=True), 1e-30)
    normals = np.zeros_like(points)
    np.add.at(normals, faces, face_normals[:, None])
    normals /= np.maximum(np.bincount(faces.ravel(), minlength=len(points)), 1)[:, None]

    edges = faces[:, [0, 1, 0, 2, 2, 1]].reshape(-1, 2)
    start, end = edges.T
    weights = 1 - np.einsum("ij,ij->i", normals[start], normals[end])
    convex = np.einsum("ij,ij->i", normals[end], points[end] - points[start]) > 0
    return edges, np.where(convex, weights**2, weights)


def _cloud_graph(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges [E, 2] and their weights. A cloud's normals have no sign, so convex and concave bends weigh the same."""
    nearest = KDTree(points, balanced_tree=False).query(points, min(NEIGHBOURS + 1, len(points)))[1]
    around = points[nearest]
    around -= around.mean(1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    ends = nearest[:, 1:]
    weights = 1 - np.abs(np.einsum("ij,ikj->ik", normals, normals[ends]))
    starts = np.broadcast_to(np.arange(len(points))[:, None], ends.shape)
    return np.stack([starts.ravel(), ends.ravel()], 1), weights.ravel()


@njit(cache=True, nogil=True)
def _root(parents: np.ndarray, point: int) -> int:
    while parents[point] != point:
        parents[point] = parents[parents[point]]
        point = parents[point]
    return point


@njit(cache=True, nogil=True)
def _merge(count: int, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each point's root after Algorithm 1 over the sorted edges, and a second pass that absorbs small segments."""
    parents, sizes, thresholds = np.arange(count), np.ones(count), np.full(count, SCALE)
    for sweep in range(2):
        for edge in range(len(edges)):
            a, b = _root(parents, edges[edge, 0]), _root(parents, edges[edge, 1])
            if a == b:
                continue
            if min(sizes[a], sizes[b]) < MIN_POINTS if sweep else weights[edge] <= min(thresholds[a], thresholds[b]):
                if sizes[a] < sizes[b]:
                    a, b = b, a
                parents[b] = a
                sizes[a] += sizes[b]
                thresholds[a] = weights[edge] + SCALE / sizes[a]
    for point in range(count):
        parents[point] = _root(parents, point)
    return parents
