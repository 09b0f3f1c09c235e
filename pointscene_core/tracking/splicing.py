"""A map's points and footings, of which one window at a time is replaced."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.scene import Scene
from pointscene_core.tracking.window import Window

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
    """The rows of `arrays` that `masks` choose, one after the other. A map's rows come in long runs, copied whole."""
    runs = []
    for array, mask in zip(arrays, masks, strict=True):
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
        runs += (
            [array[start:end] for start, end in edges.tolist()]
            if len(edges) < len(mask) / 200
            else [array.compress(mask, 0)]
        )
    return np.concatenate([arrays[0][:0], *runs])
