"""Which points make up the thing that a user points at. All is in metres, with z up."""

import numpy as np
from scipy.sparse import coo_array, csr_array, triu
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

REACH = 3.0  # metres from the click, along x and y: no thing extends farther
LEAST_POINTS = 5  # fewer are a speck
_LEAST_LINK, _SPACINGS = 0.07, 2.2  # points belong together within these metres, or so many times their spacing
_WIDE_LINK = 0.25  # metres: no thing has a wider gap
_CUBE = 0.1  # metres: the detail in which such gaps are sought
_SPREAD = 1.0  # heat spreads for the steps that a random walk needs to go about so many metres
_PRICE = 0.1  # for each metre across a clump, against the share of its links that it cuts, per metre of link


def clump_at(seed: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Those of `points` [N, 3] that hang together with `seed` [3], up to a narrow neck, and those beneath them."""
    if len(points := _near(seed, points)) < LEAST_POINTS:
        return points[:0]
    tree = KDTree(points)
    around = tree.query(seed, min(len(points), 100))[1]
    link = float(np.clip(_SPACINGS * np.median(tree.query(points[around], 2)[0][:, 1]), _LEAST_LINK, _WIDE_LINK))
    links, rows = _linked(tree, link, around[0])
    if len(rows) < LEAST_POINTS:
        return points[:0]
    clump = points[rows][_before_neck(points[rows], links[rows][:, rows], rows == around[0], link)]
    gaps = KDTree(clump[:, :2]).query(points[:, :2], distance_upper_bound=link / 2)[0]
    return points[np.isfinite(gaps) & (points[:, 2] <= clump[:, 2].max())]


def loosely_around(seed: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Those of `points` [N, 3] that no wide gap parts from `seed` [3], which is one of them."""
    points = _near(seed, points)
    _, firsts, cubes = np.unique(np.floor(points / _CUBE), axis=0, return_index=True, return_inverse=True)
    tree = KDTree(points[firsts])
    return points[np.isin(cubes.ravel(), _linked(tree, _WIDE_LINK, tree.query(seed)[1])[1])]


def _near(seed: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points[(np.abs(points[:, :2] - seed[:2]) <= REACH).all(1)]


def _linked(tree: KDTree, link: float, start: int) -> tuple[csr_array, np.ndarray]:
    """Which points are within `link` of each other [N, N], and the rows that can be reached so from `start`."""
    pairs = tree.query_pairs(link, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), pairs.T), (tree.n, tree.n)).tocsr()
    parts = connected_components(links, directed=False)[1]
    return links + links.T, np.flatnonzero(parts == parts[start])


def _before_neck(points: np.ndarray, links: csr_array, start: np.ndarray, link: float) -> np.ndarray:
    """The rows of connected `points` [n, 3] that are best parted from the rest, around the one marked in `start` [n].

    Heat spreads slowly through a neck, so the hottest k points are tried for each k: a sweep cut.
    """
    degrees, heat, count = links @ np.ones(len(points)), start.astype(float), len(points)
    for _ in range(int((_SPREAD / link) ** 2)):
        heat = (heat + links @ heat / degrees) / 2
    order = np.argsort(-heat, kind="stable")
    pairs, places = triu(links[order][:, order]), points[order, :2]
    cut = np.cumsum(np.bincount(pairs.row, minlength=count) - np.bincount(pairs.col, minlength=count))
    across = np.hypot(*(np.maximum.accumulate(places) - np.minimum.accumulate(places)).T)
    costs = cut / degrees[order].cumsum() / link + _PRICE * across
    return order[: costs[LEAST_POINTS - 1 :].argmin() + LEAST_POINTS]
