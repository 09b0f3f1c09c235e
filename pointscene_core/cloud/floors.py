"""The height of each storey's floor."""

import numpy as np

BIN = 0.05  # metres
_MARGIN = 12  # empty bins at each end of a profile
_LOWEST_STOREY = 2.0  # metres from floor to floor
_THICKEST_SLAB = 1.0  # metres, a false ceiling included
_COLUMN = 0.6  # metres: the plan cells in which a floor is asked what stands on it


def find_floors(heights: np.ndarray, plan: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> list[float]:
    """Floor heights, lowest first and good to a `BIN`, from patches at `heights` [P] over `plan` [P, 2].

    `lying` [P] marks the horizontal patches. Where no floor was seen, the lowest is the foot of the walls.
    """
    start = heights.min() - (_MARGIN + 0.5) * BIN
    bins = ((heights - start) / BIN).astype(np.int64)
    length = bins.max() + _MARGIN + 2
    flat = np.convolve(np.bincount(bins, areas * lying, length), (0.9, 1, 0.9), "same")
    other = np.bincount(bins, areas * ~lying, length).cumsum()
    everything = np.bincount(bins, areas, length).cumsum()
    peaks = np.flatnonzero((flat[1:-1] > flat[:-2]) & (flat[1:-1] >= flat[2:]) & (flat[1:-1] > 0.05)) + 1

    # Walls rise from a floor, but pass a bed or a table.
    below, above = other[peaks - 2] - other[peaks - 10], other[peaks + 10] - other[peaks + 2]
    rising = (below <= 0.3 * above) & (everything[peaks - 3] < 0.15 * everything[-1])
    walled = (flat[peaks] > 0.3) & (above > 1.5)  # a small cellar counts, a few stairs going down do not
    grounds = peaks[rising & (walled | (flat[peaks] >= 0.25 * flat[peaks[rising]].max(initial=0)))]
    if len(grounds):
        grounds = grounds[grounds < grounds[0] + _LOWEST_STOREY / BIN]
        floors = [grounds[flat[grounds].argmax()]]
    else:
        floors = [np.searchsorted(everything, 0.005 * everything[-1]) - 1]

    # Most patches of a thin slab hold both of its faces and are not flat, so a little area has to do.
    slabs = peaks[flat[peaks] > max(1.5, 0.05 * flat.max())]
    for slab in slabs[everything[-1] - everything[slabs + _MARGIN] > 4.0]:
        gap = slab - floors[-1]
        if gap >= _LOWEST_STOREY / BIN:
            if _carries_a_storey((bins - slab) * BIN, plan, areas, lying):
                floors.append(slab)
        elif len(floors) > 1 and gap < _THICKEST_SLAB / BIN:
            # What was taken for a floor is the ceiling under this one, unless walls pass between them.
            between = (other[slab - 2] - other[floors[-1] + 1]) / max(gap - 3, 1)
            too_near_for_a_bed = gap < 0.42 / BIN and flat[slab] > 0.3 * flat[floors[-1]]
            if too_near_for_a_bed or between < 0.5 * (other[slab + 10] - other[slab + 2]) / 8:
                floors[-1] = slab
    return [float(start + (floor + 0.5) * BIN) for floor in floors]


def _carries_a_storey(heights: np.ndarray, plan: np.ndarray, areas: np.ndarray, lying: np.ndarray) -> bool:
    """Whether walls and furniture stand on the slab at height 0, unlike on a low ceiling beside a high one."""
    x, y = (((along - along.min()) / _COLUMN).astype(np.int64) for along in plan.T)
    columns = x << 20 | y
    slab = set(columns[lying & (np.abs(heights) < 2 * BIN)].tolist())
    standing = ~lying & (heights > 0.5) & (heights < 2.0)
    stood_on = columns[standing].tolist()
    if len(slab.intersection(stood_on)) <= 0.2 * len(slab):
        return False
    return bool(areas[standing] @ [column in slab for column in stood_on] > 3.0)
