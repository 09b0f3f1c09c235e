"""What the points themselves say has changed between two looks at a place. They are z up, in metres."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pointscene_core.assemble.objects.contents import contents
from pointscene_core.prepare.columns import Columns, build_columns
from pointscene_core.prepare.thinning import POINT_SPACING
from pointscene_core.tracking.difference import VOXEL, novel, strangers

_MARGIN = 0.1  # metres outside its box at which a point still bears on a part
_AROUND, _AROUND_HUNG = 0.4, 1.5  # metres around a box that must have been scanned both times, if it stands or hangs
_SCANNED, _BARED = 0.6, 0.4  # the shares of those surroundings, and of what lies under the box, that must have been
_BENEATH = 2.0  # metres under a box in which its floor or its table is looked for
_PATCH = 3 * POINT_SPACING  # metres: a square of this side holds a point of any surface that was scanned


class Evidence:
    """The points `before` and `now` [N, 3] of one place."""

    def __init__(self, before: np.ndarray, now: np.ndarray) -> None:
        self.before, self.now = before, now
        self.new, self.gone = novel(now, before), novel(before, now)

    def changed(self, boxes: np.ndarray) -> np.ndarray:
        """How many points [K] have come or gone at each of `boxes` [K, 7]."""
        return _counts(self._new, boxes) + _counts(self._gone, boxes)

    def is_left(self, boxes: np.ndarray) -> np.ndarray:
        """Whether each of `boxes` [K, 7] still has more points than it has lost."""
        return _counts(self._now, boxes) > _counts(self._gone, boxes)

    def is_cleared(self, box: np.ndarray) -> bool:
        """Whether the place of a `box` [7] whose points are gone has been scanned again, and not merely left out."""
        return _was_scanned(box, self._before, self._now)

    def was_clear(self, box: np.ndarray) -> bool:
        """Whether the place of a `box` [7] whose points are new had been scanned before."""
        return _was_scanned(box, self._now, self._before)

    @cached_property
    def _before(self) -> Columns:
        return build_columns(self.before)

    @cached_property
    def _now(self) -> Columns:
        return build_columns(self.now)

    @cached_property
    def _new(self) -> Columns:
        return build_columns(self.new)

    @cached_property
    def _gone(self) -> Columns:
        return build_columns(self.gone)


def missing_shares(things: Sequence[np.ndarray], points: np.ndarray) -> np.ndarray:
    """For each of `things`, the share of its own points [n, 3] that `points` [N, 3] lack; 1 if it has none."""
    sizes = np.array([len(own) for own in things], int)
    kept = ~strangers(np.concatenate([np.empty((0, 3)), *things]), points)
    return 1 - np.bincount(np.repeat(np.arange(len(things)), sizes), kept, len(things)) / np.maximum(sizes, 1)


def _counts(columns: Columns, boxes: np.ndarray) -> np.ndarray:
    return np.diff(contents(columns, boxes, _MARGIN).ends) if len(columns.points) else np.zeros(len(boxes), int)


def _was_scanned(box: np.ndarray, full: Columns, empty: Columns) -> bool:
    """Whether the look at which `box` [7] was `empty` saw what surrounds it when it is `full`, and what it hides."""
    if not len(empty.points):
        return False
    half, patches = np.maximum(box[3:5], _PATCH) / 2, np.maximum(np.rint(box[3:5] / _PATCH), 1)
    under = contents(empty, box[None], (_PATCH, _PATCH, _BENEATH)).places
    under = under[(np.abs(under[:, :2]) < half).all(1)]
    # The floor or table that it stands on is good proof. The floor far under a thing on a wall proves little.
    for depth, reach in ((2 * VOXEL, _AROUND), (_BENEATH, _AROUND_HUNG)):
        rises = under[:, 2] + box[5] / 2
        seen = np.floor((under[(rises < 2 * VOXEL) & (rises > -depth), :2] / half + 1) / 2 * patches)
        if len(np.unique(seen, axis=0)) >= _BARED * patches.prod():
            around, other = (contents(each, box[None], (reach, reach, _AROUND)).places for each in (full, empty))
            beside = around[(np.abs(around[:, :2]) > box[3:5] / 2 + _MARGIN).any(1)]
            return bool(np.count_nonzero(strangers(beside, other)) <= (1 - _SCANNED) * len(beside))
    return False
