"""The diagnostics and the life cycle of the installed node scene_parser."""

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState

from node_client import SPECK, Client, cloud, ids, set_parameters, transition
from pointscene_core.files import locked
from pointscene_core.files.file_sets import LOCK
from pointscene_ros.srv import SaveScene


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
