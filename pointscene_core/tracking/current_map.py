"""A stream's latest cloud, of which only the windows that are asked for are levelled."""

from dataclasses import replace
from typing import Any

import numpy as np

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.prepare.level.building import Building
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.prepare.surface import Surface
from pointscene_core.tracking.difference import VOXEL, strangers
from pointscene_core.tracking.jump import fit_motion
from pointscene_core.tracking.window import EVERYWHERE, Window, differing, fingerprint, turnover

RIM = 0.3  # metres inside a window's sides in which its ground and its parts are not trusted
MOST = 0.5  # the share of a map from which all of it is worked on
_TREMBLE = 0.015  # metres along each axis, or half of the robot's step: a point that near to an old one is not new
_LEAST_TREMBLE = 0.005  # metres: less would take any noise for new points
_SLIGHT_SHARE, _SLIGHT_AREA = 0.1, 6.0  # of a map, and square metres of surface, whose change cannot alter its frame


class CurrentMap:
    """`building` is the whole map. It must not share its points with the caller, who may change them.

    `edited` is about how many square metres of surface have come or gone since its frame was last checked.
    """

    def __init__(self, building: Building) -> None:
        self.building, self.to_level, self.edited = building, building.frame.to_level, 0.0
        self._fingerprint = fingerprint(building.cloud.points, building.cloud.colors, self.to_level)
        self._cut: tuple[Window, list[Storey]] | None = None

    def level(self, position: Any) -> np.ndarray | None:
        """A `position` [3] of the caller's, or None, in the level frame."""
        return None if position is None else self.to_level.apply(np.asarray(position, np.float64))

    def followed_by(self, cloud: Surface, step_height: float) -> "CurrentMap":
        """The map of the next `cloud` in this one's frame. Where its points have only trembled, it keeps the old."""
        after = self._with(replace(cloud, voxel=self.building.cloud.voxel))
        changed = after.difference_from(self)
        if changed and self._is_wide(changed, after):
            after, changed = self._without_tremble(after, min(_TREMBLE, step_height / 2))
        if after is not self:
            points = turnover(self._fingerprint, after._fingerprint)
            area = points * self.building.frame.area / len(self.building.cloud.points)
            after.edited = np.inf if changed and after.share_in(changed) >= _SLIGHT_SHARE else self.edited + area
        return after

    @property
    def needs_checking(self) -> bool:
        """Whether so much has changed that it may have another frame, or floating noise."""
        return self.edited > _SLIGHT_AREA

    def difference_from(self, last: "CurrentMap") -> Window | None:
        """The window outside of which two maps in one frame have the very same points; None if they have everywhere."""
        return differing(last._fingerprint, self._fingerprint)

    def change_from(self, last: "CurrentMap") -> Similarity:
        """What takes things from the level frame of `last` to this one's, with no tilt: they stand upright in both."""
        points = last.building.cloud.points
        places = points[spread_rows(len(points), 100)]
        return fit_motion(last.to_level.apply(places), self.to_level.apply(places))

    def share_in(self, window: Window) -> float:
        """About how much of the map lies in `window`."""
        points = self.building.cloud.points
        return float(window.holds(points[spread_rows(len(points), 1000)], self.to_level).mean())

    def storeys(self, window: Window) -> list[Storey]:
        """The storeys in `window`."""
        if window == EVERYWHERE:
            return self.building.storeys
        if self._cut is None or self._cut[0] != window:
            part = replace(self.building, cloud=self._within(window))
            self._cut = window, part.storeys if len(part.cloud.points) else []
        return self._cut[1]

    def _within(self, window: Window) -> Surface:
        return self.building.cloud.take(np.flatnonzero(window.holds(self.building.cloud.points, self.to_level)))

    def _with(self, cloud: Surface) -> "CurrentMap":
        return CurrentMap(replace(self.building, cloud=cloud))

    def _is_wide(self, changed: Window, after: "CurrentMap") -> bool:
        return max(self.share_in(changed), after.share_in(changed)) > MOST

    def _without_tremble(self, after: "CurrentMap", tremble: float) -> tuple["CurrentMap", Window | None]:
        """`after`, with this map's points outside of the window in which it has really changed; and that window.

        It holds every point that is new by more than `tremble` metres, and every place that has lost its points.
        """
        old, new, scale = self.building.cloud.points, after.building.cloud.points, self.to_level.scale
        if tremble < _LEAST_TREMBLE or np.array_equal(old, new):  # then its colours are new
            return after, EVERYWHERE
        changed, places = None, np.empty((0, 3))
        for points, others, reach in ((new, old, tremble), (old, new, VOXEL)):
            if (is_strange := strangers(points, others, reach / scale)).any():
                places = np.concatenate([places, self.to_level.apply(points.compress(is_strange, 0))])
                if self._is_wide(changed := Window.around_points(places).grown(RIM), after):
                    return after, EVERYWHERE
        if not changed:
            return self, None
        kept = self.building.cloud.take(np.flatnonzero(~changed.holds(old, self.to_level)))
        return self._with(_joined(kept, after._within(changed))), changed


def _joined(first: Surface, second: Surface) -> Surface:
    colors = [cloud.colors for cloud in (first, second) if cloud.colors is not None]
    points = np.concatenate([first.points, second.points])
    return replace(first, points=points, colors=np.concatenate(colors) if colors else None)
