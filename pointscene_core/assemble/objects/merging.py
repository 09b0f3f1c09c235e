"""One list of objects from what several networks found in one tile."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache

import numpy as np
from numba import njit

from pointscene_core.geometry.boxes import box_bounds, facing_like, thickened, wrap_angle
from pointscene_core.geometry.overlap import pair_overlaps, shared_volume
from pointscene_core.geometry.pairs import near_pairs
from pointscene_core.models.detections import Detections

MIN_DETECTION_SCORE = 0.005
SURE_FURNITURE = 0.4  # the score from which an object bears on the walls and on better objects
MATCHING_THICKNESS = 0.25  # metres
MIN_SIZE, MAX_SIZE = 0.02, 20.0  # metres
SAME_CLASS_IOU, ANY_CLASS_IOU = 0.25, 0.55  # above which two boxes are one object; kin lie between
PART_SHARE, PART_PENALTY = 0.7, 0.25  # a box so far inside a better one of its class, or around it, is marked down
CODE_BONUS = 1.5  # of a detection with a shape code, when the front is chosen

# How much of one class's score counts for another. Below zero: the two often share a place and stay two objects.
KIN = {
    ("table", "desk"): 1.0,
    ("curtain", "shower_curtain"): 1.0,
    ("chair", "sofa"): 0.5,
    ("cabinet", "bookshelf"): 0.5,
    ("cabinet", "counter"): 0.5,
    ("cabinet", "refrigerator"): 0.5,
    ("picture", "display"): 0.5,
    ("window", "curtain"): -2.0,
}


@dataclass(frozen=True, eq=False)
class Candidates:
    """K objects: `boxes` [K, 7], `scores` [K], `labels` [K] as indices of classes, and the `tiles` [K] they come from.

    `masks` and `codes` [K, 2] say which (network, detection) of that tile has each one's mask and code, or are -1.
    """

    boxes: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    tiles: np.ndarray
    masks: np.ndarray
    codes: np.ndarray

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Candidates"]) -> "Candidates":
        return Candidates(*(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Candidates)))


@cache
def kinship(classes: tuple[str, ...]) -> np.ndarray:
    """`KIN` as a matrix [C, C] with ones on its diagonal."""
    return np.array([[1.0 if a == b else KIN.get((a, b), KIN.get((b, a), 0.0)) for b in classes] for a in classes])


def merge_networks(found: Sequence[Detections], classes: tuple[str, ...], tile: int) -> Candidates:
    """The objects of a tile. Class scores are averaged, with 0 for a silent network, and boxes weighted by score."""
    boxes = np.concatenate([np.empty((0, 7)), *(f.boxes for f in found)])
    chances = np.concatenate([np.empty((0, len(classes))), *(f.class_scores for f in found)])
    network = np.repeat(np.arange(len(found)), [len(f.boxes) for f in found])
    row = np.arange(len(network)) - np.searchsorted(network, network)
    kin = kinship(classes)
    counted = np.maximum(kin, 0) + 1e-6 * np.eye(len(kin))  # of two classes that count alike, the likelier wins
    scores = (chances @ counted).max(1)
    order = np.argsort(-scores, kind="stable")
    order = order[((scores >= MIN_DETECTION_SCORE) & np.isfinite(boxes.sum(1) + scores))[order]]
    boxes, chances, scores, network, row = boxes[order], chances[order], scores[order], network[order], row[order]
    boxes[:, 3:6] = boxes[:, 3:6].clip(MIN_SIZE, MAX_SIZE)

    members = np.full((len(boxes), max(len(found), 1)), -1)  # each network's best detection of each object
    count, spanning = _group(thickened(boxes, MATCHING_THICKNESS), chances, chances.argmax(1), network, kin, members)
    members = members[:count]
    heard = members >= 0
    weights = scores[members] * heard
    merged = (chances[members] * heard[..., None]).mean(1) @ counted

    has_mask = np.array([f.owners is not None for f in found] or [False])
    has_code = np.array([f.shape_codes is not None for f in found] or [False])
    every = np.arange(count)
    front = boxes[members[every, (weights * np.where(has_code, CODE_BONUS, 1)).argmax(1)], 6]
    same_front = np.abs(wrap_angle(boxes[members, 6] - front[:, None])) < np.pi / 4
    say = weights * (1 - spanning[members])
    fused = (facing_like(boxes[members], front[:, None]) * say[..., None]).sum(1) / say.sum(1)[:, None]

    def best_of(usable: np.ndarray) -> np.ndarray:
        best = (weights * usable).argmax(1)
        return np.where(usable[every, best, None], np.column_stack([best, row[members[every, best]]]), -1)

    masks, codes = best_of(heard & has_mask), best_of(heard & has_code & same_front)
    return Candidates(fused, np.minimum(merged.max(1), 1.0), merged.argmax(1), np.full(count, tile), masks, codes)


def rank(objects: Candidates, classes: tuple[str, ...], min_score: float) -> Candidates:
    """The objects that score `min_score`, best first, once the parts and repeats of better ones are dealt with."""
    order = np.argsort(-objects.scores, kind="stable")
    objects = objects.take(order[: np.count_nonzero(objects.scores >= min_score)])
    boxes = thickened(objects.boxes, MATCHING_THICKNESS)
    better, worse = near_pairs(box_bounds(boxes))
    iou, inside = pair_overlaps(boxes, boxes, better, worse)
    kin = kinship(classes)[objects.labels[better], objects.labels[worse]]
    objects.scores[worse[(inside > PART_SHARE) & (kin >= 1)]] *= PART_PENALTY
    objects.scores[
        worse[iou > ANY_CLASS_IOU + (SAME_CLASS_IOU - ANY_CLASS_IOU) * kin]
    ] = -1  # merging brought these together
    order = np.argsort(-objects.scores, kind="stable")
    return objects.take(order[: np.count_nonzero(objects.scores >= max(min_score, 0))])


@njit(cache=True, nogil=True)
def _group(
    boxes: np.ndarray, chances: np.ndarray, labels: np.ndarray, network: np.ndarray, kin: np.ndarray, out: np.ndarray
) -> tuple[int, np.ndarray]:
    """Put each detection, best first, with the object that it overlaps most clearly.

    Two tables that one network tells apart stay two, though the other draws one box around both. Returns the number of
    objects, and for each detection [K] the chance that it is such a box.
    """
    leaders, spanning = np.empty(len(boxes), np.int64), np.zeros(len(boxes))
    count = 0
    for j in range(len(boxes)):
        group, clearest = count, 0.0
        for g in range(count):
            i, own = leaders[g], out[g, network[j]]
            if 2 * max(abs(boxes[i, 0] - boxes[j, 0]), abs(boxes[i, 1] - boxes[j, 1])) > max(
                boxes[i, 3] + boxes[i, 4], boxes[j, 3] + boxes[j, 4]
            ):
                continue
            margin = _margin(boxes, chances, labels, kin, i, j)
            if margin > 0 and own >= 0 and _margin(boxes, chances, labels, kin, own, j) <= 0:
                spanning[i] = max(spanning[i], chances[j, labels[j]])
            elif margin > clearest:
                group, clearest = g, margin
        if group == count:
            leaders[count] = j
            count += 1
        if out[group, network[j]] < 0:
            out[group, network[j]] = j
    return count, spanning


@njit(cache=True, nogil=True)
def _margin(boxes: np.ndarray, chances: np.ndarray, labels: np.ndarray, kin: np.ndarray, i: int, j: int) -> float:
    """By how much the IoU of two detections exceeds that at which they are one object."""
    a, b, alike = boxes[i], boxes[j], kin[labels[i], labels[j]]
    if alike >= 0:
        alike = max(alike, chances[j, labels[i]] / chances[j, labels[j]])
    shared = shared_volume(a, b)
    iou = shared / (a[3] * a[4] * a[5] + b[3] * b[4] * b[5] - shared)
    return iou - ANY_CLASS_IOU - (SAME_CLASS_IOU - ANY_CLASS_IOU) * alike
