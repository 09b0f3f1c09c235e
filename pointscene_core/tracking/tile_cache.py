"""The stages `tile` and `detect` with a memory: the networks see a tile again only once its points have changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from pointscene_core.assemble.objects.seams import CORE_SLACK
from pointscene_core.assemble.tile import Tile
from pointscene_core.geometry.boxes import points_in_boxes
from pointscene_core.geometry.points import spread_rows
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.models.detections import Detections
from pointscene_core.models.views import VIEWS, moved_detections
from pointscene_core.prepare.level.storeys import Storey, bounds
from pointscene_core.prepare.tiling import OVERLAP, TILE, Core, TileGrid, tile
from pointscene_core.tracking.difference import VOXEL, carried, novel
from pointscene_core.tracking.drift import LEAST_DRIFT, estimate_drift, is_of_the_map, travel
from pointscene_core.tracking.jump import fit_motion
from pointscene_core.tracking.window import EVERYWHERE, Window

CHANGED_POINTS = 20  # a tile is parsed again once more than this many have come or gone; a small bin has 150
FRINGE = 0.4  # metres outside its core in which a change may be part of an object that a tile answers for
_STANDING = (0.15, 2.0)  # metres over the ground: points of floors and ceilings fit after any drift
_POSSIBLE = 0.1  # the score from which a tile's detection may be a thing that it answers for
_GROUND_SAMPLE = 200  # places at which a tile's ground is watched

Found = tuple[Detections, ...]


@dataclass(frozen=True, eq=False)
class Sighting:
    """A tile's `points` [n, 3] float32 as the networks take them, over the heights `ground` [n] of the level frame."""

    points: np.ndarray
    ground: np.ndarray

    def places(self) -> np.ndarray:
        """The points [n, 3] in the level frame."""
        places = self.points.astype(np.float64)
        places[:, 2] += self.ground
        return places

    @cached_property
    def standing(self) -> KDTree:
        """Of the points that show a drift."""
        return KDTree(_standing(self.points), balanced_tree=False, compact_nodes=False)


@dataclass(frozen=True, eq=False)
class Drift:
    """The map in `zone` has moved by `motion`, and then risen by `rises` [n] at the `places` [n, 3] it came to."""

    zone: Window
    motion: Similarity
    places: np.ndarray
    rises: np.ndarray

    def lift(self, places: np.ndarray) -> np.ndarray:
        """How far [n] the ground has risen under `places` [n, 3]."""
        return np.median(self.rises[self._tree.query(places[:, :2], 3)[1]], axis=1)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places[:, :2])


def rigid_motion(drifts: Sequence[Drift]) -> Similarity | None:
    """The one motion that all of `drifts` amount to, if the map has not bent."""
    before = np.concatenate([drift.motion.inverse().apply(drift.places) for drift in drifts])
    after = np.concatenate([drift.places + np.outer(drift.rises, (0, 0, 1)) for drift in drifts])
    motion = fit_motion(before, after)
    misses = np.array_split(np.linalg.norm(motion.apply(before) - after, axis=1), len(drifts))
    return motion if max(map(np.median, misses)) < LEAST_DRIFT else None


@dataclass(eq=False)
class KeptTile:
    """What was `found` from a number of `views` of the points `seen`, and the points that are `waiting` for a parse.

    `zone` is the core, from the storey's floor to the next. `waited` counts the turns that it has missed, and
    `unparsed` its own points that have come or gone between the last parse and those `seen`.
    """

    zone: Window
    seen: Sighting | None = None
    found: Found = ()
    views: int = 0
    waiting: Sighting | None = None
    waited: int = 0
    unparsed: int = 0
    middle: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def end_turn(self, found: Found | None, views: int) -> None:
        """Take what was `found` in the waiting points or, if their turn has not come, go on waiting."""
        if found is None or self.waiting is None:
            self.waited += 1
        else:
            self.seen, self.found = self.waiting, found
            self.waiting, self.waited, self.unparsed, self.views = None, 0, 0, views

    def note(self, now: Sighting, differences: np.ndarray) -> None:
        """Wait for a parse of the points `now`, if their `differences` [n, 3] from those seen are the tile's to judge.

        Those beside its core are the next tile's, unless they lie on a thing that this one answers for. It then only
        withdraws what it found there, which would outlive the thing itself.
        """
        core, self.waiting, spare = Window(*self.zone.bounds[0]), None, CHANGED_POINTS - self.unparsed
        if not self.seen or len(differences := _in_plan(core.grown(FRINGE), differences)) <= spare:
            return
        is_own, found = core.holds(differences), []
        for each in self.found if np.count_nonzero(is_own) <= spare else ():
            rows = np.flatnonzero(each.class_scores.sum(1) > _POSSIBLE)
            touched = points_in_boxes(differences, each.boxes[rows], VOXEL)
            answers = core.grown(CORE_SLACK).holds(each.boxes[rows, :3])
            is_own |= touched[answers].any(0)
            scores = each.class_scores.copy()
            scores[rows[touched.any(1) & ~answers]] = 0
            found.append(replace(each, class_scores=scores))
        if np.count_nonzero(is_own) > spare:
            self.waiting = now
        else:
            self.unparsed += int(np.count_nonzero(is_own))
            self.seen, self.found = now, _on_points(tuple(found), self.seen.points, now.points)

    def places(self) -> np.ndarray:
        """The points [n, 3] that were last parsed in and beside its core, in the level frame."""
        places = self.seen.places() if self.seen else np.empty((0, 3))
        return places.compress(self.zone.grown(FRINGE).holds(places), 0)


