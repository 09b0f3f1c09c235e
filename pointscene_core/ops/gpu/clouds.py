"""Passes over all of a cloud's points, from and to host memory. Their plain twins are in `prepare/`.

Sums are kept in fixed point, so they do not depend on the order in which a GPU's threads arrive. Triton would pass a
float as float32, so settings travel in float64 tensors.
"""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from pointscene_core.ops.gpu.launch import launch

_BLOCK = tl.constexpr(256)
_FIXED = tl.constexpr(1 << 30)  # steps in one: 63 bits hold the sum of eight million values of up to 1,000
_AXIS_MASK = tl.constexpr((1 << 21) - 1)


class CloudKernels:
    """`prepare.offload.Kernels` on a `device`. They are compiled at once, so that no cloud waits."""

    def __init__(self, device: torch.device) -> None:
        self._device, points = device, np.eye(3)
        self.moments(points, *self.voxels(points, np.eye(3, 4), 1.0, 0.0, (0.0, 2.0, 2.0)))
        self.columns(points, (0.0, 0.0, 1.0, 1.0), (1, 1), 2, 2, -1)

    def voxels(
        self, points: np.ndarray, matrix: np.ndarray, per_metre: float, phase: float, limits: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        given, settings = self._send(points), self._send(np.array([*matrix.ravel(), per_metre, phase, *limits]))
        moved, keys = torch.empty_like(given), given.new_empty(len(given), dtype=torch.long)
        _for_each(_voxel_keys, given, settings, moved, keys)
        voxel, firsts = _numbered(keys)
        origins, sums = moved[firsts], keys.new_zeros(len(firsts), 4)
        _for_each(_add_offsets, moved, voxel, origins, sums)
        return _fetch(origins + sums[:, :3].double() / sums[:, 3:] / _FIXED.value), _fetch(voxel.int())

    def moments(self, points: np.ndarray, centres: np.ndarray, voxel_of_point: np.ndarray) -> np.ndarray:
        sums = torch.zeros(len(centres), 3, 3, dtype=torch.long, device=self._device)
        _for_each(_add_products, self._send(points), self._send(voxel_of_point), self._send(centres), sums)
        return _fetch(sums.double() / _FIXED.value)

    def columns(
        self, points: np.ndarray, grid: Sequence[float], shape: tuple[int, int], side: int, top: int, standing: int
    ) -> tuple[np.ndarray, ...]:
        given, settings = self._send(points), self._send(np.array(grid))
        places, within = given.new_empty(len(given), dtype=torch.long), given.new_empty(len(given), dtype=torch.long)
        _for_each(_place_in_blocks, given, settings, places, within, shape[1], side)
        block, firsts = _numbered(places)
        blocks, cells = places.new_zeros(shape, dtype=torch.int32), (len(firsts) + 1) * side * side
        blocks.view(-1)[places[firsts]] = block[firsts].int() + 1
        layers, sums = places.new_zeros(cells), places.new_zeros(cells, 4)
        _for_each(_fill_cells, given, settings, (block + 1) * side * side + within, layers, sums, top, standing)
        stats = sums.double() / _FIXED.value
        stats[:, :2] /= stats[:, 2:3].clamp(min=1)
        ordered, members = block.sort(stable=True)
        starts = torch.searchsorted(ordered, torch.arange(-1, len(firsts) + 1, device=self._device))
        return tuple(map(_fetch, (blocks, layers, stats.float(), starts, members.int())))

    def _send(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.require(values, None, ["C", "W"])).to(self._device)


def _fetch(values: Tensor) -> np.ndarray:
    return values.cpu().numpy()


def _for_each(kernel: Any, points: Tensor, *arguments: Any) -> None:
    launch(kernel, (triton.cdiv(len(points), _BLOCK.value),), points, len(points), *arguments)


def _numbered(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each key's number [N] in order of first appearance, or -1 for a negative one; and each number's first row."""
    ordered, rows = keys.sort(stable=True)
    first = rows[torch.searchsorted(ordered, keys)]
    is_first = (first == torch.arange(len(keys), device=keys.device)) & (keys >= 0)
    return torch.where(keys >= 0, is_first.cumsum(0)[first] - 1, -1), is_first.nonzero()[:, 0]


@triton.jit
def _rows(count):
    row = tl.program_id(0).to(tl.int64) * _BLOCK + tl.arange(0, _BLOCK)
    return row, row < count


@triton.jit
def _xyz(points, row, real):
    at = points + 3 * row
    return tl.load(at, real, 0.0), tl.load(at + 1, real, 0.0), tl.load(at + 2, real, 0.0)


@triton.jit
def _fixed(values):
    return tl.floor(values * _FIXED + 0.5).to(tl.int64)


@triton.jit(do_not_specialize=["count"])
def _voxel_keys(points, count, settings, moved, keys):
    """`settings` are the matrix [3, 4], voxels in a metre, the grid's phase, the bottom, the top and the reach."""
    row, real = _rows(count)
    x, y, z = _xyz(points, row, real)
    key, kept = tl.zeros((_BLOCK,), tl.int64), real
    for axis in tl.static_range(3):
        line = settings + 4 * axis
        along = tl.load(line) * x + tl.load(line + 1) * y + tl.load(line + 2) * z + tl.load(line + 3)
        tl.store(moved + 3 * row + axis, along, real)
        key = key << 21 | tl.floor(along * tl.load(settings + 12) + tl.load(settings + 13)).to(tl.int64) & _AXIS_MASK
        if axis < 2:
            kept &= tl.abs(along) < tl.load(settings + 16)
        else:
            kept &= (tl.load(settings + 14) <= along) & (along < tl.load(settings + 15))
    tl.store(keys + row, tl.where(kept, key, -1), real)


@triton.jit(do_not_specialize=["count"])
def _add_offsets(points, count, voxels, origins, sums):
    row, real = _rows(count)
    voxel = tl.load(voxels + row, real, -1)
    kept = voxel >= 0
    for axis in tl.static_range(3):
        offset = tl.load(points + 3 * row + axis, kept, 0.0) - tl.load(origins + 3 * voxel + axis, kept, 0.0)
        tl.atomic_add(sums + 4 * voxel + axis, _fixed(offset), kept, sem="relaxed")
    tl.atomic_add(sums + 4 * voxel + 3, kept.to(tl.int64), kept, sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def _add_products(points, count, voxels, centres, sums):
    row, real = _rows(count)
    voxel = tl.load(voxels + row, real, 0).to(tl.int64)
    for i in tl.static_range(3):
        first = tl.load(points + 3 * row + i, real, 0.0) - tl.load(centres + 3 * voxel + i, real, 0.0)
        for j in tl.static_range(i, 3):
            second = tl.load(points + 3 * row + j, real, 0.0) - tl.load(centres + 3 * voxel + j, real, 0.0)
            tl.atomic_add(sums + 9 * voxel + 3 * i + j, _fixed(first * second), real, sem="relaxed")


@triton.jit(do_not_specialize=["count", "across", "side"])
def _place_in_blocks(points, count, grid, places, within, across, side):
    """`grid` is the corner's x and y, cells in a metre, and layers in a metre."""
    row, real = _rows(count)
    x, y, _ = _xyz(points, row, real)
    i = ((x - tl.load(grid)) * tl.load(grid + 2)).to(tl.int64)
    j = ((y - tl.load(grid + 1)) * tl.load(grid + 2)).to(tl.int64)
    tl.store(places + row, j // side * across + i // side, real)
    tl.store(within + row, j % side * side + i % side, real)


@triton.jit(do_not_specialize=["count", "top", "standing"])
def _fill_cells(points, count, grid, cells, layers, sums, top, standing):
    row, real = _rows(count)
    x, y, height = _xyz(points, row, real)
    cell = tl.load(cells + row, real, 0)
    layer = tl.minimum(tl.maximum(height * tl.load(grid + 3) + 0.5, 0.0).to(tl.int64), top)
    one = tl.full((_BLOCK,), 1, tl.int64)
    tl.atomic_or(layers + cell, one << layer, real, sem="relaxed")
    stands = real & ((one << layer & standing) != 0)
    tl.atomic_add(sums + 4 * cell, _fixed(x - tl.load(grid)), stands, sem="relaxed")
    tl.atomic_add(sums + 4 * cell + 1, _fixed(y - tl.load(grid + 1)), stands, sem="relaxed")
    tl.atomic_add(sums + 4 * cell + 2, one * _FIXED, stands, sem="relaxed")
    tl.atomic_max(sums + 4 * cell + 3, _fixed(height), stands, sem="relaxed")
