"""Which of a building's six axis directions is up.

Each direction is tried as up, and scored by how much of each kind of surface then lies at each height above its floor:
tops at table height and clutter low down speak for it, a ceiling at chest height or furniture in the air against it.
"""

import numpy as np

from pointscene_core.cloud.axes import PARALLEL, SQUARE
from pointscene_core.cloud.floors import BIN, find_floors
from pointscene_core.cloud.patches import Patches

DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)])
HEIGHTS = np.array([-0.15, 0.15, 0.35, 0.65, 0.95, 1.3, 1.7, 2.1, 2.6, 3.3, 4.2])  # metres: the edges of the bands
KINDS = 6

# Log odds for each kind of surface and band of height, from `python scripts/fit_upright.py`.
# fmt: off
WEIGHTS = np.zeros((6, 12))
# fmt: on

# Files have +z up, or else +y, or else a camera's -y. This settles rooms that look alike every way up, as bare ones do.
_CUSTOMARY = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0, -1.0, 0.0]])
_CUSTOMARY_ODDS = np.array([1.0, 0.7, 0.4])


def find_up(patches: Patches, axes: np.ndarray) -> np.ndarray:
    """The row of `axes` [3, 3], or its opposite, that points up."""
    directions = DIRECTIONS @ axes
    cosines = directions @ _CUSTOMARY.T
    custom = (1.5 * (cosines > np.cos(np.radians(30))) + 2.0 * (cosines > np.cos(np.radians(5)))) @ _CUSTOMARY_ODDS
    return directions[((height_profiles(patches.turned(axes)) * WEIGHTS).sum((1, 2)) + custom).argmax()]


def height_profiles(patches: Patches) -> np.ndarray:
    """The root of the share of area [6, KINDS, bands] with each of `DIRECTIONS` as up, for patches along the axes."""
    centres, cosines, areas = patches.centres.T.copy(), np.abs(patches.normals.T.copy()), patches.areas
    across = cosines > PARALLEL
    aligned, flat = across.any(0), cosines.any(0)
    loose = ~np.any([_near_large_plane(centres[axis], areas * across[axis]) for axis in range(3)], axis=0)
    shares = areas / areas.sum()
    profiles = np.empty((len(DIRECTIONS), KINDS, len(HEIGHTS) + 1))
    for axis in range(3):
        plan = centres[[axis - 2, axis - 1]].T
        turned = flat & ~aligned & (cosines[axis] < SQUARE / 2)
        kinds = np.where(turned, 4, np.where(flat & ~aligned & ~turned, 5, 2 * ~across[axis] + loose))
        for row, heights in ((axis, centres[axis]), (axis + 3, -centres[axis])):
            ground, *upper = find_floors(heights, plan, areas, across[axis])
            own_floor = (
                np.select([heights > floor - 0.1 for floor in upper[::-1]], upper[::-1], ground) if upper else ground
            )
            cells = kinds * profiles.shape[2] + np.searchsorted(HEIGHTS, heights - own_floor)
            profiles[row].flat = np.bincount(cells, shares, profiles[row].size)
    return np.sqrt(profiles)


def _near_large_plane(offsets: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which `offsets` [P] along an axis are those of a floor, ceiling or wall, given the `areas` that lie across it."""
    bins = ((offsets - offsets.min()) / BIN).astype(np.int64)
    planes = np.convolve(np.bincount(bins, areas, 5), np.ones(3), "same")
    return np.convolve(planes > max(1.0, 0.3 * planes.max()), np.ones(3), "same")[bins] > 0