class TileCache:
    """Each storey's tile grid and tiles. `dropped` collects the tiles that the map no longer has."""

    def __init__(self) -> None:
        self._grids: list[TileGrid] = []
        self._tiles: dict[tuple[int, Core], KeptTile] = {}
        self.dropped: list[KeptTile] = []

    def __len__(self) -> int:
        return len(self._tiles)

    def reframe(self, change: Similarity) -> None:
        """Follow a `change` of the level frame. Tiles last only if it leaves the plan nearly as it was."""
        middles = np.array([kept.middle for kept in self._tiles.values()]).reshape(-1, 3)
        lasting = (
            np.abs(change.apply(middles) - middles)[:, :2].max(initial=0) < FRINGE and change.rotation[0, 0] > 0.99
        )
        for kept in [*self._tiles.values(), *self.dropped]:
            if kept.seen:
                places = change.apply(kept.seen.places())
                points = kept.seen.points if lasting else np.column_stack([places[:, :2], kept.seen.points[:, 2]])
                kept.seen = Sighting(points, places[:, 2] - points[:, 2])
            if not lasting:
                kept.zone = EVERYWHERE
        if not lasting:
            self.dropped += self._tiles.values()
            self._grids, self._tiles = [], {}

    def window_for(self, changed: Window) -> Window:
        """The window that holds every tile which a change in `changed` concerns."""
        ends = [changed.bounds[0]]
        for grid in self._grids:
            xs, ys = (np.array([-np.inf, *seams, np.inf]) for seams in (grid.xs, grid.ys))
            x0, y0, x1, y1 = changed.grown(FRINGE).bounds[0]
            ends.append(np.array([xs[xs <= x0][-1], ys[ys <= y0][-1], xs[xs >= x1][0], ys[ys >= y1][0]]))
        return Window.around(np.array(ends)).grown(OVERLAP)

    def is_outgrown(self, storeys: Sequence[Storey]) -> bool:
        """Whether the `storeys` of a part of the map need other tiles than those that there are."""
        if len(storeys) != len(self._grids):
            return True
        cuts = (cut for storey, grid in zip(storeys, self._grids, strict=True) for cut in tile(storey.points, grid))
        outer = (bounds(cut.points) for cut in cuts if not np.isfinite(cut.core).all())
        return any((high - low)[:2].max() > TILE + VOXEL for low, high in outer)

    def survey(self, storeys: Sequence[Storey], window: Window, changed: Window) -> list[Drift]:
        """Compare the tiles in `window` with the current `storeys`. Those that have only drifted are carried along.

        Outside of `changed`, the map has the very same points as before.
        """
        if window == EVERYWHERE:
            if len(storeys) != len(self._grids):
                self.dropped += self._tiles.values()
                self._grids, self._tiles = [TileGrid()] * len(storeys), {}
            self._grids = [grid.covering(storey.points) for grid, storey in zip(self._grids, storeys, strict=True)]
        lost = {key for key in self._tiles if _is_within(key[1], window)}
        heights, drifts = storey_heights(storeys), []
        for number, (storey, grid) in enumerate(zip(storeys, self._grids, strict=True)):
            for cut in tile(storey.points, grid):
                if _is_within(cut.core, window):
                    lost.discard(key := (number, cut.core))
                    kept = self._tiles.setdefault(key, KeptTile(EVERYWHERE))
                    kept.zone = Window(*cut.core, *heights[number])
                    drifts += _compare(kept, cut.points, storey, changed)
        self.dropped += [self._tiles.pop(key) for key in lost]
        return drifts

    def waiting(self, window: Window, near: np.ndarray | None) -> list[KeptTile]:
        """The tiles in `window` that wait for a parse, those nearest to `near` [3] first. Waiting brings one nearer."""
        found = [kept for (_, core), kept in self._tiles.items() if kept.waiting and _is_within(core, window)]
        return sorted(found, key=lambda kept: _distance(kept, near) - kept.waited)

    def unrefined(self, near: np.ndarray | None) -> KeptTile | None:
        """The nearest tile that has not been seen from all views."""
        found = (kept for kept in self._tiles.values() if 0 < kept.views < VIEWS)
        return min(found, key=lambda kept: _distance(kept, near), default=None)

    def zones(self) -> list[Window]:
        """Those of the tiles whose parse is up to date."""
        return [kept.zone for kept in self._tiles.values() if not kept.waiting]

    def places_in(self, zones: Sequence[Window]) -> list[np.ndarray]:
        """`KeptTile.places` of the tiles with these `zones`."""
        return [kept.places() for kept in self._tiles.values() if kept.zone in zones]

    def tiles(self, storeys: Sequence[Storey]) -> list[list[Tile]]:
        """What was last found in each tile of `storeys`, with masks for their current points."""
        tiles: list[list[Tile]] = [[] for _ in storeys]
        for number, (storey, grid) in enumerate(zip(storeys, self._grids, strict=True)):
            for cut in tile(storey.points, grid):
                if (kept := self._tiles.get((number, cut.core))) and kept.seen:
                    tiles[number].append(Tile(cut.rows, cut.core, _on_points(kept.found, kept.seen.points, cut.points)))
        return tiles


