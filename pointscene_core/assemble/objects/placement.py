"""Objects against the walls: furniture stays inside them, and doors and windows belong to one."""

import math

import numpy as np

from pointscene_core.geometry.boxes import box_bounds
from pointscene_core.geometry.pairs import near_pairs_between
from pointscene_core.geometry.walls import wall_bounds, wall_coordinates, wall_directions, wall_lengths

MAX_TRIM = 0.25  # the share of a box that a wall may cut off; past that, the box is pushed
BEHIND = 0.05  # metres: a box whose centre is farther behind a wall is in another room
BUILT_IN = 0.12  # metres: a box that reaches farther into a wall, with its centre too, stands in a recess
WALL_SKIN = 0.04  # metres before a wall, and above the floor, in which points are not furniture's
OPENING_REACH = 0.8  # metres from the centre of a door or window to its wall: a leaf may stand open
AJAR = np.radians(10)  # a leaf at a greater angle to its wall stands open
REVEAL = 0.3  # metres before or behind a wall's face within which a shut door or window is in that wall


def keep_inside(boxes: np.ndarray, solid: np.ndarray, walls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take `boxes` [K, 7] out of the floor, and those that are `solid` [K] out of the `walls` [W, 6].

    Returns them, and copies that also keep `WALL_SKIN` clear of those walls.
    """
    boxes = boxes.copy()
    sunk = np.maximum(boxes[:, 5] / 2 - boxes[:, 2], 0)
    trim = np.minimum(sunk, boxes[:, 5] / 2)
    boxes[:, 2] += sunk - trim / 2
    boxes[:, 5] -= trim
    box, wall = near_pairs_between(box_bounds(boxes, WALL_SKIN), wall_bounds(walls))
    box, wall = box[solid[box]], wall[solid[box]]
    lines = np.column_stack([walls[:, :2], wall_directions(walls), wall_lengths(walls)]).tolist()
    pairs = sorted(zip(box.tolist(), wall.tolist(), strict=True))
    rows = boxes.tolist()
    for k, w in pairs + pairs:  # in a niche, one wall may push a box into another
        _push_out(rows[k], lines[w], 0.0)
    clear = [row.copy() for row in rows]
    for k, w in pairs:
        _push_out(clear[k], lines[w], WALL_SKIN)
    return np.array(rows).reshape(-1, 7), np.array(clear).reshape(-1, 7)


def _push_out(box: list[float], wall: list[float], clearance: float) -> None:
    """Trim the side of a box that faces a wall (start, direction, length) squarely, and shift it for what is left."""
    x, y, ux, uy, length = wall
    along, before = (box[0] - x) * ux + (box[1] - y) * uy, (box[1] - y) * ux - (box[0] - x) * uy
    cos, sin = math.cos(box[6]), math.sin(box[6])
    parallel, across = cos * ux + sin * uy, sin * ux - cos * uy  # the box's front in the wall's frame
    depth = (abs(across) * box[3] + abs(parallel) * box[4]) / 2 - before + clearance
    half_width = (abs(parallel) * box[3] + abs(across) * box[4]) / 2
    # At an outer corner, the wall that needs the smaller move makes it.
    if depth <= 1e-9 or before < -BEHIND or min(along + half_width, length - along + half_width) < depth:
        return
    if before < 0 and depth - clearance > BUILT_IN:
        return
    axis, squareness = (3, abs(across)) if abs(across) > abs(parallel) else (4, abs(parallel))
    if squareness > 0.95:
        trim = min(depth, MAX_TRIM * box[axis])
        box[axis] -= trim
        depth -= trim * squareness / 2
    box[0], box[1] = box[0] - depth * uy, box[1] + depth * ux


def holding_walls(boxes: np.ndarray, walls: np.ndarray) -> dict[int, int]:
    """For rows of doors and windows `boxes` [K, 7], the row of the nearest and most parallel of `walls` [W, 6]."""
    box, wall = near_pairs_between(boxes[:, [0, 1, 0, 1]], wall_bounds(walls, OPENING_REACH))
    boxes, walls = boxes[box], walls[wall]
    along, before = wall_coordinates(walls, boxes[:, :2])
    distance = np.hypot(np.maximum(np.maximum(-along, along - wall_lengths(walls)), 0), before)
    ux, uy = wall_directions(walls).T
    leaf = boxes[:, 6] + np.where(boxes[:, 3] > boxes[:, 4], 0, np.pi / 2)
    cost = distance + 0.3 * np.abs(np.sin(leaf) * ux - np.cos(leaf) * uy) + 0.05 * (before < 0)
    order = np.argsort(-cost, kind="stable")
    order = order[distance[order] < OPENING_REACH]
    return dict(zip(box[order].tolist(), wall[order].tolist(), strict=True))  # the cheapest comes last and stays


def seat_in_walls(boxes: np.ndarray, hung: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """`boxes` [K, 7] in which the shut doors and windows among the `hung` [K] lie in their `walls` [W, 6].

    Each is turned parallel, moved back until it reaches the wall's face, and kept within the wall's ends and top.
    An open leaf stays where it is, since it is in a robot's way there.
    """
    boxes, rows = boxes.copy(), np.flatnonzero(hung)
    for k, w in holding_walls(boxes[rows], walls).items():
        box, (x, y, end_x, end_y, _, top) = boxes[rows[k]], walls[w].tolist()
        wall = complex(end_x - x, end_y - y)
        along, depth, width = wall / abs(wall), min(box[3:5]), max(box[3:5])
        leaf = box[6] + (box[3] <= box[4]) * math.pi / 2
        turn = math.remainder(math.atan2(along.imag, along.real) - leaf, math.pi)
        place = complex(box[0] - x, box[1] - y) / along
        inside = min(max(place.real, width / 2), abs(wall) - width / 2) if width < abs(wall) else place.real
        if abs(turn) < AJAR and abs(place.imag) < REVEAL and abs(inside - place.real) < REVEAL:
            seat = complex(x, y) + along * complex(inside, min(place.imag, depth / 2))
            over = min(max(box[2] + box[5] / 2 - top, 0), MAX_TRIM * box[5])
            box[:] = seat.real, seat.imag, box[2] - over / 2, box[3], box[4], box[5] - over, box[6] + turn
    return boxes
