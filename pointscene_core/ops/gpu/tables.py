"""The pyramid's keys and neighbour tables. reference/tables.py states what they compute."""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointscene_core.ops import morton
from pointscene_core.ops.gpu.launch import launch

_BLOCK = tl.constexpr(256)
_ORIGIN, _REACH = tl.constexpr(morton.ORIGIN), tl.constexpr(morton.REACH)
_ROOM_SHIFT, _NO_KEY = tl.constexpr(morton.ROOM_SHIFT), tl.constexpr(morton.NO_KEY)


def sorted_keys(cells: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    batch, size = valid.shape
    keys = torch.empty(batch * size, dtype=torch.long, device=cells.device)
    launch(_keys, (triton.cdiv(size, _BLOCK.value), batch), cells, valid, keys, size)
    return keys.sort()


@triton.jit(do_not_specialize=["size"])
def _keys(cells, valid, keys, size):
    room = tl.program_id(1).to(tl.int64)
    point = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    real = point < size
    row = room * size + point
    usable = tl.load(valid + row, real, 0) != 0
    key = tl.zeros((_BLOCK,), tl.int64) + (room << _ROOM_SHIFT)
    for axis in tl.static_range(3):
        cell = tl.load(cells + 3 * row + axis, real, 0.0)
        usable &= tl.abs(cell) <= _REACH
        bits = (tl.where(usable, cell, 0.0).to(tl.int32) + _ORIGIN).to(tl.int64)
        for bit in tl.static_range(16):
            key |= (bits >> bit & 1) << (3 * bit + axis)
    tl.store(keys + row, tl.where(usable, key, _NO_KEY), real)


def neighbour_table(parent: Tensor, octant: Tensor, neighbours: Tensor, children: Tensor, kernel: int) -> Tensor:
    rows = len(parent)
    table = octant.new_empty(kernel**3, rows)
    grid = (triton.cdiv(rows, _BLOCK.value), kernel * kernel)
    launch(_neighbours, grid, parent, octant, neighbours, children, table, rows, neighbours.shape[1], kernel)
    return table


@triton.jit(do_not_specialize=["rows", "coarse_rows"])
def _neighbours(parents, octants, neighbours, children, table, rows, coarse_rows, KERNEL: tl.constexpr):
    """One program fills a line of offsets along x."""
    row = tl.program_id(0) * _BLOCK + tl.arange(0, _BLOCK)
    line = tl.program_id(1)
    parent, octant = tl.load(parents + row, row < rows, -1), tl.load(octants + row, row < rows, 0)
    y = (octant >> 1 & 1) + line % KERNEL - KERNEL // 2
    z = (octant >> 2) + line // KERNEL - KERNEL // 2
    for step in tl.static_range(KERNEL):
        x = (octant & 1) + step - KERNEL // 2
        uncle_offset = 13 + (x >> 1) + 3 * (y >> 1) + 9 * (z >> 1)
        uncle = tl.load(neighbours + uncle_offset * coarse_rows + parent, parent >= 0, -1)
        cousin = tl.load(children + ((x & 1) + 2 * (y & 1) + 4 * (z & 1)) * coarse_rows + uncle, uncle >= 0, -1)
        tl.store(table + (line * KERNEL + step).to(tl.int64) * rows + row, cousin, row < rows)
