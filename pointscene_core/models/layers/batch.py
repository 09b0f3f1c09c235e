"""Labelled rooms as the losses see them."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Batch:
    """B rooms in the level frame, padded to N points, K boxes and W walls.

    `points` [B, N, 3] and `valid` [B, N]; `instances` [B, N], rows of `boxes` or -1; `segments` [B, N], superpoints,
    or None; `boxes` [B, K, 7] and `labels` [B, K], -1 for padding, which comes last; `shapes` [B, K], rows of the
    run's shape library or -1, and whether they are `mirrored` [B]; `walls` [B, W, 6] and `wall_valid` [B, W]. The
    [B] flags `has_masks`, `has_walls` and `has_fronts` tell which labels each room has.
    """

    points: Tensor
    valid: Tensor
    instances: Tensor
    segments: Tensor | None
    boxes: Tensor
    labels: Tensor
    shapes: Tensor
    mirrored: Tensor
    walls: Tensor
    wall_valid: Tensor
    has_masks: Tensor
    has_walls: Tensor
    has_fronts: Tensor


def take(values: Tensor, index: Tensor) -> Tensor:
    """Rows of `values` [B, N, ...] by `index` [..., B, M], as [..., B, M, ...]. A negative index gives row 0."""
    rooms, rows = values.shape[:2]
    flat = index.clamp(min=0) + rows * torch.arange(rooms, device=index.device)[:, None]
    return values.flatten(0, 1).index_select(0, flat.flatten()).view(*index.shape, *values.shape[2:])


def mean_over(values: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of `values`, and zero where nothing has weight. `weights` broadcasts."""
    weights = weights.to(values.dtype).expand_as(values)
    return (values * weights).sum() / weights.sum().clamp(min=1e-3)
