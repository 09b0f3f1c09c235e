"""A map's points and footings, of which one window at a time is replaced."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from pointscene_core.assemble.footing import footing
from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.ops.cpu.threads import POINTS_A_THREAD, in_parallel
from pointscene_core.options import Robot
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Footing, Scene
from pointscene_core.tracking.window import EVERYWHERE, Window

_SAMPLE = 20_000  # of a storey's points, at which two grounds are compared
_SAME_GROUND, _AGREEING = 0.02, 0.9  # metres between two grounds, at that share of the places that both have


class _Share(NamedTuple):
    """The `chosen` among one storey's `rows`, of the old points or of the new."""

    is_new: bool
    rows: slice
    chosen: np.ndarray


def is_same_ground(whole: Scene, storeys: Sequence[Storey], window: Window, to_level: Similarity) -> bool:
    """Whether `storeys`, levelled from `window` alone, have the ground that the `whole` map had there.

    Two fits of a noisy floor are the same if they differ by less than its noise.
    """
    if len(storeys) != len(whole.footings):
        return False
    for number, (storey, old) in enumerate(zip(storeys, whole.footings, strict=True)):
        rows = spread_rows(len(old.heights), _SAMPLE)
        places = to_level.apply(whole.points[whole.rows_of(number)][rows])
        inside = window.holds(places)
        gaps = np.abs(places[inside, 2] - old.heights[rows[inside]] - storey.ground.at(places[inside]))
        if len(gaps) and np.mean(gaps < max(_SAME_GROUND, storey.noise)) < _AGREEING:
            return False
    return True


class Splice:
    """The points and footings of `whole`, with those of the level `storeys` in `window`.

    All but the instances is put together at once, so that this can be done while the objects are still being found.
    `points` [N, 3] and `footings` are those of the storeys alone, in the level frame.
    """

    def __init__(
        self, whole: Scene, storeys: Sequence[Storey], window: Window, to_level: Similarity, robot: Robot
    ) -> None:
        self.storeys, self.window = storeys, window
        self.footings = tuple(footing(storey, robot) for storey in storeys)
        self.points = np.concatenate([storey.points for storey in storeys], dtype=np.float64)
        self.points[:, 2] += np.concatenate([storey.ground.at(storey.points) for storey in storeys])
        colors = [storey.colors for storey in storeys if storey.colors is not None]
        piece = Scene(
            floors=tuple(storey.ground.floor for storey in storeys),
            points=self.points,
            colors=np.concatenate(colors) if colors else None,
            footings=self.footings,
        )
        self._whole, self._scene = whole, move_scene(piece, to_level.inverse())
        self._shares: list[_Share] = []
        if window != EVERYWHERE:
            self._scene = self._spliced(self._scene, to_level)

    def scene(self, instances: np.ndarray) -> Scene:
        """The result in the caller's frame, given the `instances` [N] of `points`."""
        return replace(
            self._scene, instances=self._rows(self._whole.instances, instances) if self._shares else instances
        )

    def _spliced(self, piece: Scene, to_level: Similarity) -> Scene:
        whole, holds, footings = self._whole, partial(self.window.holds, to_level=to_level), []
        kept, taken = ~holds(whole.points), holds(piece.points)
        for number, (old, new) in enumerate(zip(whole.footings, piece.footings, strict=True)):
            outer, inner = whole.rows_of(number), piece.rows_of(number)
            self._shares += [_Share(False, outer, kept[outer]), _Share(True, inner, taken[inner])]
            footings.append(
                _joined_footing(old, new, (kept[outer], taken[inner]), (~holds(old.brinks), holds(new.brinks)))
            )
        colors = None if whole.colors is None or piece.colors is None else self._rows(whole.colors, piece.colors)
        return replace(whole, points=self._rows(whole.points, piece.points), colors=colors, footings=tuple(footings))

    def _rows(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """A value for each point of the result, from those of the whole and of the storeys."""
        arrays = [(new if share.is_new else old)[share.rows] for share in self._shares]
        return _joined(arrays, [share.chosen for share in self._shares])


def _joined_footing(old: Footing, new: Footing, points: Sequence[np.ndarray], brinks: Sequence[np.ndarray]) -> Footing:
    """`points` and `brinks` each have a mask for the `old` and one for the `new`."""
    drivable = _joined([old.drivable, new.drivable], points)
    return replace(
        old,
        heights=_joined([old.heights, new.heights], points),
        drivable=drivable,
        brinks=_joined([old.brinks, new.brinks], brinks),
        depths=_joined([old.depths, new.depths], brinks),
        area=old.area * np.count_nonzero(drivable) / (np.count_nonzero(old.drivable) or 1) or new.area,
        least_step=max(old.least_step, new.least_step),
    )


def _joined(arrays: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> np.ndarray:
    """The rows of `arrays` that `masks` choose, one after the other."""
    ends = np.cumsum([0, *map(np.count_nonzero, masks)])
    joined = np.empty((ends[-1], *arrays[0].shape[1:]), arrays[0].dtype)
    for array, mask, first in zip(arrays, masks, ends, strict=False):
        source, target = (_as_bytes(each) for each in (np.ascontiguousarray(array, joined.dtype), joined[first:]))
        in_parallel(partial(_copy_runs, source, mask, target), len(mask), POINTS_A_THREAD)
    return joined


def _as_bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


@njit(cache=True, nogil=True)
def _copy_runs(source: np.ndarray, mask: np.ndarray, target: np.ndarray, start: int, stop: int) -> None:
    """The first and the third are bytes. A map's rows come in long runs, which are copied whole."""
    width = len(source) // max(len(mask), 1)
    filled = np.count_nonzero(mask[:start]) * width
    while start < stop:
        end = start + 1
        while end < stop and mask[end] == mask[start]:
            end += 1
        if mask[start]:
            run, place = source[start * width : end * width], target[filled:]
            for k in range(len(run)):
                place[k] = run[k]
            filled += len(run)
        start = end
