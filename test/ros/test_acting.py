"""The queries' services and the planning scene, on a node in the test's own process, over DDS."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from builtin_interfaces.msg import Time
from std_msgs.msg import Header

from flat import BEDROOM, DOORWAY, FRAMES, KITCHEN, TABLE, flat
from pointscene_core import approach_poses
from pointscene_core.geometry.similarity import move_scene
from pointscene_core.scene import Report, Scene
from pointscene_ros.frames import Frames
from pointscene_ros.output import LATCHED
from pointscene_ros.parser_settings import CloudSettings
from pointscene_ros.planning_scene import PREFIX, REMOVAL_REPEATS, PlanningDiffs
from pointscene_ros.query_services import QueryServices
from pointscene_ros.scene_topics import SceneOutputs, topic_types
from pointscene_ros.srv import Approach, Route

HEADER = Header(stamp=Time(sec=5), frame_id="map")
WITHHELD = Scene(report=Report(why_empty="saw no floor"))
needs_moveit = pytest.mark.skipif(not find_spec("moveit_msgs"), reason="needs moveit_msgs")


def xyz(item):
    return np.array([item.x, item.y, item.z])


def test_the_services_answer_from_the_last_scene_or_say_why_not(graph):
    services, scene = QueryServices(graph.node), flat()

    def refusal(kind, **fields):
        response = graph.call(kind, f"tester/{kind.__name__.lower()}", **fields)
        return "" if response.success else response.message

    assert "no cloud" in refusal(Approach, object_id=TABLE)
    services.latest = scene, HEADER, 0.05
    poses = graph.call(Approach, "tester/approach", object_id=TABLE).poses
    assert np.array_equal(
        [xyz(p.pose.position) for p in poses], [p.position for p in approach_poses(scene, TABLE, 0.3)]
    )
    assert poses[0].header == Header(frame_id="map")
    assert list(graph.call(Route, "tester/route", from_room=KITCHEN, to_room=BEDROOM).doorways) == [DOORWAY]
    assert not refusal(Route, from_room=KITCHEN, to_room=KITCHEN)
    assert "no free place" in refusal(Approach, object_id=TABLE, radius=2.0)
    assert "no object 99" in refusal(Approach, object_id=99)
    assert "radius" in refusal(Approach, object_id=TABLE, radius=-1.0)
    services.latest = replace(scene, openings=()), HEADER, 0.05
    assert "no passable doorways" in refusal(Route, from_room=KITCHEN, to_room=BEDROOM)
    services.latest = WITHHELD, HEADER, 0.05
    assert "saw no floor" in refusal(Approach, object_id=TABLE)


class World:
    """What a subscriber holds that applies each diff as MoveIt does."""

    def __init__(self, graph, qos=10):
        self.objects, self.diffs = {}, 0
        self.subscription = graph.node.create_subscription(
            topic_types()["planning_scene"], "tester/planning_scene", self.apply, qos
        )

    def apply(self, diff):
        assert diff.is_diff and diff.robot_state.is_diff
        self.diffs += 1
        for item in diff.world.collision_objects:
            self.objects.pop(item.id.removeprefix(PREFIX), None)
            if item.operation == item.ADD:
                self.objects[item.id.removeprefix(PREFIX)] = item

    def at(self, place):
        """The names of the objects that hold a place."""
        found = set()
        for name, item in self.objects.items():
            turn = Rotation.from_quat([*xyz(item.pose.orientation), item.pose.orientation.w])
            local = turn.inv().apply(place - xyz(item.pose.position))
            for box, pose in zip(item.primitives, item.primitive_poses, strict=True):
                assert box.type == box.BOX and pose.orientation.w == 1
                if (np.abs(local - xyz(pose.position)) <= np.array(box.dimensions) / 2).all():
                    found.add(name)
        return found


@needs_moveit
def test_the_planning_scene_follows_the_scenes_and_a_withheld_one_frees_nothing(graph):
    outputs, tilt = SceneOutputs(graph.node, Frames(graph.node), PlanningDiffs()), FRAMES["tilted"]
    scene, world = move_scene(flat(), tilt), World(graph)
    outputs.publish(scene, HEADER, CloudSettings())
    graph.until(lambda: world.objects, outputs.flush)
    expected = {
        (2.5, 2.3, 0.7): {"table_1"},
        (6.25, 1.15, 0.4): {"obstacle_41"},
        (4.05, 1.5, 2.2): {"wall_12"},
        (2, 4.05, 1.5): {"pane_32"},
        (4.05, 1.5, 1): set(),
        (3, 3, 1): set(),
    }
    assert {place: world.at(tilt.apply(np.array(place))) for place in expected} == expected

    everything = set(world.objects)
    outputs.publish(WITHHELD, HEADER, CloudSettings())
    late = [World(graph), World(graph, LATCHED)]
    graph.until(lambda: all(each.objects for each in late), outputs.flush)
    assert [set(each.objects) for each in (world, *late)] == [everything] * 3

    outputs.publish(replace(scene, objects=scene.objects[1:], obstacles=()), HEADER, CloudSettings())
    graph.until(lambda: all(set(each.objects) == everything - {"table_1", "obstacle_41"} for each in (world, *late)))


@needs_moveit
def test_a_removal_is_repeated_for_a_while_unless_the_object_is_back():
    diffs, scene = PlanningDiffs(), flat()

    def removed(shown):
        return [
            item.id for item in diffs.message(shown, HEADER).world.collision_objects if item.operation == item.REMOVE
        ]

    cleared = replace(scene, obstacles=())
    assert [removed(shown) for shown in (scene, cleared, scene)] == [[], [PREFIX + "obstacle_41"], []]
    assert [len(removed(cleared)) for _ in range(REMOVAL_REPEATS + 2)] == [1] * REMOVAL_REPEATS + [0, 0]
