"""Telling a map that is sent again and again from single scans, and adding scans up."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np

from pointscene_core.prepare.cloud import RawCloud, joined
from pointscene_core.prepare.limits import check_count

_NEAR = 0.04  # metres that a map's points may shift from one cloud to a later one
_KEPT = 0.9  # the share of its points that a map keeps, where a moving sensor sees others
_GROWTH = 1.5  # a scan's size varies, but does not rise steadily by this much
_FEW = 5  # clouds, under which neither a trend nor an exception can be told from chance
_VOXEL = 0.02  # metres: finer than the parser's own thinning
_PENDING = 5_000_000  # points that are gathered before they are thinned
_TABLE_BITS = 25  # of the hash table of a cloud's cells
_FIXED_FRAME = re.compile(r"(^|[/_])(map|odom|world|earth|global|origin|utm|enu|ned|init)($|[/_\d])", re.IGNORECASE)


def is_fixed(frame: str) -> bool:
    """Whether a frame's name, such as map, odom or FAST-LIO's camera_init, says that it stays where it is."""
    return bool(_FIXED_FRAME.search(frame))


def is_map(sizes: Sequence[int], clouds: Iterable[RawCloud], topic: str, scale: float) -> bool:
    """Whether `clouds` of `sizes` points, spread over a recording, each hold all that came before.

    A map grows or keeps its points, apart from one jump such as a loop closure. `scale` is in metres per unit.
    """
    few = len(sizes) < _FEW
    if len(sizes) == 1 or (few and "map" in topic.rpartition("/")[2].lower()):
        return True
    if not few and sizes[-1] >= _GROWTH * sizes[0] and all(late >= _KEPT * early for early, late in pairwise(sizes)):
        return True
    jumps = sum(_kept_share(early.points, late.points, _NEAR / scale) < _KEPT for early, late in pairwise(clouds))
    return jumps <= (0 if few else 1)


def _kept_share(early: np.ndarray, late: np.ndarray, near: float) -> float:
    sample = early[:: len(early) // 2000 + 1]
    if not len(sample := sample[np.isfinite(sample).all(1)]):
        return 1.0
    filled, shift = np.zeros(1 << _TABLE_BITS, bool), np.uint64(64 - _TABLE_BITS)
    filled[_cells(late, near) >> shift] = True
    around = [filled[_cells(sample + step, near) >> shift] for step in product((-near / 2, near / 2), repeat=3)]
    return float(np.any(around, axis=0).mean())


def added_up(scans: Iterable[RawCloud], scale: float) -> RawCloud:
    """One or more `scans` together, with one point in each 2 cm voxel. `scale` is in metres per unit."""

    def thinned(clouds: list[RawCloud]) -> RawCloud:
        cloud = joined(clouds)
        rows = np.unique(_cells(cloud.points, _VOXEL / scale), return_index=True)[1]
        check_count(len(rows))
        return cloud.subset(np.sort(rows))

    clouds, pending = [], 0
    for scan in scans:
        clouds.append(scan)
        if (pending := pending + len(scan.points)) > max(_PENDING, len(clouds[0].points)):
            clouds, pending = [thinned(clouds)], 0
    return thinned(clouds)


def _cells(points: np.ndarray, size: float) -> np.ndarray:
    """A uint64 hash [N] of the cell that each of `points` [N, 3] is in."""
    hashes = np.zeros(len(points), np.uint64)
    for axis in points.T:
        hashes = (hashes ^ hashes >> np.uint64(29)) + np.floor(axis / size).astype(np.int64).view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # 2 ** 64 over the golden ratio
    return hashes
