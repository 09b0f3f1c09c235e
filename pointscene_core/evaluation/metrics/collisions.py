"""Furniture that sticks through walls (PQ-Transformer's Table III)."""

import numpy as np

from pointscene_core.geometry.boxes import box_corners
from pointscene_core.geometry.walls import wall_directions, wall_lengths, wall_normals

DEPTH = 0.01  # metres behind a wall from which a corner counts


def count_collisions(boxes: np.ndarray, walls: np.ndarray) -> int:
    """How many top-view corners of `boxes` [K, 7] are reached from their box's centre only through `walls` [W, 6].

    Only walls that face the centre count, since a box behind a wall stands in the next room.
    """
    normals, corners = wall_normals(walls)[:, :2], box_corners(boxes)[:, :4, None, :2] - walls[:, :2]
    ahead, along = (corners * normals).sum(-1), (corners * wall_directions(walls)).sum(-1)
    centre_ahead, centre_along = ahead.mean(1, keepdims=True), along.mean(1, keepdims=True)
    crossing = centre_along + (along - centre_along) * centre_ahead / np.maximum(centre_ahead - ahead, DEPTH)
    on_wall = (crossing > -DEPTH) & (crossing < wall_lengths(walls) + DEPTH)
    return int(((centre_ahead > 0) & (ahead < -DEPTH) & on_wall).any(-1).sum())
