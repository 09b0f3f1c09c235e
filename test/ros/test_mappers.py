"""The installed nodes that stand between a mapper and the parser, over DDS."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from nav_msgs.msg import Odometry
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_ros.clouds import table_message
from pointscene_ros.messages import pose
from pointscene_ros.rtabmap_check import faults


def scan(second, *xs, frame="camera_init"):
    return table_message(np.array([[x, 0.0, 0.0] for x in xs]), {}, Header(stamp=Time(sec=second), frame_id=frame))


def map_at(graph, clouds, second):
    message = graph.until(lambda: next((each for each in clouds if each.header.stamp.sec == second), None))
    return sorted(decode(message).points.astype(float).round(3).tolist())


def test_scans_add_up_until_the_mapper_starts_a_new_map(graph):
    graph.start("scan_cloud", publish_period=0.05)
    clouds, publisher = graph.listen(PointCloud2, "cloud"), graph.publisher(PointCloud2, "scans")

    def xs_after(message):
        second = message.header.stamp.sec
        graph.until(lambda: any(each.header.stamp.sec == second for each in clouds), lambda: publisher.publish(message))
        return [x for x, _, _ in map_at(graph, clouds, second)]

    assert xs_after(scan(100, 1, 2)) == [1, 2]
    broken = scan(100, 9)
    broken.width = 2
    assert graph.status("scan_cloud", "truncated", lambda: publisher.publish(broken))
    assert xs_after(scan(101, 2, 3)) == [1, 2, 3]
    assert xs_after(scan(50, 4)) == [4]
    assert xs_after(scan(51, 5, frame="odom")) == [5]
    assert graph.call(Trigger, "scan_cloud/reset").success
    assert xs_after(scan(52, 6, frame="odom")) == [6]
    graph.node.destroy_publisher(publisher)
    publisher = graph.publisher(PointCloud2, "scans")
    assert xs_after(scan(53, 7, frame="odom")) == [7]


def test_dense_scans_in_the_bodys_frame_replace_the_thinned_ones(graph):
    graph.start("scan_cloud", publish_period=0.05)
    clouds, odometry = graph.listen(PointCloud2, "cloud"), graph.publisher(Odometry, "odom")
    thinned, dense = graph.publisher(PointCloud2, "scans"), graph.publisher(PointCloud2, "body_scans")
    graph.status("scan_cloud", "is quiet")

    def facing_y(second):
        message = Odometry(header=Header(stamp=Time(sec=second), frame_id="camera_init"), child_frame_id="body")
        message.pose.pose = pose(np.array([second, 0.0, 1.0]), np.array([0, 0, 0.5**0.5, 0.5**0.5]))
        return message

    odometry.publish(facing_y(1))
    graph.spin(0.2)
    dense.publish(scan(1, 1, 2, frame="body"))
    assert map_at(graph, clouds, 1) == [[1, 1, 1], [1, 2, 1]]
    thinned.publish(scan(2, 9))
    dense.publish(scan(2, 3, frame="body"))
    graph.spin(0.2)
    odometry.publish(facing_y(2))
    assert map_at(graph, clouds, 2) == [[1, 1, 1], [1, 2, 1], [2, 3, 1]]
    assert clouds[-1].header.frame_id == "camera_init"


def test_nvblox_keeps_its_map_for_a_new_subscriber_and_loses_it_on_a_restart(graph):
    nvblox = pytest.importorskip("nvblox_msgs.msg", reason="nvblox_msgs comes with Isaac ROS")
    from geometry_msgs.msg import Point32

    graph.start("nvblox_cloud", publish_period=0.05)
    clouds, publisher = graph.listen(PointCloud2, "cloud"), graph.publisher(nvblox.Mesh, "blocks")

    def xs_after(x):
        block, header = nvblox.MeshBlock(vertices=[Point32(x=float(x))]), Header(stamp=Time(sec=x), frame_id="odom")
        update = nvblox.Mesh(header=header, block_indices=[nvblox.Index3D(x=x)], blocks=[block], clear=True)
        graph.until(lambda: clouds and clouds[-1].header == header, lambda: publisher.publish(update))
        return [x for x, _, _ in map_at(graph, clouds, x)]

    assert [xs_after(1), xs_after(2)] == [[1], [1, 2]]
    graph.node.destroy_publisher(publisher)
    publisher = graph.publisher(nvblox.Mesh, "blocks")
    assert xs_after(3) == [3]


def test_the_grid_settings_of_rtabmaps_demos_are_named_until_they_are_changed(graph):
    graph.node.declare_parameters("", [("Grid/3D", "false"), ("Grid/MaxObstacleHeight", "0.4"), ("Grid/Sensor", "1")])
    graph.node.create_publisher(PointCloud2, "cloud", 1)
    graph.start("rtabmap_check")
    status, _ = graph.status("rtabmap_check", "Grid/3D is false")
    assert status.level == status.ERROR
    assert "Grid/MaxObstacleHeight cuts the cloud off at 0.4 m" in status.message
    graph.node.set_parameters([Parameter("Grid/3D", value="true"), Parameter("Grid/MaxObstacleHeight", value="0.0")])
    assert graph.status("rtabmap_check", "OK")


def test_a_grid_from_the_laser_is_a_fault_only_if_the_laser_is_2d():
    assert not faults({"Grid/Sensor": "0", "subscribe_scan": "false", "Grid/CellSize": "0.05"})
    assert len(faults({"Grid/Sensor": "0", "subscribe_scan": "true", "Grid/CellSize": "0.2"})) == 2


def test_a_node_runs_where_ros_can_write_no_log(graph, monkeypatch):
    for name in "ROS_LOG_DIR", "ROS_HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", "/dev/null/nowhere")
    process = graph.start("scan_cloud")
    assert graph.status("scan_cloud", "nothing publishes")
    assert "set ROS_LOG_DIR" in graph.log(process)
