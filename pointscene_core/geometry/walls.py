"""Walls as rows (start x, start y, end x, end y, bottom, top), with the room on the left, and as `Wall`s."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.scene import Wall

# Seen from the room, a row's end is on the left.
_CORNER_COLUMNS = np.array([[2, 3, 4], [0, 1, 4], [0, 1, 5], [2, 3, 5]])


def wall_corners(walls: np.ndarray) -> np.ndarray:
    """The corners [W, 4, 3] of `walls` [W, 6]: bottom left, bottom right, top right, top left, seen from the room."""
    return walls[:, _CORNER_COLUMNS]


def wall_lengths(walls: np.ndarray) -> np.ndarray:
    """The lengths [W] of `walls` [W, 6]."""
    return np.hypot(walls[:, 2] - walls[:, 0], walls[:, 3] - walls[:, 1])


def wall_directions(walls: np.ndarray) -> np.ndarray:
    """Unit vectors [W, 2] from start to end."""
    return (walls[:, 2:4] - walls[:, :2]) / np.maximum(wall_lengths(walls), 1e-12)[:, None]


def wall_normals(walls: np.ndarray) -> np.ndarray:
    """Unit vectors [W, 3] into the room."""
    along = wall_directions(walls)
    return np.column_stack([-along[:, 1], along[:, 0], np.zeros(len(walls))])


def wall_bounds(walls: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """The rectangles [W, 4] (x0, y0, x1, y1) that lie `margin` outside `walls` [W, 4 or more]."""
    starts, ends = walls[:, :2], walls[:, 2:4]
    return np.concatenate([np.minimum(starts, ends) - margin, np.maximum(starts, ends) + margin], axis=1)


def wall_coordinates(walls: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each of `places` [W, 2] lies along its wall from the start, and how far before it in the room."""
    (ux, uy), (dx, dy) = wall_directions(walls).T, (places - walls[:, :2]).T
    return dx * ux + dy * uy, dy * ux - dx * uy


def wall_crossings(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far from the starts of the walls `a` and `b` [W, 4 or more] their lines cross; NaN if within 10 degrees."""
    (ax, ay), (bx, by), (dx, dy) = wall_directions(a).T, wall_directions(b).T, (b[:, :2] - a[:, :2]).T
    sine = ax * by - ay * bx
    sine[np.abs(sine) < np.sin(np.radians(10))] = np.nan
    return (dx * by - dy * bx) / sine, (dx * ay - dy * ax) / sine


def wall_rows(walls: Sequence[Wall]) -> np.ndarray:
    """The rows [W, 6] of walls whose frame has z up."""
    corners = np.array([wall.corners for wall in walls]).reshape(-1, 4, 3)
    return np.column_stack([corners[:, 1, :2], corners[:, 0, :2], corners[:, :2, 2].mean(1), corners[:, 2:, 2].mean(1)])


def walls_from_rows(
    rows: np.ndarray, scores: np.ndarray, first_id: int = 1, backs: Sequence[int | None] = ()
) -> tuple[Wall, ...]:
    """`Wall`s with consecutive ids from `rows` [W, 6] and `scores` [W], and for each the row of its back, if any."""
    back_ids = [None if back is None else first_id + back for back in backs or [None] * len(rows)]
    rows = np.asarray(rows, np.float64)
    parts = zip(scores.tolist(), wall_corners(rows), wall_normals(rows), back_ids, strict=True)
    return tuple(Wall(first_id + index, *part) for index, part in enumerate(parts))
