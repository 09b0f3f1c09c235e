"""Upright boxes as rows (x, y, z, size x, size y, size z, yaw) and as `SceneObject`s."""

from collections.abc import Sequence

import numpy as np

from pointscene_core.scene import Obstacle, SceneObject

# The bottom face anticlockwise from above, starting at the back right, then the top face likewise.
UNIT_CORNERS = np.array([[x, y, z] for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]) / 2
EDGES = np.array([[0, 1], [1, 2], [2, 3], [3, 0], [4, 5], [5, 6], [6, 7], [7, 4], [0, 4], [1, 5], [2, 6], [3, 7]])
# Outward triangles, of which the first two are the bottom.
FACES = np.array([
    [0, 2, 1], [0, 3, 2], [4, 5, 6], [4, 6, 7], [0, 1, 5], [0, 5, 4],
    [1, 2, 6], [1, 6, 5], [2, 3, 7], [2, 7, 6], [3, 0, 4], [3, 4, 7],
])  # fmt: skip


def span_corners(spans: np.ndarray) -> np.ndarray:
    """The corners [..., 8, 3] of boxes given by their lowest and highest corners, `spans` [..., 2, 3]."""
    return np.where(UNIT_CORNERS < 0, spans[..., :1, :], spans[..., 1:, :])


def turn_about_z(vectors: np.ndarray, yaw: np.ndarray | float) -> np.ndarray:
    """Turn `vectors` [..., 2 or 3] anticlockwise by `yaw` [...]."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    turned = np.array(vectors, np.float64)
    turned[..., 0] = cos * vectors[..., 0] - sin * vectors[..., 1]
    turned[..., 1] = sin * vectors[..., 0] + cos * vectors[..., 1]
    return turned


def wrap_angle(angle: np.ndarray, period: float = 2 * np.pi) -> np.ndarray:
    """The equivalent angle in [-period / 2, period / 2)."""
    return (angle + period / 2) % period - period / 2


def box_corners(boxes: np.ndarray) -> np.ndarray:
    """The corners [K, 8, 3] of `boxes` [K, 7], in the order of `UNIT_CORNERS`. `[:, :4, :2]` is the footprint."""
    return turn_about_z(UNIT_CORNERS * boxes[:, None, 3:6], boxes[:, 6:]) + boxes[:, None, :3]


def box_bounds(boxes: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """The rectangles [K, 4] (x0, y0, x1, y1) that lie `margin` outside the footprints of `boxes` [K, 7]."""
    cos, sin = np.abs(np.cos(boxes[:, 6:])), np.abs(np.sin(boxes[:, 6:]))
    half = (cos * boxes[:, 3:5] + sin * boxes[:, 4:2:-1]) / 2 + margin
    return np.concatenate([boxes[:, :2] - half, boxes[:, :2] + half], axis=1)


def thickened(boxes: np.ndarray, least: float) -> np.ndarray:
    """`boxes` [K, 7] with no side under `least`: the overlap of thin boxes says little about whether they agree."""
    return np.concatenate([boxes[:, :3], np.maximum(boxes[:, 3:6], least), boxes[:, 6:]], axis=1)


def facing_like(boxes: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """The same `boxes` [..., 7], each described from the side whose direction is nearest to `yaw` [...]."""
    quarters = np.rint((boxes[..., 6] - yaw) / (np.pi / 2))
    turned = boxes.copy()
    turned[..., 3:5] = np.where(quarters[..., None] % 2 == 1, boxes[..., 4:2:-1], boxes[..., 3:5])
    turned[..., 6] -= quarters * (np.pi / 2)
    return turned


def points_in_boxes(points: np.ndarray, boxes: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Which `points` [N, 3] lie within `margin` of each of `boxes` [K, 7], as [K, N] bool."""
    inside = np.empty((len(boxes), len(points)), bool)
    for row, box in zip(inside, boxes, strict=True):
        row[:] = (np.abs(turn_about_z(points - box[:3], -box[6])) <= box[3:6] / 2 + margin).all(1)
    return inside


def yaw_quaternions(yaw: np.ndarray) -> np.ndarray:
    """Turns about z by `yaw` [K], as [K, 4] quaternions (x, y, z, w)."""
    quaternions = np.zeros((len(yaw), 4))
    quaternions[:, 2], quaternions[:, 3] = np.sin(yaw / 2), np.cos(yaw / 2)
    return quaternions


def object_rows(objects: Sequence[SceneObject | Obstacle]) -> np.ndarray:
    """The rows [K, 7] of objects whose frame has z up."""
    rows = np.array([[*item.center, *item.size, *item.rotation] for item in objects]).reshape(-1, 10)
    x, y, z, w = rows[:, 6:].T
    return np.column_stack([rows[:, :6], np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))])


def move_sides(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """`boxes` [K, 7] with their sides moved outwards by `moves` [K, 2, 2]: (back, right) and (front, left)."""
    moved = boxes.copy()
    moved[:, :2] += turn_about_z((moves[:, 1] - moves[:, 0]) / 2, boxes[:, 6])
    moved[:, 3:5] += moves.sum(1)
    return moved
