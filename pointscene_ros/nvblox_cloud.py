"""The node `nvblox_cloud`: nvblox's block updates in, its whole map out as a cloud."""

from dataclasses import dataclass

from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.errors import InputError
from pointscene_core.io.readers.nvblox import BlockMap, read_update
from pointscene_ros.clouds import cloud_message
from pointscene_ros.health import Health
from pointscene_ros.output import Output
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import run, steady_timer
from pointscene_ros.subscription import MatchingSubscription

QUEUE = 100  # Every update counts: a lost one leaves its blocks outdated.


@dataclass(frozen=True)
class NvbloxSettings:
    layer: str = described("mesh", "What the topic blocks carries: mesh (Mesh) or voxels (VoxelBlockLayer)")
    publish_period: float = described(1.0, "Seconds between clouds", (0.05, 60.0))


class NvbloxCloudNode(Node):
    def __init__(self) -> None:
        try:
            from nvblox_msgs.msg import Mesh, VoxelBlockLayer
        except ImportError as error:
            raise InputError("nvblox_msgs is not installed: source the workspace that holds nvblox") from error
        super().__init__("nvblox_cloud")
        declare(self, NvbloxSettings, read_only=True)
        self._settings = current(self, NvbloxSettings)
        kinds = {"mesh": Mesh, "voxels": VoxelBlockLayer}
        if self._settings.layer not in kinds:
            raise InputError(f"unknown layer {self._settings.layer!r}: choose from {', '.join(kinds)}")
        self._map, self.health, self._output = BlockMap(), Health(self), Output(self, PointCloud2, "cloud")
        blocks = MatchingSubscription(self, kinds[self._settings.layer], "blocks", self._on_blocks, QUEUE, raw=True)
        self.health.why_silent = blocks.why_silent
        steady_timer(self, self._settings.publish_period, self._output.flush)

    def _on_blocks(self, data: bytes) -> None:
        self.health.received()
        try:
            update = read_update(data, self._settings.layer)
        except InputError as error:
            self.health.failed(error)
            return
        self._map.apply(update)
        self._output.offer(self._cloud)
        self.health.processed({"blocks in the last update": str(len(update.blocks))})

    def _cloud(self) -> PointCloud2:
        stamp = Time(sec=self._map.stamp[0], nanosec=self._map.stamp[1])
        return cloud_message(self._map.cloud(), Header(stamp=stamp, frame_id=self._map.frame))


def main() -> int:
    return run(NvbloxCloudNode)
