"""The height of each storey's floor."""

import numpy as np
from numba import njit

BIN = 0.05  # metres
_MARGIN = 12  # empty bins at each end of a profile
_LOWEST_STOREY = 2.0  # metres from floor to floor
_THICKEST_SLAB = 1.0  # metres, a false ceiling included
_LANDING = (
    4.0  # square metres: a lowest floor that is smaller, with most of the cloud above it, ends a flight of stairs
)
_HIGHEST_TOP = 1.2  # metres, of a table or worktop
_COLUMN = 0.6  # metres: the plan cells in which a floor is asked what stands on it


def find_floors(heights: np.ndarray, plan: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> list[float]:
    """Floor heights, lowest first and good to a `BIN`, from patches at `heights` [P] over `plan` [P, 2].

    `lying` [P] marks the horizontal patches. Where no floor was seen, the lowest is the foot of the walls.
    """
    start = heights.min() - (_MARGIN + 0.5) * BIN
    bins = ((heights - start) / BIN).astype(np.int64)
    profiles = np.zeros((4, bins.max() + _MARGIN + 2))
    floors = [_ground(bins, areas, lying, profiles)]
    _, flat, other, everything = profiles
    # Most patches of a thin slab hold both of its faces and are not flat, so a little area has to do.
    slabs = np.flatnonzero(flat > max(1.5, 0.05 * flat.max())).tolist()
    for slab in (s for s in slabs if _is_peak(flat, s) and everything[-1] - everything[s + _MARGIN] > 4.0):
        gap = slab - floors[-1]
        is_landing = len(floors) == 1 and flat[floors[0]] < min(_LANDING, 0.8 * flat[slab])
        if is_landing and gap > _HIGHEST_TOP / BIN and everything[slab - 3] < 0.45 * everything[-1]:
            floors[0] = slab
        elif gap >= _LOWEST_STOREY / BIN:
            if _carries_a_storey((bins - slab) * BIN, plan, areas, lying):
                floors.append(slab)
        elif len(floors) > 1 and gap < _THICKEST_SLAB / BIN:
            # What was taken for a floor is the ceiling under this one, unless walls pass between them.
            between = (other[slab - 2] - other[floors[-1] + 1]) / max(gap - 3, 1)
            too_near_for_a_bed = gap < 0.42 / BIN and flat[slab] > 0.3 * flat[floors[-1]]
            if too_near_for_a_bed or between < 0.5 * (other[slab + 10] - other[slab + 2]) / 8:
                floors[-1] = slab
    return [float(start + (floor + 0.5) * BIN) for floor in floors]


@njit(cache=True, nogil=True)
def _ground(bins: np.ndarray, areas: np.ndarray, lying: np.ndarray, profiles: np.ndarray) -> int:
    """The bin of the lowest floor. `profiles` [4, bins] get the lying area in each bin, the same blurred, and the
    running totals of the other area and of all."""
    level, flat, other, everything = profiles[0], profiles[1], profiles[2], profiles[3]
    for patch in range(len(bins)):
        profiles[0 if lying[patch] else 2, bins[patch]] += areas[patch]
        everything[bins[patch]] += areas[patch]
    for b in range(1, len(flat)):
        flat[b - 1] = level[b - 1] + 0.9 * (level[b - 2] + level[b])
        other[b] += other[b - 1]
        everything[b] += everything[b - 1]

    # Walls rise from a floor, but pass a bed or a table.
    rising, widest = np.zeros(len(flat)), 0.0  # the area of wall above each peak that they rise from, or -1
    for b in range(len(flat)):
        rising[b] = -1.0
        if _is_peak(flat, b):
            below, above = other[b - 2] - other[b - 10], other[b + 10] - other[b + 2]
            if below <= 0.3 * above and everything[b - 3] < 0.15 * everything[-1]:
                rising[b], widest = above, max(widest, flat[b])
    lowest = ground = -1
    for b in range(len(flat)):
        walled = flat[b] > 0.3 and rising[b] > 1.5  # a small cellar counts, a few stairs going down do not
        if rising[b] >= 0 and (walled or flat[b] >= 0.25 * widest):
            if lowest < 0:
                lowest = ground = b
            elif b < lowest + _LOWEST_STOREY / BIN and flat[b] > flat[ground]:
                ground = b
    while lowest < 0 and everything[ground + 1] < 0.005 * everything[-1]:
        ground += 1
    return ground


@njit(cache=True, nogil=True)
def _is_peak(flat: np.ndarray, b: int) -> bool:
    return flat[b] > 0.05 and flat[b] > flat[b - 1] and flat[b] >= flat[b + 1]


def _carries_a_storey(heights: np.ndarray, plan: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> bool:
    """Whether walls and furniture stand on the slab at height 0, unlike on a low ceiling beside a high one."""
    x, y = (((along - along.min()) / _COLUMN).astype(np.int64) for along in plan.T)
    columns = x << 20 | y
    slab = set(columns[lying & (np.abs(heights) < 2 * BIN)].tolist())
    standing = ~lying & (heights > 0.5) & (heights < 2.0)
    stood_on = columns[standing].tolist()
    roofed = slab.intersection(columns[lying & (heights > _LOWEST_STOREY)].tolist())
    # A wide, bare storey has only the walls around it, on about 4 x the root of its columns, and perhaps a ceiling.
    needed = min(0.2 * len(slab), 2.5 * np.sqrt(len(slab)))
    if len(slab.intersection(stood_on)) <= needed and len(roofed) <= 0.4 * len(slab):
        return False
    return bool(areas[standing] @ [column in slab for column in stood_on] > 3.0 or len(roofed) * _COLUMN**2 > 10)
