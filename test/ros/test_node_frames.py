"""The installed node scene_parser and TF."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header

from node_client import SPECK, centers, cloud, ids, set_parameters


def test_an_unknown_frame_is_reported(client):
    assert set_parameters(client.graph, target_frame="world").successful
    client.publisher.publish(cloud(SPECK, frame="nowhere"))
    assert client.graph.status("scene_parser", "cannot transform from 'nowhere' to 'world'")
    assert client.parse(cloud(SPECK, frame="world"))


def test_a_cloud_in_an_optical_frame_is_parsed_in_the_target_frame(client, furnished_points):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes with a ROS installation")
    mount = TransformStamped(header=Header(frame_id="map"), child_frame_id="optical")
    turn, mount.transform.translation.x = mount.transform.rotation, 2.0
    turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5
    tf2_ros.StaticTransformBroadcaster(client.graph.node).sendTransform(mount)
    expected = client.parse(cloud(furnished_points))
    assert set_parameters(client.graph, target_frame="map", tf_timeout=10.0).successful
    x, y, z = furnished_points.T
    scene = client.parse(cloud(np.stack([-y, -z, x - 2], axis=1), frame="optical"))
    assert scene.header.frame_id == "map"
    assert ids(scene) == ids(expected)
    assert centers(scene) == pytest.approx(centers(expected), abs=0.05)


def test_a_latched_map_is_parsed_when_its_transform_comes_at_last(client, furnished_points):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes with a ROS installation")
    assert set_parameters(client.graph, target_frame="site", tf_timeout=0.1).successful
    client.publisher.publish(message := cloud(furnished_points, frame="lab"))
    assert client.graph.status("scene_parser", "cannot transform from 'lab' to 'site'")
    late = TransformStamped(header=Header(stamp=Time(sec=message.header.stamp.sec + 20), frame_id="site"))
    late.child_frame_id, late.transform.translation.x = "lab", 50.0
    tf = tf2_ros.TransformBroadcaster(client.graph.node)
    scene = client.graph.until(lambda: client.answer_to(message), lambda: tf.sendTransform(late))
    assert scene.header.frame_id == "site" and centers(scene)[:, 0].min() > 40
