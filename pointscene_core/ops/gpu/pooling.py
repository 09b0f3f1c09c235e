"""Training-time BatchNorm, ReLU and max-pooling over each centre's neighbours, in one pass each way.

The norm and the ReLU are monotonic, so they can follow the pooling. Only the batch's moments need every value.
"""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from pointscene_core.ops.gpu.launch import launch

_HEIGHT, _WIDTH = tl.constexpr(32), tl.constexpr(32)


def norm_relu_max(features: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    extreme, mean, square = _Pool.apply(features.contiguous(), norm.weight.detach())
    variance, size = (square - mean.square()).clamp(min=0), features.shape[0] * features.shape[1]
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (size / max(size - 1, 1)), norm.momentum)
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return torch.addcmul(norm.bias - mean * scale, extreme, scale).relu().to(features.dtype)


class _Pool(torch.autograd.Function):
    """features [n, k, C] -> the value [n, C] that each channel's `gain` ranks highest; the mean and mean square [C]."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, gain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, k, channels = features.shape
        down = triton.cdiv(rows, _HEIGHT.value)
        ctx.grid = (down * triton.cdiv(channels, _WIDTH.value),)
        extreme, winner = features.new_empty(rows, channels), features.new_empty(rows, channels, dtype=torch.int16)
        parts = features.new_empty(down, 2, channels, dtype=torch.float32)
        launch(_pool_extremes, ctx.grid, features, gain, extreme, winner, parts, rows, k, channels)
        ctx.save_for_backward(features, winner)
        mean, square = parts.sum(0) / (rows * k)
        return extreme, mean.clone(), square.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        features, winner = ctx.saved_tensors
        of_features = torch.empty_like(features)
        slopes = (gradient.contiguous() for gradient in gradients)
        launch(_spread_extremes, ctx.grid, features, winner, *slopes, of_features, *features.shape)
        return of_features, None


@triton.jit
def _place(rows, channels):
    across = tl.cdiv(channels, _WIDTH)
    row = (tl.program_id(0) // across * _HEIGHT + tl.arange(0, _HEIGHT)[:, None]).to(tl.int64)
    channel = tl.program_id(0) % across * _WIDTH + tl.arange(0, _WIDTH)[None, :]
    return row, channel, (row < rows) & (channel < channels)


@triton.jit(do_not_specialize=["rows", "k"])
def _pool_extremes(features, gain, extreme, winner, parts, rows, k, channels):
    row, channel, real = _place(rows, channels)
    sign = tl.where(tl.load(gain + channel, channel < channels, 0.0) < 0, -1.0, 1.0)
    best, chosen = tl.full((_HEIGHT, _WIDTH), -float("inf"), tl.float32), tl.zeros((_HEIGHT, _WIDTH), tl.int32)
    plain, squares = tl.zeros((_HEIGHT, _WIDTH), tl.float32), tl.zeros((_HEIGHT, _WIDTH), tl.float32)
    for neighbour in tl.range(k, loop_unroll_factor=4):
        value = tl.load(features + (row * k + neighbour) * channels + channel, real, 0.0).to(tl.float32)
        chosen = tl.where(sign * value > best, neighbour, chosen)
        best = tl.maximum(best, sign * value)
        plain += value
        squares += value * value
    tl.store(extreme + row * channels + channel, sign * best, real)
    tl.store(winner + row * channels + channel, chosen, real)
    parts += tl.program_id(0) // tl.cdiv(channels, _WIDTH) * 2 * channels + channel
    tl.store(parts, tl.sum(plain, 0, keep_dims=True), channel < channels)
    tl.store(parts + channels, tl.sum(squares, 0, keep_dims=True), channel < channels)


@triton.jit(do_not_specialize=["rows", "k"])
def _spread_extremes(features, winner, of_extreme, of_mean, of_square, of_features, rows, k, channels):
    row, channel, real = _place(rows, channels)
    size = rows.to(tl.float32) * k
    constant = tl.load(of_mean + channel, channel < channels, 0.0) / size
    factor = 2 * tl.load(of_square + channel, channel < channels, 0.0) / size
    chosen = tl.load(winner + row * channels + channel, real, 0)
    slope = tl.load(of_extreme + row * channels + channel, real, 0.0).to(tl.float32)
    for neighbour in tl.range(k, loop_unroll_factor=4):
        place = (row * k + neighbour) * channels + channel
        value = tl.load(features + place, real, 0.0).to(tl.float32)
        tl.store(of_features + place, constant + factor * value + tl.where(chosen == neighbour, slope, 0.0), real)