def storey_heights(storeys: Sequence[Storey]) -> list[tuple[float, float]]:
    """The heights in the level frame between which the middles of each storey's things lie."""
    between = [storey.ground.floor - 2 * VOXEL for storey in storeys[1:]]
    return list(zip([-np.inf, *between], [*between, np.inf], strict=True))


def _is_within(core: Core, window: Window) -> bool:
    return bool(window.encloses(Window(*core).grown(OVERLAP - 1e-6).bounds)[0])


def _distance(kept: KeptTile, near: np.ndarray | None) -> float:
    """In metres, with another storey a long way off."""
    return 0.0 if near is None else float(np.linalg.norm((kept.middle - near) * (1, 1, 5)))


def _in_plan(zone: Window, points: np.ndarray) -> np.ndarray:
    return points.compress(Window(*zone.bounds[0]).holds(points), 0)


def _standing(points: np.ndarray) -> np.ndarray:
    return points.compress((points[:, 2] > _STANDING[0]) & (points[:, 2] < _STANDING[1]), 0)


def _compare(kept: KeptTile, points: np.ndarray, storey: Storey, changed: Window) -> list[Drift]:
    """Note whether a tile with these `points` needs a parse, and return its drift if it has one."""
    sample = points[spread_rows(len(points), 4 * _GROUND_SAMPLE)]
    kept.middle = np.append(sample[:, :2].mean(0), storey.ground.floor)
    now = Sighting(points, storey.ground.at(points))
    if not kept.seen:
        kept.waiting = now
        return []
    may_have_drifted = changed.grown(OVERLAP).holds(sample).mean() > 0.5  # else most of it has the very same points
    motion = estimate_drift(kept.seen.standing, _standing(sample)) if may_have_drifted else None
    if motion and not is_of_the_map(motion, _in_plan(kept.zone.grown(FRINGE), kept.seen.standing.data), points):
        motion = None
    drifts = _follow(kept, kept.seen, motion, storey, changed)
    before, after = kept.seen.points.astype(np.float64), points.astype(np.float64)
    kept.note(now, np.concatenate([novel(after, before), novel(before, after)]))
    return drifts


def _follow(kept: KeptTile, seen: Sighting, motion: Similarity | None, storey: Storey, changed: Window) -> list[Drift]:
    """Carry a tile along with `motion` and onto the current ground, if it has moved at all."""
    motion = replace(motion, translation=motion.translation * (1, 1, 0)) if motion else Similarity()
    rows = spread_rows(len(seen.points), _GROUND_SAMPLE)
    watched = motion.apply(seen.points[rows])
    rises = (storey.ground.at(watched) - seen.ground[rows]) * changed.holds(watched)  # elsewhere, only its fit differs
    if travel(motion, watched) < LEAST_DRIFT and np.percentile(np.abs(rises), 80) < LEAST_DRIFT:
        return []
    points = motion.apply(seen.points).astype(np.float32)
    kept.seen = Sighting(points, storey.ground.at(points))
    kept.found = tuple(moved_detections(each, motion) for each in kept.found)
    return [Drift(kept.zone, motion, watched, rises)]


def _on_points(found: Found, seen: np.ndarray, points: np.ndarray) -> Found:
    """`found`, whose masks are of the points `seen`, with masks of `points`."""
    if np.array_equal(seen, points):
        return found
    rows = carried(np.arange(len(seen)), seen, points, -1)
    return tuple(d if d.owners is None else replace(d, owners=np.where(rows >= 0, d.owners[rows], -1)) for d in found)
