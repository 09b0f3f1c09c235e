"""The prediction heads, what they put out, and the coding of quads."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.models.layers.dense import Linear, dense_stack
from pointscene_core.models.pq.proposals import Seeds

QUAD_CHANNELS = 8  # centre offset 3, normal 3, width, height


@dataclass(frozen=True, eq=False)
class Predictions:
    """Q objects or quads at S stages: the proposals' own, then one for each decoder layer.

    `seeds` [B, Q] are the seeds they came from and `origins` [B, Q, 3] where they started. `scores` [S, B, Q, 2],
    `geometry` [S, B, Q, G] and, for objects, `classes` [S, B, Q, C] are raw. Geometry starts with the centre's offset.
    """

    seeds: Tensor
    origins: Tensor
    scores: Tensor
    geometry: Tensor
    classes: Tensor


@dataclass(frozen=True, eq=False)
class PQOutput:
    """A network for one task alone has no `objects`, or no `quads`."""

    seeds: Seeds
    objects: Predictions | None
    quads: Predictions | None


class Head(nn.Module):
    """One stage's predictions for objects or, without classes, for quads."""

    def __init__(self, width: int, geometry: int, classes: int) -> None:
        super().__init__()
        self.trunk = dense_stack([width] * 3, bias=True)
        self.score, self.geometry = Linear(width, 2), Linear(width, geometry)
        self.classify = Linear(width, classes) if classes else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.trunk(features)
        classes = hidden[..., :0] if self.classify is None else self.classify(hidden)
        return self.score(hidden), self.geometry(hidden), classes


def decode_walls(geometry: Tensor, origins: Tensor) -> Tensor:
    """Quads' raw `geometry` [..., 8] as wall rows [..., 6]."""
    centre, size = origins + geometry[..., :3], geometry[..., 6:].clamp(min=0.01)
    normal = nn.functional.normalize(geometry[..., 3:5], dim=-1)
    reach = torch.stack([normal[..., 1], -normal[..., 0]], -1) * size[..., :1] / 2
    plan, height = centre[..., :2], centre[..., 2:]
    return torch.cat([plan - reach, plan + reach, height - size[..., 1:] / 2, height + size[..., 1:] / 2], -1)


def encode_walls(walls: Tensor) -> Tensor:
    """Wall rows [..., 6] as quads [..., 8]: centre, unit normal, width and height."""
    reach = walls[..., 2:4] - walls[..., :2]
    width, height = reach.norm(dim=-1, keepdim=True), walls[..., 5:] - walls[..., 4:5]
    normal = torch.cat([-reach[..., 1:], reach[..., :1], torch.zeros_like(width)], -1) / width.clamp(min=1e-3)
    return torch.cat([walls[..., :2] + reach / 2, walls[..., 4:5] + height / 2, normal, width, height], -1)
