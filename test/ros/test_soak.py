import re
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make acceptance`")

from builtin_interfaces.msg import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.scene_topics import topic_types

CLOUDS = 1000


def megabytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def damage(message, kind):
    if kind == 0:
        del message.data[-100:]
    elif kind == 1:
        message.fields = message.fields[1:]
    elif kind == 2:
        np.frombuffer(message.data, np.float32)[:] = np.nan
    elif kind == 3:
        message.width = 0
    else:
        np.frombuffer(message.data, np.uint8)[:] = np.random.default_rng(0).integers(0, 256, len(message.data))


@pytest.mark.acceptance
def test_a_thousand_clouds_one_in_ten_broken_and_too_fast(graph, simulator, furnished_seeds):
    rooms, rng = [simulator.room(seed, "headset").points for seed in furnished_seeds], np.random.default_rng(0)
    node = graph.start("scene_parser")
    publisher = graph.publisher(PointCloud2, "cloud")
    scenes = graph.listen(topic_types()["scene"], "scene_parser/scene")
    for name, kind in topic_types().items():
        graph.node.create_subscription(kind, f"scene_parser/{name}", lambda _: None, 1, raw=True)

    def publish(second, broken=False):
        room = rooms[second % len(rooms)]
        points = turn_about_z(room[rng.random(len(room)) < rng.uniform(0.6, 1)], rng.uniform(0, 6.3))
        message = cloud_message(RawCloud(points), Header(stamp=Time(sec=second), frame_id="map"))
        if broken:
            damage(message, second // 10 % 5)
        publisher.publish(message)

    graph.until(lambda: scenes, lambda: publish(1))
    period = float(graph.status("scene_parser", "OK")[1]["latency (ms)"]) / 4000
    memory = []
    for number in range(1, CLOUDS + 1):
        publish(1 + number, broken=number % 10 == 5)
        graph.spin(period)
        memory.append(megabytes(node))
        del scenes[:-1]
    graph.until(lambda: scenes[-1].header.stamp.sec == 1 + CLOUDS)
    _, values = graph.status("scene_parser", "OK")

    quarters = np.median(np.reshape(memory, (4, -1)), axis=1)
    counts = {key: int(values[key]) for key in ("received", "processed", "dropped", "failed")}
    print(f"{counts}; megabytes in each quarter: {quarters.round()}")
    assert scenes[-1].walls
    assert counts["dropped"] > 100 and counts["processed"] > 50 and counts["failed"] > 5
    assert quarters[3] < 1.03 * quarters[1]
    assert graph.interrupt(node) == 0
    assert "Traceback" not in graph.log(node)
