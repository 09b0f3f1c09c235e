"""Scenes of a map that grows and changes, from the stages of `SceneParser.parse` and what lasts between clouds."""

from typing import Any

from pointscene_core.assemble.answer import answer, withheld
from pointscene_core.assemble.building import assemble
from pointscene_core.errors import NoRoomError
from pointscene_core.options import Units, fixed_scale
from pointscene_core.parser import SceneParser, Stages, detect
from pointscene_core.prepare.surface import surface
from pointscene_core.scene import Scene
from pointscene_core.tracking.steady_frame import SteadyFrame
from pointscene_core.tracking.tile_cache import TileCache
from pointscene_core.tracking.tracker import Tracker


class SceneStream:
    """Parses successive clouds of one map: only the tiles that changed, and with ids that last. Not thread-safe."""

    def __init__(self, parser: SceneParser) -> None:
        self.parser = parser
        self._tracker = Tracker()
        self.reset()

    def reset(self) -> None:
        """Forget the map. Ids that were used stay used."""
        self._frame, self._tiles = SteadyFrame(), TileCache()
        self._stamp = -float("inf")
        self._tracker.reset()

    def warm_up(self) -> None:
        """`SceneParser.warm_up`, and the same for tracking."""
        scene, tracker = self.parser.warm_up(), Tracker()
        tracker.update(scene)
        tracker.update(scene)

    def update(
        self,
        points: Any,
        colors: Any = None,
        distances: Any = None,
        stamp: float | None = None,
        up: str = "z",
        units: Units = "m",
    ) -> Scene:
        """The scene of the whole map, given as to `SceneParser.parse`. A `stamp` before the last one resets."""
        fixed_scale(units)
        if stamp is not None:
            if stamp < self._stamp:
                self.reset()
            self._stamp = stamp
        parser, networks, stage = self.parser, self.parser.networks(), Stages(self.parser.device)
        try:
            with stage("surface"):
                cloud = surface(points, colors, distances, units)
            with stage("level"):
                building = self._frame.level(cloud, up, parser.robot, networks.judge)
        except NoRoomError as reason:  # not a map at all, so it says nothing about the tracks
            return stage.signed(withheld(reason, up, units))
        with stage("tile"):
            cuts = self._tiles.tile(building)
        with stage("detect"):
            tiles = detect(cuts, lambda cut: self._tiles.detect(cut, networks.detect))
        with stage("assemble"):
            scene = assemble(building.storeys, tiles, parser.classes, parser.min_score, parser.mesher, parser.robot)
            scene = answer(scene, building, tiles, parser.min_score)
        with stage("track"):
            scene = self._tracker.update(scene)
        return stage.signed(scene)
