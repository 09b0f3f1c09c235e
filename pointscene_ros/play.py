"""The node `play`: publishes a scan, a bag's map or a simulated room as a latched cloud."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import upright_rotation
from pointscene_core.io.readers.formats import read_cloud
from pointscene_core.options import fixed_scale
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.level.frame import find_level
from pointscene_core.prepare.surface import as_cloud, surface_points
from pointscene_ros.clouds import cloud_message
from pointscene_ros.output import LATCHED
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import run, steady_timer

MAX_TILT = np.radians(25)  # A scan that leans less keeps its coordinates.


@dataclass(frozen=True)
class PlaySettings:
    file: str = described("", "A scan or bag that `pointscene parse` reads. Empty plays a simulated room")
    seed: int = described(0, "Which room to simulate", (0, 2**31))
    frame: str = described("map", "The cloud's frame")
    up: str = described("auto", "The file's up axis: auto, x, y, z, -x, -y or -z. The cloud is turned to have z up")
    units: str = described("m", "The file's units: m, cm, mm, ft, in or the metres in one")
    distance_field: str = described("", "The field of signed distances, if the file holds the voxels of a TSDF")
    topic: str = described("", "The map's topic, if a bag has clouds on several")
    period: float = described(0.0, "Seconds between repeats; 0 publishes once", (0.0, 3600.0))


def load(settings: PlaySettings) -> RawCloud:
    """A surface in metres with z up, as REP 103 asks."""
    if not settings.file:
        from pointscene_core.data.simulator import Simulator

        return RawCloud(Simulator().room(settings.seed).points)
    path = Path(settings.file).expanduser()
    try:
        cloud = read_cloud(path, settings.distance_field or None, settings.topic or None, settings.units)
        cloud = surface_points(as_cloud(cloud.points, cloud.colors, cloud.distances))
        up = find_level(cloud.points, settings.up, fixed_scale(settings.units)).to_level.rotation[2]
    except InputError as error:
        raise InputError(f"{path}: ", error) from error
    turn = np.eye(3) if up[2] > np.cos(MAX_TILT) else upright_rotation(up)
    return replace(cloud, points=cloud.points @ (fixed_scale(settings.units) * turn.T))


class PlayNode(Node):
    def __init__(self) -> None:
        super().__init__("play")
        declare(self, PlaySettings, read_only=True)
        settings = current(self, PlaySettings)
        self._message = cloud_message(load(settings), Header(frame_id=settings.frame))
        self._publisher = self.create_publisher(PointCloud2, "cloud", LATCHED)
        self.get_logger().info(f"playing {self._message.width} points on {self._publisher.topic_name}")
        self._publish()
        if settings.period:
            steady_timer(self, settings.period, self._publish)

    def _publish(self) -> None:
        self._message.header.stamp = self.get_clock().now().to_msg()
        self._publisher.publish(self._message)


def main() -> int:
    return run(PlayNode)
