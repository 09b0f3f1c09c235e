"""Which of a building's six axis directions is up.

Each direction is tried as up, and scored by how much of each kind of surface then lies at each height above its floor:
tops at table height and clutter low down speak for it, a ceiling at chest height or furniture in the air against it.
"""

import numpy as np
from numba import njit

from pointscene_core.prepare.level.axes import PARALLEL, SQUARE
from pointscene_core.prepare.level.floors import BIN, find_floors
from pointscene_core.prepare.level.patches import Patches

DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)])
# The edges of the bands of height, in metres.
HEIGHTS = np.array([-0.15, -0.035, 0.035, 0.15, 0.35, 0.55, 0.67, 0.82, 1.0, 1.3, 1.7, 2.25, 3.2, 4.2])
# Large horizontal planes, walls along the axes, walls at an angle, loose horizontal tops, loose rounded things.
KINDS = 5

# Log odds for each kind (rows) and band above the floor, then for the first bands below the ceiling.
# `python scripts/fit_upright.py` prints them.
# fmt: off
WEIGHTS = 0.1 * np.array([
    [-23, -41,  81, -45, -46, -17,  -1,   2, -48, -57, -76, -51,  32,  41,   7, -46, -36,  51, -49, -23],
    [-70, -38,   2,  99,  33,   0,  20,  50,  49, 107,  67,  34,  25,  -6,  -8,   1, -38, -47,  22,  69],
    [ 32,   9, -25,  28,  78,  49,  27,  35,  -5,  31,  68,  29, -25,  41,  48,  36,   5,   6,   7,  10],
    [-23,  -8,  52,  21, -45,  10,  -3,  15,  11, -10, -48, -32, -26,  -6, -45,   8, -37,  63,  42,  -3],
    [ 26, -82,  36,  -6,  47,  41,  22,  44,  35,   0, -10,  -8, -18, -22,  18,  -6,  -5,  15,   7, -10],
])
# fmt: on
_CEILING_BANDS = 5

# Files have +z up, or else +y, or else a camera's -y. This settles rooms that look alike every way up, as bare ones do.
_CUSTOMARY = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [0.0, -1.0, 0.0]])
_CUSTOMARY_ODDS = np.array([1.0, 0.85, 0.6])
_CUSTOM_BY_TILT = (0, 3, 6, 20, 30), (3.5, 3.5, 1.0, 1.0, 0.0)  # degrees, log odds


def rank_ups(patches: Patches, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `axes` [3, 3] and their opposites [6, 3], likeliest up first, and the log odds [6] against each."""
    directions = DIRECTIONS @ axes
    tilts = np.degrees(np.arccos((directions @ _CUSTOMARY.T).clip(-1, 1)))
    custom = np.interp(tilts, *_CUSTOM_BY_TILT) @ _CUSTOMARY_ODDS
    patches = patches.turned(axes)
    # Buildings are seldom much higher than they are wide, but one on its side would pass for a tower of many storeys.
    size = np.ptp(patches.centres.T.copy(), axis=1)
    towering = np.tile(3 * np.log(np.maximum(size / max(1.5 * size.min(), 6.5), 1)), 2)
    odds = (height_profiles(patches) * WEIGHTS).sum((1, 2)) + custom - towering
    order = np.argsort(-odds, kind="stable")
    return directions[order], odds.max() - odds[order]


def height_profiles(patches: Patches) -> np.ndarray:
    """What `WEIGHTS` multiply, [6, KINDS, bands], with each of `DIRECTIONS` as up, for patches along the axes."""
    centres, cosines, areas = patches.centres.T.copy(), np.abs(patches.normals.T.copy()), patches.areas
    across = cosines > PARALLEL
    unaligned, flat = ~across.any(0), cosines.any(0)
    loose = ~np.any([_near_large_plane(centres[axis], areas * across[axis]) for axis in range(3)], axis=0)
    profiles = np.zeros((len(DIRECTIONS), KINDS, len(HEIGHTS) + 1))
    for axis in range(3):
        turned = flat & unaligned & (cosines[axis] < SQUARE / 2)
        kinds = np.where(across[axis], 3 * loose, np.where(turned, 2, 1 + 3 * (loose & unaligned)))
        # Loose things count as shares of one another, so that a desk and a chair settle an otherwise bare room.
        shares = areas / np.where(kinds < 3, areas.sum(), areas @ (kinds >= 3) + 0.5)
        plan = centres[[axis - 2, axis - 1]].T
        for row, heights in ((axis, centres[axis]), (axis + 3, -centres[axis])):
            _add_to_bands(_above_floor(heights, plan, areas, across[axis]), kinds, shares, profiles[row])
    return np.cbrt(np.concatenate([profiles, np.roll(profiles, 3, axis=0)[..., :_CEILING_BANDS]], axis=2))


@njit(cache=True, nogil=True)
def _add_to_bands(heights: np.ndarray, kinds: np.ndarray, shares: np.ndarray, profile: np.ndarray) -> None:
    for patch in range(len(heights)):
        band = 0
        for edge in range(len(HEIGHTS)):
            band += HEIGHTS[edge] < heights[patch]
        profile[kinds[patch], band] += shares[patch]


def _above_floor(heights: np.ndarray, plan: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> np.ndarray:
    floors = np.array(find_floors(heights, plan, areas, lying))
    heights = heights - (floors[np.searchsorted(floors[1:] - 0.1, heights)] if len(floors) > 1 else floors[0])
    on_floor = areas * (lying & (np.abs(heights) < 1.5 * BIN))
    return heights - on_floor @ heights / (on_floor.sum() + 1e-9)


def _near_large_plane(offsets: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which `offsets` [P] along an axis are those of a floor, ceiling or wall, given the `areas` that lie across it."""
    bins = ((offsets - offsets.min()) / BIN).astype(np.int64)
    planes = np.convolve(np.bincount(bins, areas, 5), np.ones(3), "same")
    return np.convolve(planes > max(1.0, 0.3 * planes.max()), np.ones(3), "same")[bins] > 0
