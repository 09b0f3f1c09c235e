"""Scenes of a map that grows and changes."""

import time
from dataclasses import replace
from typing import Any

from pointscene_core.parser import SceneParser
from pointscene_core.scene import Scene
from pointscene_core.tracking.memory import MapMemory
from pointscene_core.tracking.tracker import Tracker


class SceneStream:
    """Parses successive clouds of one map: only the tiles that changed, and with ids that last. Not thread-safe."""

    def __init__(self, parser: SceneParser) -> None:
        self.parser = parser
        self._tracker = Tracker()
        self.reset()

    def reset(self) -> None:
        """Forget the map. Ids that were used stay used."""
        self._memory = MapMemory()
        self._stamp = -float("inf")
        self._tracker.reset()

    def update(
        self,
        points: Any,
        colors: Any = None,
        distances: Any = None,
        stamp: float | None = None,
        up: str = "z",
        units: str = "m",
    ) -> Scene:
        """The scene of the whole map, given as to `SceneParser.parse`. A `stamp` before the last one resets."""
        if stamp is not None:
            if stamp < self._stamp:
                self.reset()
            self._stamp = stamp
        scene = self.parser.parse(points, colors, distances, up, units, memory=self._memory)
        if not scene.floors:  # not a map at all, so it says nothing about the tracks
            return scene
        start = time.perf_counter()
        scene = self._tracker.update(scene)
        seconds = {**scene.report.seconds, "track": time.perf_counter() - start}
        return replace(scene, report=replace(scene.report, seconds=seconds))
