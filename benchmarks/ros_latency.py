"""What ROS adds to the library's time, with every topic subscribed. Needs the workspace built and sourced."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from ament_index_python.packages import get_package_prefix, get_package_share_directory
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.output import LATCHED
from pointscene_ros.scene_topics import topic_types

NODE_STAGES = ("decode (ms)", "publish (ms)", "latency (ms)")  # The other timings on /diagnostics are the library's.
PATIENCE = 300.0  # seconds


@dataclass(frozen=True)
class Latency:
    """Medians in milliseconds.

    `library` is `SceneStream.update` as the node timed it, for the same clouds in the same run. `scene` runs from
    publishing a cloud to holding its Scene message, and `all_topics` to the arrival of the last topic. The overheads
    are medians of each cloud's difference from `library`.
    """

    library: float
    scene: float
    all_topics: float
    scene_overhead: float
    all_topics_overhead: float


def measure_ros_latency(clouds: Sequence[np.ndarray], model: str = "both", device: str = "auto") -> Latency:
    """Send `clouds`, each [N, 3], one by one to the installed node in another process. The first is not counted."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    profile = Path(get_package_share_directory("pointscene_ros")) / "config/fastdds.xml"
    if os.environ.get("ROS_DISTRO") == "humble":  # It has no discovery range, and the profile would undo this.
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    else:
        for name in ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"):
            os.environ.setdefault(name, str(profile))
    namespace = f"/latency_{os.getpid()}"
    program = Path(get_package_prefix("pointscene_ros")) / "lib/pointscene_ros/scene_parser"
    settings = ["-r", f"__ns:={namespace}", "-p", f"model:={model}", "-p", f"device:={device}", "--log-level", "warn"]
    process = subprocess.Popen([program, "--ros-args", *settings])
    probe = _Probe(namespace, process)
    try:
        times = 1000 * np.array([probe.time(points, number) for number, points in enumerate(clouds, 1)][1:])
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()
        probe.close()
    return Latency(*np.median(np.hstack([times, times[:, 1:] - times[:, :1]]), axis=0).tolist())


class _Probe:
    """The mapper and every subscriber. Only the scene is deserialised: RViz and Nav2 read the rest in C++."""

    def __init__(self, namespace: str, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self._node = node = rclpy.create_node("probe", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._arrivals: dict[str, float] = {}
        self._values: dict[str, str] = {}
        self._publisher = node.create_publisher(PointCloud2, "cloud", LATCHED)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        for name, kind in topic_types().items():
            node.create_subscription(
                kind, f"scene_parser/{name}", partial(self._on_output, name), LATCHED, raw=name != "scene"
            )

    def time(self, points: np.ndarray, number: int) -> tuple[float, float, float]:
        """Seconds in the library, to the scene, and to the last topic."""
        message = cloud_message(RawCloud(points), Header(stamp=Time(sec=number), frame_id="map"))
        self._arrivals.clear()
        start = time.perf_counter()
        self._publisher.publish(message)
        self._wait(lambda: len(self._arrivals) == len(topic_types()) and self._values.get("processed") == str(number))
        stages = [float(v) for key, v in self._values.items() if key.endswith("(ms)") and key not in NODE_STAGES]
        return sum(stages) / 1000, self._arrivals["scene"] - start, max(self._arrivals.values()) - start

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        self._context.shutdown()

    def _on_output(self, name: str, _: Any) -> None:
        self._arrivals[name] = time.perf_counter()

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == f"{self._node.get_namespace()}/scene_parser":
                self._values = {pair.key: pair.value for pair in status.values}

    def _wait(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not done():
            if (status := self._process.poll()) is not None:
                raise RuntimeError(f"the node gave no scene: it exited with status {status}")
            if self._values.get("last error") or time.monotonic() > deadline:
                raise RuntimeError(f"the node gave no scene: {self._values.get('last error') or 'timed out'}")
            self._executor.spin_once(timeout_sec=1.0)
