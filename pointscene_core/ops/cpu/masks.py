"""Work on queries' masks, on the CPU. A mask holds a few keys in a hundred, and only those are visited."""

from functools import partial

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import pad

from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.ops.cpu.vectors import LANES, add_scaled, dot

_NEGLIGIBLE = np.float32(16)  # under the highest logit: such a key weighs a ten-millionth


def attend_within(queries: Tensor, keys: Tensor, values: Tensor, allowed: Tensor) -> Tensor:
    """Scaled dot-product attention on [B, heads, n, width], over the keys that are `allowed` [B, Q, K]."""
    width = queries.shape[-1]
    filled = (pad(t, (0, -width % LANES)) if width % LANES else t for t in (queries * width**-0.5, keys, values))
    q, k, v = (t.transpose(1, 2).float().contiguous().numpy() for t in filled)
    found = torch.zeros(q.shape)
    for room in zip(q, k, v, allowed.contiguous().numpy(), found.numpy(), strict=True):
        in_parallel(partial(_attend, *room), q.shape[1], least=32)
    return found[..., :width].transpose(1, 2)


def occupancy(boxes: Tensor, positions: Tensor, inside: Tensor, cells: tuple[int, int, int]) -> Tensor:
    """Which `cells` [B, Q, x * y * z] of `boxes` [B, Q, 7] hold one of the `positions` [B, K, 3] `inside` [B, Q, K]."""
    filled = torch.zeros(*boxes.shape[:2], *cells)
    arrays = (t.detach().contiguous().numpy() for t in (boxes.float(), positions.float(), inside, filled))
    for one in zip(*arrays, strict=True):
        _fill(*one)
    return filled.flatten(2)


@njit(cache=True, nogil=True, error_model="numpy")
def _attend(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    allowed: np.ndarray,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """The first three and `out`, which starts as zeros, are [n, heads, width]. `queries` are scaled already."""
    count, heads, width = keys.shape
    rows, logits = np.empty(count + 1, np.int64), np.empty(count, np.float32)
    for query in range(start, stop):
        used = 0
        for key in range(count):
            rows[used] = key * heads * width
            used += allowed[query, key]
        for head in range(heads):
            own, highest, total = (query * heads + head) * width, np.float32(-np.inf), np.float32(0)
            for n in range(used):
                logit = np.float32(0)
                for lane in range(0, width, LANES):
                    logit += dot(queries, own + lane, keys, rows[n] + head * width + lane)
                logits[n], highest = logit, max(highest, logit)
            for n in range(used):
                if logits[n] > highest - _NEGLIGIBLE:
                    weight = np.exp(logits[n] - highest)
                    total += weight
                    for lane in range(0, width, LANES):
                        add_scaled(out, own + lane, values, rows[n] + head * width + lane, weight)
            for channel in range(width):
                out[query, head, channel] /= max(total, np.float32(1))


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(boxes: np.ndarray, positions: np.ndarray, inside: np.ndarray, filled: np.ndarray) -> None:
    for query in range(len(boxes)):
        box = boxes[query]
        cos, sin = np.cos(box[6]), np.sin(box[6])
        for key in range(len(positions)):
            if inside[query, key]:
                x, y, z = positions[key, 0] - box[0], positions[key, 1] - box[1], positions[key, 2] - box[2]
                i = _cell((cos * x + sin * y) / box[3], filled.shape[1])
                j = _cell((cos * y - sin * x) / box[4], filled.shape[2])
                filled[query, i, j, _cell(z / box[5], filled.shape[3])] = 1


@njit(cache=True, nogil=True, error_model="numpy")
def _cell(share: float, count: int) -> int:
    place = (share + 0.5) * count
    return int(min(place, count - 1)) if place > 0 else 0
