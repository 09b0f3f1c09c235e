"""Each conversion is checked after a trip through the real serialiser."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from nav_msgs.msg import OccupancyGrid
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from flat import BEDROOM, CRATE, DOORWAY, KITCHEN, TABLE, WINDOW, flat
from pointscene_core.assemble.floor_plan import FloorPlan
from pointscene_core.errors import Message, Setting
from pointscene_core.geometry.walls import walls_from_rows
from pointscene_core.io.readers.pointcloud2 import decode
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.scene import Mesh, Report, Room, Scene, SceneObject
from pointscene_ros.clouds import cloud_message
from pointscene_ros.messages import floor_plan_message
from pointscene_ros.parameters import in_ros_terms
from pointscene_ros.scene_topics import scene_topics

HEADER = Header(stamp=Time(sec=5, nanosec=7), frame_id="map")


@pytest.fixture
def scene():
    rng = np.random.default_rng(0)
    turn, size = np.array([0, 0, 0.6, 0.8]), np.array([0.5, 0.6, 0.9])
    meshes = [Mesh(rng.normal(size=(9, 3)).astype("f4"), rng.integers(0, 9, (n, 3), np.int32)) for n in (5, 12)]
    objects = (
        SceneObject(np.int64(3), "chair", np.float32(0.75), np.array([1.0, 1.5, 0.45]), size, turn, meshes[0]),
        SceneObject(4, "door", 0.5, np.array([2.0, 0.0, 1.0]), size, turn, wall=1),
        SceneObject(5, "trash_bin", 0.5, np.array([5e5 + 0.001, 0.0, 1.0]), size, turn, meshes[1]),
    )
    walls = walls_from_rows(np.array([[0, 0, 3, 0, 0, 2.5], [3, 0, 3, 2, 0, 2.5]]), np.array([0.9, 0.8]))
    floor = np.array([[0.0, 0, 0], [3, 0, 0], [3, 2, 0]])
    ground = np.mgrid[0.025:3:0.05, 0.025:2:0.05, 0:1].reshape(3, -1).T
    points = np.vstack([ground, [1.025, 1.525, 0.5]])
    instances = np.append(np.zeros(len(ground), np.int32), np.int32(3))
    rooms = (Room(6, 0, floor, floor + np.array([0, 0, 2.5]), (1, 2)),)
    return Scene(objects, walls, rooms, floors=(0.0,), points=points, instances=instances)


def received(topic, scene, header=HEADER):
    kind, convert = scene_topics()[topic]
    message = convert(scene, header)
    return deserialize_message(message if isinstance(message, bytes) else serialize_message(message), kind)


def xyz(*items):
    return np.array([[item.x, item.y, item.z] for item in items]).squeeze()


def test_the_scene_message_mirrors_the_scene(scene):
    message = received("scene", scene)
    assert message.header == HEADER
    for sent, got in zip(scene.objects, message.objects, strict=True):
        assert (got.id, got.label, got.score, got.wall) == (sent.id, sent.label, sent.score, sent.wall or 0)
        assert np.array_equal(xyz(got.center, got.size), [sent.center, sent.size])
        assert (got.rotation.z, got.rotation.w) == (0.6, 0.8)
        assert list(got.vertices) == (sent.mesh.vertices.ravel().tolist() if sent.mesh else [])
        assert list(got.faces) == (sent.mesh.faces.ravel().tolist() if sent.mesh else [])
    for sent, got in zip(scene.walls, message.walls, strict=True):
        assert np.array_equal(xyz(*got.corners, got.normal), [*sent.corners, sent.normal])
    (room,) = message.rooms
    assert (room.id, list(room.walls)) == (6, [1, 2])
    assert np.array_equal(xyz(*room.ceiling), scene.rooms[0].ceiling)


def test_the_scene_message_mirrors_the_graph_and_the_report():
    sent = replace(flat(), report=Report(why_empty="none", caution=Message("check ", Setting("up")), least_step=0.04))
    got = received("scene", sent)
    assert (got.why_empty, got.caution, got.least_step, list(got.floors)) == (
        "none",
        "check the parameter up",
        0.04,
        [0],
    )
    assert [(change.id, change.change) for change in got.changes] == [(2, "moved"), (9, "vanished")]
    assert [(item.room, item.on) for item in got.objects] == [(item.room, item.on or 0) for item in sent.objects]
    assert [wall.back for wall in got.walls] == [0, 18, 0, 0, 0, 0, 0, 12]
    assert [room.kind for room in got.rooms] == ["kitchen", "bedroom"]
    table, doorway, (crate,) = got.objects[0], got.openings[0], got.obstacles
    assert np.array_equal(xyz(*table.surfaces[0].corners), sent.objects[0].surfaces[0])
    assert np.array_equal(np.reshape(table.convex_vertices, (5, 8, 3)), sent.objects[0].mesh.convexes)
    assert list(table.convex_sizes) == [8] * 5
    assert (doorway.kind, doorway.passable, doorway.object) == ("doorway", True, 0)
    assert [*doorway.walls, *doorway.rooms] == [12, 18, KITCHEN, BEDROOM]
    assert np.array_equal(xyz(*doorway.corners), sent.openings[0].corners)
    assert (crate.id, crate.room, *xyz(crate.center), *xyz(crate.size)) == (CRATE, BEDROOM, 6, 1, 0.25, 0.6, 0.4, 0.5)


def test_the_graph_links_rooms_through_their_doorway():
    markers = {(m.ns, m.id): m for m in received("markers/graph", flat()).markers}
    link = markers["links", DOORWAY]
    assert xyz(*link.points) + xyz(link.pose.position) == pytest.approx(np.array([[2, 2, 1], [4, 1.5, 1], [5.6, 2, 1]]))
    assert markers["kinds", KITCHEN].text == "kitchen_21" and ("links", WINDOW) not in markers
    assert (len(markers["openings", WINDOW].points), len(markers["surfaces", TABLE].points)) == (5, 8)


@pytest.mark.parametrize("frame", ["m" * length for length in range(1, 9)])
def test_mesh_markers_hold_every_triangle_whatever_the_alignment(scene, frame):
    _, *markers = received("markers/meshes", scene, Header(frame_id=frame)).markers
    for item, marker in zip(scene.objects[::2], markers, strict=True):
        assert (marker.id, marker.type, marker.header.frame_id) == (item.id, Marker.TRIANGLE_LIST, frame)
        assert np.array_equal(xyz(*marker.points), item.mesh.vertices[item.mesh.faces.ravel()])
        assert np.array_equal(xyz(marker.pose.position), item.center)


def test_box_and_wall_markers_stand_where_the_scene_says(scene):
    markers = {(m.ns, m.id): m for name in ("objects", "walls") for m in received(f"markers/{name}", scene).markers}
    box, wall = markers["boxes", 3], markers["walls", 2]
    assert np.array_equal(xyz(box.pose.position, box.scale), [scene.objects[0].center, scene.objects[0].size])
    assert markers["labels", 3].text == "chair_3"
    corners = xyz(*wall.points) + xyz(wall.pose.position)
    assert set(map(tuple, corners)) == set(map(tuple, scene.walls[1].corners))
    assert np.cross(corners[1] - corners[0], corners[2] - corners[0]) @ scene.walls[1].normal > 0
    assert len(markers["rooms", 6].points) == 4


@pytest.mark.parametrize("topic", ["markers/objects", "markers/walls", "markers/meshes", "markers/graph"])
def test_markers_of_what_has_vanished_are_deleted(scene, topic):
    for shown in (scene, Scene()):
        first, *others = received(topic, shown).markers
        assert (first.action, first.header) == (Marker.DELETEALL, HEADER)
        assert bool(others) == (shown is scene)


def test_instances_carry_ids_and_colours(scene):
    cloud = decode(received("instances", scene), "instance")
    assert cloud.points == pytest.approx(scene.points, abs=1e-6)
    assert np.array_equal(cloud.distances, scene.instances)
    assert len(np.unique(cloud.colors, axis=0)) == 2


def test_a_floor_plan_that_was_turned_upright_keeps_its_place_in_the_frame():
    turn = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # from y up
    plan = FloorPlan(np.int8([[0, 100, -1], [0, 0, 0]]), 0.05, np.array([1.0, 2.0, 0.5]), turn)
    message = deserialize_message(serialize_message(floor_plan_message(plan, HEADER)), OccupancyGrid)
    assert (message.info.width, message.info.height, list(message.data)) == (3, 2, [0, 100, -1, 0, 0, 0])
    origin = message.info.origin
    assert xyz(origin.position) == pytest.approx([1, 0.5, -2])
    assert xyz(origin.orientation) / origin.orientation.w == pytest.approx([-1, 0, 0])


def test_detections(scene):
    pytest.importorskip("vision_msgs", reason="vision_msgs comes with a ROS installation")
    first = received("detections", replace(scene, objects=scene.objects[:1])).detections[0]
    assert (first.id, first.results[0].hypothesis.class_id, first.results[0].hypothesis.score) == ("3", "chair", 0.75)
    assert np.array_equal(xyz(first.bbox.center.position, first.bbox.size), [[1.0, 1.5, 0.45], [0.5, 0.6, 0.9]])


@pytest.mark.parametrize(("offset", "step"), [(0.0, 20), (-5e5, 32)])
def test_a_cloud_is_float32_unless_that_would_lose_millimetres(offset, step):
    points = np.array([[offset + 0.001, 2, 3], [np.nan, 0, 0]])
    sent = RawCloud(points, np.uint8([[255, 128, 0], [1, 2, 3]]), np.array([-0.5, 0.25]))
    message = cloud_message(sent, HEADER)
    got = decode(message, "distance")
    assert (message.point_step, message.is_dense) == (step, False)
    np.testing.assert_allclose(got.points, points, rtol=0, atol=1e-6)
    assert np.array_equal(got.colors, sent.colors)
    assert np.array_equal(got.distances, sent.distances)


def test_hints_name_parameters():
    assert in_ros_terms(Message("--a.ply: lower ", Setting("min_score"))) == "--a.ply: lower the parameter min_score"
