"""Scaled dot-product attention on [B, heads, n, width], for inference on the CPU."""

from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.tiles import TILE_ROWS, add_products, paired, round_to_pairs, same_rows, scratch, widened
from pointscene_core.ops.cpu.vectors import LANES, add_scaled, dot

_BLOCK = 2 * TILE_ROWS
_FAINTEST = np.float32(-60)  # powers of two under the highest weight: fainter ones would give slow, denormal products
_WORTH_A_THREAD = 200_000  # logits


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """To all keys, in bfloat16, on a CPU that has its instructions."""
    batch, heads, count, width = queries.shape
    q = widened(_scaled(queries)).flatten(0, 1).numpy()
    k = paired(widened(widened(keys).mT)).flatten(0, 1).numpy()
    v = paired(widened(widened(values).mT).mT if keys.shape[2] % LANES else widened(values)).flatten(0, 1).numpy()
    found = torch.zeros(len(q), count + _BLOCK, q.shape[2])

    def work(start: int, stop: int) -> None:
        logits, weights = scratch(_BLOCK, k.shape[2]), scratch(_BLOCK, k.shape[2] // 2, torch.int32)
        _attend(q, k, v, keys.shape[2], logits, weights, same_rows(_BLOCK), found.numpy(), start, stop)

    in_parallel(work, len(q), _WORTH_A_THREAD // (count * k.shape[2]) + 1)
    return found[:, :count, :width].unflatten(0, (batch, heads))


def attend_within(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
    """To the keys that are `allowed` [B, Q, K]. A mask holds a few keys in a hundred, and only those are visited."""
    q, k, v = (widened(t.transpose(1, 2).float()).numpy() for t in (_scaled(queries), keys, values))
    found = torch.zeros(q.shape)
    for room in zip(q, k, v, allowed.contiguous().numpy(), found.numpy(), strict=True):
        in_parallel(partial(_attend_within, *room), q.shape[1], least=32)
    return found[..., : queries.shape[-1]].transpose(1, 2)


def _scaled(queries: Tensor) -> Tensor:
    """So that logits are powers of two."""
    return queries * (queries.shape[-1] ** -0.5 / np.log(2))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _softmax(logits: np.ndarray) -> None:
    """In place and in base two. A polynomial, right to four parts in a million, vectorises where `exp2` does not."""
    bits, top = logits.view(np.int32), np.int32(-(2**31))
    for k in range(len(bits)):  # integers that are in the floats' order, since a maximum of floats does not vectorise
        top = max(top, np.int32(bits[k] ^ (bits[k] >> 31 & 0x7FFFFFFF)))
    highest, total = np.int32(top ^ (top >> 31 & 0x7FFFFFFF)).view(np.float32), np.float32(0)
    for k in range(len(logits)):
        power = logits[k] - highest if logits[k] - highest > _FAINTEST else _FAINTEST
        whole = np.floor(power)
        x = power - whole
        series = np.float32(0.24144276) + x * (np.float32(0.05201146) + x * np.float32(0.01353417))
        scale = np.int32(np.int32(whole) + 127 << 23).view(np.float32)
        logits[k] = scale * (np.float32(1.0000026) + x * (np.float32(0.69300383) + x * series))
        total += logits[k]
    share = np.float32(1) / total
    for k in range(len(logits)):
        logits[k] *= share


@njit(cache=True, nogil=True)
def _attend(
    queries: np.ndarray, keys: np.ndarray, values: np.ndarray, count: int, logits: np.ndarray, weights: np.ndarray,
    pairs: np.ndarray, found: np.ndarray, start: int, stop: int,
) -> None:  # fmt: skip
    """For each head: `queries` [n, width], and the paired matrices of `count` keys and values, padded with zeros."""
    rounded = np.zeros((_BLOCK, keys.shape[1]), np.int32)
    for head in range(start, stop):
        for top in range(0, queries.shape[1], _BLOCK):
            block = queries[head][top : top + _BLOCK]
            round_to_pairs(block, np.float32(-np.inf), rounded)
            logits[:] = 0
            add_products(logits, rounded, keys[head], pairs, len(block))
            for row in range(len(block)):
                _softmax(logits[row][:count])
            round_to_pairs(logits, np.float32(0), weights)
            add_products(found[head][top:], weights, values[head], pairs, len(block))


@njit(cache=True, nogil=True, error_model="numpy")
def _attend_within(
    queries: np.ndarray, keys: np.ndarray, values: np.ndarray, allowed: np.ndarray, out: np.ndarray,
    start: int, stop: int,
) -> None:  # fmt: skip
    """The first three and `out`, which starts as zeros, are [n, heads, width]."""
    count, heads, width = keys.shape
    rows, weights = np.empty(count + 1, np.int64), np.empty((heads, count), np.float32)
    for query in range(start, stop):
        used, own = 0, query * heads * width
        for key in range(count):
            rows[used] = key * heads * width
            used += allowed[query, key]
        for n in range(used):
            for head in range(heads):
                logit = np.float32(0)
                for lane in range(head * width, (head + 1) * width, LANES):
                    logit += dot(queries, own + lane, keys, rows[n] + lane)
                weights[head, n] = logit
        for head in range(heads):
            _softmax(weights[head][:used])
        for n in range(used):
            for head in range(heads):
                for lane in range(head * width, (head + 1) * width, LANES):
                    add_scaled(out, own + lane, values, rows[n] + lane, weights[head, n])
