"""One list of objects from overlapping tiles: each once, and whole even if no tile saw all of it."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.assemble.objects.merging import MATCHING_THICKNESS, Candidates, kinship
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import box_bounds, box_corners, thickened, turn_about_z
from pointscene_core.geometry.overlap import pair_overlaps
from pointscene_core.geometry.pairs import near_pairs

EDGE = 0.15  # metres: a box that comes this near to where its tile's points stop may be cut off
CORE_SLACK = 0.25  # metres by which two tiles may disagree on an object's centre
SAME_WHOLE, SAME_CUT = 0.4, 0.1  # how much of one tile's box lies in another's if they are one object
KEEN = 0.5  # of the best score in its group, which a box needs to have a say in the object's extent


def merge_tiles(
    points: np.ndarray, tiles: Sequence[Tile], parts: Sequence[Candidates], classes: tuple[str, ...]
) -> Candidates:
    """Join the `parts` found in each of `tiles` of `points` [N, 3]."""
    if len(tiles) == 1:
        return parts[0]
    parts = [
        part.take(tile.touches_core(box_bounds(part.boxes, CORE_SLACK)))
        for tile, part in zip(tiles, parts, strict=True)
    ]
    objects = Candidates.join(parts)
    objects = objects.take(np.argsort(-objects.scores, kind="stable"))
    cores = np.array([tile.core for tile in tiles])[objects.tiles]
    centers = objects.boxes[:, :2]
    depth = np.minimum(centers - cores[:, :2], cores[:, 2:] - centers).min(1)  # into its own core
    edges = np.array([_cut_edges(points, tile) for tile in tiles])[objects.tiles]
    bounds = box_bounds(objects.boxes, EDGE)
    cut = ((bounds[:, :2] < edges[:, :2]) | (bounds[:, 2:] > edges[:, 2:])).any(1)

    kept = []
    for group in _groups(objects, cut, classes):
        if depth[group].max() < -CORE_SLACK:
            continue  # the tile that saw it best found nothing there
        keen = [k for k in group if objects.scores[k] >= KEEN * objects.scores[group[0]]]
        best = max(keen, key=lambda k: (not cut[k], depth[k]))
        if cut[best] and len(keen) > 1:
            objects.boxes[best] = _around(objects.boxes[keen], objects.boxes[best, 6])
            objects.masks[best] = -1  # it covers one part only
        objects.scores[best] = objects.scores[group[0]]
        kept.append(best)
    return objects.take(np.array(kept, int))


def _cut_edges(points: np.ndarray, tile: Tile) -> np.ndarray:
    """The bounds of a tile's points on the sides where they go on past its core, and infinity on the others."""
    x, y, _ = points.take(tile.rows, axis=0).T
    seen = np.array([x.min(initial=np.inf), y.min(initial=np.inf), x.max(initial=-np.inf), y.max(initial=-np.inf)])
    outwards = np.array([-1, -1, 1, 1])
    return np.where(outwards * seen > outwards * np.array(tile.core) - EDGE, seen, outwards * np.inf)


def _groups(objects: Candidates, cut: np.ndarray, classes: tuple[str, ...]) -> list[list[int]]:
    """The rows that are one object, best first, with at most one from each tile."""
    boxes = thickened(objects.boxes, MATCHING_THICKNESS)
    i, j = near_pairs(box_bounds(boxes))
    kin = kinship(classes)[objects.labels[i], objects.labels[j]]
    usable = (objects.tiles[i] != objects.tiles[j]) & (kin > 0)
    i, j = i[usable], j[usable]
    iou, inside = pair_overlaps(boxes, boxes, i, j)
    same = np.flatnonzero(inside > np.where(cut[i] & cut[j], SAME_CUT, SAME_WHOLE))
    same = same[np.argsort(-(iou * np.sqrt(objects.scores[i] * objects.scores[j]))[same], kind="stable")]
    tiles = objects.tiles.tolist()
    group_of = [[k] for k in range(len(boxes))]
    for a, b in zip(i[same].tolist(), j[same].tolist(), strict=True):
        joined = sorted(group_of[a] + group_of[b])
        if len({tiles[k] for k in joined}) == len(joined):
            for k in joined:
                group_of[k] = joined
    return [group for k, group in enumerate(group_of) if group[0] == k]


def _around(boxes: np.ndarray, yaw: float) -> np.ndarray:
    """The smallest box with a given `yaw` around `boxes` [K, 7]."""
    corners = turn_about_z(box_corners(boxes).reshape(-1, 3), -yaw)
    low, high = corners.min(0), corners.max(0)
    return np.array([*turn_about_z((low + high) / 2, yaw), *(high - low), yaw])
