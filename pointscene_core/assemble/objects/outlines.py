"""The polygon around the points of a level surface."""

import numpy as np
from numba import njit

from pointscene_core.prepare.thinning import POINT_SPACING

# In metres:
_RIM = POINT_SPACING / 2  # by which a surface goes on past its last points
SNAP = 0.08  # an edge or a corner that the points come this near is the box's: scans round both off
_NOTCH = 0.35  # an empty corner that is larger both ways makes an L; no round table leaves one so large
_SHORTEST = 0.005  # of an edge
_SLANTS = np.radians([22.5, 45, 67.5])  # of the three edges that cut off a round corner
_QUADRANTS = np.array([[1.0, 1], [-1, 1], [-1, -1], [1, -1]])


def outline(places: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The anticlockwise polygon [P, 2] around `places` [n, 2], within a rectangle of `size` [2] about the origin.

    It is a rectangle, whose corners are sharp or rounded, or an L.
    """
    low, high = places.min(0) - _RIM, places.max(0) + _RIM
    shares = (2 * places - low - high) / np.maximum(high - low - 2 * _RIM, 1e-9)
    low, high = np.where(low < SNAP - size / 2, -size / 2, low), np.where(high > size / 2 - SNAP, size / 2, high)
    half, middle = (high - low) / 2, (high + low) / 2
    normals = np.column_stack([np.cos(_SLANTS), np.sin(_SLANTS)]) / half
    normals /= np.hypot(*normals.T)[:, None]
    gaps, notches = np.full((4, 3), np.inf), np.zeros((4, 2))
    _empty_corners(shares * (half - _RIM), half, normals, gaps, notches)
    notches *= np.count_nonzero(gaps[:, 1] < 2 * SNAP) >= 3  # an L has only one blunt corner
    notched = notches.prod(1).argmax()
    corners = []
    for k, signs in enumerate(_QUADRANTS):
        if k == notched and notches[k].any():
            deep, wide = notches[k] - _RIM
            inwards = np.array([[0, wide], [deep, wide], [deep, 0]])
        elif gaps[k, 1] < SNAP or notches.any():
            inwards = np.zeros((1, 2))
        else:
            inwards = _cut(normals, gaps[k] - _RIM)
        corners.append((signs * (half - inwards))[:: 1 if k % 2 == 0 else -1])
    polygon = np.concatenate(corners) + middle
    return polygon[np.abs(polygon - np.roll(polygon, 1, 0)).max(1) > _SHORTEST]


def _cut(normals: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The corners [4, 2] of the part of the first quadrant that lies `gaps` [3] along each of `normals` [3, 2]."""
    normals, gaps = np.vstack([[1, 0], normals, [0, 1]]), np.r_[0, gaps, 0]
    lines = np.stack([normals[:-1], normals[1:]], 1)
    return np.linalg.solve(lines, np.stack([gaps[:-1], gaps[1:]], 1)[..., None])[..., 0]


@njit(cache=True, nogil=True)
def _empty_corners(
    places: np.ndarray, half: np.ndarray, normals: np.ndarray, gaps: np.ndarray, notches: np.ndarray
) -> None:
    """For each corner, how far the `places` stay from it along the `normals`, and the largest notch without any."""
    for k in range(4):
        nearest = np.full(int(2 * half[0] / POINT_SPACING) + 1, 2 * half[1])
        for n in range(len(places)):
            x, y = half[0] - _QUADRANTS[k, 0] * places[n, 0], half[1] - _QUADRANTS[k, 1] * places[n, 1]
            strip = min(max(int(x / POINT_SPACING), 0), len(nearest) - 1)
            nearest[strip] = min(nearest[strip], y)
            for slant in range(3):
                gaps[k, slant] = min(gaps[k, slant], x * normals[slant, 0] + y * normals[slant, 1])
        wide = 2 * half[1]
        for strip in range(len(nearest) - 1):
            deep, wide = (strip + 1) * POINT_SPACING, min(wide, nearest[strip])
            if min(deep, wide) > _NOTCH and deep * wide > notches[k, 0] * notches[k, 1]:
                notches[k, 0], notches[k, 1] = deep, wide
