"""Ball query, three nearest neighbours and gathering. ops/points.py states what they compute."""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

from pointscene_core.ops.gpu.launch import launch
from pointscene_core.ops.gpu.sampling import farthest_points

__all__ = ["ball_query", "blend", "farthest_points", "group", "three_nearest"]


def ball_query(xyz: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    batch, count = centres.shape[:2]
    # Chunks of 32 words of 32 points, stored [chunk, bit, axis, word] so that a warp reads adjacent floats.
    chunks = pad(xyz, (0, 0, 0, -xyz.shape[1] % 1024), value=torch.inf).view(batch, -1, 32, 32, 3)
    chunks = chunks.permute(0, 1, 3, 4, 2).contiguous()
    index = torch.empty(batch, count, k, dtype=torch.long, device=xyz.device)
    grid = (triton.cdiv(count, 8), batch)
    launch(_ball_query, grid, chunks, centres, index, chunks.shape[1], count, k, radius * radius, 8, num_warps=1)
    return index


@triton.jit(do_not_specialize=["chunk_count", "count", "k"])
def _ball_query(chunks, centres, index, chunk_count, count, k, radius_squared, CENTRES: tl.constexpr):
    """Matches are rare, so they are collected as bits, and only then ranked and written."""
    room = tl.program_id(1)
    centre = tl.program_id(0) * CENTRES + tl.arange(0, CENTRES)[:, None]
    real = centre < count
    centre += room * count
    x = tl.load(centres + 3 * centre, real, 0.0)
    y = tl.load(centres + 3 * centre + 1, real, 0.0)
    z = tl.load(centres + 3 * centre + 2, real, 0.0)
    index += centre.to(tl.int64) * k
    word = tl.arange(0, 32)[None, :]
    found = tl.where(real, 0, k)
    first = tl.full((CENTRES, 32), 2**31 - 1, tl.int32)
    for chunk in range(chunk_count):
        bits = tl.zeros((CENTRES, 32), tl.int32)
        for bit in tl.range(32, loop_unroll_factor=8):
            at = chunks + ((room * chunk_count + chunk) * 32 + bit) * 96 + word
            dx, dy, dz = x - tl.load(at), y - tl.load(at + 32), z - tl.load(at + 64)
            bits |= tl.where(dx * dx + dy * dy + dz * dz < radius_squared, 1 << bit, 0)
        matches = _count_bits(bits)
        slot = found + tl.cumsum(matches, 1) - matches
        found += tl.sum(matches, 1, keep_dims=True)
        for _ in range(tl.max(tl.minimum(matches, k - slot))):
            point = chunk * 1024 + word * 32 + _count_bits((bits & -bits) - 1)
            tl.store(index + slot, point, (bits != 0) & (slot < k))
            first = tl.where(bits != 0, tl.minimum(first, point), first)
            bits &= bits - 1
            slot += 1
    filler = tl.where(found > 0, tl.min(first, 1, keep_dims=True), 0)
    for start in range(0, k, 32):
        tl.store(index + start + word, filler, (start + word >= found) & (start + word < k))


@triton.jit
def _count_bits(bits):
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24


def three_nearest(known_xyz: Tensor, xyz: Tensor) -> tuple[Tensor, Tensor]:
    batch, count = xyz.shape[:2]
    distances, index = torch.empty_like(xyz), torch.empty_like(xyz, dtype=torch.long)
    launch(_three_nearest, (triton.cdiv(count, 16), batch), known_xyz, xyz, distances, index, known_xyz.shape[1], count)
    return distances, index


@triton.jit(do_not_specialize=["known_count", "count"])
def _three_nearest(known_xyz, xyz, distances, index, known_count, count):
    """Each lane keeps its own best three, as keys of (distance bits, index); the lanes are merged at the end."""
    room = tl.program_id(1)
    point = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    real = point < count
    place = 3 * (room * count + point)
    x, y, z = tl.load(xyz + place, real, 0.0), tl.load(xyz + place + 1, real, 0.0), tl.load(xyz + place + 2, real, 0.0)
    nothing = tl.full((16, 32), 0x7FFFFFFF << 32, tl.int64)
    best, second, third = nothing, nothing, nothing
    for start in range(0, known_count, 32):
        known = start + tl.arange(0, 32)[None, :]
        at = known_xyz + 3 * (room * known_count + tl.minimum(known, known_count - 1))
        dx, dy, dz = x - tl.load(at), y - tl.load(at + 1), z - tl.load(at + 2)
        bits = (dx * dx + dy * dy + dz * dz).to(tl.int32, bitcast=True)
        key = tl.where(known < known_count, bits.to(tl.int64) << 32 | known, nothing)
        third = tl.minimum(third, tl.maximum(second, key))
        second = tl.minimum(second, tl.maximum(best, key))
        best = tl.minimum(best, key)
    for rank in tl.static_range(3):
        winner = tl.min(best, 1, keep_dims=True)
        tl.store(distances + place + rank, tl.sqrt((winner >> 32).to(tl.int32).to(tl.float32, bitcast=True)), real)
        tl.store(index + place + rank, winner.to(tl.int32), real)
        won = best == winner
        best, second = tl.where(won, second, best), tl.where(won, third, second)


def group(features: Tensor, index: Tensor) -> Tensor:
    return _Gather.apply(features, index.flatten(1)[..., None], None).view(*index.shape, features.shape[-1])


def blend(features: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    return _Gather.apply(features, index, weights.contiguous())


class _Gather(torch.autograd.Function):
    """features [B, N, C], index [B, M, terms] and optional weights like it -> the sums [B, M, C]."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, index: Tensor, weights: Tensor | None) -> Tensor:
        index = index.contiguous()
        ctx.save_for_backward(index, weights)
        ctx.shape = features.shape
        sums = features.new_empty(*index.shape[:2], features.shape[2])
        _launch_gather(features.contiguous(), sums, index, weights, backward=False)
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        index, weights = ctx.saved_tensors
        total = gradient.new_zeros(ctx.shape, dtype=torch.float32)
        _launch_gather(total, gradient.contiguous(), index, weights, backward=True)
        return total.to(gradient.dtype), None, None


def _launch_gather(features: Tensor, sums: Tensor, index: Tensor, weights: Tensor | None, backward: bool) -> None:
    (batch, count, terms), (size, channels) = index.shape, features.shape[1:]
    width = 4 if channels <= 4 else 32
    rows = 2048 // width
    grid = (triton.cdiv(count, rows) * triton.cdiv(channels, width), batch)
    launch(_gather, grid, features, sums, index, weights, size, count, channels, terms, backward, rows, width)


@triton.jit(do_not_specialize=["size", "count"])
def _gather(
    features, sums, index, weights, size, count, channels,
    TERMS: tl.constexpr, BACKWARD: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr,
):  # fmt: skip
    """Fill sums from features or, backward, add sums into features."""
    room, columns = tl.program_id(1).to(tl.int64), tl.cdiv(channels, WIDTH)
    row = tl.program_id(0) // columns * ROWS + tl.arange(0, ROWS)
    channel = tl.program_id(0) % columns * WIDTH + tl.arange(0, WIDTH)[None, :]
    real = row < count
    inside = real[:, None] & (channel < channels)
    terms = (room * count + row) * TERMS
    sums += (room * count + row)[:, None] * channels + channel
    total = tl.load(sums, inside, 0.0).to(tl.float32) if BACKWARD else tl.zeros((ROWS, WIDTH), tl.float32)
    for term in tl.static_range(TERMS):
        source = tl.load(index + terms + term, real, 0)[:, None]
        usable = inside & (source >= 0) & (source < size)
        at = features + (room * size + source) * channels + channel
        weight = 1.0 if weights is None else tl.load(weights + terms + term, real, 0.0)[:, None]
        if BACKWARD:
            tl.atomic_add(at, total * weight, usable, sem="relaxed")
        else:
            total += tl.load(at, usable, 0.0).to(tl.float32) * weight
    if not BACKWARD:
        tl.store(sums, total, inside)
