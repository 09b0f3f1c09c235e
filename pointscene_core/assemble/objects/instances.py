"""Which object each point belongs to."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from pointscene_core.assemble.objects.merging import Candidates
from pointscene_core.assemble.objects.placement import WALL_SKIN
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import box_bounds
from pointscene_core.prepare.columns import BLOCK, CELL, Columns

MASK_MARGIN, BOX_MARGIN = 0.2, 0.02  # metres outside its box at which an object may own a point
MIN_POINTS = 8  # with fewer, an object tries the next way of getting some


def claim_points(
    points: np.ndarray, columns: Columns, tiles: Sequence[Tile], objects: Candidates, boxes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Share `points` [N, 3] among `objects`, best first: by mask, or else by their `boxes` [K, 7] clear of the walls.

    An object takes free points, and up to half of those of a larger one; from a mask or a wall only if it gets too few
    otherwise. So whether it gets any does not depend on worse objects. Returns each point's owner [N] int32, counted
    from 1 with 0 for none, and how many points [K] each object has.
    """
    owner = np.zeros(len(points), np.int32)
    # Row 0 stands for no owner. The columns: points held, points that may still be taken, whether by mask.
    ledger = np.zeros((len(boxes) + 1, 3), np.int64)
    volumes = np.append(0.0, objects.boxes[:, 3:6].prod(1))
    spans = np.floor((box_bounds(objects.boxes, BOX_MARGIN + WALL_SKIN) - [columns.x, columns.y] * 2) / (BLOCK * CELL))
    spans = np.maximum(spans + np.array([0, 0, 1, 1]), 0).astype(int).tolist()
    masks: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
    for k, (tile, (network, row)) in enumerate(zip(objects.tiles.tolist(), objects.masks.tolist(), strict=True)):
        if network >= 0 and (owners := tiles[tile].detections[network].owners) is not None:
            if (tile, network) not in masks:
                masks[tile, network] = _masks(tiles[tile].rows, owners, len(tiles[tile].detections[network].boxes))
            members, ends = masks[tile, network]
            rows = members[ends[row] : ends[row + 1]]
            _claim(points, rows, objects.boxes[k], MASK_MARGIN, -np.inf, k + 1, True, volumes, ledger, owner)
            ledger[k + 1, 2] = ledger[k + 1, 0] >= MIN_POINTS
        if ledger[k + 1, 0] < MIN_POINTS:
            left, bottom, right, top = spans[k]
            blocks = columns.blocks[bottom:top, left:right].ravel().tolist()
            rows = np.concatenate([columns.members[columns.starts[b] : columns.starts[b + 1]] for b in [0, *blocks]])
            for box, from_masks in ((boxes[k], False), (boxes[k], True), (objects.boxes[k], True)):
                if ledger[k + 1, 0] < MIN_POINTS:
                    _claim(points, rows, box, BOX_MARGIN, WALL_SKIN, k + 1, from_masks, volumes, ledger, owner)
    return owner, ledger[1:, 0]


def _masks(rows: np.ndarray, owners: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`rows` [n] in the order of their `owners` [n], -1 first, and where the rows of each end, [1 + count]."""
    members, ends = np.empty(len(rows), np.int32), np.zeros(max(count, owners.max(initial=0) + 1) + 2, np.int64)
    _sort_by_owner(np.require(rows, np.int64, ["C", "W"]), owners.astype(np.int32), members, ends)
    return members, ends


@njit(cache=True, nogil=True)
def _sort_by_owner(rows: np.ndarray, owners: np.ndarray, members: np.ndarray, ends: np.ndarray) -> None:
    for k in range(len(rows)):
        ends[owners[k] + 2] += 1
    for k in range(1, len(ends)):
        ends[k] += ends[k - 1]
    for k in range(len(rows)):
        members[ends[owners[k] + 1]] = rows[k]
        ends[owners[k] + 1] += 1


@njit(cache=True, nogil=True)
def _claim(
    points: np.ndarray,
    rows: np.ndarray,
    box: np.ndarray,
    margin: float,
    lowest: float,
    name: int,
    from_masks: bool,
    volumes: np.ndarray,
    ledger: np.ndarray,
    owner: np.ndarray,
) -> None:
    cos, sin = np.cos(box[6]), np.sin(box[6])
    bottom, top = max(box[2] - box[5] / 2 - margin, lowest), box[2] + box[5] / 2 + margin
    for row in rows:
        if not bottom <= points[row, 2] <= top:
            continue
        dx, dy = points[row, 0] - box[0], points[row, 1] - box[1]
        if abs(cos * dx + sin * dy) > box[3] / 2 + margin or abs(cos * dy - sin * dx) > box[4] / 2 + margin:
            continue
        holder = owner[row]
        if holder:
            if volumes[holder] <= volumes[name] or ledger[holder, 1] == 0 or (ledger[holder, 2] and not from_masks):
                continue
            ledger[holder, 0] -= 1
            ledger[holder, 1] -= 1
        owner[row] = name
        ledger[name, 0] += 1
    ledger[name, 1] = ledger[name, 0] // 2
