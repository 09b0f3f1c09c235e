"""A map's points and footings, of which one window at a time is replaced."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numba import njit

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.ops.cpu.threads import in_parallel
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Scene
from pointscene_core.tracking.window import WORTH_A_THREAD, Window

_SAMPLE = 20_000  # of a storey's points, at which two grounds are compared
_SAME_GROUND, _AGREEING = 0.02, 0.9  # metres between two grounds, at that share of the places that both have


def is_same_ground(whole: Scene, storeys: Sequence[Storey], window: Window, to_level: Similarity) -> bool:
    """Whether `storeys`, levelled from `window` alone, have the ground that the `whole` map had there."""
    if len(storeys) != len(whole.footings):
        return False
    for number, (storey, footing) in enumerate(zip(storeys, whole.footings, strict=True)):
        rows = spread_rows(len(footing.heights), _SAMPLE)
        places = to_level.apply(whole.points[whole.rows_of(number)][rows])
        inside = window.holds(places)
        gaps = np.abs(places[inside, 2] - footing.heights[rows[inside]] - storey.ground.at(places[inside]))
        if len(gaps) and np.mean(gaps < _SAME_GROUND) < _AGREEING:
            return False
    return True


def spliced(whole: Scene, piece: Scene, window: Window, to_level: Similarity) -> Scene:
    """The points and footings of `whole`, with those of `piece` in `window`. Both are in the caller's frame."""
    kept, taken = ~window.holds(whole.points, to_level), window.holds(piece.points, to_level)
    sources, footings = [], []
    for number, (old, new) in enumerate(zip(whole.footings, piece.footings, strict=True)):
        outer, inner = whole.rows_of(number), piece.rows_of(number)
        sources += [(whole, outer, kept[outer]), (piece, inner, taken[inner])]
        points, brinks = (
            (kept[outer], taken[inner]),
            (~window.holds(old.brinks, to_level), window.holds(new.brinks, to_level)),
        )
        joined = {
            name: _joined([getattr(old, name), getattr(new, name)], masks)
            for name, masks in (("heights", points), ("drivable", points), ("brinks", brinks), ("depths", brinks))
        }
        area = old.area * np.count_nonzero(joined["drivable"]) / (np.count_nonzero(old.drivable) or 1)
        footings.append(replace(old, **joined, area=area or new.area, least_step=max(old.least_step, new.least_step)))  # type: ignore[arg-type]
    names = ["points", "instances"] + ["colors"] * (whole.colors is not None)
    masks = [mask for _, _, mask in sources]
    arrays = {name: _joined([getattr(scene, name)[rows] for scene, rows, _ in sources], masks) for name in names}
    return replace(whole, footings=tuple(footings), **arrays)  # type: ignore[arg-type]


def _joined(arrays: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> np.ndarray:
    """The rows of `arrays` that `masks` choose, one after the other."""
    ends = np.cumsum([0, *map(np.count_nonzero, masks)])
    joined = np.empty((ends[-1], *arrays[0].shape[1:]), arrays[0].dtype)
    for array, mask, first in zip(arrays, masks, ends, strict=False):
        source, target = (_as_bytes(each) for each in (np.ascontiguousarray(array, joined.dtype), joined[first:]))
        in_parallel(partial(_copy_runs, source, mask, target), len(mask), WORTH_A_THREAD)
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
