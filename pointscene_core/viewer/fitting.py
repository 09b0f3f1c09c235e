"""A box around the points that a user has picked. All is in metres, with z up, on one storey."""

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.geometry.boxes import (
    box_bounds,
    box_corners,
    facing_like,
    move_sides,
    points_in_boxes,
    thickened,
    turn_about_z,
    wrap_angle,
)
from pointscene_core.geometry.walls import wall_coordinates, wall_lengths, wall_normals

# In metres:
MARGIN = 0.03  # a point this near a box is the object's, as in `prepare own`
OFF_SURFACE = 0.08  # a point nearer to the ground or to a wall is part of it
_TOUCHING = 0.15  # a box that ends nearer to the floor or a wall is drawn out to it: their own points hide the rest
_LEAST_SIDE = 0.04
PLAIN_SIDE = 0.4  # of the box that is given where no points are left to fit
_SQUARE = 1.1  # a box is turned like the nearest wall if its footprint grows by less than this factor
_TURNS = np.radians(np.arange(90))


def rows_in_box(points: np.ndarray, box: np.ndarray, margin: float) -> np.ndarray:
    """The rows of `points` [N, 3] within `margin` of `box` [7]."""
    (x0, y0, x1, y1), x, y = box_bounds(box[None], 2 * margin)[0], points[:, 0], points[:, 1]
    rows = np.flatnonzero((x >= x0) & (x <= x1) & (y >= y0) & (y <= y1))
    return rows[points_in_boxes(points[rows], box[None], margin)[0]]


def on_walls(points: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Which `points` [N, 3] are part of `walls` [W, 6]."""
    counts = (wall_lengths(walls) / MARGIN).astype(int) + 2
    feet = [np.linspace(wall[:2], wall[2:4], count) for wall, count in zip(walls, counts, strict=True)]
    tree = KDTree(np.concatenate([np.empty((0, 2)), *feet]))
    return np.isfinite(tree.query(points[:, :2], distance_upper_bound=OFF_SURFACE)[0])


def unboxed(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which `points` [N, 3] lie in none of `boxes` [K, 7]."""
    free, bounds = np.ones(len(points), bool), box_bounds(boxes, MARGIN)
    low, high = points[:, :2].min(0, initial=np.inf), points[:, :2].max(0, initial=-np.inf)
    for box in boxes[((bounds[:, :2] <= high) & (bounds[:, 2:] >= low)).all(1)]:
        free[rows_in_box(points, box, MARGIN)] = False
    return free


def fit_box(points: np.ndarray, ground: float, walls: np.ndarray) -> np.ndarray:
    """The upright box [7] of least footprint around `points` [N, 3], with its back to the nearest of `walls` [W, 6]."""
    wall = _nearest_wall(points[:, :2].mean(0), walls)
    facing = 0.0 if wall is None else float(np.arctan2(*wall_normals(wall)[0, 1::-1]))
    areas = np.array([np.ptp(turn_about_z(points[:, :2], -facing - turn), axis=0).prod() for turn in _TURNS])
    yaw = facing + (0.0 if areas[0] <= _SQUARE * areas.min() else _TURNS[areas.argmin()])
    own = turn_about_z(points, -yaw)
    low, high = own.min(0), own.max(0)
    low[2] = min(low[2], ground) if low[2] - ground < _TOUCHING else low[2]
    box = np.array([[*turn_about_z((low + high) / 2, yaw), *(high - low), yaw]])
    box = thickened(facing_like(box, np.array(facing)), _LEAST_SIDE)
    if wall is not None and yaw == facing:
        gap = wall_coordinates(wall, box_corners(box)[0, :1, :2])[1][0]
        box = move_sides(box, np.array([[[gap * (0 < gap < _TOUCHING), 0], [0, 0]]]))
    box[0, 6] = wrap_angle(box[0, 6])
    return box[0]


def plain_box(place: np.ndarray, ground: float) -> np.ndarray:
    """A box [7] at `place` [3], not under the ground, for the user to size."""
    return np.array([*place[:2], max(place[2], ground + PLAIN_SIDE / 2), *[PLAIN_SIDE] * 3, 0.0])


def _nearest_wall(place: np.ndarray, walls: np.ndarray) -> np.ndarray | None:
    """As [1, 6], of those that face `place` [2]."""
    along, before = wall_coordinates(walls, place[None])
    gaps = np.where(before > 0, np.hypot(along - np.clip(along, 0, wall_lengths(walls)), before), np.inf)
    return walls[[gaps.argmin()]] if np.isfinite(gaps).any() else None
