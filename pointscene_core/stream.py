"""Scenes of a map that grows and changes, from the stages of `SceneParser.parse` and what lasts between clouds."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from pointscene_core.assemble.answer import reported, withheld
from pointscene_core.assemble.building import assemble
from pointscene_core.errors import NoRoomError
from pointscene_core.models.detecting import Networks
from pointscene_core.models.views import VIEWS
from pointscene_core.ops.cpu.threads import side_by_side
from pointscene_core.options import Units, fixed_scale
from pointscene_core.parser import SceneParser, Stages
from pointscene_core.prepare.level.storeys import Storey
from pointscene_core.prepare.surface import Surface, finite_surface, sifted
from pointscene_core.prepare.tiling import OVERLAP
from pointscene_core.scene import Change, Scene
from pointscene_core.tracking.current_map import MOST, RIM, CurrentMap
from pointscene_core.tracking.hazards import update_hazards
from pointscene_core.tracking.judging import Look
from pointscene_core.tracking.previous import continue_scene, levelled
from pointscene_core.tracking.splicing import Splice, is_same_ground
from pointscene_core.tracking.steady_frame import SteadyFrame
from pointscene_core.tracking.tile_cache import FRINGE, Found, TileCache, rigid_motion
from pointscene_core.tracking.tracker import Tracker
from pointscene_core.tracking.window import EVERYWHERE, Window

REWIND = 1.0  # seconds by which a stamp must run back for the map to be another
_SPANNING = ("walls", "rooms", "openings")  # these reach across tiles, which may each drift their own way
_MARGINS = (0.0, 3.0, 9.0)  # metres by which a window is widened, until it shows enough of the ground
_REFINED = 0.8  # how much the findings from all views count against those of earlier clouds


class SceneStream:
    """Parses successive clouds of one map: only what has changed, and with ids that last. Not thread-safe.

    With a `previous` scene of the same place, its ids, labels and rooms are taken up again.
    """

    def __init__(self, parser: SceneParser, previous: Scene | None = None) -> None:
        self.parser, self.tracker = parser, Tracker()
        self.reset(previous)

    def reset(self, previous: Scene | None = None) -> None:
        """Forget the map, and start from a `previous` scene if one is given. Ids that were used stay used."""
        self._frame, self._tiles, self._previous = SteadyFrame(), TileCache(), previous
        self._map: CurrentMap | None = None
        self._scene = Scene()  # the last one's points and footings
        self._settings: tuple[object, ...] = ()  # under which that was made; none after a failure
        self._min_score: float | None = None
        self._stamp = -float("inf")
        self.tracker.reset()

    def warm_up(self) -> None:
        """`SceneParser.warm_up`, and the same for tracking."""
        scene = self.parser.warm_up()
        continue_scene(scene, scene)
        practice, pole = SceneStream(self.parser), np.linspace((2.0, 1.5, 0.1), (2.4, 1.9, 1.2), 40)
        for points in (scene.points, np.concatenate([scene.points, pole])):
            practice.update(points)

    @property
    def is_behind(self) -> bool:
        """Whether changed tiles still wait for `refine`, after an `update` that ran out of time."""
        return bool(self._settings and self._tiles.waiting(EVERYWHERE, None))

    def is_rewound(self, stamp: float) -> bool:
        """Whether a cloud with this `stamp`, in seconds, would reset the stream."""
        return stamp < self._stamp - REWIND

    def update(
        self,
        points: Any,
        colors: Any = None,
        distances: Any = None,
        stamp: float | None = None,
        up: str = "z",
        units: Units = "m",
        *,
        near: Any = None,
        seconds: float = np.inf,
    ) -> Scene:
        """The scene of the whole map, given as to `SceneParser.parse`. A `stamp` over a second back resets.

        The networks start with the changed tiles that are `near` a position [3], and start no other once they have
        worked for `seconds`. The other tiles keep their last objects and walls, but get their current obstacles.
        """
        fixed_scale(units)
        if stamp is not None:
            if self.is_rewound(stamp):
                self.reset()
            self._stamp = max(stamp, self._stamp)
        parser, networks, stage = self.parser, self.parser.networks(), self.parser.stages()
        last, self._settings = self._settings, ()
        try:
            with stage("surface"):
                cloud = _detached(finite_surface(points, colors, distances, units), points)
            with stage("level"):
                settings = up, cloud.scale, parser.robot, parser.min_score, cloud.colors is None
                current = self._map_of(cloud, up, networks, settings == last)
                changed = self._take(current, settings == last)
                window = self._window_for(current, changed) if changed else None
        except NoRoomError as reason:  # not a map at all, so it says nothing about the tracks
            return stage.signed(withheld(reason, up, units))
        with stage("tile"):
            drifts = self._tiles.survey(current.storeys(window), window, changed) if window and changed else []
            if drifts and len(drifts) == len(self._tiles) and (motion := rigid_motion(drifts)):
                self.tracker.move(motion)
                drifts = []
            self.tracker.follow(drifts)
        with stage("detect"):
            look = self._detect(current, networks, window, near, seconds, [drift.zone for drift in drifts])
        scene = self._work_in(current, look, window, stage)
        self._settings = settings
        return scene

    def refine(self, near: Any = None, seconds: float = 0.0, stop: Callable[[], bool] = bool) -> Scene | None:
        """Spend idle time on the last cloud, and return a better scene; or None if there is nothing left to do.

        Tiles that `update` left come first, for `seconds`. After those, each call shows the networks one more tile
        turned and mirrored. Between two views it gives up, with None, if `stop` says so.
        """
        if not self._settings or (current := self._map) is None:
            return None
        networks, stage, look = self.parser.networks(), self.parser.stages(), None
        with stage("detect"):
            if self.is_behind:
                look = self._detect(current, networks, EVERYWHERE, near, seconds, [])
            elif (kept := self._tiles.unrefined(current.level(near))) and kept.seen:
                for view in range(kept.views, VIEWS):
                    if stop():
                        return None
                    kept.found, kept.views = kept.found + networks.view(kept.seen.points, view), view + 1
                look = Look(kept.places(), [kept.zone], trust=_REFINED, is_wide=False)
        if look is None:
            return None
        settings, self._settings = self._settings, ()
        scene = self._work_in(current, look, None, stage)
        self._settings = settings
        return scene

    def memory(self) -> Scene | None:
        """The last scene together with the parts whose places it does not show, to be a later stream's `previous`."""
        if self._map is None:
            return self._previous
        return self.tracker.remembered(self._scene, self._map.to_level.inverse())

    def _map_of(self, cloud: Surface, up: str, networks: Networks, is_comparable: bool) -> CurrentMap:
        """The stage `level`. In a building, a slight change is taken as it comes, in the last map's frame."""
        if self._map and is_comparable and len(self._tiles) > 1:
            current = self._map.followed_by(cloud, self.parser.robot.step_height)
            if not current.needs_checking:
                return current
            cloud = current.building.cloud
        return CurrentMap(self._frame.level(sifted(cloud), up, self.parser.robot, networks.judge))

    def _take(self, current: CurrentMap, is_comparable: bool) -> Window | None:
        """Make `current` the map. Returns the window outside of which it is the last one; None if it is everywhere."""
        last = self._map
        if last and last.to_level is not current.to_level:
            change = current.change_from(last)
            self.tracker.move(change)
            self._tiles.reframe(change)
        if self._previous:
            self.tracker.recall(levelled(self._previous, current.to_level))
        self._map, self._previous = current, None
        is_comparable &= last is not None and last.to_level is current.to_level
        return current.difference_from(last) if last and is_comparable else EVERYWHERE

    def _window_for(self, current: CurrentMap, changed: Window) -> Window:
        """The window to work on: the whole map, if the part that has `changed` needs other tiles."""
        window = self._levelled(current, changed)
        return EVERYWHERE if window == EVERYWHERE or self._tiles.is_outgrown(current.storeys(window)) else window

    def _levelled(self, current: CurrentMap, changed: Window) -> Window:
        """A window that holds all that a change in `changed` bears on, and has a ground of its own that is right."""
        parts = self.tracker.around(changed.grown(FRINGE)).grown(OVERLAP)
        least = Window.around(np.concatenate([parts.bounds, self._tiles.window_for(changed).bounds]))
        for window in (least.grown(margin) for margin in _MARGINS):
            if window == EVERYWHERE or current.share_in(window) > MOST:
                break
            if is_same_ground(self._scene, current.storeys(window), window, current.to_level):
                return window
        return EVERYWHERE

    def _detect(
        self,
        current: CurrentMap,
        networks: Networks,
        window: Window | None,
        near: Any,
        seconds: float,
        bent: list[Window],
    ) -> Look | None:
        """Parse the waiting tiles in `window`. Returns what there is to assemble, given the zones that were `bent`."""
        tiles, start = self._tiles, time.perf_counter()
        waiting = tiles.waiting(window, current.level(near)) if window else []
        found: list[Found] = []
        for turn in networks.in_turns(kept.waiting.points for kept in waiting if kept.waiting):
            found += turn
            if time.perf_counter() - start > seconds:
                break
        trust = float(self._min_score not in (None, self.parser.min_score))
        zones = list(
            dict.fromkeys([*bent, *(tiles.zones() if trust else ()), *(t.zone for t in waiting[: len(found)])])
        )
        before = [np.empty((0, 3)), *tiles.places_in(zones), *(kept.places() for kept in tiles.dropped)]
        zones = [EVERYWHERE] if len(zones) == len(tiles) else zones + [kept.zone for kept in tiles.dropped]
        for kept, detections in zip_longest(waiting, found):
            kept.end_turn(detections, networks.views)
        tiles.dropped, self._min_score = [], self.parser.min_score
        if not zones:
            return None
        is_wide = 2 * len(waiting) > len(tiles)
        return Look(np.concatenate(before), zones, trust=trust, stale=_SPANNING if bent else (), is_wide=is_wide)

    def _work_in(self, current: CurrentMap, look: Look | None, window: Window | None, stage: Stages) -> Scene:
        """The scene once the findings of `look` have been weighed, and the points in `window` taken up."""
        changes, known, splice = tuple[Change, ...](), None, None
        with stage("assemble"):
            if look:
                zones = Window.around(np.concatenate([zone.bounds for zone in look.zones]))
                whole = (
                    window if window and window != EVERYWHERE else self._levelled(current, zones.grown(-FRINGE - 1e-6))
                )
                # What has drifted or jumped may have uncovered points anywhere.
                storeys, window = current.storeys(whole), EVERYWHERE if look.stale else window or whole
                jobs: list[Callable[[], Any]] = [partial(self._assemble, storeys), self._splicing(current, window)]
                found, splice = side_by_side(jobs)
        with stage("track"):
            if look:
                look = replace(look, window=whole.grown(-RIM), min_score=self.parser.min_score)
                changes = self.tracker.update(found, look)
                if self.tracker.has_jumped and window != EVERYWHERE:
                    window, splice = EVERYWHERE, None
                known = found.instances if whole == window else None
                if not self._tiles.waiting(EVERYWHERE, None):
                    self.tracker.forget_saved_points()
            if window:
                self._take_points(splice or self._splicing(current, window)(), known)
            scene = self.tracker.reported(replace(self._scene, changes=changes), current.to_level.inverse())
            is_empty = not (scene.objects or scene.walls)
            tiles = self._tiles.tiles(current.storeys(EVERYWHERE)) if is_empty else []
        return stage.signed(reported(scene, current.building, tiles, self.parser.min_score))

    def _assemble(self, storeys: Sequence[Storey]) -> Scene:
        parser, tiles = self.parser, self._tiles.tiles(storeys)
        return assemble(storeys, tiles, parser.classes, parser.min_score, parser.mesher, parser.robot)

    def _splicing(self, current: CurrentMap, window: Window) -> Callable[[], Splice]:
        """The job of putting the current points in `window` into the scene. It may run in another thread."""
        storeys = current.storeys(window)
        return partial(Splice, self._scene, storeys, window.grown(-RIM), current.to_level, self.parser.robot)

    def _take_points(self, splice: Splice, found: np.ndarray | None) -> None:
        """Take up the points and footings of `splice`, and draw obstacles around them. `found` as in `instances`."""
        update_hazards(self.tracker, splice.storeys, splice.footings, splice.window)
        instances = self.tracker.instances(splice.points, splice.window, found)
        if found is None:
            instances *= ~np.concatenate([footing.drivable for footing in splice.footings])
        self._scene = splice.scene(instances)


def _detached(cloud: Surface, given: Any) -> Surface:
    """`cloud`, which is kept for `refine`, without memory that the caller may write to."""
    given = getattr(given, "points", given)
    is_own = isinstance(given, np.ndarray) and not np.may_share_memory(given, cloud.points)
    colors = None if cloud.colors is None else cloud.colors.copy()
    return replace(cloud, points=cloud.points if is_own else cloud.points.copy(), colors=colors)
