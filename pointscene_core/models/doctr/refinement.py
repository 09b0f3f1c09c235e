"""Mask-enhanced box refinement (Eq. 9, with its branches as the paper's prose has them).

Bounds are [K, 2, 3]: the lowest and highest coordinates of each mask's points, in its box's own frame.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor

AGREEMENT = 0.1  # metres: d_0


@njit(cache=True, nogil=True)
def refine_boxes(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Replace each of `boxes` [K, 7] by its mask's `bounds`, where the two agree in size."""
    refined = boxes.copy()
    for k in range(len(boxes)):
        cos, sin = np.cos(boxes[k, 6]), np.sin(boxes[k, 6])
        size, (x, y, z) = bounds[k, 1] - bounds[k, 0], (bounds[k, 1] + bounds[k, 0]) / 2
        if size.min() > 0 and np.abs(size - boxes[k, 3:6]).max() <= AGREEMENT:
            for axis, shift in enumerate((cos * x - sin * y, sin * x + cos * y, z)):
                refined[k, axis] += shift
                refined[k, 3 + axis] = size[axis]
    return refined


def mask_bounds(boxes: Tensor, points: Tensor, masks: Tensor) -> Tensor:
    """The bounds of `masks` [K, N] bool over `points` [N, 3]. They may overlap, and are too large to leave a GPU."""
    if points.is_cuda:  # all at once, with static shapes
        return _masked_bounds(boxes, points, masks)
    parts = zip(boxes.numpy(), masks.numpy(), strict=True)
    held = ((box[None], points.numpy().compress(mask, 0)) for box, mask in parts)
    bounds = [owner_bounds(box, own, np.zeros(len(own), np.int16)) for box, own in held]
    return torch.from_numpy(np.concatenate(bounds)).float()


def _masked_bounds(boxes: Tensor, points: Tensor, masks: Tensor) -> Tensor:
    x, y, z = (points[:, axis] - boxes[:, axis, None] for axis in range(3))
    cos, sin = boxes[:, 6:].cos(), boxes[:, 6:].sin()
    axes = (cos * x + sin * y, cos * y - sin * x, z)
    low = torch.stack([torch.where(masks, local, torch.inf).amin(1) for local in axes], -1)
    high = torch.stack([torch.where(masks, local, -torch.inf).amax(1) for local in axes], -1)
    return torch.stack([low, high], 1)


@njit(cache=True, nogil=True)
def owner_bounds(boxes: np.ndarray, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The bounds of masks that share no point: `owners` [N] gives the box of each of `points` [N, 3], or -1."""
    cos, sin = np.cos(boxes[:, 6]), np.sin(boxes[:, 6])
    bounds = np.full((len(boxes), 2, 3), np.inf)
    bounds[:, 1] = -np.inf
    for row in range(len(points)):
        k = owners[row]
        if k >= 0:
            x, y = points[row, 0] - boxes[k, 0], points[row, 1] - boxes[k, 1]
            local = (cos[k] * x + sin[k] * y, cos[k] * y - sin[k] * x, points[row, 2] - boxes[k, 2])
            for axis in range(3):
                bounds[k, 0, axis] = min(bounds[k, 0, axis], local[axis])
                bounds[k, 1, axis] = max(bounds[k, 1, axis], local[axis])
    return bounds
