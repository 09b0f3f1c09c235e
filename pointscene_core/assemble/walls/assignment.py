"""The assignment problem on a sparse graph, by shortest augmenting paths (Jonker and Volgenant).

SciPy's solver clears arrays of the whole graph's size for each path, which is quadratic in a building. Here any source
may stay unassigned at a fixed cost, so each search ends near where it began, and only that part is touched.
"""

import numpy as np
from numba import njit


def assign(source: np.ndarray, target: np.ndarray, costs: np.ndarray, count: int, unassigned: float) -> np.ndarray:
    """The cheapest one-to-one choice of a target [count] for each source among the links `source` -> `target`.

    Both are numbered below `count`. A source gets -1 where paying `unassigned` is cheaper.
    """
    own = np.arange(count)
    source = np.concatenate([source, own])
    order = np.argsort(source, kind="stable")
    target, costs = np.concatenate([target, own + count]), np.concatenate([costs, np.full(count, unassigned)])
    starts = np.searchsorted(source[order], np.arange(count + 1))
    chosen = np.full(count, -1)
    _augment(starts, target[order], costs[order], chosen, np.full((3, 2 * count), -1), np.zeros((3, 2 * count)))
    return np.where(chosen < count, chosen, -1)


@njit(cache=True, nogil=True)
def _augment(
    starts: np.ndarray, target: np.ndarray, costs: np.ndarray, chosen: np.ndarray, ints: np.ndarray, floats: np.ndarray
) -> None:
    holder, came_from, reached = ints[0], ints[1], ints[2]  # the first `settled` of `reached` have final distances
    price, distance, paid = floats[0], floats[1], floats[2]  # `paid` is a source's dual variable
    for t in range(len(distance)):
        distance[t] = np.inf
    for root in range(len(chosen)):
        source, travelled, size, settled, end = root, 0.0, 0, 0, 0
        while source >= 0:
            for link in range(starts[source], starts[source + 1]):
                t = target[link]
                through = travelled + costs[link] - paid[source] - price[t]
                if through < distance[t] - 1e-9:
                    if distance[t] == np.inf:
                        reached[size] = t
                        size += 1
                    distance[t], came_from[t] = through, source
            nearest = settled
            for k in range(settled + 1, size):
                if distance[reached[k]] < distance[reached[nearest]]:
                    nearest = k
            end = reached[nearest]
            reached[nearest], reached[settled] = reached[settled], end
            settled += 1
            source, travelled = holder[end], distance[end]
        paid[root] = travelled
        for k in range(size):
            t = reached[k]
            if k < settled - 1:
                paid[holder[t]] += travelled - distance[t]
                price[t] -= travelled - distance[t]
            distance[t] = np.inf
        while end >= 0:
            source = holder[end] = came_from[end]
            chosen[source], end = end, chosen[source]
