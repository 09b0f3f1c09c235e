"""The parameters of the installed node scene_parser."""

from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from node_client import cloud, ids, set_parameters
from pointscene_core.options import MIN_SCORE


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
