"""Sparse convolution as an implicit matrix product over a neighbour table, accumulated in float32.

Channel and offset counts are run-time arguments, so a whole network shares a handful of compiled tile shapes. No tile
shape depends on the number of rows.
"""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.nn.functional import pad

from pointscene_core.ops.adjoint import Convolution
from pointscene_core.ops.gpu.launch import launch
from pointscene_core.ops.gpu.norm import batch_norm
from pointscene_core.ops.pyramid import KernelMap

__all__ = ["batch_norm", "convolve", "infer", "pool"]

STAGES = 5  # the table is read two steps ahead of the features, and they two ahead of the product
GRADIENT_PROGRAMS = 1024  # fills the largest GPU a few times over


def convolve(features: Tensor, weight: Tensor, kernel_map: KernelMap) -> Tensor:
    return Convolution.apply(*_aligned(features, weight), kernel_map, _multiply, _weight_gradient)


def infer(
    features: Tensor, weight: Tensor, kernel_map: KernelMap, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool
) -> Tensor:
    features, weight = _aligned(features, weight.to(features.dtype))
    return _multiply(features.contiguous(), weight.contiguous(), kernel_map, norm, residual, relu)


def _aligned(features: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Only rows of a multiple of 16 channels are copied asynchronously, in whole vectors."""
    spare = -features.shape[1] % 16
    return (pad(features, (0, spare)), pad(weight, (0, 0, 0, spare))) if spare else (features, weight)


def _on_tensor_cores(features: Tensor) -> bool:
    """Float32 is multiplied exactly, and Triton uses no tensor cores before Ampere."""
    old = features.is_cuda and torch.cuda.get_device_capability(features.device) < (8, 0)
    return features.dtype != torch.float32 and not old


def _tile(features: Tensor, outputs: int) -> tuple[int, int, int]:
    """Rows, input channels and output channels of a tile: the widest that wastes little and fits the registers."""
    if not _on_tensor_cores(features):
        return 64, 16, 32
    width = 32 if outputs <= 32 else 64 if -outputs % 128 > 32 else 128
    return 128, 32 if -features.shape[1] % 64 >= 32 else 64, width


def _multiply(
    features: Tensor,
    weight: Tensor,
    kernel_map: KernelMap,
    norm: nn.BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    (offsets, inputs, outputs), rows = weight.shape, kernel_map.table.shape[1]
    result = features.new_empty(rows, outputs)
    height, depth, width = _tile(features, outputs)
    if norm is not None and kernel_map.target.stride >= 4:  # one room's coarse levels have few rows to share out
        height, width = 64, min(width, 64)
    statistics: tuple[Tensor | float | None, ...] = (None, None, None, None, 0.0)
    if norm is not None:
        statistics = (norm.running_mean, norm.running_var, norm.weight, norm.bias, norm.eps)
    launch(
        _convolve, (triton.cdiv(rows, height) * triton.cdiv(outputs, width),),
        features, weight, kernel_map.table, kernel_map.target.count, result, rows, offsets, inputs, outputs,
        *statistics, result if residual is None else residual.to(result.dtype).contiguous(),
        int(residual is not None), int(relu), height, depth, width,
        num_warps=8 if width == 128 else 4, num_stages=STAGES,
    )  # fmt: skip
    return result


@triton.jit(do_not_specialize=["count", "rows", "offsets", "has_residual", "relu"])
def _convolve(
    features, weight, table, count, result, rows, offsets, inputs, outputs,
    mean, variance, gain, bias, eps, residual, has_residual, relu,
    HEIGHT: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    columns, chunks = tl.cdiv(outputs, WIDTH), tl.cdiv(inputs, DEPTH)
    top = tl.program_id(0) // columns * HEIGHT
    row = top + tl.arange(0, HEIGHT)
    column = tl.program_id(0) % columns * WIDTH + tl.arange(0, WIDTH)
    wanted = column < outputs
    sites = tl.load(count).to(tl.int32)
    total = tl.zeros((HEIGHT, WIDTH), tl.float32)
    for step in range(tl.where(top < sites, offsets * chunks, 0)):
        offset = step // chunks
        channel = step % chunks * DEPTH + tl.arange(0, DEPTH)
        source = tl.load(table + offset.to(tl.int64) * rows + row, row < sites, -1)[:, None]
        present = (source >= 0) & (channel < inputs)[None, :]
        gathered = tl.load(features + source.to(tl.int64) * inputs + channel[None, :], present, 0.0)
        matrix = weight + (offset * inputs + channel)[:, None] * outputs + column[None, :]
        matrix = tl.load(matrix, (channel < inputs)[:, None] & wanted[None, :], 0.0)
        total = tl.dot(gathered, matrix, total, input_precision="ieee")

    place = row.to(tl.int64)[:, None] * outputs + column[None, :]
    if mean is not None:
        scale = tl.load(gain + column, wanted, 0.0) * tl.rsqrt(tl.load(variance + column, wanted, 1.0) + eps)
        shift = tl.load(bias + column, wanted, 0.0) - tl.load(mean + column, wanted, 0.0) * scale
        occupied = (row < sites)[:, None]
        total = total * scale[None, :] + shift[None, :]
        total += tl.load(residual + place, occupied & wanted[None, :] & (has_residual != 0), 0.0)
        total = tl.where(~occupied | ((relu != 0) & (total < 0)), 0.0, total)
    tl.store(result + place, total, (row < rows)[:, None] & wanted[None, :])


def _weight_gradient(features: Tensor, gradient: Tensor, kernel_map: KernelMap) -> Tensor:
    """Float32 [offsets, in, out]. Shares of the rows are summed apart and then added, so the result is repeatable."""
    if kernel_map.target.stride < kernel_map.source.stride:  # the coarse level's table is shorter and fuller
        return _weight_gradient(gradient, features, kernel_map.reversed()).mT.contiguous()
    (offsets, rows), inputs, outputs = kernel_map.table.shape, features.shape[1], gradient.shape[1]
    height, depth, width = _tile(features, outputs)
    tiles = offsets * triton.cdiv(inputs, depth) * triton.cdiv(outputs, width)
    shares = max(1, min(GRADIENT_PROGRAMS // tiles, rows // 512))
    parts = features.new_empty(shares, offsets, inputs, outputs, dtype=torch.float32)
    launch(
        _correlate, (tiles, shares),
        features, gradient, kernel_map.table, kernel_map.target.count, parts, rows, offsets, inputs, outputs,
        height // 2, depth, width, num_stages=STAGES,
    )  # fmt: skip
    return parts.sum(0)


@triton.jit(do_not_specialize=["count", "rows", "offsets"])
def _correlate(
    features, gradient, table, count, parts, rows, offsets, inputs, outputs,
    HEIGHT: tl.constexpr, DEPTH: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    tile, share = tl.program_id(0), tl.program_id(1)
    columns, chunks = tl.cdiv(outputs, WIDTH), tl.cdiv(inputs, DEPTH)
    offset = tile // (columns * chunks)
    channel = tile // columns % chunks * DEPTH + tl.arange(0, DEPTH)
    column = tile % columns * WIDTH + tl.arange(0, WIDTH)
    read, wanted = channel < inputs, (column < outputs)[None, :]
    table += offset.to(tl.int64) * rows
    sites = tl.load(count).to(tl.int32)
    total = tl.zeros((DEPTH, WIDTH), tl.float32)
    # Shares interleave, so all programs move through the rows together and find them in the cache.
    for top in range(share * HEIGHT, sites, tl.num_programs(1) * HEIGHT):
        row = top + tl.arange(0, HEIGHT)
        source = tl.load(table + row, row < sites, -1)[:, None]
        left = tl.load(features + source.to(tl.int64) * inputs + channel[None, :], (source >= 0) & read[None, :], 0.0)
        right = tl.load(gradient + row.to(tl.int64)[:, None] * outputs + column[None, :], (source >= 0) & wanted, 0.0)
        total = tl.dot(tl.trans(left), right, total, input_precision="ieee")
    place = ((share * offsets + offset) * inputs + channel)[:, None] * outputs + column[None, :]
    tl.store(parts + place, total, read[:, None] & wanted)


def pool(features: Tensor, children: Tensor) -> Tensor:
    rows, channels = children.shape[1], features.shape[1]
    means = features.new_empty(rows, channels)
    launch(
        _pool,
        (triton.cdiv(rows, 32), triton.cdiv(channels, 32)),
        features.contiguous(),
        children,
        means,
        rows,
        channels,
    )
    return means


@triton.jit(do_not_specialize=["rows"])
def _pool(features, children, means, rows, channels):
    row = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    channel = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    total, occupied = tl.zeros((32, 32), tl.float32), tl.zeros((32, 1), tl.float32)
    for octant in tl.static_range(8):
        child = tl.load(children + octant * rows + row, row < rows, -1)
        at = features + child.to(tl.int64) * channels + channel
        total += tl.load(at, (child >= 0) & (channel < channels), 0.0).to(tl.float32)
        occupied += tl.where(child >= 0, 1.0, 0.0)
    place = row.to(tl.int64) * channels + channel
    tl.store(means + place, total / tl.maximum(occupied, 1.0), (row < rows) & (channel < channels))
