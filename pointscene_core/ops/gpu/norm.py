"""Training-time BatchNorm over the valid rows, fused with the residual addition and the ReLU.

Each direction reads the rows twice: once for two sums a channel, once to apply them. Values are summed relative to the
first row, so a large mean does not cancel the variance's digits.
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
from pointscene_core.ops.pyramid import Level

SUMMING_PROGRAMS = 1024

_HEIGHT, _WIDTH = tl.constexpr(64), tl.constexpr(32)


def batch_norm(features: Tensor, level: Level, norm: nn.BatchNorm1d, residual: Tensor | None, relu: bool) -> Tensor:
    residual = None if residual is None else residual.to(features.dtype).contiguous()
    return _BatchNorm.apply(features.contiguous(), norm.weight, norm.bias, residual, level.count, norm, int(relu))


def norm_relu(features: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    count = features.new_full((1,), len(features), dtype=torch.long)
    return _BatchNorm.apply(features.contiguous(), norm.weight, norm.bias, None, count, norm, 1)


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        gain: Tensor,
        bias: Tensor,
        residual: Tensor | None,
        count: Tensor,
        norm: nn.BatchNorm1d,
        relu: int,
    ) -> Tensor:
        (rows, channels), (tiles, summing) = features.shape, _grids(features)
        parts = features.new_empty(summing[1], 2, channels, dtype=torch.float32)
        launch(_sum_values, summing, features, parts, count, channels)
        result, moments = torch.empty_like(features), parts.new_zeros(2, channels)
        ctx.has_residual, ctx.relu = int(residual is not None), relu
        launch(
            _normalise, tiles,
            features, parts.sum(0), gain, bias, features if residual is None else residual, result, moments,
            norm.running_mean, norm.running_var, count, rows, channels, norm.eps, norm.momentum, ctx.has_residual, relu,
        )  # fmt: skip
        ctx.save_for_backward(features, result, gain, moments, count)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, result, gain, moments, count = ctx.saved_tensors
        (rows, channels), (tiles, summing) = features.shape, _grids(features)
        shared = (features, result, gradient.contiguous(), moments, count, channels, ctx.relu)
        parts = features.new_empty(summing[1], 2, channels, dtype=torch.float32)
        launch(_sum_gradients, summing, *shared, parts)
        sums, of_features = parts.sum(0), torch.empty_like(features)
        of_residual = torch.empty_like(features) if ctx.has_residual else of_features
        launch(_propagate, tiles, *shared, sums, gain, of_features, of_residual, rows, ctx.has_residual)
        return of_features, sums[1], sums[0], of_residual if ctx.has_residual else None, None, None, None


def _grids(features: Tensor) -> tuple[tuple[int], tuple[int, int]]:
    """One program a tile; and (column of tiles, share of its rows) for the sums."""
    down, across = triton.cdiv(len(features), _HEIGHT.value), triton.cdiv(features.shape[1], _WIDTH.value)
    return (down * across,), (across, min(SUMMING_PROGRAMS // across, triton.cdiv(down, 4)))


@triton.jit
def _tile(top, channel, channels, sites):
    """Where a tile's elements lie, and which belong to one of the first `sites` rows."""
    row = top + tl.arange(0, _HEIGHT)[:, None]
    return row.to(tl.int64) * channels + channel[None, :], (row < sites) & (channel < channels)[None, :]


@triton.jit
def _own_tile(channels):
    across = tl.cdiv(channels, _WIDTH)
    return tl.program_id(0) // across * _HEIGHT, tl.program_id(0) % across * _WIDTH + tl.arange(0, _WIDTH)


@triton.jit
def _load_pair(pair, channel, channels):
    real = channel < channels
    return tl.load(pair + channel, real, 0.0), tl.load(pair + channels + channel, real, 0.0)


@triton.jit
def _store_pair(pair, channel, channels, first, second):
    tl.store(pair + channel, first, channel < channels)
    tl.store(pair + channels + channel, second, channel < channels)


@triton.jit(do_not_specialize=["count"])
def _sum_values(features, parts, count, channels):
    share, sites = tl.program_id(1), tl.load(count).to(tl.int32)
    channel = tl.program_id(0) * _WIDTH + tl.arange(0, _WIDTH)
    origin = tl.load(features + channel, (channel < channels) & (sites > 0), 0.0).to(tl.float32)
    plain, squares = tl.zeros((_HEIGHT, _WIDTH), tl.float32), tl.zeros((_HEIGHT, _WIDTH), tl.float32)
    for top in range(share * _HEIGHT, sites, tl.num_programs(1) * _HEIGHT):
        place, valid = _tile(top, channel, channels, sites)
        value = tl.where(valid, tl.load(features + place, valid, 0.0).to(tl.float32) - origin[None, :], 0.0)
        plain += value
        squares += value * value
    _store_pair(parts + share * 2 * channels, channel, channels, tl.sum(plain, 0), tl.sum(squares, 0))


