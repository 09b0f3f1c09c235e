"""The clouds that are timed: simulated rooms that training never saw, a different one each time."""

from functools import cache
from itertools import count, islice

import numpy as np

from pointscene_core.data.simulator import Simulator

ROOM_POINTS = (45_000, 80_000)  # after thinning; a real room of 100,000 points keeps about 70,000


@cache
def _scans(number: int) -> list[np.ndarray]:
    simulator = Simulator(split="test")
    scans = (simulator.room(seed).points for seed in count(10_000))
    usual = (s for s in scans if ROOM_POINTS[0] < len(s) < ROOM_POINTS[1] and np.ptp(s, axis=0).max() < 8)
    return list(islice(usual, number))


def rooms(points: int, number: int, distinct: int = 12) -> list[np.ndarray]:
    """Clouds [points, 3] of `distinct` rooms, each cloud with a pose and a draw of points of its own."""
    rng, clouds = np.random.default_rng(points), []
    for index in range(number):
        scan = _scans(distinct)[index % distinct]
        cloud = np.resize(rng.permutation(scan), (points, 3)) + rng.normal(0, 0.002, (points, 3))
        turn = np.linalg.matrix_power([[0, -1, 0], [1, 0, 0], [0, 0, 1]], index // distinct)
        clouds.append((cloud @ turn + (*rng.uniform(-1, 1, 2), 0)).astype(np.float32))
    return clouds


def building(number: int, row: int = 5, points: int = 100_000) -> np.ndarray:
    """That many rooms of as many `points`, in rows."""
    clouds = rooms(points, number, distinct=5)
    return np.concatenate(
        [c - (*np.median(c, axis=0)[:2], 0) + (8.0 * (k % row), 8.0 * (k // row), 0) for k, c in enumerate(clouds)]
    )


def with_voxels(voxels: int, size: float, number: int) -> list[np.ndarray]:
    """Dense surfaces that fill `voxels` voxels of `size` metres, one point in each: the middles of rooms."""
    simulator, clouds = Simulator(split="test"), []
    for seed in range(number):
        cells = np.unique(np.floor(simulator.clean_points(seed, size / 1.5) / size), axis=0)
        nearest = np.argsort(np.abs(cells - np.median(cells, axis=0))[:, :2].max(1), kind="stable")[:voxels]
        clouds.append(((cells[nearest] + 0.5) * size).astype(np.float32))
    return clouds
