"""The upside-down room under a glossy floor, which would otherwise pass for a storey or for the right way up."""

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.prepare.level.axes import PARALLEL
from pointscene_core.prepare.level.floors import BIN
from pointscene_core.prepare.level.patches import Patches

_CLEAR = 0.2  # metres from a plane past which a patch lies on one side of it
_FAINT = (0.02, 0.7)  # the points of a reflection, as a share of those that it shows
_HIGHEST_TOP = 1.3  # metres: walls pass a table or a worktop, and go on alike below it
_NEARLY_ALL = 0.85
_PLANES = 3  # the largest along each axis are tried
_REACH, _FIT = 0.4, 0.14  # metres from a patch's image to a real one: along its surface, and across it
_LEAST_AREA, _LEAST_SHARE = 1.0, 0.55  # of the reflection's surfaces that face the plane, and the share that fits


def without_reflection(patches: Patches, axes: np.ndarray) -> Patches:
    """`patches` without those that are a fainter image of the others, in a large plane across one of `axes` [3, 3].

    A real storey below is told apart by its slab, which has no image, and by its furniture.
    """
    kept, largest = patches, (False, 0.0)
    for axis in axes:
        offsets, facing = patches.centres @ axis, np.abs(patches.normals @ axis) > PARALLEL
        for rank, plane in enumerate(_large_planes(offsets[facing], patches.areas[facing])):
            # Only as far as both sides reach: the top storey of three is no faint image of the other two.
            apart, reach = np.abs(offsets - plane), min(offsets.max() - plane, plane - offsets.min()) + _REACH
            sides = np.sign(offsets - plane) * ((apart > _CLEAR) & (apart < reach))
            counts = patches.counts @ (sides < 0), patches.counts @ (sides > 0)
            if not _FAINT[0] * max(counts) < min(counts) < _FAINT[1] * max(counts):
                continue
            side = 1 if counts[1] < counts[0] else -1
            # Surfaces that face the plane tell most. Where there are hardly any, nearly all others must fit,
            # and only the largest plane is tried.
            is_bare = patches.areas @ (facing & (sides == side)) < _LEAST_AREA
            if is_bare and (rank or reach < _HIGHEST_TOP + _REACH):
                continue
            ghosts, real = (np.flatnonzero((facing | is_bare) & (sides == own)) for own in (side, -side))
            if patches.areas[ghosts].sum() < _LEAST_AREA or not len(real):
                continue
            stretch = np.eye(3) + (_REACH / _FIT - 1) * np.outer(axis, axis)
            images = patches.centres[ghosts] - 2 * np.outer(offsets[ghosts] - plane, axis)
            fits = KDTree(patches.centres[real] @ stretch).query(images @ stretch)[0] < _REACH
            area = patches.areas[ghosts] @ fits
            if (not is_bare, area) > largest and area > (_NEARLY_ALL if is_bare else _LEAST_SHARE) * patches.areas[
                ghosts
            ].sum():
                kept, largest = patches.take(side * (offsets - plane) < BIN), (not is_bare, area)
    return kept


def _large_planes(offsets: np.ndarray, areas: np.ndarray) -> list[float]:
    """The `offsets` at which most of the `areas` lie, largest first."""
    planes: list[float] = []
    while len(offsets) and len(planes) < _PLANES:
        bins = ((offsets - offsets.min()) / BIN).astype(np.int64)
        near = np.abs(bins - np.convolve(np.bincount(bins, areas, 3), (0.9, 1, 0.9), "same").argmax()) <= 1
        planes.append(float(offsets[near] @ areas[near] / areas[near].sum()))
        others = np.abs(offsets - planes[-1]) > _CLEAR
        offsets, areas = offsets[others], areas[others]
    return planes
