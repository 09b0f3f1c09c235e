"""A few tight, upright boxes around any points.

Small cubes of points are joined with their neighbours, cheapest first, until each connected clump is one. That gives
a tree of boxes, which is cut where the boxes' volumes and a price for each box sum to the least.
"""

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pointscene_core.geometry.boxes import turn_about_z

CUBE = 0.15  # metres: the finest detail
NEIGHBOURS = 0.3  # metres between the centroids of two cubes: no box spans a gap that a robot would fit through
PRICE = 0.04  # cubic metres of empty space that one more box has to save
# Metres added to a box's sides and height when it is costed. So a flat box pays for the floor that it takes.
_WIDER, _HIGHER = 0.05, 0.3
_TURNS = 12  # of a box, within a quarter turn
_FIRST_BID, _RAISE = PRICE / 32, 2.5  # the growth in cost that the first round of joining allows, and its factor


def enclose(points: np.ndarray, cubes: np.ndarray, centroids: np.ndarray, yaw: float, least: int) -> np.ndarray:
    """Boxes [B, 7] that hold `points` [N, 3], but for clumps of fewer than `least`.

    `cubes` [N] says in which cube of side `CUBE` each point is, and `centroids` [C, 3] where those are. `yaw` is among
    the boxes' possible directions.
    """
    angles = yaw + np.arange(2 * _TURNS) * (np.pi / 2 / _TURNS)
    axes = np.vstack([np.column_stack([np.cos(angles), np.sin(angles), np.zeros(2 * _TURNS)]), [0, 0, 1]])
    pairs = KDTree(centroids, balanced_tree=False).query_pairs(NEIGHBOURS, output_type="ndarray")
    nodes = 2 * len(centroids)
    low, high = np.full((nodes, len(axes)), np.inf), np.full((nodes, len(axes)), -np.inf)
    counts, turns, chosen = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(nodes, bool)
    _measure(points @ axes.T, cubes, low, high, counts)
    _join(pairs.astype(np.int64), low, high, counts, least, turns, chosen)
    rows = np.flatnonzero(chosen)[:, None]
    own = np.column_stack([turns[chosen], turns[chosen] + _TURNS, np.full(len(rows), -1)])
    low, high, yaws = low[rows, own], high[rows, own], angles[own[:, 0]]
    return np.column_stack([turn_about_z((low + high) / 2, yaws), high - low, yaws])


@njit(cache=True, nogil=True)
def _measure(along: np.ndarray, cubes: np.ndarray, low: np.ndarray, high: np.ndarray, counts: np.ndarray) -> None:
    """The range of each cube's points along each axis, and their number."""
    for n in range(len(along)):
        cube = cubes[n]
        counts[cube] += 1
        for axis in range(along.shape[1]):
            low[cube, axis] = min(low[cube, axis], along[n, axis])
            high[cube, axis] = max(high[cube, axis], along[n, axis])


@njit(cache=True, nogil=True, inline="always")
def _cost(low: np.ndarray, high: np.ndarray, a: int, b: int) -> tuple[float, int]:
    """The cost and the turn of the best box around two nodes."""
    least, best = np.inf, 0
    for turn in range(_TURNS):
        across = turn + _TURNS
        area = (max(high[a, turn], high[b, turn]) - min(low[a, turn], low[b, turn]) + _WIDER) * (
            max(high[a, across], high[b, across]) - min(low[a, across], low[b, across]) + _WIDER
        )
        if area < least:
            least, best = area, turn
    return least * (max(high[a, -1], high[b, -1]) - min(low[a, -1], low[b, -1]) + _HIGHER), best


@njit(cache=True, nogil=True)
def _join(
    pairs: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    counts: np.ndarray,
    least: int,
    turns: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Grow the tree over the neighbouring `pairs` [P, 2] of cubes, and mark the `chosen` nodes."""
    nodes = len(low) // 2
    parent, leader = np.empty(len(low), np.int64), np.empty(len(low), np.int64)
    costs, best = np.empty(len(low)), np.empty(len(low))  # of a node's own box; of the best boxes for its points
    refused = np.empty(len(low), np.int64)  # the last node that each did not join in this round
    for node in range(len(low)):
        parent[node] = leader[node] = node
    for node in range(nodes):
        costs[node], turns[node] = _cost(low, high, node, node)
        best[node], chosen[node] = costs[node] + PRICE, True
    waiting, bid = len(pairs), _FIRST_BID
    while waiting:
        kept = 0
        refused[:] = -1
        for pair in range(waiting):
            a, b = pairs[pair, 0], pairs[pair, 1]
            while leader[a] != a:
                leader[a] = leader[leader[a]]
                a = leader[a]
            while leader[b] != b:
                leader[b] = leader[leader[b]]
                b = leader[b]
            if a == b or refused[a] == b or refused[b] == a:
                continue
            cost, turn = _cost(low, high, a, b)
            if cost - costs[a] - costs[b] > bid:
                pairs[kept, 0], pairs[kept, 1], refused[a], refused[b] = a, b, b, a
                kept += 1
                continue
            for axis in range(low.shape[1]):
                low[nodes, axis], high[nodes, axis] = min(low[a, axis], low[b, axis]), max(high[a, axis], high[b, axis])
            costs[nodes], turns[nodes], counts[nodes] = cost, turn, counts[a] + counts[b]
            best[nodes], chosen[nodes] = min(cost + PRICE, best[a] + best[b]), cost + PRICE <= best[a] + best[b]
            parent[a] = parent[b] = leader[a] = leader[b] = nodes
            nodes += 1
        waiting, bid = kept, bid * _RAISE
    settled = np.zeros(len(low), np.bool_)  # by a box higher in the tree, or as a clump that is too small
    for node in range(nodes - 1, -1, -1):
        above = settled[parent[node]] if parent[node] != node else counts[node] < least
        settled[node] = above or chosen[node]
        chosen[node] &= not above
