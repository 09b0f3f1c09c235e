"""Work on queries' masks, on the CPU. Their plain twins are in `models/doctr`."""

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import pad

from pointscene_core.ops.cpu.tiles import TILE_ROWS, add_products, same_rows, scratch, widened

_LOW_BITS = 0xFFFFFFFF


def attended(logits: Tensor, valid: Tensor, anchors: Tensor, positions: Tensor, reach: float) -> Tensor:
    """`KeyLevel.attended`, given the masks' `logits` [B, Q, K]."""
    allowed = torch.empty(logits.shape, dtype=torch.bool)
    arrays = (t.contiguous().numpy() for t in (logits, valid, anchors, positions.mT, allowed))
    for room in zip(*arrays, strict=True):
        _allow(np.float32(reach**2), *room)
    return allowed


def sums_inside(logits: Tensor, values: Tensor) -> Tensor:
    """The sums [B, Q, C] of the keys' `values` [B, K, C] where `logits` [B, Q, K] are positive."""
    sums = torch.zeros(*logits.shape[:2], values.shape[2])
    for room in zip(*(t.contiguous().numpy() for t in (logits, values.mT, sums)), strict=True):
        _add_inside(*room)
    return sums


def best_claims(features: Tensor, weights: Tensor, scores: Tensor, most: float) -> tuple[Tensor, Tensor]:
    """For each site's `features` [n, M], the greatest positive product of a mask's logit, up to `most`, with its score
    [Q], or 0; and which of the masks of `weights` [Q, M] that is."""
    matrix, claims = widened(weights.T).numpy(), torch.empty(len(features), dtype=torch.long)
    rows, logits = pad(features, (0, 0, 0, TILE_ROWS)).numpy(), scratch(TILE_ROWS, matrix.shape[1])
    _claim(rows, matrix, scores.contiguous().numpy(), np.float32(most), logits, same_rows(TILE_ROWS), claims.numpy())
    return (claims >> 32).int().view(torch.float32), _LOW_BITS - (claims & _LOW_BITS)


def occupancy(boxes: Tensor, positions: Tensor, inside: Tensor, cells: tuple[int, int, int]) -> Tensor:
    """Which `cells` [B, Q, x * y * z] of `boxes` [B, Q, 7] hold one of the `positions` [B, K, 3] `inside` [B, Q, K]."""
    filled = torch.zeros(*boxes.shape[:2], *cells)
    arrays = (t.detach().contiguous().numpy() for t in (boxes.float(), positions.float(), inside, filled))
    for one in zip(*arrays, strict=True):
        _fill(*one)
    return filled.flatten(2)


@njit(cache=True, nogil=True)
def _allow(
    limit: np.float32, logits: np.ndarray, valid: np.ndarray, anchors: np.ndarray, places: np.ndarray,
    allowed: np.ndarray,
) -> None:  # fmt: skip
    for query in range(len(logits)):
        x, y, z, found = anchors[query, 0], anchors[query, 1], anchors[query, 2], False
        for key in range(len(valid)):
            dx, dy, dz = places[0, key] - x, places[1, key] - y, places[2, key] - z
            allowed[query, key] = valid[key] & ((logits[query, key] >= 0) | (dx * dx + dy * dy + dz * dz < limit))
            found |= allowed[query, key]
        for key in range(0 if found else len(valid)):
            allowed[query, key] = valid[key]


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _add_inside(logits: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for query in range(len(logits)):
        for channel in range(len(values)):
            total = np.float32(0)
            for key in range(logits.shape[1]):
                total += values[channel, key] * np.float32(logits[query, key] > 0)
            sums[query, channel] = total


@njit(cache=True, nogil=True)
def _claim(
    features: np.ndarray, matrix: np.ndarray, scores: np.ndarray, most: np.float32, logits: np.ndarray,
    pairs: np.ndarray, claims: np.ndarray,
) -> None:  # fmt: skip
    """A claim's bits and its query share one int64, as in `points.py`."""
    for top in range(0, len(claims), TILE_ROWS):
        logits[:] = 0
        add_products(logits, features[top:], matrix, pairs, TILE_ROWS)
        for row in range(min(TILE_ROWS, len(claims) - top)):
            best = _LOW_BITS
            for query in range(len(scores)):
                claim = np.float32(scores[query] * (logits[row, query] if logits[row, query] < most else most))
                best = max(best, np.int64(claim.view(np.int32)) << 32 | _LOW_BITS - query)
            claims[top + row] = best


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
