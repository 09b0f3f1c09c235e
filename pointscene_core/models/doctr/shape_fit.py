"""Correcting a shape code by where the object's mask lies in its box.

Queries live in the room's frame, from which they hardly learn which hand an L-shaped sofa has, and predict a blend of
both. In the box's own frame that is plain to see.
"""

import torch
from torch import Tensor, nn

from pointscene_core.models.layers.dense import Linear
from pointscene_core.ops.backend import infers_on_cpu, kernels

CELLS = (6, 6, 4)
_GRID = CELLS[0] * CELLS[1] * CELLS[2]
_HIDDEN = 384


def occupancy(boxes: Tensor, positions: Tensor, inside: Tensor) -> Tensor:
    """Which cells [B, Q, cells] of `boxes` [B, Q, 7] hold one of the `positions` [B, K, 3] `inside` [B, Q, K] masks."""
    if infers_on_cpu(boxes):
        return kernels("masks", boxes.device).occupancy(boxes, positions, inside, CELLS)
    x, y, z = (positions[:, None, :, axis] - boxes[..., axis, None] for axis in range(3))
    cos, sin = boxes[..., 6:].cos(), boxes[..., 6:].sin()
    cell = torch.zeros((), device=boxes.device)
    for axis, (local, count) in enumerate(zip((cos * x + sin * y, cos * y - sin * x, z), CELLS, strict=True)):
        cell = count * cell + (local * (count / boxes[..., 3 + axis, None]) + count / 2).floor_().clamp_(0, count - 1)
    slots = torch.where(inside, cell.nan_to_num_(), _GRID).long()
    return boxes.new_zeros(*boxes.shape[:2], _GRID + 1).scatter_(-1, slots, 1.0)[..., :-1]


class ShapeFit(nn.Module):
    """Reads the occupancy through gates that the query sets: an empty corner means something else in each class."""

    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.see, self.query = Linear(_GRID, _HIDDEN), Linear(width, 2 * _HIDDEN)
        self.correct = Linear(_HIDDEN, latent, bias=False)
        nn.init.zeros_(self.correct.weight)

    def forward(self, state: Tensor, cells: Tensor) -> Tensor:
        """The correction [B, Q, latent], from queries' `state` [B, Q, width] and their `occupancy`."""
        shift, gate = self.query(state).chunk(2, -1)
        return self.correct((self.see(4 * cells - 2) + shift).relu() * gate.relu()).float()
