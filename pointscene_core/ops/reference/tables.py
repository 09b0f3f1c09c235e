"""The pyramid's two heavy steps in plain PyTorch."""

import torch
from torch import Tensor

from pointscene_core.ops.morton import NO_KEY, REACH, kernel_offsets, morton_keys


def sorted_keys(cells: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """Whole-numbered float cells [B, N, 3] -> their Morton keys in ascending order, and that order, both [B * N].

    A point that is invalid or out of reach gets NO_KEY.
    """
    usable = valid & (cells.abs() <= REACH).all(-1)
    keys = morton_keys(cells, torch.arange(len(cells), device=cells.device)[:, None])
    return torch.where(usable, keys, NO_KEY).flatten().sort()


def neighbour_table(parent: Tensor, octant: Tensor, neighbours: Tensor, children: Tensor, kernel: int) -> Tensor:
    """A level's [kernel ** 3, n] table, from its sites' parent and octant [n] and the next level's two tables."""
    uncle_offset, cousin_octant = torch.zeros_like(octant), torch.zeros_like(octant)
    for axis, offsets in enumerate(kernel_offsets(kernel, parent.device).T):
        place = (octant >> axis & 1) + offsets[:, None]  # relative to the parent's corner: -2 to 3
        uncle_offset = uncle_offset + ((place >> 1) + 1) * 3**axis
        cousin_octant = cousin_octant + ((place & 1) << axis)
    uncle = neighbours[uncle_offset, parent]
    return torch.where((parent >= 0) & (uncle >= 0), children[cousin_octant, uncle], -1)
