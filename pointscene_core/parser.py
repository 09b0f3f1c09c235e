"""The way of a cloud, from points to a scene."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pointscene_core.assemble.columns import Columns, build_columns
from pointscene_core.assemble.stacking import stack_storeys
from pointscene_core.assemble.storey import assemble_storey
from pointscene_core.assemble.tile import Tile
from pointscene_core.errors import InputError, Setting
from pointscene_core.geometry.similarity import move_scene
from pointscene_core.io.limits import check_precision
from pointscene_core.models.detections import Detections, Detector, Mesher
from pointscene_core.models.devices import choose_device, memory_guard
from pointscene_core.models.loading import load_networks
from pointscene_core.options import MIN_SCORE, axis_name, metres_per_unit, up_axis
from pointscene_core.prepare.level.frame import LevelFrame, NoRoomError, find_levels
from pointscene_core.prepare.level.judging import best_furnished, check_given_up
from pointscene_core.prepare.level.storeys import Storey, bounds, split_storeys
from pointscene_core.prepare.surface import as_cloud, surface_points
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.scene import Report, Scene
from pointscene_core.tracking.memory import MapMemory, UpCheck
from pointscene_core.tracking.tracker import Tracker

Progress = Callable[[int, int], None]  # tiles done, tiles in all


class _Seen:
    """A storey and its tiles so far."""

    def __init__(self, storey: Storey) -> None:
        self.storey = storey
        self.tiles: list[Tile] = []
        self._columns: Columns | None = None

    def columns(self) -> Columns:
        """Built on the first call. They need no detections, so they need not wait for the networks."""
        if self._columns is None:
            self._columns = build_columns(self.storey.points)
        return self._columns


class SceneParser:
    """Finds objects, walls and rooms in indoor clouds. It keeps nothing between calls, and threads may share it.

    `model` is "both", "pq" or "doctr"; `device` "auto", "cpu", "cuda" or "cuda:N"; `ops` "auto", "reference" or
    "upstream"; `weights` a folder that replaces the shipped ones. Ready `detectors` and `mesher` replace the weights.
    """

    def __init__(
        self,
        model: str = "both",
        device: str | torch.device = "auto",
        ops: str = "auto",
        weights: Path | str | None = None,
        min_score: float = MIN_SCORE,
        *,
        detectors: Sequence[Detector] = (),
        mesher: Mesher | None = None,
    ) -> None:
        if not 0 <= min_score <= 1:
            raise InputError(f"the minimum score must be from 0 to 1, not {min_score}")
        self.device, self.min_score = choose_device(str(device)), min_score
        if not detectors:
            detectors, mesher = load_networks(model, Path(weights).expanduser() if weights else None, self.device, ops)
        self.detectors, self.mesher, self.classes = tuple(detectors), mesher, detectors[0].classes
        for detector in detectors:
            if detector.classes != self.classes:
                raise InputError(
                    f"the networks' classes differ, {list(self.classes)} and {list(detector.classes)}: "
                    "train both on one data set, or choose one with ",
                    Setting("model"),
                )
        self._one_tile_in_flight = threading.Lock()

    def parse(
        self,
        points: Any,
        colors: Any = None,
        distances: Any = None,
        up: str = "auto",
        units: str = "m",
        *,
        progress: Progress | None = None,
        memory: MapMemory | None = None,
    ) -> Scene:
        """The scene in `points`, an [N, 3] array, a `RawCloud` or an Open3D cloud, in their own frame and units.

        `colors` [N, 3] are passed on to the result. With `distances` [N], the points are the voxels of a TSDF. `up` is
        "auto" or an axis such as "z" or "-y", right to within 30 degrees. `memory` is `SceneStream`'s. An unusable
        cloud raises `InputError`; one that shows no room, or clearly has another axis up, gives an empty scene with
        `report.why_empty`.
        """
        memory, watch = memory or MapMemory(), _Stopwatch()

        def look(latest: LevelFrame) -> tuple[LevelFrame, list[_Seen]]:
            frame = memory.steady_frame(latest)
            with watch("thin"):
                storeys = split_storeys(cloud, frame)
            with watch("detect"):
                return frame, self._detect(storeys, memory, progress)

        def nothing(why: str) -> Scene:
            report = Report(str(self.device), seconds=watch.seconds, why_empty=why)
            return Scene(up=np.array(up_axis(up) or (0, 0, 1.0)), metres_per_unit=metres_per_unit(units), report=report)

        with memory_guard(self.device, "this cloud"):
            with watch("surface"):
                cloud = as_cloud(points, colors, distances)
                check_precision(cloud.points, metres_per_unit(units))
                cloud = surface_points(cloud)
            try:
                with watch("level"):
                    frames = find_levels(cloud.points, up, units)
            except NoRoomError as reason:
                return nothing(str(reason))
            frame, seen = look(frames[0])
            found = [tile.detections[0] for own in seen for tile in own.tiles]
            check = UpCheck()
            if up != "auto":
                with watch("level"), self._one_tile_in_flight:
                    check = check_given_up(cloud, frames[0], found, self.detectors[0], memory)
                if check.certain:
                    return nothing(check.note)
            elif len(frames) > 1:
                with watch("level"), self._one_tile_in_flight:
                    better = best_furnished(cloud, frames, found, self.detectors[0])
                if better is not frames[0]:
                    frame, seen = look(better)
            with watch("assemble"):
                scene = move_scene(self._assemble(seen, self.min_score), frame.to_level.inverse())
        why_empty = "" if scene.objects or scene.walls else check.note or self._why_empty(seen, scene.up)
        return replace(scene, report=Report(str(self.device), frame.tilt_degrees, watch.seconds, why_empty, check.note))

    def parse_level(self, points: np.ndarray) -> Scene:
        """The scene in one storey's `points` [N, 3] that are in a level frame already, with an instance for each."""
        thinned, voxel_of_point = thin(points, POINT_SPACING)
        storeys = [Storey(0.0, thinned.astype(np.float32))]
        with memory_guard(self.device, "this cloud"):
            scene = self._assemble(self._detect(storeys, MapMemory(), None), self.min_score)
        return replace(scene, points=points.astype(np.float64), instances=scene.instances[voxel_of_point])

    def warm_up(self) -> None:
        """Compile and load every kernel now, so that no later cloud waits for one."""
        room = _practice_room()
        self.parse(room, np.zeros(room.shape, np.uint8), up="z")
        find_levels(room, up="auto")
        storeys = [Storey(0.0, thin(room.astype(np.float32), POINT_SPACING)[0])]
        scene = self._assemble(self._detect(storeys, MapMemory(), None), 0.0)  # some box passes any score
        tracker = Tracker()
        tracker.update(scene)
        tracker.update(scene)

    def _detect(self, storeys: Sequence[Storey], memory: MapMemory, progress: Progress | None) -> list[_Seen]:
        plan = [(k, *tile) for k, storey in enumerate(storeys) for tile in memory.tiles(k, storey.points)]
        seen = [_Seen(storey) for storey in storeys]
        for done, (k, core, rows) in enumerate(plan):
            if progress:
                progress(done, len(plan))
            points = storeys[k].points if len(rows) == len(storeys[k].points) else storeys[k].points.take(rows, axis=0)
            if (found := memory.recall(k, core, points)) is None:
                found = self._run_networks(points, meanwhile=seen[k].columns)
                memory.remember(k, core, points, found)
            seen[k].tiles.append(Tile(rows, core, found))
        if progress:
            progress(len(plan), len(plan))
        return seen

    def _run_networks(self, points: np.ndarray, meanwhile: Callable[[], object]) -> tuple[Detections, ...]:
        """All are started before any is waited for, so that on a GPU they overlap one another and `meanwhile`."""
        with self._one_tile_in_flight:
            started = [detector.start(points) for detector in self.detectors]
            meanwhile()
            return tuple(collect() for collect in started)

    def _assemble(self, seen: Sequence[_Seen], min_score: float) -> Scene:
        scenes = [assemble_storey(own.columns(), own.tiles, self.classes, min_score, self.mesher) for own in seen]
        scenes = [replace(scene, colors=own.storey.colors) for scene, own in zip(scenes, seen, strict=True)]
        return stack_storeys(scenes, [own.storey.floor for own in seen])

    def _why_empty(self, storeys: Sequence[_Seen], up: np.ndarray) -> str:
        points = np.concatenate([own.storey.points for own in storeys])
        low, high = bounds(points)
        length, width, height = high - low
        axis = axis_name(up)
        seen = f"saw {len(points):,} points over {length:.1f} x {width:.1f} m, {height:.1f} m high with {axis} up"
        found = [detections for own in storeys for tile in own.tiles for detections in tile.detections]
        best = max((float(detections.class_scores.max(initial=0)) for detections in found), default=0.0)
        if not found:
            return f"{seen}: too few for a room"
        if not 0.8 < height < 7:
            return f"{seen}, which is no room's height: check --units, --up and that the scan has true scale"
        if best > self.min_score / 2:
            return f"{seen}, but nothing scored over {self.min_score:g}: scan more of the room, or lower --min-score"
        return f"{seen}, but nothing like furniture or walls: check --up, and that the scan is of a room"


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - start


def _practice_room() -> np.ndarray:
    """Points on the faces of a small room and of a cabinet in it."""
    cube = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    faces = (cube / np.abs(cube).max(1, keepdims=True) + 1) / 2
    return np.concatenate([faces * (3.0, 2.5, 2.4), faces[:3000] * (1.0, 0.5, 0.9) + (1.0, 0.1, 0.0)])