@triton.jit(do_not_specialize=["count", "rows", "has_residual", "relu"])
def _normalise(
    features, sums, gain, bias, residual, result, moments, running_mean, running_variance,
    count, rows, channels, eps, momentum, has_residual, relu,
):  # fmt: skip
    top, channel = _own_tile(channels)
    real, sites = channel < channels, tl.load(count).to(tl.int32)
    size = tl.maximum(sites, 1).to(tl.float32)
    plain, squares = _load_pair(sums, channel, channels)
    spread = squares / size - (plain / size) * (plain / size)
    variance = tl.where(spread < 0, 0.0, spread)
    mean = tl.load(features + channel, real & (sites > 0), 0.0).to(tl.float32) + plain / size
    sharpness = tl.rsqrt(variance + eps)

    place, valid = _tile(top, channel, channels, sites)
    value = tl.load(features + place, valid, 0.0).to(tl.float32) - mean[None, :]
    value *= (sharpness * tl.load(gain + channel, real, 0.0))[None, :]
    value += tl.load(bias + channel, real, 0.0)[None, :] + tl.load(residual + place, valid & (has_residual != 0), 0.0)
    _, inside = _tile(top, channel, channels, rows)
    tl.store(result + place, tl.where(~valid | ((relu != 0) & (value < 0)), 0.0, value), inside)

    if top == 0:
        _store_pair(moments, channel, channels, mean, sharpness)
        usable = real & (sites > 1) & (variance < float("inf"))
        old_mean, old_variance = tl.load(running_mean + channel, real), tl.load(running_variance + channel, real)
        unbiased = variance * size / tl.maximum(size - 1, 1.0)
        tl.debug_barrier()  # several threads read each channel before one writes it
        tl.store(running_mean + channel, old_mean + momentum * (mean - old_mean), usable)
        tl.store(running_variance + channel, old_variance + momentum * (unbiased - old_variance), usable)


@triton.jit
def _before_relu(features, result, gradient, place, valid, mean, sharpness, relu):
    """A tile's gradient ahead of the ReLU, and its normalised values."""
    passed = tl.load(result + place, valid & (relu != 0), 1.0) > 0
    slope = tl.where(passed, tl.load(gradient + place, valid, 0.0).to(tl.float32), 0.0)
    return slope, (tl.load(features + place, valid, 0.0).to(tl.float32) - mean[None, :]) * sharpness[None, :]


@triton.jit(do_not_specialize=["count", "relu"])
def _sum_gradients(features, result, gradient, moments, count, channels, relu, parts):
    share, sites = tl.program_id(1), tl.load(count).to(tl.int32)
    channel = tl.program_id(0) * _WIDTH + tl.arange(0, _WIDTH)
    mean, sharpness = _load_pair(moments, channel, channels)
    of_bias, of_gain = tl.zeros((_HEIGHT, _WIDTH), tl.float32), tl.zeros((_HEIGHT, _WIDTH), tl.float32)
    for top in range(share * _HEIGHT, sites, tl.num_programs(1) * _HEIGHT):
        place, valid = _tile(top, channel, channels, sites)
        slope, normalised = _before_relu(features, result, gradient, place, valid, mean, sharpness, relu)
        of_bias += slope
        of_gain += slope * normalised
    _store_pair(parts + share * 2 * channels, channel, channels, tl.sum(of_bias, 0), tl.sum(of_gain, 0))


@triton.jit(do_not_specialize=["count", "relu", "rows", "has_residual"])
def _propagate(
    features, result, gradient, moments, count, channels, relu, sums, gain, of_features, of_residual, rows, has_residual
):
    top, channel = _own_tile(channels)
    sites = tl.load(count).to(tl.int32)
    size = tl.maximum(sites, 1).to(tl.float32)
    mean, sharpness = _load_pair(moments, channel, channels)
    of_bias, of_gain = _load_pair(sums, channel, channels)
    place, valid = _tile(top, channel, channels, sites)
    slope, normalised = _before_relu(features, result, gradient, place, valid, mean, sharpness, relu)
    centred = slope - (of_bias / size)[None, :] - normalised * (of_gain / size)[None, :]
    scale = sharpness * tl.load(gain + channel, channel < channels, 0.0)
    _, inside = _tile(top, channel, channels, rows)
    tl.store(of_features + place, tl.where(valid, centred * scale[None, :], 0.0), inside)
    tl.store(of_residual + place, slope, inside & (has_residual != 0))
