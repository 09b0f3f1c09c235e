"""The node `fuse`: depth images and poses in, a fused map out. For robots that run no mapper."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.io.fusion import DepthFusion, decode_depth
from pointscene_core.io.trajectory import REWIND, Trajectory
from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.frames import Frames, pose_from, seconds
from pointscene_ros.health import Health
from pointscene_ros.output import Output
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import run, steady_timer
from pointscene_ros.subscription import MatchingSubscription
from pointscene_ros.worker import Worker


@dataclass(frozen=True)
class FuseSettings:
    frame: str = described("odom", "The TF frame to build the map in. With use_odometry it is the odometry's own")
    use_odometry: bool = described(False, "Take poses from the topic odom instead of TF")
    voxel_size: float = described(0.03, "The side of a voxel, in metres", (0.01, 0.1))
    max_depth: float = described(5.0, "Depths past this, in metres, add no surface", (0.5, 20.0))
    max_memory: int = described(256, "Megabytes for the map. Past them its farthest parts are forgotten", (8, 16384))
    publish_period: float = described(1.0, "Seconds between clouds", (0.05, 60.0))
    pose_timeout: float = described(0.5, "Seconds to wait for an image's pose", (0.0, 10.0))


class FuseNode(Node):
    def __init__(self) -> None:
        super().__init__("fuse")
        declare(self, FuseSettings, read_only=True)
        self._settings = settings = current(self, FuseSettings)
        self._fusion = DepthFusion(settings.voxel_size, settings.max_depth, settings.max_memory)
        self._frames, self._trajectory = Frames(self), Trajectory()
        self._frames.listen()
        self._info: CameraInfo | None = None
        self._odometry: Odometry | None = None
        self._header = Header()
        self._outputs = {
            Output(self, PointCloud2, "cloud"): self._fusion.surface,
            Output(self, PointCloud2, "~/tsdf"): self._fusion.voxels,
        }
        self.health = Health(self)
        self._worker = Worker(self.health.failed)
        self._info_input = MatchingSubscription(self, CameraInfo, "camera_info", self._on_info)
        self.health.why_silent = MatchingSubscription(self, Image, "depth", self._on_depth).why_silent
        if settings.use_odometry:
            self._odometry_input = MatchingSubscription(self, Odometry, "odom", self._on_odometry, depth=100)
        self.create_service(Trigger, "~/reset", self._on_reset)
        steady_timer(self, settings.publish_period, partial(self._worker.submit, "flush", self._flush))

    def destroy_node(self) -> None:
        self._worker.stop()
        super().destroy_node()

    def _on_info(self, info: CameraInfo) -> None:
        self._info = info

    def _on_odometry(self, odometry: Odometry) -> None:
        pose = odometry.pose.pose
        try:
            self._trajectory.add(seconds(odometry.header.stamp), pose_from(pose.position, pose.orientation))
            self._odometry = odometry
        except InputError as error:
            self.health.failed(error)

    def _on_depth(self, image: Image) -> None:
        self.health.received(self._worker.submit("depth", partial(self._integrate, image)))

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._worker.submit("reset", self._fusion.reset)
        response.success, response.message = True, "the map starts afresh"
        return response

    def _integrate(self, image: Image) -> None:
        frame, camera = self._camera(image.header)
        if self._info is None:
            raise InputError(f"no camera info has arrived: {self._info_input.why_silent()}")
        depth = decode_depth(image, self._info)
        if frame != self._header.frame_id or seconds(image.header.stamp) < seconds(self._header.stamp) - REWIND:
            self._fusion.reset()
        self._fusion.integrate(depth, camera)
        self._header = Header(stamp=image.header.stamp, frame_id=frame)
        for output, extract in self._outputs.items():
            output.offer(partial(self._message, extract))
        self.health.processed({"memory used (%)": f"{100 * self._fusion.fill:.0f}"})

    def _camera(self, header: Header) -> tuple[str, Similarity]:
        """The map's frame, and the camera's pose in it when an image was taken."""
        timeout = self._settings.pose_timeout
        if not self._settings.use_odometry:
            return self._settings.frame, self._frames.lookup(self._settings.frame, header, timeout)
        if self._odometry is None:
            raise InputError(f"no odometry has arrived: {self._odometry_input.why_silent()}")
        body = self._trajectory.at(seconds(header.stamp), timeout)
        mount = self._frames.lookup(self._odometry.child_frame_id, header, timeout)
        return self._odometry.header.frame_id, Similarity(body.rotation @ mount.rotation, body.apply(mount.translation))

    def _message(self, extract: Callable[[], RawCloud]) -> PointCloud2:
        return cloud_message(extract(), self._header)

    def _flush(self) -> None:
        for output in self._outputs:
            output.flush()


def main() -> int:
    return run(FuseNode)
