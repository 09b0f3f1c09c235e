"""Lending a GPU to the passes over a whole cloud. This module loads without PyTorch, as readers and simulators must."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import numpy as np

# The host takes about a millisecond for the fewest, too little to pay for a round trip. The most take about 0.6 GB.
POINTS = range(50_000, 5_000_000)


class Kernels(Protocol):
    """All `points` are [N, 3] float64."""

    def voxels(
        self, points: np.ndarray, matrix: np.ndarray, per_metre: float, phase: float, limits: Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The result of `thinning.thin_moved`. `limits` are its two heights and its reach."""

    def moments(self, points: np.ndarray, centres: np.ndarray, voxel_of_point: np.ndarray) -> np.ndarray:
        """The upper triangle of each voxel's sum of products [M, 3, 3] of offsets from its centre."""

    def columns(
        self, points: np.ndarray, grid: Sequence[float], shape: tuple[int, int], side: int, top: int, standing: int
    ) -> tuple[np.ndarray, ...]:
        """`blocks` of that `shape`, `layers`, `stats`, `starts` and `members`, as in `columns.Columns`.

        `grid` is the corner's x and y, and the cells and layers in a metre. A block has `side` cells along each side.
        `top` is the last layer, and `standing` has the bits of those that count in `stats`.
        """


_lent: ContextVar[Kernels | None] = ContextVar("lent", default=None)


@contextmanager
def offloading(kernels: Kernels | None) -> Iterator[None]:
    """Inside the block, this thread's passes over large clouds run on `kernels`."""
    token = _lent.set(kernels)
    try:
        yield
    finally:
        _lent.reset(token)


def kernels_for(points: np.ndarray) -> Kernels | None:
    """The kernels that should take `points`, or None for the host's."""
    return _lent.get() if len(points) in POINTS else None
