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

from pointscene_core.errors import InputError
from pointscene_core.options import fixed_scale, up_axis
from pointscene_core.scene import Scene
from pointscene_ros.bond import Bond
from pointscene_ros.frames import Frames, seconds
from pointscene_ros.health import Health, not_active
from pointscene_ros.held_map import HeldMap
from pointscene_ros.memory import Memory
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

TURN = 1.0  # seconds for which the networks work before what they have is published
MANY_TILES = 200_000  # points, from which a map may take several turns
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
        self._memory: Memory | None = None
        self._held: HeldMap | None = None
        self._parsed: tuple[HeldMap, CloudSettings] | None = None  # what the stream has, while it may be refined
        self._space, self._settings, self._is_reconfigured = ("", "", ""), CloudSettings(), False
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
            self._memory = Memory(load.memory, stream) if load.memory else None
        except Exception as error:  # rclpy would swallow it.
            self.health.failed(error)
            return TransitionCallbackReturn.FAILURE
        self.health.recovered()
        self._stream = stream
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._outputs, self._worker = SceneOutputs(self, self._frames, self._diffs), Worker(self.health.failed)
        self._saver = Worker(self.health.failed)
        self._bond.start()
        self._timer = steady_timer(self, FLUSH_SECONDS, self._on_timer)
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
            self._saver.stop()
            self._outputs.destroy()
            self._held = self._parsed = None
            self._input, self.health.why_silent, self.health.standing_warning = None, not_active, str
            try:
                if self._memory and (job := self._memory.save_job(at_once=True)):
                    job()
            except OSError as error:
                self.health.failed(error)
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stream = self._scene = self._memory = self._queries.latest = None
        return SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        super().destroy_node()

    def _on_cloud(self, message: PointCloud2) -> None:
        stamp = message.header.stamp if seconds(message.header.stamp) else self.get_clock().now().to_msg()
        self._held = HeldMap(message, stamp)
        self.health.received(self._submit(self._held, current(self, CloudSettings)))

    def _submit(self, held: HeldMap, settings: CloudSettings) -> bool:
        """Whether a cloud that was waiting is dropped for this one."""
        if settings.target_frame:
            self._frames.listen()
        self._settings, self.health.stale_after = settings, settings.stale_after
        return self._worker.submit("cloud", partial(self._parse, held, settings))

    def _on_timer(self) -> None:
        if self._is_reconfigured:
            self._is_reconfigured, before, self._settings = False, self._settings, current(self, CloudSettings)
            if self._held and self._settings.outcome != before.outcome:
                self._submit(self._held, self._settings)
        self._worker.submit("tend", self._tend)

    def _tend(self) -> None:
        """What is done between clouds."""
        self._outputs.flush()
        if self._memory and (job := self._memory.save_job()):
            self._saver.submit("save", job)
        if (held := self._held) is None or self._worker.is_waiting("cloud"):
            return
        if held.awaits_tf and held.is_placed(self._settings, self._frames):
            self._parse(held, self._settings)
        elif self._parsed and self._parsed[0] is held:
            self._refine(*self._parsed)

    def _parse(self, held: HeldMap, settings: CloudSettings) -> None:
        assert self._stream is not None
        stream, header, start, self._parsed = self._stream, held.header(settings), time.perf_counter(), None
        cloud, space = held.cloud(settings, self._frames), (header.frame_id, settings.up, settings.units)
        if self._space != space or stream.is_rewound(seconds(header.stamp)):
            self._space = space
            stream.reset(stream.memory() if self._memory else None)
        near, decoded = self._robot(held, settings), time.perf_counter()
        stream.parser.min_score, stream.parser.robot = settings.min_score, settings.robot
        scene = stream.update(cloud, stamp=seconds(header.stamp), up=settings.up, near=near, seconds=TURN)
        self._parsed, parsed = (held, settings), time.perf_counter()
        self._publish(scene, header, settings)
        end = time.perf_counter()
        stages = {"decode": decoded - start, **scene.report.seconds, "publish": end - parsed}
        values = _measurements(scene, len(cloud.points), stages | {"latency": end - held.arrival})
        self.health.processed(values, scene.report.why_empty or scene.report.caution)

    def _refine(self, held: HeldMap, settings: CloudSettings) -> None:
        """Go on with the tiles that the last cloud left or, once no cloud has come for a while, look at them again."""
        assert self._stream is not None
        if self._stream.is_behind or 0 < self._settings.refine_after < time.perf_counter() - held.arrival:
            self._parsed = None  # A failure is not tried again, and neither is a map with nothing left to do.
            scene = self._stream.refine(self._robot(held, settings), TURN, partial(self._worker.is_waiting, "cloud"))
            if scene is not None:
                self._parsed = held, settings
                self._publish(scene, held.header(settings), settings)
                self.health.warn(scene.report.why_empty or scene.report.caution)

    def _robot(self, held: HeldMap, settings: CloudSettings) -> np.ndarray | None:
        """Its place [3], if that is known and the map is large enough for it to matter."""
        if held.message.width * held.message.height < MANY_TILES:
            return None
        return self._frames.place_of(
            settings.robot_frame, held.header(settings).frame_id, min(settings.tf_timeout, TURN / 2)
        )

    def _publish(self, scene: Scene, header: Header, settings: CloudSettings) -> None:
        try:
            if self._memory:
                self._memory.reserve_ids()
        finally:  # A full disk must not keep an obstacle from the robot.
            self._scene, self._queries.latest = scene, (scene, header, settings.resolution)
            self._outputs.publish(scene, header, settings)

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
        self._is_reconfigured = True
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
