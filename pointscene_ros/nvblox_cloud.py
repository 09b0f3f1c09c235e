"""The node `nvblox_cloud`: nvblox's block updates in, its whole map out as a cloud."""

from dataclasses import dataclass
from functools import partial

from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import Header

from pointscene_core.errors import InputError
from pointscene_core.io.readers.nvblox import BlockMap, read_update
from pointscene_ros.health import Health
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import run
from pointscene_ros.summing import SummedMap

MESSAGES = {"mesh": "Mesh", "voxels": "VoxelBlockLayer"}


@dataclass(frozen=True)
class NvbloxSettings:
    layer: str = described("mesh", "What the topic blocks carries: mesh (Mesh) or voxels (VoxelBlockLayer)")
    publish_period: float = described(1.0, "Seconds between clouds", (0.05, 60.0))


def message_type(layer: str) -> type:
    if layer not in MESSAGES:
        raise InputError(f"unknown layer {layer!r}: choose from {', '.join(MESSAGES)}")
    try:
        from nvblox_msgs import msg
    except ImportError as error:
        raise InputError("nvblox_msgs is not installed: source the workspace that holds nvblox") from error
    if not hasattr(msg, MESSAGES[layer]):
        raise InputError(f"this nvblox has no {MESSAGES[layer]}, which came with Isaac ROS 3.2: use the layer mesh")
    return getattr(msg, MESSAGES[layer])


class NvbloxCloudNode(Node):
    def __init__(self) -> None:
        super().__init__("nvblox_cloud")
        declare(self, NvbloxSettings, read_only=True)
        self._settings = settings = current(self, NvbloxSettings)
        kind = message_type(settings.layer)
        self._map, self.health = BlockMap(), Health(self)
        self._sum = SummedMap(self, self.health, self._map, settings.publish_period)
        self.health.why_silent = self._sum.subscribe(kind, "blocks", self._on_blocks, raw=True).why_silent

    def _on_blocks(self, data: bytes) -> None:
        update = read_update(data, self._settings.layer)
        header = Header(stamp=Time(sec=update.stamp[0], nanosec=update.stamp[1]), frame_id=update.frame)
        self._sum.update(header, partial(self._map.apply, update))


def main() -> int:
    return run(NvbloxCloudNode)
