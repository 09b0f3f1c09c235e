"""Exact farthest-point sampling.

Each pick waits for the last, so the time goes into one block's pass over the points. A small cloud stays in that
block's registers. A large one is sampled in rounds: groups of points, in parallel, catch up with the picks so far and
nominate their farthest; then one block samples among the nominees for as long as no other point could beat them.
Gaps only shrink, so the result is that of the plain algorithm.

Gaps (squared distances to the sample) are compared as the bits of their floats, which keeps their order and lets a
warp reduce them in one instruction.
"""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointscene_core.ops.gpu.launch import launch

IN_REGISTERS = 4096  # the largest cloud sampled without rounds
GROUPS = 64
NOMINEES = 16  # of each group

_LOWEST = tl.constexpr(-(2**31) + 1)
_HIGHEST = tl.constexpr(2**31 - 1)


def farthest_points(xyz: Tensor, gaps: Tensor, count: int) -> Tensor:
    batch, size = gaps.shape
    gaps = gaps.view(torch.int32)
    picks = torch.zeros(batch, count, dtype=torch.long, device=xyz.device)
    if size <= IN_REGISTERS:
        block = max(256, triton.next_power_of_2(size))
        launch(_sample_all, (batch,), xyz, gaps, picks, size, count, block, num_warps=min(8, block // 256))
        return picks

    # progress[b] = (picks that the gaps reflect, picks made)
    progress = torch.arange(2, dtype=torch.int32, device=xyz.device).repeat(batch, 1)
    nominees = gaps.new_empty(batch, GROUPS * NOMINEES)
    shared = (xyz, gaps, picks, progress, nominees, size, count, GROUPS, NOMINEES)
    block = triton.next_power_of_2(triton.cdiv(size, GROUPS))
    for _ in range(_rounds(size, count)):
        launch(_nominate_in_parallel, (GROUPS, batch), *shared, block, num_warps=max(1, min(4, block // 128)))
        launch(_sample_nominees, (batch,), *shared)
    launch(_finish, (batch,), *shared, block)
    return picks


def _rounds(size: int, count: int) -> int:
    """Enough for a scan, with a margin: a round grows the sample by a factor that rises with the nominated share."""
    return 6 + math.ceil(1.2 * math.log(count + 1) * math.sqrt(size / (GROUPS * NOMINEES)))


@triton.jit
def _coordinates(xyz, index, mask):
    at = xyz + 3 * index
    return tl.load(at, mask, 0.0), tl.load(at + 1, mask, 0.0), tl.load(at + 2, mask, 0.0)


@triton.jit
def _gap_bits(dx, dy, dz):
    return (dx * dx + dy * dy + dz * dz).to(tl.int32, bitcast=True)


@triton.jit
def _farthest(gap, index):
    widest = tl.max(gap, 0)
    return widest, tl.min(tl.where(gap == widest, index, _HIGHEST), 0)


@triton.jit
def _sample(xyz, picks, index, gap, real, done, count, rival_gap, rival):
    """Extend picks[:done] from the points at index, until the best point outside them, the rival, might win."""
    x, y, z = _coordinates(xyz, index, real)
    widest, pick = _farthest(gap, index)
    while (done < count) & ((widest > rival_gap) | ((widest == rival_gap) & (pick <= rival))):
        tl.store(picks + done, pick)
        done += 1
        at = xyz + 3 * pick
        gap = tl.minimum(gap, _gap_bits(x - tl.load(at), y - tl.load(at + 1), z - tl.load(at + 2)))
        widest, pick = _farthest(gap, index)
    return done


@triton.jit(do_not_specialize=["size", "count"])
def _sample_all(xyz, gaps, picks, size, count, BLOCK: tl.constexpr):
    room = tl.program_id(0)
    index = tl.arange(0, BLOCK)
    xyz += room * size * 3
    x, y, z = _coordinates(xyz, index, index < size)
    gap = tl.load(gaps + room * size + index, index < size, _LOWEST)
    gap = tl.minimum(gap, _gap_bits(x - tl.load(xyz), y - tl.load(xyz + 1), z - tl.load(xyz + 2)))
    _sample(xyz, picks + room * count, index, gap, index < size, tl.full((), 1, tl.int32), count, _LOWEST, 0)


@triton.jit
def _nominate(
    xyz, gaps, picks, progress, nominees, size, count, room, group,
    GROUPS: tl.constexpr, NOMINEES: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Bring one group's gaps up to date, and list its farthest points, best first."""
    done = tl.load(progress + 2 * room + 1)
    if done < count:
        xyz += room * size * 3
        # A group takes one point of every run of GROUPS, at a shifting place, so that no scan order aligns with it.
        run = tl.arange(0, BLOCK)
        index = run * GROUPS + (group + (run * 40503 >> 10)) % GROUPS
        x, y, z = _coordinates(xyz, index, index < size)
        gap = tl.load(gaps + room * size + index, index < size, _LOWEST)
        for start in range(tl.load(progress + 2 * room), done, 8):
            for step in tl.static_range(8):
                at = xyz + 3 * tl.load(picks + room * count + tl.minimum(start + step, done - 1))
                gap = tl.minimum(gap, _gap_bits(x - tl.load(at), y - tl.load(at + 1), z - tl.load(at + 2)))
        tl.store(gaps + room * size + index, gap, index < size)
        for place in range(NOMINEES):
            _, nominee = _farthest(gap, index)
            tl.store(nominees + (room * GROUPS + group) * NOMINEES + place, nominee)
            gap = tl.where(index == nominee, _LOWEST, gap)


@triton.jit
def _elect(xyz, gaps, picks, progress, nominees, size, count, room, GROUPS: tl.constexpr, NOMINEES: tl.constexpr):
    """Sample among the nominees. Every other point ranks below its group's last nominee, so at least one is picked."""
    done = tl.load(progress + 2 * room + 1)
    if done < count:
        place = tl.arange(0, GROUPS * NOMINEES)
        index = tl.load(nominees + room * GROUPS * NOMINEES + place)
        gap = tl.load(gaps + room * size + index, index < size, _LOWEST)
        rival_gap, rival = _farthest(tl.where(place % NOMINEES == NOMINEES - 1, gap, _LOWEST), index)
        xyz += room * size * 3
        now = _sample(xyz, picks + room * count, index, gap, index < size, done, count, rival_gap, rival)
        tl.debug_barrier()
        tl.store(progress + 2 * room, done)
        tl.store(progress + 2 * room + 1, now)


@triton.jit(do_not_specialize=["size", "count"])
def _nominate_in_parallel(
    xyz, gaps, picks, progress, nominees, size, count, GROUPS: tl.constexpr, NOMINEES: tl.constexpr, BLOCK: tl.constexpr
):
    group, room = tl.program_id(0), tl.program_id(1)
    _nominate(xyz, gaps, picks, progress, nominees, size, count, room, group, GROUPS, NOMINEES, BLOCK)


@triton.jit(do_not_specialize=["size", "count"])
def _sample_nominees(xyz, gaps, picks, progress, nominees, size, count, GROUPS: tl.constexpr, NOMINEES: tl.constexpr):
    _elect(xyz, gaps, picks, progress, nominees, size, count, tl.program_id(0), GROUPS, NOMINEES)


@triton.jit(do_not_specialize=["size", "count"])
def _finish(
    xyz, gaps, picks, progress, nominees, size, count, GROUPS: tl.constexpr, NOMINEES: tl.constexpr, BLOCK: tl.constexpr
):
    """A graph holds a fixed number of rounds. Should a cloud need more, one block runs them."""
    room = tl.program_id(0)
    left = count - tl.load(progress + 2 * room + 1)
    while left > 0:
        for group in range(GROUPS):
            _nominate(xyz, gaps, picks, progress, nominees, size, count, room, group, GROUPS, NOMINEES, BLOCK)
        tl.debug_barrier()
        _elect(xyz, gaps, picks, progress, nominees, size, count, room, GROUPS, NOMINEES)
        tl.debug_barrier()
        left = tl.minimum(left - 1, count - tl.load(progress + 2 * room + 1))
