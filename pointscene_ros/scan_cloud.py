"""The node `scan_cloud`: a lidar odometry's single scans in, their sum out as a cloud."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from math import inf

from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.io.scan_map import ScanMap
from pointscene_ros.frames import pose_from, seconds
from pointscene_ros.health import Health
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import run
from pointscene_ros.subscription import MatchingSubscription
from pointscene_ros.summing import QUEUE, SummedMap

BODY_SCAN_GAP = 1.0  # seconds without a scan in the body's frame, after which the registered ones are used


@dataclass(frozen=True)
class ScanSettings:
    voxel_size: float = described(0.04, "The side of a voxel, in metres", (0.01, 0.1))
    max_points: int = described(2_000_000, "Past this many voxels the farthest are forgotten", (1000, 50_000_000))
    publish_period: float = described(1.0, "Seconds between clouds", (0.05, 60.0))


class ScanCloudNode(Node):
    """FAST-LIO may thin its registered scans to a point in half a metre, but never those in the body's frame."""

    def __init__(self) -> None:
        super().__init__("scan_cloud")
        declare(self, ScanSettings, read_only=True)
        settings = current(self, ScanSettings)
        self._map, self.health = ScanMap(settings.voxel_size, settings.max_points), Health(self)
        self._sum = SummedMap(self, self.health, self._map, settings.publish_period)
        self._scans: deque[PointCloud2] = deque(maxlen=QUEUE)
        self._poses: deque[Odometry] = deque(maxlen=QUEUE)
        self._last_placed = -inf
        self.health.why_silent = self._sum.subscribe(PointCloud2, "scans", self._on_registered_scan).why_silent
        self._sum.subscribe(PointCloud2, "body_scans", self._on_body_scan)
        MatchingSubscription(self, Odometry, "odom", self._on_odometry, QUEUE)

    def _on_registered_scan(self, scan: PointCloud2) -> None:
        if abs(seconds(scan.header.stamp) - self._last_placed) > BODY_SCAN_GAP:
            self._sum.update(scan.header, partial(self._map.add, decode(scan).points))

    def _on_body_scan(self, scan: PointCloud2) -> None:
        if odometry := next((each for each in reversed(self._poses) if _is_pose_of(each, scan)), None):
            self._place(scan, odometry)
        else:
            self._scans.append(scan)

    def _on_odometry(self, odometry: Odometry) -> None:
        self._poses.append(odometry)
        if scan := next((each for each in self._scans if _is_pose_of(odometry, each)), None):
            self._scans.remove(scan)
            self._place(scan, odometry)

    def _place(self, scan: PointCloud2, odometry: Odometry) -> None:
        pose = pose_from(odometry.pose.pose.position, odometry.pose.pose.orientation)
        self._sum.update(odometry.header, partial(self._map.add, pose.apply(decode(scan).points)))
        self._last_placed = seconds(scan.header.stamp)


def _is_pose_of(odometry: Odometry, scan: PointCloud2) -> bool:
    return bool(odometry.header.stamp == scan.header.stamp and odometry.child_frame_id == scan.header.frame_id)


def main() -> int:
    return run(ScanCloudNode)
