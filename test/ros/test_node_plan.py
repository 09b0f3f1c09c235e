"""The floor plan that the installed node scene_parser publishes."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header

from node_client import CLOCK, SPECK, cloud, set_parameters, transition
from places import box


def test_a_withheld_scene_turns_the_plan_unknown_and_odom_is_a_warning(client, furnished_points):
    assert transition(client.graph, "deactivate") and transition(client.graph, "activate")
    plans = client.graph.listen(OccupancyGrid, "scene_parser/floor_plan")
    client.parse(cloud(SPECK))
    client.graph.spin(0.5)
    assert not plans  # no placeholder
    client.parse(cloud(furnished_points, frame="odom"))
    first = client.graph.until(lambda: plans)[0]
    assert first.header.frame_id == "odom" and {0, 100} <= set(first.data)
    assert (
        client.graph.status("scene_parser", "set the parameter target_frame to map")[0].level == DiagnosticStatus.WARN
    )
    client.parse(cloud(furnished_points * 2, frame="odom"))
    second = client.graph.until(lambda: plans[1:])[0]
    assert (second.info.width, second.info.origin, set(second.data)) == (first.info.width, first.info.origin, {-1})


def two_storeys():
    return np.concatenate([box((0, 0, 0), (4, 4, 2.6)), box((0, 0, 2.9), (7, 4, 5.5))])


def test_the_plan_is_of_the_largest_storey_unless_one_is_named(client):
    plans = client.graph.listen(OccupancyGrid, "scene_parser/floor_plan")
    for storey, height in ((0, 0.0), (-1, 2.9)):
        assert set_parameters(client.graph, storey=storey, robot_frame="nobody").successful
        stamp = client.parse(cloud(two_storeys())).header.stamp
        (plan,) = client.graph.until(lambda stamp=stamp: [plan for plan in plans if plan.header.stamp == stamp])
        assert plan.info.origin.position.z == pytest.approx(height, abs=0.03)


def test_the_plan_follows_the_robot_from_storey_to_storey(client):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes with a ROS installation")
    plans, tf = (
        client.graph.listen(OccupancyGrid, "scene_parser/floor_plan"),
        tf2_ros.TransformBroadcaster(client.graph.node),
    )
    assert set_parameters(client.graph, robot_frame="base_link").successful
    client.parse(cloud(two_storeys()))
    for height in (0.0, 2.9):

        def announce(height=height):
            place = TransformStamped(
                header=Header(stamp=Time(sec=next(CLOCK)), frame_id="map"), child_frame_id="base_link"
            )
            place.transform.translation.z = height + 0.1
            tf.sendTransform(place)

        client.graph.until(
            lambda height=height: plans and abs(plans[-1].info.origin.position.z - height) < 0.03, announce
        )
