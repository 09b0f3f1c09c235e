"""What the installed node scene_parser hears and publishes, over DDS."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from node_client import SPECK, centers, cloud, set_parameters, transition
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.parser import SceneParser
from pointscene_ros.msg import Scene
from pointscene_ros.scene_topics import topic_types
from pointscene_ros.srv import Approach


def test_a_subscriber_gets_the_scene_that_the_library_finds(client, furnished_points):
    expected = SceneParser().parse(furnished_points, up="z")
    scene = client.parse(cloud(furnished_points, frame="floor_2"))
    assert scene.header.frame_id == "floor_2"
    assert len(scene.walls) == len(expected.walls) >= 3
    assert sorted(item.label for item in scene.objects) == sorted(item.label for item in expected.objects)
    assert np.sort(centers(scene), 0) == pytest.approx(np.sort([o.center for o in expected.objects], 0), abs=0.01)
    assert any(item.faces for item in scene.objects)
    answers = [client.graph.call(Approach, "scene_parser/approach", object_id=item.id) for item in scene.objects[:5]]
    assert {pose.header.frame_id for answer in answers for pose in answer.poses} == {"floor_2"}

    status, values = client.graph.status("scene_parser", "OK")
    assert status.level == DiagnosticStatus.OK
    assert int(values["objects"]) == len(scene.objects)
    assert values["device"] == expected.report.device
    for key in ("input age (s)", "input rate (Hz)", "dropped", "tilt (degrees)", "detect (ms)", "latency (ms)"):
        assert float(values[key]) >= 0


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT])
@pytest.mark.parametrize("durability", [DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL])
def test_any_publisher_is_heard_beside_a_latched_one(client, reliability, durability):
    qos = QoSProfile(depth=1, reliability=reliability, durability=durability)
    publisher, message = client.graph.publisher(PointCloud2, "cloud", qos), cloud(SPECK)
    assert client.graph.until(lambda: client.answer_to(message), lambda: publisher.publish(message))


def test_a_stored_map_is_parsed_once_on_activating(client):
    assert transition(client.graph, "deactivate")
    message = cloud(SPECK)
    client.publisher.publish(message)
    received = int(client.graph.status("scene_parser")[1]["received"])
    assert client.answer_to(message) is None
    assert transition(client.graph, "activate")
    client.graph.until(lambda: client.answer_to(message))

    client.graph.node.create_publisher(PointCloud2, "cloud", 1)  # Now two subscriptions match the latched publisher.
    client.graph.until(lambda: client.publisher.get_subscription_count() == 2)
    client.parse(cloud(SPECK))
    assert int(client.graph.status("scene_parser")[1]["received"]) == received + 2


@pytest.mark.parametrize("heard_an_earlier_one", [False, True])
def test_late_subscribers_get_the_last_scene_and_no_older_one(client, furnished_points, heard_an_earlier_one):
    graph, topics = client.graph, topic_types()
    others = {name: kind for name, kind in topics.items() if name != "scene"}
    if heard_an_earlier_one:
        early = [graph.listen(kind, f"scene_parser/{name}") for name, kind in others.items()]
        client.parse(cloud(furnished_points))
        graph.until(lambda: all(early))
        for subscription in list(graph.node.subscriptions)[-len(early) :]:
            graph.node.destroy_subscription(subscription)
        graph.spin(1.0)
    stamp = client.parse(cloud(furnished_points)).header.stamp
    graph.spin(0.5)
    late = [graph.listen(kind, f"scene_parser/{name}") for name, kind in others.items()]
    graph.until(lambda: all(late))
    for (message,) in late:
        parts = message.world.collision_objects if hasattr(message, "world") else getattr(message, "markers", [message])
        assert parts[0].header.stamp == stamp


def test_a_late_volatile_subscriber_gets_the_last_scene_too(client):
    stamp, late = client.parse(cloud(SPECK)).header.stamp, []
    client.graph.node.create_subscription(Scene, "scene_parser/scene", late.append, 1)
    assert client.graph.until(lambda: late)[0].header.stamp == stamp


def test_the_newest_cloud_wins(client, furnished_points):
    client.parse(cloud(SPECK))
    before = client.graph.status("scene_parser")[1]
    burst = [cloud(furnished_points + np.float32([step, 0, 0])) for step in range(30)]
    for message in burst:
        client.publisher.publish(message)
        client.graph.spin(0.002)
    client.graph.until(lambda: client.answer_to(burst[-1]))
    client.graph.spin(0.2)
    after = client.graph.status("scene_parser")[1]
    received, processed, dropped = (int(after[key]) - int(before[key]) for key in ("received", "processed", "dropped"))
    assert dropped > 0
    assert processed + dropped == received


def test_an_unset_stamp_becomes_the_time_of_receipt(client):
    before = client.graph.node.get_clock().now().to_msg().sec
    client.publisher.publish(cloud(SPECK, 0))
    assert client.graph.until(lambda: [scene for scene in client.scenes if scene.header.stamp.sec >= before])


def test_a_tsdf_in_centimetres_becomes_its_surface_in_metres(client):
    voxels = np.mgrid[-22:422:8, -22:322:8, -22:272:8].reshape(3, -1).T.astype(np.float32)
    distances = np.minimum(voxels, (400, 300, 250) - voxels).min(1).clip(-24, 24)
    assert set_parameters(client.graph, distance_field="distance", units="cm").successful
    parsed = client.graph.listen(PointCloud2, "scene_parser/instances")
    stamp = client.parse(cloud(voxels, distances=distances)).header.stamp
    points = decode(client.graph.until(lambda: [each for each in parsed if each.header.stamp == stamp])[0]).points
    assert len(points) > 5000
    assert np.abs(np.minimum(points, (4, 3, 2.5) - points).min(1)).max() < 0.03


def test_a_played_y_up_file_is_printed_by_another_process(client, furnished_points, tmp_path):
    x, y, z = furnished_points.T
    np.save(tmp_path / "room.npy", np.stack([x, z, -y], axis=1))
    graph = client.graph
    player = graph.start("play", file=tmp_path / "room.npy", frame="played", up="y")
    scene = graph.until(lambda: [scene for scene in client.scenes if scene.header.frame_id == "played"])[0]
    printer = graph.start("print_scene")
    assert printer.wait(60) == graph.interrupt(player) == 0
    assert scene.up.z > 0.99
    assert f"{len(scene.objects)} objects, {len(scene.walls)} walls" in graph.log(printer)
    assert all(item.label in graph.log(printer) for item in scene.objects)
