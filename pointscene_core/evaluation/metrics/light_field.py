"""A light-field distance after Chen et al. (2003): how alike two shapes' silhouettes are, at their best alignment.

It follows the published method with small images and no OpenGL, so its values are not those of the authors' programs.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.evaluation.metrics.solids import Solid

PIXELS = 64
SAMPLES = 32_768  # surface points that a silhouette is drawn with
RAYS = 32
FIELDS = 10


def _dodecahedron() -> tuple[np.ndarray, np.ndarray]:
    """One of each opposite pair of its vertices [10, 3], and how its 60 rotations permute those, [60, 10]."""
    group = Rotation.create_group("I")
    vertices = group.as_rotvec()[np.isclose(group.magnitude(), 2 * np.pi / 3)] / (2 * np.pi / 3)
    vertices = vertices[vertices @ [1.0, 0.1, 0.01] > 0]
    return vertices, np.abs(vertices @ group.as_matrix() @ vertices.T).argmax(-1)


_VERTICES, _ALIGNMENTS = _dodecahedron()
_TURNS = Rotation.from_quat(np.random.RandomState(0).normal(size=(FIELDS, 4))).as_matrix()
_IMAGE_AXES = np.linalg.svd((_VERTICES @ _TURNS).reshape(-1, 1, 3))[2][:, 1:]  # [100, 2, 3], across each view


def light_field(solid: Solid) -> np.ndarray:
    """[10 fields, 10 views, 45] features, which do not depend on the solid's place or scale."""
    points = solid.sample(SAMPLES) - solid.box[:3]
    points = (points * ((PIXELS - 1) / np.linalg.norm(solid.box[3:6]))).astype(np.float32)
    features = []
    for axes in _IMAGE_AXES.astype(np.float32):
        image = np.zeros((PIXELS, PIXELS), bool)
        image[tuple((axes @ points.T + PIXELS / 2).astype(int).clip(0, PIXELS - 1))] = True
        features.append(_describe(np.argwhere(image) @ np.array([1, 1j])))
    return np.reshape(features, (FIELDS, len(_VERTICES), -1))


def light_field_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The least sum of ten views' L1 distances, over all pairs of fields and all rotations of the dodecahedron."""
    between = np.abs(first[:, None, :, None] - second[None, :, None]).sum(-1)
    return float(between[:, :, np.arange(len(_VERTICES)), _ALIGNMENTS].sum(-1).min())


def _describe(pixels: np.ndarray) -> np.ndarray:
    """A silhouette's 35 angular-radial moments and 10 Fourier terms of its outline, scaled to bytes."""
    if len(pixels) < 2:
        return np.zeros(45, np.float32)
    offsets = pixels - pixels.mean()
    radius, angle = np.abs(offsets) / np.abs(offsets).max(), np.angle(offsets)
    radial = np.array([np.ones_like(radius), 2 * np.cos(np.pi * radius), 2 * np.cos(2 * np.pi * radius)])
    moments = np.abs(radial @ np.vander(np.exp(1j * angle), 12, increasing=True)).ravel()
    outline = np.zeros(RAYS)
    np.maximum.at(outline, np.floor(angle / (2 * np.pi) * RAYS).astype(int), radius)
    waves = np.abs(np.fft.rfft(outline))
    return np.minimum(np.r_[256 * moments[1:] / moments[0], 512 * waves[1:11] / waves[0]], 255).astype(np.float32)
