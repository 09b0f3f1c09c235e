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


def wall_rows(walls: Sequence[Wall]) -> np.ndarray:
    """The rows [W, 6] of walls whose frame has z up."""
    corners = np.array([wall.corners for wall in walls]).reshape(-1, 4, 3)
    return np.column_stack([corners[:, 1, :2], corners[:, 0, :2], corners[:, :2, 2].mean(1), corners[:, 2:, 2].mean(1)])


def walls_from_rows(rows: np.ndarray, scores: np.ndarray, first_id: int = 1) -> tuple[Wall, ...]:
    """`Wall`s with consecutive ids from `rows` [W, 6] and `scores` [W]."""
    rows = np.asarray(rows, np.float64)
    parts = zip(scores.tolist(), wall_corners(rows), wall_normals(rows), strict=True)
    return tuple(Wall(first_id + index, *part) for index, part in enumerate(parts))
