"""What lies under the mouse. All is in metres, with z up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pointscene_core.geometry.boxes import points_in_boxes, turn_about_z
from pointscene_core.viewer.fitting import MARGIN

RADII = 0.03, 0.08  # metres from a ray within which it meets a point: the spacing of a fine map, and of a coarse one
_SPREAD = 0.004  # radians by which that widens with distance: a few pixels


class Ray(NamedTuple):
    """From `origin` [3] along the unit vector `direction` [3], for `length` metres."""

    origin: np.ndarray
    direction: np.ndarray
    length: float = np.inf


def stopped(ray: Ray, faces: np.ndarray) -> Ray:
    """A ray that ends at the first front that it meets of the rectangles `faces` [F, 4, 3], which run anticlockwise."""
    starts, sides = faces[:, 0], faces[:, [1, 3]] - faces[:, :1]
    normals = np.cross(sides[:, 0], sides[:, 1])
    depths = ((starts - ray.origin) * normals).sum(1) / np.minimum(normals @ ray.direction, -1e-12)
    shares = np.einsum("fi,fsi->fs", ray.origin + depths[:, None] * ray.direction - starts, sides) / (sides**2).sum(2)
    met = (normals @ ray.direction < 0) & (depths > 0) & ((shares >= 0) & (shares <= 1)).all(1)
    return ray._replace(length=float(depths[met].min(initial=ray.length)))


def points_on(ray: Ray, points: np.ndarray, radius: float = RADII[0]) -> np.ndarray:
    """The rows of `points` [N, 3] that a ray meets, nearest first."""
    offsets = points - ray.origin
    depths = offsets @ ray.direction
    aside = np.einsum("ij,ij->i", offsets, offsets) - depths**2
    near = aside <= np.maximum(radius, _SPREAD * depths) ** 2
    rows = np.flatnonzero(near & (depths > 0) & (depths <= ray.length))
    return rows[np.argsort(depths[rows])]


def points_between(corners: Sequence[Ray], points: np.ndarray) -> np.ndarray:
    """The rows of `points` [N, 3] inside rays from one origin that run clockwise, those nearest to the middle first."""
    directions, offsets = np.array([ray.direction for ray in corners]), points - corners[0].origin
    rows = np.flatnonzero((offsets @ np.cross(directions, np.roll(directions, -1, axis=0)).T > 0).all(1))
    return rows[np.argsort(-offsets[rows] @ directions.sum(0) / np.linalg.norm(offsets[rows], axis=1))]


def box_on(ray: Ray, boxes: np.ndarray, points: np.ndarray) -> int | None:
    """The row of `boxes` [K, 7] that a click means: the smallest around the first point met in any, else the nearest.

    So a chair can be picked through the empty part of its table's box.
    """
    origins = turn_about_z(ray.origin - boxes[:, :3], -boxes[:, 6])
    directions = turn_about_z(np.tile(ray.direction, (len(boxes), 1)), -boxes[:, 6])
    halves = boxes[:, 3:6] / 2 + MARGIN
    ends = (np.stack([-halves, halves]) - origins) / np.where(directions == 0, 1e-12, directions)
    enters, leaves = ends.min(0).max(1), ends.max(0).min(1)
    crossed = np.flatnonzero((enters <= leaves) & (leaves > 0) & (enters <= ray.length))
    if not len(crossed):
        return None
    inside = points_in_boxes(points[points_on(ray, points)], boxes[crossed], MARGIN)
    if not inside.any():
        return int(crossed[enters[crossed].argmin()])
    around = crossed[inside[:, inside.any(0).argmax()]]
    return int(around[boxes[around, 3:6].prod(1).argmin()])


def nearest_along(ray: Ray, start: np.ndarray, axis: np.ndarray) -> float:
    """How far from `start` [3] along the unit vector `axis` [3] a ray passes nearest; 0 if it looks along that axis."""
    slant, offset = axis @ ray.direction, ray.origin - start
    return float((offset @ axis - slant * (offset @ ray.direction)) / (1 - slant**2)) if abs(slant) < 0.98 else 0.0
