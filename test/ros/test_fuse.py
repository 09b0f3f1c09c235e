"""The installed fuse node, over DDS."""

import itertools
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")
pytest.importorskip("open3d", reason="depth fusion needs the extra `fuse`", exc_type=ImportError)

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Transform, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from flicker import agreement, assert_steady, flicker
from pointscene_core import SceneParser
from pointscene_core.data.simulator.labelling import label
from pointscene_core.data.simulator.render import back_project, render
from pointscene_core.data.simulator.sensors import Sensor
from pointscene_core.data.simulator.walks import carry
from pointscene_core.evaluation.metrics.layout import wall_f1
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.prepare.thinning import thin
from pointscene_ros.messages import pose, quaternion, vector
from pointscene_ros.msg import Scene

LOOKING_ALONG_X = np.array([-0.5, 0.5, -0.5, 0.5])
WALL = np.full((120, 160), 2.0)
SENSOR, RATE = Sensor(5, 8, (-0.7, 0.35), 5.0, 0.0, 0.0, 0.0, image=(240, 180)), 15  # images a second


class Camera:
    """Publishes as a depth camera's driver does: best effort, in millimetres."""

    def __init__(self, graph, with_odometry=True):
        self.graph = graph
        self.depth = graph.publisher(Image, "depth", qos_profile_sensor_data)
        self.info = graph.publisher(CameraInfo, "camera_info", qos_profile_sensor_data)
        self.odometry = graph.publisher(Odometry, "odom") if with_odometry else None
        self.clouds = graph.listen(PointCloud2, "cloud")

    def move(self, stamp, position, rotation=LOOKING_ALONG_X, body="optical"):
        odometry = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id=body)
        odometry.pose.pose = pose(np.array(position), rotation)
        self.odometry.publish(odometry)

    def show(self, stamp, depth, focal=100.0, encoding="16UC1"):
        height, width = depth.shape
        size = {"header": Header(stamp=stamp, frame_id="optical"), "height": height, "width": width}
        self.info.publish(
            CameraInfo(k=[focal, 0.0, width / 2 - 0.5, 0.0, focal, height / 2 - 0.5, 0.0, 0.0, 1.0], **size)
        )
        image = Image(encoding=encoding, step=2 * width, **size)
        image.data.frombytes(np.rint(depth * 1000).astype("<u2").tobytes())
        self.depth.publish(image)

    def map_at(self, stamp, publish):
        """Repeat `publish` until the map has taken in an image of this stamp."""
        return self.graph.until(lambda: next((c for c in self.clouds if c.header.stamp == stamp), None), publish)

    def fuse(self, stamp, cameras, view, depth, rng, shake=0.003):
        """The map once it has taken in a noisy `depth` image from one of the simulator's `cameras`."""
        noisy = depth + rng.normal(0, 0.0015, depth.shape) * depth**2
        place = cameras.origins[view] + rng.normal(0, shake, 3)

        def publish():
            self.move(stamp, place, Rotation.from_matrix(cameras.axes[view].T).as_quat())
            self.show(stamp, noisy, float(cameras.focal))

        cloud = self.map_at(stamp, publish)
        self.clouds.clear()
        return cloud


def test_depth_and_odometry_become_a_map_that_bad_images_do_not_harm(graph):
    graph.start("fuse", use_odometry=True, publish_period=0.1, max_memory=16)
    camera = Camera(graph)

    def wall_seen(second, x):
        def publish():
            camera.move(Time(sec=second), [x - 0.1, 0, 1])
            camera.show(Time(sec=second, nanosec=10**8), WALL)
            camera.move(Time(sec=second, nanosec=2 * 10**8), [x + 0.1, 0, 1])

        message = camera.map_at(Time(sec=second, nanosec=10**8), publish)
        assert message.header.frame_id == "odom"
        return np.unique(decode(message).points[:, 0].astype(float).round(1)).tolist()

    assert wall_seen(100, 1.0) == [3.0]
    assert graph.status("fuse", "'rgb8'", lambda: camera.show(Time(sec=100), WALL, encoding="rgb8"))
    assert graph.status("fuse", "no odometry as new", lambda: camera.show(Time(sec=101), WALL))
    assert wall_seen(102, 5.0) == [3.0, 7.0]

    voxels = graph.listen(PointCloud2, "fuse/tsdf")
    tsdf = decode(graph.until(lambda: voxels)[0], "distance")
    assert (tsdf.points[:, 0] + tsdf.distances) % 4 == pytest.approx(3.0, abs=0.002)

    assert graph.call(Trigger, "fuse/reset").success
    assert wall_seen(103, 2.0) == [4.0]
    assert wall_seen(50, 7.0) == [9.0]  # Time ran backwards.


