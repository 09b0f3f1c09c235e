"""Which points a network is given, and where its queries start."""

from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from pointscene_core.models.layers.batch import take
from pointscene_core.ops.backend import infers_on_cpu
from pointscene_core.ops.points import farthest_points

FURNISHED_HEIGHTS = (0.06, 2.3)  # metres; half of a room's points are floor and ceiling, outside this band
LIKELY = 0.1
FEWEST_QUERIES = 48
Array = TypeVar("Array", Tensor, np.ndarray)


def furnished(points: Array) -> Array:
    return (points[..., 2] > FURNISHED_HEIGHTS[0]) & (points[..., 2] < FURNISHED_HEIGHTS[1])


def draw(noise: Tensor, weights: Tensor, count: int) -> Tensor:
    """[B, count] indices in random order, each drawn by its `weights` [B, N], given uniform `noise` [B, N].

    A room with too few points of positive weight repeats them.
    """
    keys = torch.where(weights > 0, noise / weights, torch.inf).float()
    if infers_on_cpu(keys):  # NumPy sorts whole numbers many times faster; the low half keeps ties in order
        order = torch.from_numpy(np.sort(keys.numpy().view(np.int32).astype(np.int64) << 32 | np.arange(keys.shape[1])))
        order &= 0xFFFFFFFF
    else:
        order = keys.argsort(dim=1, stable=True)
    available = (weights > 0).sum(1, keepdim=True).clamp(min=1)
    return order.gather(1, torch.arange(count, device=noise.device) % available)


def spread_over(positions: Tensor, chances: Tensor, count: int, gap: float = 0.0) -> Tensor:
    """[B, count] indices of farthest points among those of `positions` [B, N, 3] whose `chances` [B, N] are likely.

    Inference on a CPU, where each costs time, takes fewer: only until none is left that lies `gap` from all of them.
    """
    best = take(positions, chances.argmax(1, keepdim=True))
    likely = torch.where(chances[..., None] > LIKELY, positions, best).detach()
    chosen = farthest_points(likely, count)
    if not gap or not infers_on_cpu(likely):
        return chosen
    picks = take(likely, chosen)
    is_near_earlier = (torch.cdist(picks, picks) < gap).tril(-1).any(-1).all(0)
    return chosen[:, : max(FEWEST_QUERIES, count - int(is_near_earlier.sum()))]
