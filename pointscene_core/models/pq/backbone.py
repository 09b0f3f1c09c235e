"""The PointNet++ backbone and the voting module (Section III-B)."""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.dense import Dense, Linear, dense_stack
from pointscene_core.models.pq.config import Abstraction, PQConfig
from pointscene_core.ops.backend import kernels
from pointscene_core.ops.points import ball_query, farthest_points, group, interpolate

CPU_CENTRES = 256  # at a time, so that their neighbours' features stay in the cache


class SetAbstraction(nn.Module):
    """A small PointNet over each centre's neighbours."""

    packed: Callable[..., Tensor] | None = None

    def __init__(self, layer: Abstraction, channels: int, heights: bool) -> None:
        super().__init__()
        self.layer, self.geometry = layer, 3 + heights
        self.first = Dense(self.geometry + channels, layer.widths[0])
        self.rest = dense_stack(layer.widths)

    def forward(self, xyz: Tensor, features: Tensor | None, centres: Tensor) -> Tensor:
        """`xyz` [B, N, 3], `features` [B, N, C] and `centres` [B, M, 3] give [B, M, width]."""
        index = ball_query(xyz.detach(), centres.detach(), self.layer.radius, self.layer.neighbours)
        if self.packed:
            return self.packed(xyz, features, centres, index)
        weight = self.first.linear.weight
        if features is not None:  # the first layer is linear, so features pass it once each, before grouping
            features = F.linear(features, weight[:, self.geometry :].contiguous())
        whole = self.training or xyz.is_cuda
        parts = zip(*(t.split(self.layer.centres if whole else CPU_CENTRES, 1) for t in (centres, index)), strict=True)
        pooled = [self._pool(xyz, features, *part) for part in parts]
        return pooled[0] if whole else torch.cat(pooled, 1)

    def pack(self) -> None:
        """See `pack_for_cpu`."""
        first, rest = self.first.linear, [cast(Dense, layer).linear.packed for layer in self.rest]
        fused = kernels("abstraction", first.weight.device).PackedAbstraction
        if fused.suits(*rest):
            self.packed = fused(first.weight, first.bias, self.geometry, self.layer.radius, *rest)

    def _pool(self, xyz: Tensor, projected: Tensor | None, centres: Tensor, index: Tensor) -> Tensor:
        neighbours, first = group(xyz, index), self.first.linear
        geometry = [(neighbours - centres[:, :, None]) / self.layer.radius, neighbours[..., 2:]][: self.geometry - 2]
        spare = (0, 8 - self.geometry)  # tensor cores want multiples of 8
        weight = F.pad(first.weight[:, : self.geometry], spare)
        mixed = F.linear(F.pad(torch.cat(geometry, -1), spare), weight, first.bias)
        mixed = self.first.activate(mixed if projected is None else mixed.add_(group(projected, index)))
        *middle, last = self.rest
        for layer in middle:
            mixed = layer(mixed)
        return cast(Dense, last).pooled(mixed)


class Backbone(nn.Module):
    """Four set abstractions, and two feature propagations back to the second one's centres: the seeds."""

    def __init__(self, config: PQConfig) -> None:
        super().__init__()
        self.config = config
        widths = [0, *(layer.widths[-1] for layer in config.abstractions)]
        self.abstractions = nn.ModuleList(
            SetAbstraction(layer, width, config.heights)
            for layer, width in zip(config.abstractions, widths[:-1], strict=True)
        )
        middle = config.propagation_width
        self.propagations = nn.ModuleList(
            [
                dense_stack([widths[4] + widths[3], middle, middle]),
                dense_stack([middle + widths[2], middle, config.width]),
            ]
        )

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """`points` [B, N, 3] give the seeds' indices [B, M], in farthest-point order, and features [B, M, width]."""
        layers = self.config.abstractions
        order = farthest_points(points[:, : self.config.candidates].contiguous(), layers[0].centres)
        ordered = take(points, order)
        xyz, features, levels = points, None, []
        for layer, abstraction in zip(layers, self.abstractions, strict=True):
            centres = ordered[:, : layer.centres].contiguous()  # a prefix of a farthest-point order is one too
            xyz, features = centres, abstraction(xyz, features, centres)
            levels.append((xyz, features))
        coarse, merged = levels[3]
        for propagation, (fine, skip) in zip(self.propagations, (levels[2], levels[1]), strict=True):
            coarse, merged = fine, propagation(torch.cat([interpolate(merged, coarse, fine).to(skip.dtype), skip], -1))
        return order[:, : layers[1].centres], merged


class Voting(nn.Module):
    """Each seed's vote for its object's centre, with unit-length features."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.trunk = dense_stack([width] * 3, bias=True)
        self.offset, self.residual = Linear(width, 3), Linear(width, width)

    def forward(self, seeds: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.trunk(features)
        return seeds + self.offset(hidden), F.normalize(features + self.residual(hidden), dim=-1)