@pytest.mark.parametrize("with_odometry", [False, True])
def test_poses_come_through_tf(graph, with_odometry):
    tf2_ros = pytest.importorskip("tf2_ros", reason="tf2_ros comes with a ROS installation")
    graph.start("fuse", use_odometry=with_odometry, publish_period=0.1, max_memory=16)
    camera, stamp, left = Camera(graph, with_odometry), Time(sec=100), np.array([0, 0, 0.5**0.5, 0.5**0.5])
    broadcaster = tf2_ros.TransformBroadcaster(graph.node)

    def link(parent, child, position, rotation):
        transform = Transform(translation=vector(np.array(position)), rotation=quaternion(rotation))
        return TransformStamped(header=Header(stamp=stamp, frame_id=parent), child_frame_id=child, transform=transform)

    def publish():
        broadcaster.sendTransform(link("base_link", "optical", [0.5, 0, 1], LOOKING_ALONG_X))
        if with_odometry:
            camera.move(stamp, [0, 1, 0], left, "base_link")
        else:
            broadcaster.sendTransform(link("odom", "base_link", [0, 1, 0], left))
        camera.show(stamp, WALL)

    assert decode(camera.map_at(stamp, publish)).points[:, 1] == pytest.approx(3.5, abs=0.01)


def box_rows(scene):
    return np.array([
        [o.center.x, o.center.y, o.center.z, o.size.x, o.size.y, o.size.z, 2 * np.arctan2(o.rotation.z, o.rotation.w)]
        for o in scene.objects
    ]).reshape(-1, 7)  # fmt: skip


@pytest.mark.acceptance
def test_simulated_depth_images_give_their_rooms_scenes(graph, simulator, furnished_seeds):
    graph.start("fuse", use_odometry=True, publish_period=0.05)
    camera, seconds = Camera(graph), itertools.count(1)
    right, predicted, true, true_walls, walls = 0, 0, 0, [], []
    for seed in furnished_seeds:
        assert graph.call(Trigger, "fuse/reset").success
        stage = simulator.stage(seed)
        cameras, rng = carry(stage, SENSOR), np.random.default_rng(seed)
        frames = render(*stage.triangles(), cameras)
        for view, depth in enumerate(frames.depth):
            camera.fuse(Time(sec=next(seconds)), cameras, view, depth, rng, shake=0)

        parser, scenes = graph.start("scene_parser"), graph.listen(Scene, "scene_parser/scene")
        scene = graph.until(lambda scenes=scenes: scenes)[0]
        assert graph.interrupt(parser) == 0
        points, owners = back_project(frames, cameras)
        kept = np.unique(thin(points, 0.04)[1], return_index=True)[1]
        truth = label("room", stage, points[kept], owners[kept], defaultdict(int))
        same_label = np.array(truth.classes)[truth.labels][:, None] == [item.label for item in scene.objects]
        right += ((box_iou(truth.boxes, box_rows(scene)) > 0.25) & same_label).any(1).sum()
        predicted, true = predicted + len(scene.objects), true + len(truth.boxes)
        true_walls.append(truth.walls)
        corners = [wall.corners for wall in scene.walls]
        walls.append(np.array([[b.x, b.y, a.x, a.y, a.z, top.z] for a, b, top, _ in corners]).reshape(-1, 6))
    object_f1 = 200 * right / (predicted + true)
    print(f"{true} objects: F1 {object_f1:.0f}; walls: F1 {wall_f1(true_walls, walls):.0f}")
    assert object_f1 >= 70
    assert wall_f1(true_walls, walls) >= 78


