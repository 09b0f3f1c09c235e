"""The lifecycle node `scene_parser`: clouds in, scenes out."""

import time
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from pointscene_core.errors import InputError, Setting
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.options import fixed_scale, up_axis
from pointscene_core.prepare.limits import check_precision
from pointscene_core.scene import Scene
from pointscene_ros.bond import Bond
from pointscene_ros.frames import Frames, seconds
from pointscene_ros.health import Health, not_active
from pointscene_ros.output import FLUSH_SECONDS
from pointscene_ros.parameters import current, declare, meaning
from pointscene_ros.parser_settings import CloudSettings, LoadSettings
from pointscene_ros.planning_scene import PlanningDiffs
from pointscene_ros.query_services import QueryServices
from pointscene_ros.running import run, steady_timer
from pointscene_ros.scene_topics import SceneOutputs
from pointscene_ros.srv import SaveScene
from pointscene_ros.subscription import MatchingSubscription
from pointscene_ros.transitions import refuse_wrong_transitions
from pointscene_ros.worker import Worker

if TYPE_CHECKING:
    from pointscene_core.stream import SceneStream

SUCCESS = TransitionCallbackReturn.SUCCESS
CHECKS: dict[str, Callable[[str], object]] = {"up": up_axis, "units": fixed_scale}


class SceneParserNode(LifecycleNode):
    """Configuring loads the networks; activating opens the topics. The stream and the outputs belong to the worker."""

    def __init__(self) -> None:
        super().__init__("scene_parser")
        declare(self, LoadSettings)
        declare(self, CloudSettings)
        self._stream: SceneStream | None = None
        self._input: MatchingSubscription | None = None
        self._scene: Scene | None = None
        self._space = ("", "", "")
        self._frames, self.health = Frames(self), Health(self)
        self._bond = Bond(self)
        refuse_wrong_transitions(self)
        self.add_on_set_parameters_callback(self._check_parameters)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.create_service(SaveScene, "~/save", self._on_save)
        self._queries, self._diffs = QueryServices(self), PlanningDiffs()
        if current(self, LoadSettings).autostart and self.trigger_configure() == SUCCESS:
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        load, settings = current(self, LoadSettings), current(self, CloudSettings)
        if settings.target_frame:
            self._frames.listen()
        self.get_logger().info("loading the networks; the first start also compiles kernels, which takes a while")
        try:
            from pointscene_core.parser import SceneParser  # PyTorch takes seconds to import, and may be too old.
            from pointscene_core.stream import SceneStream

            for name, check in CHECKS.items():
                check(getattr(settings, name))
            stream = SceneStream(SceneParser(load.model, load.device, load.ops, load.weights))
            stream.warm_up()
        except Exception as error:  # rclpy would swallow it.
            self.health.failed(error)
            return TransitionCallbackReturn.FAILURE
        self.health.recovered()
        self._stream = stream
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._outputs, self._worker = SceneOutputs(self, self._frames, self._diffs), Worker(self.health.failed)
        self._bond.start()
        self._timer = steady_timer(self, FLUSH_SECONDS, partial(self._worker.submit, "flush", self._outputs.flush))
        self._input = MatchingSubscription(self, PointCloud2, "cloud", self._on_cloud)
        self.health.why_silent, self.health.standing_warning = self._input.why_silent, self._outputs.plan.warning
        self.get_logger().info(f"listening on {self._input.topic}")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._input is not None:
            self._bond.stop()
            self._input.destroy()
            self.destroy_timer(self._timer)
            self._worker.stop()
            self._outputs.destroy()
            self._input, self.health.why_silent, self.health.standing_warning = None, not_active, str
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stream = self._scene = self._queries.latest = None
        return SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        super().destroy_node()

    def _on_cloud(self, message: PointCloud2) -> None:
        settings, header = current(self, CloudSettings), Header(stamp=message.header.stamp)
        if not seconds(header.stamp):
            header.stamp = self.get_clock().now().to_msg()
        header.frame_id = settings.target_frame or message.header.frame_id
        if settings.target_frame:
            self._frames.listen()
        self.health.stale_after = settings.stale_after
        job = partial(self._parse, message, header, settings, time.perf_counter())
        self.health.received(self._worker.submit("cloud", job))

    def _parse(self, message: PointCloud2, header: Header, settings: CloudSettings, arrival: float) -> None:
        assert self._stream is not None
        if "optical" in header.frame_id and settings.up == "z":  # A room on its side would still be parsed.
            raise InputError(
                f"z points forward in {header.frame_id!r}, not up: set ",
                Setting("target_frame"),
                ", or ",
                Setting("up"),
                " to auto",
            )
        start = time.perf_counter()
        cloud = decode(message, settings.distance_field or None)
        points, scale = cloud.points, fixed_scale(settings.units)
        with np.errstate(all="ignore"):  # NaN and infinite points are dropped later.
            check_precision(points, scale)
            if scale != 1:
                points = points * np.float64(scale)
            if header.frame_id != message.header.frame_id:
                points = self._frames.lookup(header.frame_id, message.header, settings.tf_timeout).apply(points)
        if self._space != (space := (header.frame_id, settings.up, settings.units)):
            self._space = space
            self._stream.reset()
        decoded = time.perf_counter()
        self._stream.parser.min_score, self._stream.parser.robot = settings.min_score, settings.robot
        scene = self._stream.update(points, cloud.colors, cloud.distances, seconds(header.stamp), settings.up)
        self._scene, parsed = scene, time.perf_counter()
        self._queries.latest = scene, header, settings.resolution
        self._outputs.publish(scene, header, settings)
        end = time.perf_counter()
        stages = {"decode": decoded - start, **scene.report.seconds, "publish": end - parsed, "latency": end - arrival}
        self.health.processed(_measurements(scene, len(points), stages), scene.report.why_empty or scene.report.caution)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._stream is not None and self._input is not None:
            self._worker.submit("reset", self._stream.reset)
        elif self._stream is not None:
            self._stream.reset()
        response.success, response.message = True, "tracks start afresh with the next cloud"
        return response

    def _on_save(self, request: SaveScene.Request, response: SaveScene.Response) -> SaveScene.Response:
        from pointscene_core.files import moved_aside
        from pointscene_core.io.writers.save import save_scene

        try:
            if self._scene is None:
                raise InputError("no cloud has been parsed yet")
            if not request.folder:
                raise InputError("name a folder")
            folder = Path(request.folder).expanduser().absolute()
            moves = save_scene(self._scene, folder)
            response.success, response.message = True, f"{folder}; {moved_aside(moves)}" if moves else str(folder)
        except Exception as error:  # A request must not end the node.
            response.message = str(error)
        return response

    def _check_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            for change in changes:
                if self._stream is not None and change.name in {item.name for item in fields(LoadSettings)}:
                    raise InputError(f"{change.name} is read on configuring: deactivate and clean up the node first")
                if check := CHECKS.get(change.name):
                    check(meaning(change))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def _measurements(scene: Scene, points: int, stages: dict[str, float]) -> dict[str, object]:
    return {
        "device": scene.report.device,
        "points": points,
        "objects": len(scene.objects),
        "walls": len(scene.walls),
        "rooms": len(scene.rooms),
        "tilt (degrees)": f"{scene.report.tilt_degrees:.1f}",
        "least step (m)": f"{scene.report.least_step:.3f}",
        **{f"{stage} (ms)": f"{1000 * duration:.1f}" for stage, duration in stages.items()},
    }


def main() -> int:
    return run(SceneParserNode)
