"""`ros2 launch`, as users run it. These need a ROS installation: the wheels have no launch."""

import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("launch_ros", reason="launch_ros comes with a ROS installation")

from builtin_interfaces.msg import Time
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_ros.clouds import table_message
from pointscene_ros.msg import Scene
from pointscene_ros.output import LATCHED


def launch(graph, **arguments):
    words = [f"{name}:={value}" for name, value in {"namespace": graph.namespace, **arguments}.items()]
    return graph.run([shutil.which("ros2"), "launch", "pointscene_ros", "parse.launch.py", *words])


def parameters(graph, node, *names):
    values = graph.call(GetParameters, f"{node}/get_parameters", names=names).values
    return [parameter_value_to_python(value) for value in values]


def first_scene(graph, each_second=lambda: None):
    scenes = graph.listen(Scene, "scene_parser/scene")
    return graph.until(lambda: scenes, each_second)[0]


def test_the_demo_finds_a_room_and_ends_cleanly(graph):
    process = launch(graph, demo="true")
    scene = first_scene(graph)
    assert scene.objects and scene.walls
    assert graph.interrupt(process) == 0
    assert graph.log(process).count("process has finished cleanly") == 2


def test_a_real_room_is_played(graph, scans):
    launch(graph, file=scans / "rooms/quest_meeting_room.ply")
    assert {"chair", "table"} <= {item.label for item in first_scene(graph).objects}


def test_voxblox_gives_walls_from_its_tsdf(graph):
    launch(graph, mapper="voxblox", model="pq")
    voxels = np.mgrid[-0.25:4.3:0.1, -0.25:3.3:0.1, -0.25:2.8:0.1].reshape(3, -1).T
    distances = np.minimum(voxels, (4, 3, 2.5) - voxels).min(1).clip(-0.4, 0.4).astype(np.float32)
    publisher = graph.node.create_publisher(PointCloud2, "/voxblox_node/tsdf_pointcloud", LATCHED)
    publisher.publish(table_message(voxels, {"intensity": distances}, Header(frame_id="world")))
    assert len(first_scene(graph).walls) == 4


@pytest.mark.parametrize("key", ["/**", "/**/scene_parser", "{namespace}/scene_parser"])
def test_arguments_beat_the_users_file_which_beats_the_preset(graph, tmp_path, key):
    settings = "{ros__parameters: {autostart: false, up: x, model: doctr}}"
    (tmp_path / "own.yaml").write_text(f"{key.format(namespace=graph.namespace)}: {settings}")
    launch(graph, mapper="fast_lio", params_file=tmp_path / "own.yaml", model="pq", target_frame="7")
    assert parameters(graph, "scene_parser", "up", "model", "target_frame") == ["x", "pq", "7"]


@pytest.mark.parametrize(("argument", "stored"), [({"autostart": "false"}, "true"), ({}, "false")])
def test_without_autostart_the_parser_waits_for_a_manager(graph, tmp_path, argument, stored):
    (tmp_path / "own.yaml").write_text(f"/**: {{ros__parameters: {{autostart: {stored}}}}}")
    launch(graph, params_file=tmp_path / "own.yaml", **argument)
    assert graph.call(GetState, "scene_parser/get_state").current_state.label == "unconfigured"


def test_one_argument_adds_fusion(graph):
    launch(graph, fuse="true", depth="/camera/depth/image", odometry="/wheels", model="pq")
    assert parameters(graph, "fuse", "use_odometry") == [True]
    for topic in ("/camera/depth/image", "/camera/depth/camera_info", "/wheels", f"{graph.namespace}/cloud"):
        assert graph.until(lambda topic=topic: graph.node.count_subscribers(topic))


def test_two_sources_are_refused(graph):
    process = launch(graph, demo="true", mapper="zed")
    assert process.wait(60) == 1
    assert "choose one of mapper and demo" in graph.log(process)


@pytest.mark.parametrize("argument", ["file", "weights", "params_file"])
def test_a_missing_file_ends_the_launch_with_that_error(graph, argument):
    process = launch(graph, **{argument: "absent.ply"})
    assert process.wait(60) == 1
    assert f"{argument}:=absent.ply does not exist" in graph.log(process)


def test_a_file_that_cannot_be_read_ends_the_launch_too(graph, tmp_path):
    (tmp_path / "broken.ply").write_text("no cloud")
    process = launch(graph, file="broken.ply", model="pq")
    assert process.wait(120) == 1
    assert "pointscene: broken.ply" in graph.log(process)


@pytest.mark.parametrize("confined", [False, True])
def test_the_dds_profile_does_not_undo_localhost_only(monkeypatch, confined):
    for name in [name for name in os.environ if name.startswith(("FASTRTPS_", "FASTDDS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", str(int(confined)))
    profile = runpy.run_path(str(Path(__file__).parents[2] / "launch/parse.launch.py"))["large_cloud_profile"]()
    assert bool(profile) == (not confined and shutil.disk_usage("/dev/shm").free >= 2**30)


def test_fast_lios_single_scans_add_up_to_a_room(graph, furnished_points):
    launch(graph, mapper="fast_lio", model="pq")
    publisher, scenes = graph.publisher(PointCloud2, "/cloud_registered", 20), graph.listen(Scene, "scene_parser/scene")
    for topic in "/cloud_registered_body", "/Odometry":
        graph.until(lambda topic=topic: graph.node.count_subscribers(topic))
    graph.status("scan_cloud", "is quiet")
    for second, points in enumerate(np.array_split(furnished_points[np.argsort(furnished_points[:, 0])], 20), 1):
        publisher.publish(table_message(points, {}, Header(stamp=Time(sec=second), frame_id="camera_init")))
        graph.spin(0.05)
    graph.until(lambda: scenes and scenes[-1].header.stamp.sec == second)
    assert len(scenes[-1].walls) >= 4


def test_the_rtabmap_preset_checks_the_mappers_grid(graph):
    graph.node.declare_parameter("Grid/3D", "false")
    graph.node.create_publisher(PointCloud2, "/rtabmap/cloud_map", LATCHED)
    launch(graph, mapper="rtabmap", model="pq")
    assert graph.status("rtabmap_check", "Grid/3D is false")


def test_nvblox_blocks_add_up_to_a_room(graph, furnished_points):
    nvblox = pytest.importorskip("nvblox_msgs.msg", reason="nvblox_msgs comes with Isaac ROS")
    from geometry_msgs.msg import Point32

    launch(graph, mapper="nvblox", model="pq")
    publisher = graph.publisher(nvblox.Mesh, "/nvblox_node/mesh")
    clouds, scenes = graph.listen(PointCloud2, "cloud"), graph.listen(Scene, "scene_parser/scene")
    graph.spin(1.0)
    slab = np.floor(furnished_points[:, 0]).astype(int)
    for second, x in enumerate(np.unique(slab).tolist(), 1):
        block = nvblox.MeshBlock(vertices=[Point32(x=a, y=b, z=c) for a, b, c in furnished_points[slab == x].tolist()])
        update = nvblox.Mesh(header=Header(frame_id="odom"), block_indices=[nvblox.Index3D(x=x)], blocks=[block])
        update.header.stamp.sec = second
        publisher.publish(update)
        graph.spin(0.1)
    graph.until(lambda: scenes and scenes[-1].header.stamp.sec == second)
    assert clouds[-1].width == len(furnished_points)
    assert len(scenes[-1].walls) >= 3