@pytest.mark.acceptance
def test_the_scene_is_steady_while_a_camera_walks_a_mapped_room_again(graph, simulator, furnished_seeds):
    graph.start("fuse", use_odometry=True, publish_period=0.05)
    graph.start("scene_parser", refine_after=0.0)
    camera, scenes, seconds = Camera(graph), graph.listen(Scene, "scene_parser/scene"), itertools.count(1)
    counts, agreements = Counter(), []
    for seed in furnished_seeds:
        assert graph.call(Trigger, "fuse/reset").success and graph.call(Trigger, "scene_parser/reset").success
        stage, rng, answers = simulator.stage(seed), np.random.default_rng(seed), []
        cameras = carry(stage, SENSOR)
        views = list(enumerate(render(*stage.triangles(), cameras).depth))
        for view, depth in views * 2:
            cloud = camera.fuse(stamp := Time(sec=next(seconds)), cameras, view, depth, rng)
            answers.append(graph.until(lambda stamp=stamp: [each for each in scenes if each.header.stamp == stamp])[0])
            scenes.clear()
        counts.update(flicker(answers[len(views) :]))
        agreements.append(agreement(SceneParser().parse(decode(cloud), up="z").objects, answers[-1].objects))
        print("while mapping:", flicker(answers[: len(views)]), [c.change for each in answers for c in each.changes])
    print("agreement with a parse:", agreements)
    assert_steady(counts)
    assert np.mean(agreements) >= 90


@pytest.mark.acceptance
@pytest.mark.parametrize("images_a_cloud", [RATE, 1])
def test_a_seat_that_is_carried_off_before_the_camera_goes_and_comes_back(
    graph, simulator, furnished_seeds, images_a_cloud
):
    """By default `fuse` publishes once a second. A cloud for each image shows the stream every stage of the fading."""
    graph.start("fuse", use_odometry=True, publish_period=0.05)
    graph.start("scene_parser", remap=["cloud:=relayed"], refine_after=0.0)
    camera, scenes, seconds = Camera(graph), graph.listen(Scene, "scene_parser/scene"), itertools.count(1)
    relay, delays, rng = graph.publisher(PointCloud2, "relayed"), [], np.random.default_rng(0)

    def scene_after(cameras, depths, views):
        for view in views:
            cloud = camera.fuse(Time(sec=next(seconds)), cameras, view, depths[view], rng)
        relay.publish(cloud)
        return graph.until(lambda: [each for each in scenes if each.header.stamp == cloud.header.stamp])[0]

    for seed in furnished_seeds:
        assert graph.call(Trigger, "fuse/reset").success and graph.call(Trigger, "scene_parser/reset").success
        stage = simulator.stage(seed)
        cameras, (triangles, starts) = carry(stage, SENSOR), stage.triangles()
        full = render(triangles, starts, cameras)
        scene = scene_after(cameras, full.depth, [*range(len(full.depth))] * 2)
        seat = next(item for item in scene.objects if item.label in ("chair", "sofa", "toilet"))
        overlaps = box_iou(np.array([item.box for item in stage.items]), box_rows(scene))
        owner = len(starts) - 1 - len(stage.items) + overlaps[:, list(scene.objects).index(seat)].argmax()
        triangles[starts[owner] : starts[owner + 1]] = 0
        facing = itertools.cycle(np.argsort((full.owner == owner).sum((1, 2)))[-3:])
        for depths, is_there in ((render(triangles, starts, cameras).depth, False), (full.depth, True)):
            images = 0
            while images < 8 * RATE and (seat.id in [item.id for item in scene.objects]) != is_there:
                scene = scene_after(cameras, depths, itertools.islice(facing, images_a_cloud))
                images += images_a_cloud
            delays.append(images)
            print(seat.label, images, [(change.id, change.change) for change in scene.changes])
    print("images to vanish:", delays[::2], "and to return with the same id:", delays[1::2])
    assert max(delays[::2]) <= 2 * RATE and max(delays[1::2]) <= 3 * RATE
