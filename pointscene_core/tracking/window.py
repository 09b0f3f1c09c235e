"""The part of a map that is worked on, and how to find the part in which two clouds differ."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import njit

from pointscene_core.geometry.points import move_point
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.ops.cpu.threads import POINTS_A_THREAD, in_parallel
from pointscene_core.prepare.limits import MAX_EXTENT

_STRIP = 0.25  # metres: the precision with which a difference is placed
_STRIPS = 2 * int(MAX_EXTENT / _STRIP)
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@dataclass(frozen=True)
class Window:
    """A box along the level frame's axes, in metres. Its sides may be infinitely far."""

    x0: float = -np.inf
    y0: float = -np.inf
    x1: float = np.inf
    y1: float = np.inf
    bottom: float = -np.inf
    top: float = np.inf

    @staticmethod
    def around(bounds: np.ndarray) -> "Window":
        """The smallest of any height that holds the rectangles `bounds` [K, 4] (x0, y0, x1, y1)."""
        return Window(*bounds[:, :2].min(0).tolist(), *bounds[:, 2:].max(0).tolist())

    @staticmethod
    def around_points(points: np.ndarray) -> "Window":
        """The same for `points` [N, 3]."""
        x, y = points[:, 0], points[:, 1]
        return Window(float(x.min()), float(y.min()), float(x.max()), float(y.max()))

    @property
    def bounds(self) -> np.ndarray:
        """Its rectangle, as [1, 4]."""
        return np.array([[self.x0, self.y0, self.x1, self.y1]])

    def grown(self, margin: float) -> "Window":
        return Window(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin, self.bottom, self.top)

    def touches(self, bounds: np.ndarray) -> np.ndarray:
        """Which of the rectangles `bounds` [K, 4] reach into it."""
        x0, y0, x1, y1 = bounds.T
        return (x1 >= self.x0) & (y1 >= self.y0) & (x0 <= self.x1) & (y0 <= self.y1)

    def encloses(self, bounds: np.ndarray) -> np.ndarray:
        """Which of the rectangles `bounds` [K, 4] lie wholly in it."""
        x0, y0, x1, y1 = bounds.T
        return (x0 >= self.x0) & (y0 >= self.y0) & (x1 <= self.x1) & (y1 <= self.y1)

    def holds(self, points: np.ndarray, to_level: Similarity | None = None) -> np.ndarray:
        """Which of `points` [N, 3] lie in it, once `to_level` has moved them."""
        sides = tuple(map(float, (self.x0, self.y0, self.x1, self.y1, self.bottom, self.top)))
        wide, inside = np.require(points, np.float64, ["C", "W"]), np.empty(len(points), bool)
        in_parallel(
            partial(_inside, wide, _entries(to_level or Similarity()), sides, inside), len(wide), POINTS_A_THREAD
        )
        return inside


EVERYWHERE = Window()


def fingerprint(points: np.ndarray, colors: np.ndarray | None, to_level: Similarity) -> np.ndarray:
    """For each strip across x and y, a checksum of its `points` [N, 3] float64 in any order, and their number.

    The result is [2, strips, 2].
    """
    colors = np.empty((0, 3), np.uint8) if colors is None else np.require(colors, np.uint8, ["C", "W"])
    work = partial(_checksums, points, points.view(np.uint64), colors, _entries(to_level))
    return np.sum(in_parallel(work, len(points), POINTS_A_THREAD), axis=0)


def differing(before: np.ndarray, now: np.ndarray) -> Window | None:
    """The window outside of which the clouds with two fingerprints are identical; None if they are everywhere."""
    xs, ys = ((np.flatnonzero(row) - _STRIPS // 2) * _STRIP for row in (before != now).any(-1))
    return Window(xs[0], ys[0], xs[-1] + _STRIP, ys[-1] + _STRIP) if len(xs) and len(ys) else None


def turnover(before: np.ndarray, now: np.ndarray) -> int:
    """At least this many points have come or gone between the clouds with two fingerprints."""
    return int(np.abs(now[..., 1].astype(np.int64) - before[..., 1].astype(np.int64)).sum(1).max())


def _entries(move: Similarity) -> tuple[float, ...]:
    return tuple(move.matrix().ravel().tolist())


@njit(cache=True, nogil=True)
def _inside(
    points: np.ndarray, matrix: tuple[float, ...], sides: tuple[float, ...], inside: np.ndarray, start: int, stop: int
) -> None:
    x0, y0, x1, y1, bottom, top = sides
    points, inside = points[start:stop], inside[start:stop]
    for row in range(len(points)):
        x, y, z = move_point(matrix, points[row, 0], points[row, 1], points[row, 2])
        inside[row] = (x >= x0) & (x < x1) & (y >= y0) & (y < y1) & (z >= bottom) & (z < top)


@njit(cache=True, nogil=True)
def _checksums(
    points: np.ndarray, bits: np.ndarray, colors: np.ndarray, matrix: tuple[float, ...], start: int, stop: int
) -> np.ndarray:
    sums = np.zeros((2, _STRIPS, 2), np.uint64)
    points, bits, colors = points[start:stop], bits[start:stop], colors[start:stop]
    for row in range(len(points)):
        mixed = _MIXERS[1]
        if len(colors):
            mixed += np.uint64(np.int64(colors[row, 0]) << 16 | np.int64(colors[row, 1]) << 8 | colors[row, 2])
        for axis in range(3):
            mixed = (mixed ^ bits[row, axis]) * _MIXERS[0]
            mixed ^= mixed >> np.uint64(32)
        mixed *= _MIXERS[1]
        x, y, _ = move_point(matrix, points[row, 0], points[row, 1], points[row, 2])
        for axis, along in enumerate((x, y)):
            strip = int(min(max(along * (1 / _STRIP) + _STRIPS // 2, 0.0), _STRIPS - 1.0))
            sums[axis, strip, 0] += mixed
            sums[axis, strip, 1] += np.uint64(1)
    return sums
