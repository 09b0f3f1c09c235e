"""The installed scene_parser, in a process of its own, over DDS. Most tests share one, since it takes long to start."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TransformStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParametersAtomically
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from places import box
from pointscene_core import read_scene
from pointscene_core.files import locked
from pointscene_core.files.file_sets import LOCK
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.options import MIN_SCORE
from pointscene_core.parser import SceneParser
from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.msg import Scene
from pointscene_ros.output import LATCHED
from pointscene_ros.scene_topics import topic_types
from pointscene_ros.srv import Approach, SaveScene

CLOCK = itertools.count(1000)
SPECK = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])  # Parsed at once, to an empty scene.


def cloud(points, second=None, frame="map", distances=None):
    stamp = Time(sec=next(CLOCK) if second is None else second)
    return cloud_message(RawCloud(points, distances=distances), Header(stamp=stamp, frame_id=frame))


def ids(scene):
    return {item.id for item in (*scene.objects, *scene.walls, *scene.rooms)}


def centers(scene):
    return np.array([[item.center.x, item.center.y, item.center.z] for item in scene.objects])


def set_parameters(graph, **values):
    changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    return graph.call(SetParametersAtomically, "scene_parser/set_parameters_atomically", parameters=changes).result


def transition(graph, label):
    return graph.call(ChangeState, "scene_parser/change_state", transition=Transition(label=label)).success


@pytest.fixture(scope="module")
def running(module_graph):
    module_graph.start("scene_parser", refine_after=0.0)
    module_graph.status("scene_parser", "nothing publishes on")
    return module_graph


class Client:
    """A mapper and a consumer of scenes."""

    def __init__(self, graph):
        self.graph, self.scenes = graph, graph.listen(Scene, "scene_parser/scene")
        self.publisher = graph.node.create_publisher(PointCloud2, "cloud", LATCHED)

    def answer_to(self, message):
        return next((scene for scene in self.scenes if scene.header.stamp == message.header.stamp), None)

    def parse(self, message):
        self.publisher.publish(message)
        return self.graph.until(lambda: self.answer_to(message))


@pytest.fixture
def client(running):
    before = [*running.node.publishers, *running.node.subscriptions]
    running.call(Trigger, "scene_parser/reset")
    yield Client(running)
    for publisher in [each for each in running.node.publishers if each not in before]:
        running.node.destroy_publisher(publisher)
    for subscription in [each for each in running.node.subscriptions if each not in before]:
        running.node.destroy_subscription(subscription)
    assert set_parameters(running, target_frame="", tf_timeout=1.0, distance_field="", units="m").successful
    assert set_parameters(running, robot_frame="base_link", storey=-1, stale_after=10.0).successful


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


def test_ids_last_until_a_reset_a_rewind_or_a_new_frame(client, furnished_points):
    seen = ids(client.parse(cloud(furnished_points)))
    assert ids(client.parse(cloud(furnished_points))) == seen != set()
    assert client.graph.call(Trigger, "scene_parser/reset").success
    for message in (cloud(furnished_points), cloud(furnished_points, 5), cloud(furnished_points, frame="odom")):
        fresh = ids(client.parse(message))
        assert fresh and not fresh & seen
        seen |= fresh


def test_an_unset_stamp_becomes_the_time_of_receipt(client):
    before = client.graph.node.get_clock().now().to_msg().sec
    client.publisher.publish(cloud(SPECK, 0))
    assert client.graph.until(lambda: [scene for scene in client.scenes if scene.header.stamp.sec >= before])


def damaged(**changes):
    message = cloud(SPECK)
    for name, value in changes.items():
        setattr(message, name, value)
    return message


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (damaged(width=4), "truncated"),
        (damaged(fields=[]), "no fields named 'x'"),
        (damaged(width=2**31, height=2**31), "limit"),
        (damaged(width=0), "no points"),
        (cloud(SPECK * np.nan), "NaN"),
        (cloud(SPECK, frame="camera_optical_frame"), "set the parameter target_frame"),
    ],
    ids=lambda value: value if isinstance(value, str) else "cloud",
)
def test_a_bad_message_is_reported_and_the_node_goes_on(client, message, cause):
    status, _ = client.graph.status("scene_parser", cause, lambda: client.publisher.publish(message))
    assert status.level == DiagnosticStatus.ERROR
    assert client.parse(cloud(SPECK))


def test_a_transition_that_is_not_allowed_is_refused_and_does_not_end_the_node(client):
    for number in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_CLEANUP, 200):
        assert not client.graph.call(ChangeState, "scene_parser/change_state", transition=Transition(id=number)).success
    assert client.graph.call(GetState, "scene_parser/get_state").current_state.label == "active"
    assert client.parse(cloud(SPECK))


def test_an_empty_scene_is_explained(client):
    floor = np.random.default_rng(0).uniform(0, 4, (5000, 3)) * [1, 1, 0]
    assert not ids(client.parse(cloud(floor)))
    status, _ = client.graph.status("scene_parser", "flat surface")
    assert status.level == DiagnosticStatus.WARN


def test_a_doubtful_scene_is_a_warning_that_does_not_hide_stale_input(client):
    cube = np.random.default_rng(0).uniform(-1, 1, (200_000, 3))
    assert set_parameters(client.graph, stale_after=0.5).successful
    assert client.parse(cloud(cube / np.abs(cube).max(1, keepdims=True) * (3, 2.5, 4))).walls
    status, _ = client.graph.status("scene_parser", "check the parameter units")
    assert status.level == DiagnosticStatus.WARN
    assert "the tallest wall" in client.graph.status("scene_parser", "no input for")[0].message


def test_stale_input_is_a_warning(client, furnished_points):
    assert set_parameters(client.graph, stale_after=0.5).successful
    client.parse(cloud(furnished_points))
    assert client.graph.status("scene_parser", "no input for")[0].level == DiagnosticStatus.WARN


def test_a_tsdf_in_centimetres_becomes_its_surface_in_metres(client):
    voxels = np.mgrid[-22:422:8, -22:322:8, -22:272:8].reshape(3, -1).T.astype(np.float32)
    distances = np.minimum(voxels, (400, 300, 250) - voxels).min(1).clip(-24, 24)
    assert set_parameters(client.graph, distance_field="distance", units="cm").successful
    parsed = client.graph.listen(PointCloud2, "scene_parser/instances")
    stamp = client.parse(cloud(voxels, distances=distances)).header.stamp
    points = decode(client.graph.until(lambda: [each for each in parsed if each.header.stamp == stamp])[0]).points
    assert len(points) > 5000
    assert np.abs(np.minimum(points, (4, 3, 2.5) - points).min(1)).max() < 0.03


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


def test_an_active_node_keeps_a_bond_for_nav2s_lifecycle_manager(client, tmp_path):
    status = pytest.importorskip("bond.msg", reason="bond comes with a ROS installation").Status
    beats = []
    client.graph.node.create_subscription(status, "bond", beats.append, 100)
    assert client.graph.until(lambda: beats)[0].id == "scene_parser" and beats[0].active
    client.parse(cloud(SPECK))
    save = client.graph.node.create_client(SaveScene, "scene_parser/save")
    client.graph.until(save.service_is_ready)
    with locked(tmp_path / LOCK):  # The node's executor waits in the service, as it does for a large scene.
        saved = save.call_async(SaveScene.Request(folder=str(tmp_path)))
        beats.clear()
        client.graph.until(lambda: len(beats) > 15)
        assert not saved.done()
    client.graph.until(saved.done)
    for number in (Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE):  # The manager sends no labels.
        assert client.graph.call(ChangeState, "scene_parser/change_state", transition=Transition(id=number)).success
        client.graph.until(lambda number=number: beats[-1].active == (number == Transition.TRANSITION_ACTIVATE))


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


def test_a_changed_parameter_applies_to_the_map_in_hand_which_is_refined_when_idle(client, furnished_points):
    graph, first = client.graph, client.parse(cloud(furnished_points))
    for min_score, count in ((1.0, 0), (MIN_SCORE, len(first.objects))):
        client.scenes.clear()
        assert set_parameters(graph, min_score=min_score).successful
        scene = graph.until(lambda: client.scenes)[0]
        assert len(scene.objects) == count and scene.header == first.header
    assert ids(scene) == ids(first)
    assert set_parameters(graph, refine_after=0.1).successful
    refined = graph.until(lambda: client.scenes[1:])[0]
    assert set_parameters(graph, refine_after=0.0).successful
    assert len(ids(refined) & ids(first)) > 0.8 * len(ids(first))
    assert {item.score for item in refined.objects} != {item.score for item in first.objects}


def test_the_save_service_writes_the_published_scene(client, furnished_points, tmp_path):
    scene = client.parse(cloud(furnished_points))
    assert client.graph.call(SaveScene, "scene_parser/save", folder=str(tmp_path / "kept")).success
    saved = json.loads((tmp_path / "kept/scene.json").read_text())
    assert {item["id"] for kind in ("objects", "walls", "rooms") for item in saved[kind]} == ids(scene)
    (tmp_path / "kept/scene.json").write_text("corrected")
    answer = client.graph.call(SaveScene, "scene_parser/save", folder=str(tmp_path / "kept"))
    assert answer.success and "kept_1" in answer.message
    assert (tmp_path / "kept/kept_1/scene.json").read_text() == "corrected"
    refusal = client.graph.call(SaveScene, "scene_parser/save", folder=str(tmp_path / "kept/scene.json/below"))
    assert not refusal.success
    assert "Not a directory" in refusal.message


def test_parameters_are_described_checked_and_listed_in_the_defaults_file(client):
    graph = client.graph
    names = sorted(set(graph.call(ListParameters, "scene_parser/list_parameters").result.names) - {"use_sim_time"})
    described = graph.call(DescribeParameters, "scene_parser/describe_parameters", names=names).descriptors
    assert all(descriptor.description for descriptor in described)
    defaults = yaml.safe_load((Path(__file__).parents[2] / "config/defaults.yaml").read_text())
    listed = defaults["/**/scene_parser"]["ros__parameters"]
    listed["refine_after"] -= 3.0  # the tests' node never refines by itself
    values = graph.call(GetParameters, "scene_parser/get_parameters", names=list(listed)).values
    assert list(map(parameter_value_to_python, values)) == list(listed.values())
    for change, reason in [({"min_score": 1.5}, "range"), ({"up": "w"}, "unknown up"), ({"model": "pq"}, "clean up")]:
        result = set_parameters(graph, **change)
        assert not result.successful
        assert reason in result.reason


def test_damaged_weights_are_reported_and_can_be_replaced(graph, tmp_path):
    (tmp_path / "pq.safetensors").write_bytes(b"not weights")
    graph.start("scene_parser", model="pq", weights=tmp_path)
    assert graph.status("scene_parser", "pq.safetensors")[0].level == DiagnosticStatus.ERROR
    assert graph.call(GetState, "scene_parser/get_state").current_state.label == "unconfigured"
    assert "no cloud" in graph.call(SaveScene, "scene_parser/save", folder=str(tmp_path)).message

    assert set_parameters(graph, weights="").successful
    assert transition(graph, "configure") and transition(graph, "activate")
    assert Client(graph).parse(cloud(SPECK))
    assert transition(graph, "shutdown")


def test_a_killed_node_keeps_its_ids_though_the_map_has_shifted(graph, furnished_points, tmp_path):
    client, settings = Client(graph), {"memory": tmp_path / "memory", "refine_after": 0.0}
    node = graph.start("scene_parser", **settings)
    client.parse(cloud(furnished_points[furnished_points[:, 0] > 0]))  # so that ids are not those of a first parse
    graph.until((tmp_path / "memory/scene.json").exists)
    before = client.parse(cloud(furnished_points))
    graph.until(lambda: len(read_scene(tmp_path / "memory").objects) >= len(before.objects))
    graph.kill(node)
    noise = np.random.default_rng(0).normal(0, 0.003, furnished_points.shape)
    client.publisher.publish(message := cloud(furnished_points + noise + (0.3, -0.2, 0.02)))
    graph.start("scene_parser", **settings)
    after = graph.until(lambda: client.answer_to(message))
    assert len(ids(after) & ids(before)) >= 0.95 * len(ids(before)) and not after.changes
    assert all(name > max(ids(before)) for name in ids(after) - ids(before))
    assert ids(client.parse(cloud(furnished_points, 5))) >= ids(after) & ids(before)  # The mapper has restarted too.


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
