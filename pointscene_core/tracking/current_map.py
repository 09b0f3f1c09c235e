"""A stream's latest cloud, of which only the windows that are asked for are levelled."""

from dataclasses import replace
from typing import Any

import numpy as np

from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.prepare.level.building import Building
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.tracking.jump import fit_motion
from pointscene_core.tracking.window import EVERYWHERE, Window, differing, fingerprint

RIM = 0.3  # metres inside a window's sides in which its ground and its parts are not trusted


class CurrentMap:
    """`building` is the whole map. It must not share its points with the caller, who may change them."""

    def __init__(self, building: Building) -> None:
        self.building, self.to_level = building, building.frame.to_level
        self._fingerprint = fingerprint(building.cloud.points, building.cloud.colors, self.to_level)
        self._cut: tuple[Window, list[Storey]] | None = None

    def level(self, position: Any) -> np.ndarray | None:
        """A `position` [3] of the caller's, or None, in the level frame."""
        return None if position is None else self.to_level.apply(np.asarray(position, np.float64))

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
            cloud = self.building.cloud
            rows = np.flatnonzero(window.holds(cloud.points, self.to_level))
            colors = None if cloud.colors is None else cloud.colors.take(rows, 0)
            part = replace(self.building, cloud=replace(cloud, points=cloud.points.take(rows, 0), colors=colors))
            self._cut = window, part.storeys if len(rows) else []
        return self._cut[1]
