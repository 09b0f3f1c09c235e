"""Linear assignment by shortest augmenting paths (Crouse 2016, Algorithm 1, which SciPy also follows)."""

# Triton reads a kernel's annotations itself, so only constants carry one.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointscene_core.ops.gpu.launch import launch


def assign(cost: Tensor, counts: Tensor) -> Tensor:
    """Finite cost [P, T, Q] and counts [P] of at most min(T, Q) -> long [P, T]."""
    problems, targets, queries = cost.shape
    chosen = torch.full((problems, targets), -1, device=cost.device)
    block = max(32, triton.next_power_of_2(queries))
    warps = min(8, triton.cdiv(block, 256))
    launch(_assign, (problems,), cost, counts.int().contiguous(), chosen, targets, queries, block, num_warps=warps)
    return chosen


@triton.jit
def _at(values, query, which):
    return tl.sum(tl.where(query == which, values, 0), 0)


@triton.jit(do_not_specialize=["targets", "queries"])
def _assign(cost, counts, chosen, targets, queries, BLOCK: tl.constexpr):
    """One program a problem, all its state in registers and indexed by query.

    A target's dual variable is not stored: its matched edge is tight, which gives it. Both loops end whatever the
    costs are, as the search closes a new query at every step and the way back visits them in reverse order.
    """
    problem = tl.program_id(0)
    cost += problem.to(tl.int64) * targets * queries
    query = tl.arange(0, BLOCK)
    real = query < queries
    dual = tl.zeros((BLOCK,), tl.float64)
    owner = tl.full((BLOCK,), -1, tl.int32)
    for newcomer in range(tl.load(counts + problem)):
        distance = tl.full((BLOCK,), float("inf"), tl.float64)
        previous = tl.full((BLOCK,), -1, tl.int32)
        unseen = real
        reach = tl.zeros((), tl.float64)
        last = tl.full((), -1, tl.int32)
        target = tl.zeros((), tl.int32) + newcomer
        while target >= 0:
            reduced = tl.load(cost + target * queries + query, real, 0.0).to(tl.float64) - dual
            through = reach + reduced - _at(reduced, query, last)
            shorter = unseen & (through < distance)
            distance = tl.where(shorter, through, distance)
            previous = tl.where(shorter, last, previous)
            reach = tl.min(tl.where(unseen, distance, float("inf")), 0)
            # Of the nearest queries a free one comes first: it ends the search.
            rank = tl.where(unseen & (distance == reach), tl.where(owner < 0, 0, 1), tl.where(unseen, 2, 3))
            last = tl.min(rank * BLOCK + query, 0) % BLOCK
            unseen &= query != last
            target = _at(owner, query, last)
        dual -= tl.where(real & ~unseen, reach - distance, 0.0)
        while last >= 0:
            before = _at(previous, query, last)
            owner = tl.where(query == last, tl.where(before >= 0, _at(owner, query, before), newcomer), owner)
            last = before
    tl.store(chosen + problem * targets + owner, query, owner >= 0)
