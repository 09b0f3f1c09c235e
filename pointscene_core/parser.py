"""The way of a cloud, from points to a scene."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pointscene_core.assemble.answer import answer, withheld
from pointscene_core.assemble.building import assemble
from pointscene_core.assemble.tile import Tile
from pointscene_core.errors import InputError, NoRoomError, Setting
from pointscene_core.models.detecting import Networks
from pointscene_core.models.detections import Detector, Mesher
from pointscene_core.models.devices import choose_device, memory_guard
from pointscene_core.models.loading import load_networks
from pointscene_core.models.views import VIEWS
from pointscene_core.ops.backend import cloud_kernels
from pointscene_core.options import MIN_SCORE, QUALITIES, Robot, Units
from pointscene_core.prepare.level.levelling import level
from pointscene_core.prepare.level.storeys import flat_storey
from pointscene_core.prepare.offload import Kernels, offloading
from pointscene_core.prepare.surface import surface
from pointscene_core.prepare.thinning import POINT_SPACING, thin
from pointscene_core.prepare.tiling import Cut, tile
from pointscene_core.scene import Scene

Progress = Callable[[int, int], None]  # tiles done, tiles in all
_CPU_TILES = 4  # at most at a time, one on each thread


class SceneParser:
    """Finds objects, walls and rooms in indoor clouds. It keeps nothing between calls, and threads may share it.

    `model` is "both", "pq" or "doctr"; `device` "auto", "cpu", "cuda" or "cuda:N"; `ops` "auto", "reference" or
    "upstream"; `weights` a folder that replaces the shipped ones. `robot_height`, `step_height` and `max_slope` say
    what blocks the floor plan. With `quality` "high", the networks see each tile four times, turned and mirrored. Ready
    `detectors` and `mesher` replace the weights.
    """

    def __init__(
        self,
        model: str = "both",
        device: str | torch.device = "auto",
        ops: str = "auto",
        weights: Path | str | None = None,
        min_score: float = MIN_SCORE,
        *,
        robot_height: float = Robot.robot_height,
        step_height: float = Robot.step_height,
        max_slope: float = Robot.max_slope,
        quality: str = "normal",
        detectors: Sequence[Detector] = (),
        mesher: Mesher | None = None,
    ) -> None:
        if not 0 <= min_score <= 1:
            raise InputError(f"the minimum score must be from 0 to 1, not {min_score}")
        if quality not in QUALITIES:
            raise InputError(f"unknown quality {quality!r}: set ", Setting("quality"), f" to {' or '.join(QUALITIES)}")
        self._views = VIEWS if quality == "high" else 1
        self.device, self.min_score = choose_device(str(device)), min_score
        self.robot = Robot(robot_height, step_height, max_slope)
        self._at_once = _CPU_TILES if self.device.type == "cpu" and not detectors else 1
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
        self._in_flight, self._kernels = threading.Lock(), cloud_kernels(self.device, ops)

    def parse(
        self,
        points: Any,
        colors: Any = None,
        distances: Any = None,
        up: str = "auto",
        units: Units = "m",
        *,
        progress: Progress | None = None,
    ) -> Scene:
        """The scene in `points`, an [N, 3] array, a `RawCloud` or an Open3D cloud, in their own frame and units.

        `colors` [N, 3] are passed on to the result. With `distances` [N], the points are the voxels of a TSDF. `up` is
        "auto" or an axis such as "z" or "-y", right to within 30 degrees. An unusable cloud raises `InputError`. One
        that shows no room, or would give a wrong scene, gives an empty one with `report.why_empty`.
        """
        networks, stage = self.networks(), self.stages()
        try:
            with stage("surface"):
                cloud = surface(points, colors, distances, units)
            with stage("level"):
                building = level(cloud, up, self.robot, networks.judge)
        except NoRoomError as reason:
            return stage.signed(withheld(reason, up, units))
        with stage("tile"):
            cuts = [tile(storey.points) for storey in building.storeys]
        with stage("detect"):
            tiles = detect(cuts, networks, progress)
        with stage("assemble"):
            scene = assemble(building.storeys, tiles, self.classes, self.min_score, self.mesher, self.robot)
            scene = answer(scene, building, tiles, self.min_score)
        return stage.signed(scene)

    def parse_level(self, points: np.ndarray) -> Scene:
        """The scene in one storey's `points` [N, 3] whose floor is the plane z = 0, with an instance for each."""
        thinned, voxel_of_point = thin(points, POINT_SPACING)
        storey, networks = flat_storey(thinned.astype(np.float32)), self.networks()
        with memory_guard(self.device, "this cloud"):
            tiles = detect([tile(storey.points)], networks)
            scene = assemble([storey], tiles, self.classes, self.min_score, self.mesher, self.robot)
        return replace(scene, points=points.astype(np.float64), instances=scene.instances[voxel_of_point], footings=())

    def networks(self) -> Networks:
        """The networks, ready for one cloud."""
        return Networks(self.detectors, self._in_flight, self._views, min(self._at_once, torch.get_num_threads()))

    def stages(self) -> "Stages":
        """The stages' clock, ready for one cloud."""
        return Stages(self.device, self._kernels)

    def warm_up(self) -> Scene:
        """Compile and load every kernel now, so that no later cloud waits for one. Returns a practice scene."""
        eager, room = copy(self), _practice_room()
        eager.min_score = 0.0  # so that some box is assembled and meshed
        eager.parse(room[room[:, 2] > 0], up="z")  # without a floor, which takes other kernels
        return eager.parse(room, np.zeros(room.shape, np.uint8))


def detect(cuts: Sequence[Sequence[Cut]], networks: Networks, progress: Progress | None = None) -> list[list[Tile]]:
    """Each storey's tiles, with what the `networks` find in each of its `cuts`."""
    tiles: list[list[Tile]] = [[] for _ in cuts]
    work = [(own, cut) for own, storey in zip(tiles, cuts, strict=True) for cut in storey]
    found = chain.from_iterable(networks.in_turns(cut.points for _, cut in work))
    report = progress or (lambda done, total: None)
    for done, (own, cut) in enumerate(work):
        report(done, len(work))
        own.append(Tile(cut.rows, cut.core, next(found)))
    report(len(work), len(work))
    return tiles


class Stages:
    """Times the stages of one parse, lends them a GPU's `kernels`, and turns lack of memory into an `InputError`."""

    def __init__(self, device: torch.device, kernels: Kernels | None) -> None:
        self._device, self._kernels = device, kernels
        self._seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            with memory_guard(self._device, "this cloud"), offloading(self._kernels):
                yield
        finally:
            self._seconds[name] = time.perf_counter() - start

    def signed(self, scene: Scene) -> Scene:
        """`scene` with the device and the times in its report."""
        return replace(scene, report=replace(scene.report, device=str(self._device), seconds=self._seconds))


def _practice_room() -> np.ndarray:
    """Points on the faces of a small room and of a cabinet in it."""
    cube = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    faces = (cube / np.abs(cube).max(1, keepdims=True) + 1) / 2
    return np.concatenate([faces * (3.0, 2.5, 2.4), faces[:3000] * (1.0, 0.5, 0.9) + (1.0, 0.1, 0.0)])
