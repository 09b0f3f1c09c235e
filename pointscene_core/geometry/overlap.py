"""Overlap of upright, rotated boxes. See `detections` for their rows."""

import numpy as np
from numba import njit


def box_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union [K, L] of the boxes `a` [K, 7] and `b` [L, 7]. A box without volume overlaps nothing."""
    a, b = box_rows(a), box_rows(b)
    i, j = np.divmod(np.arange(len(a) * len(b)), max(len(b), 1))
    return pair_overlaps(a, b, i, j)[0].reshape(len(a), len(b))


def pair_overlaps(a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the P pairs of boxes `a[i]` and `b[j]`: their IoU [P], and the share of the smaller that is in the larger."""
    a, b = box_rows(a), box_rows(b)
    shared = _shared_volumes(a, b, np.ascontiguousarray(i), np.ascontiguousarray(j))
    first, second = a[:, 3:6].prod(1)[i], b[:, 3:6].prod(1)[j]
    return shared / np.maximum(first + second - shared, 1e-30), shared / np.maximum(np.minimum(first, second), 1e-30)


def suppress(
    boxes: np.ndarray, scores: np.ndarray, groups: np.ndarray, threshold: float, max_turn: float = np.pi
) -> np.ndarray:
    """Non-maximum suppression: the indices of the `boxes` [K, 7] that are kept, best first.

    A box goes when a better one that is kept, with the same number in `groups` [K], has an IoU above `threshold`
    and a yaw within `max_turn` radians.
    """
    order = np.argsort(-np.asarray(scores), kind="stable")
    leader = leaders(box_rows(boxes)[order], np.asarray(groups)[order], threshold, max_turn)
    return order[leader == np.arange(len(order))]


def leaders(boxes: np.ndarray, groups: np.ndarray, threshold: float, max_turn: float = np.pi) -> np.ndarray:
    """For `boxes` [K, 7], best first: the index [K] of the best box that would `suppress` each, or else its own."""
    return _leaders(box_rows(boxes), np.array(groups, np.int64), float(threshold), float(max_turn))


def box_rows(boxes: np.ndarray) -> np.ndarray:
    """A [K, 7] float64 copy: the one array type that the kernels are compiled for."""
    return np.array(boxes, np.float64, order="C").reshape(-1, 7)


@njit(cache=True, nogil=True)
def shared_volume(a: np.ndarray, b: np.ndarray) -> float:
    """The volume common to two rows, by clipping b's footprint to a's in a's own frame (Sutherland-Hodgman)."""
    height = min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2)
    dx, dy = b[0] - a[0], b[1] - a[1]
    reach = (np.sqrt(a[3] * a[3] + a[4] * a[4]) + np.sqrt(b[3] * b[3] + b[4] * b[4])) / 2
    if not (height > 0 and dx * dx + dy * dy < reach * reach):
        return 0.0
    cos, sin = np.cos(a[6]), np.sin(a[6])
    x, y = cos * dx + sin * dy, cos * dy - sin * dx
    cos, sin = np.cos(b[6] - a[6]), np.sin(b[6] - a[6])
    polygon = np.empty((2, 20, 2))  # a cut leaves at most 1.5 times the corners, whatever the rounding
    for i in range(4):
        u, v = b[3] * (0.5 if i == 0 or i == 3 else -0.5), b[4] * (0.5 if i < 2 else -0.5)
        polygon[0, i, 0], polygon[0, i, 1] = x + cos * u - sin * v, y + sin * u + cos * v
    count = 4
    for side in range(4):
        old, new = side % 2, 1 - side % 2
        axis, sign = side // 2, 1.0 - 2.0 * old
        kept = 0
        for i in range(count):
            j = i + 1 if i + 1 < count else 0
            here = a[3 + axis] / 2 - sign * polygon[old, i, axis]
            there = a[3 + axis] / 2 - sign * polygon[old, j, axis]
            if here >= 0:
                polygon[new, kept, 0], polygon[new, kept, 1] = polygon[old, i, 0], polygon[old, i, 1]
                kept += 1
            if (here >= 0) != (there >= 0):
                share = here / (here - there)
                for k in range(2):
                    polygon[new, kept, k] = polygon[old, i, k] + share * (polygon[old, j, k] - polygon[old, i, k])
                kept += 1
        count = kept
    area = 0.0
    for i in range(count):
        j = i + 1 if i + 1 < count else 0
        area += polygon[0, i, 0] * polygon[0, j, 1] - polygon[0, j, 0] * polygon[0, i, 1]
    return abs(area) / 2 * height


@njit(cache=True, nogil=True)
def _shared_volumes(a: np.ndarray, b: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    shared = np.empty(len(i))
    for pair in range(len(i)):
        shared[pair] = shared_volume(a[i[pair]], b[j[pair]])
    return shared


@njit(cache=True, nogil=True)
def _leaders(boxes: np.ndarray, groups: np.ndarray, threshold: float, max_turn: float) -> np.ndarray:
    leader = np.empty(len(boxes), np.int64)
    for j in range(len(boxes)):
        leader[j] = j
        for i in range(j):
            if leader[i] == i and groups[i] == groups[j]:
                a, b = boxes[i], boxes[j]
                shared = shared_volume(a, b)
                alike = shared > threshold * (a[3] * a[4] * a[5] + b[3] * b[4] * b[5] - shared)
                if alike and abs((a[6] - b[6] + np.pi) % (2 * np.pi) - np.pi) <= max_turn:
                    leader[j] = i
                    break
    return leader
