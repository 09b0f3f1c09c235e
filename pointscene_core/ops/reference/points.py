"""The point operators in plain PyTorch. ops/points.py states what they compute."""

import torch
from torch import Tensor

PAIRS_AT_ONCE = 1 << 24  # bounds the memory of a distance matrix


def farthest_points(xyz: Tensor, gaps: Tensor, count: int) -> Tensor:
    """gaps [B, N] is each point's first squared distance to the sample: huge, or -1 if it must not be picked."""
    picks = [torch.zeros(len(xyz), 1, dtype=torch.long, device=xyz.device)]
    for _ in range(count - 1):
        latest = xyz.gather(1, picks[-1][..., None].expand(-1, -1, 3))
        gaps = torch.minimum(gaps, _squared_distances(latest, xyz)[:, 0])
        picks.append(gaps.argmax(1, keepdim=True))
    return torch.cat(picks, 1)[:, :count]


def ball_query(xyz: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    batch, size = xyz.shape[:2]
    ranks = torch.arange(1, k + 1, dtype=torch.int32, device=xyz.device)
    parts = []
    for some in centres.split(max(1, PAIRS_AT_ONCE // (batch * size)), dim=1):
        matches_so_far = (_squared_distances(some, xyz) < radius * radius).cumsum(-1, dtype=torch.int32)
        parts.append(torch.searchsorted(matches_so_far, ranks.expand(batch, some.shape[1], k).contiguous()))
    index = torch.cat(parts, 1)
    return torch.where(index < size, index, index[..., :1] % size)


def three_nearest(known_xyz: Tensor, xyz: Tensor) -> tuple[Tensor, Tensor]:
    """Distances and indices [B, N, 3] of the nearest known points, the lower index first in a tie."""
    squared, index = _squared_distances(xyz, known_xyz).sort(dim=-1, stable=True)
    return squared[..., :3].sqrt(), index[..., :3]


def group(features: Tensor, index: Tensor) -> Tensor:
    return features[torch.arange(len(features), device=features.device)[:, None, None], index]


def blend(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """Sum the rows at index [B, N, k], times weights [B, N, k] -> [B, N, C]."""
    return (group(features, index) * weights[..., None]).sum(2).to(features.dtype)


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    x, y, z = (a[:, :, None, axis] - b[:, None, :, axis] for axis in range(3))
    return x * x + y * y + z * z
