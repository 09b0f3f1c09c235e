"""The polygon around the points of a level surface."""

import math
from itertools import pairwise

import numpy as np
import shapely
from numba import njit
from shapely.geometry.polygon import orient

from pointscene_core.prepare.thinning import POINT_SPACING

# In metres:
_RIM = POINT_SPACING / 2  # by which a surface goes on past its last points
SNAP = 0.08  # an edge or a corner that the points come this near is the box's: scans round both off
_NOTCH = 0.35  # an empty corner that is larger both ways makes an L; no round table leaves one so large
_SHORTEST = 0.005  # of an edge
_SLANTS = (math.pi / 8, math.pi / 4, 3 * math.pi / 8)  # of the three edges that cut off a square's round corner
_QUADRANTS = ((1, 1), (-1, 1), (-1, -1), (1, -1))


def outline(places: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The anticlockwise polygon [P, 2] around `places` [n, 2], within a rectangle of `size` [2] about the origin.

    It is a rectangle whose corners are sharp or rounded, less a notch if it is an L.
    """
    (x, middle_x, deep), (y, middle_y, wide) = _stretch(places[:, 0], size[0]), _stretch(places[:, 1], size[1])
    headings = [math.atan2(math.sin(slant) / wide, math.cos(slant) / deep) for slant in _SLANTS]
    normals = [(math.cos(heading), math.sin(heading)) for heading in headings]
    gaps, notches = np.full((4, 3), np.inf), np.zeros((4, 2))
    _empty_corners(x, y, deep, wide, np.array(normals), gaps, notches)
    corners = []
    for (ahead, left), own in zip(_QUADRANTS, gaps.tolist(), strict=True):
        inwards = _cut(normals, own) if own[1] > SNAP else [(0.0, 0.0)]
        corners += [(ahead * (deep - u), left * (wide - v)) for u, v in inwards[:: ahead * left]]
    corners = [corner for last, corner in pairwise([corners[-1], *corners]) if math.dist(last, corner) > _SHORTEST]
    if notches.any():
        k = notches.prod(1).argmax()
        (ahead, left), (u, v) = _QUADRANTS[k], notches[k] - _RIM
        notch = shapely.box(ahead * (deep - u), left * (wide - v), 2 * ahead * deep, 2 * left * wide)
        largest = max(shapely.get_parts(shapely.Polygon(corners) - notch), key=shapely.area)
        corners = orient(largest).exterior.coords[:-1]
    return np.add(corners, (middle_x, middle_y))


def _stretch(values: np.ndarray, length: float) -> tuple[np.ndarray, float, float]:
    """Along a side of the box: `values` [n] spread over the surface, from its middle; that middle; half its length."""
    first, last, end = float(values.min()), float(values.max()), float(length) / 2
    low = -end if first - _RIM < SNAP - end else first - _RIM
    high = end if last + _RIM > end - SNAP else last + _RIM
    half = (high - low) / 2
    return (2 * values - (first + last)) * (max(half - _RIM, 0) / max(last - first, 1e-9)), (low + high) / 2, half


def _cut(normals: list[tuple[float, float]], gaps: list[float]) -> list[tuple[float, float]]:
    """The corners of the part of the first quadrant that lies `gaps`, less the rim, along each of `normals`."""
    lines = [(1.0, 0.0, 0.0), *((a, b, gap - _RIM) for (a, b), gap in zip(normals, gaps, strict=True)), (0.0, 1.0, 0.0)]
    return [
        ((c * e - b * f) / (a * e - b * d), (a * f - c * d) / (a * e - b * d))
        for (a, b, c), (d, e, f) in pairwise(lines)
    ]


@njit(cache=True, nogil=True, error_model="numpy")
def _empty_corners(
    xs: np.ndarray, ys: np.ndarray, deep: float, wide: float, normals: np.ndarray, gaps: np.ndarray, notches: np.ndarray
) -> None:
    """For each corner, how far the places stay from it along the `normals`, and the largest notch without any."""
    for k in range(4):
        nearest = np.full(int(2 * deep / POINT_SPACING) + 1, 2 * wide)
        for n in range(len(xs)):
            x, y = deep - _QUADRANTS[k][0] * xs[n], wide - _QUADRANTS[k][1] * ys[n]
            strip = min(max(int(x / POINT_SPACING), 0), len(nearest) - 1)
            nearest[strip] = min(nearest[strip], y)
            for slant in range(3):
                gaps[k, slant] = min(gaps[k, slant], x * normals[slant, 0] + y * normals[slant, 1])
        across = 2 * wide
        for strip in range(len(nearest) - 1):
            along, across = (strip + 1) * POINT_SPACING, min(across, nearest[strip])
            if min(along, across) > _NOTCH and along * across > notches[k, 0] * notches[k, 1]:
                notches[k, 0], notches[k, 1] = along, across
