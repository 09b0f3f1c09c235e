"""What the installed node scene_parser keeps: ids and saved scenes."""

import json

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from std_srvs.srv import Trigger

from node_client import Client, cloud, ids
from pointscene_core import read_scene
from pointscene_ros.srv import SaveScene


def test_ids_last_until_a_reset_a_rewind_or_a_new_frame(client, furnished_points):
    seen = ids(client.parse(cloud(furnished_points)))
    assert ids(client.parse(cloud(furnished_points))) == seen != set()
    assert client.graph.call(Trigger, "scene_parser/reset").success
    for message in (cloud(furnished_points), cloud(furnished_points, 5), cloud(furnished_points, frame="odom")):
        fresh = ids(client.parse(message))
        assert fresh and not fresh & seen
        seen |= fresh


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
