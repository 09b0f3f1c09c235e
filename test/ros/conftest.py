"""One node for all the tests of a file, and a client that leaves it as it was."""

import pytest


@pytest.fixture(scope="module")
def running(module_graph):
    module_graph.start("scene_parser", refine_after=0.0)
    module_graph.status("scene_parser", "nothing publishes on")
    return module_graph


@pytest.fixture
def client(running):
    from std_srvs.srv import Trigger

    from node_client import Client, set_parameters

    before = [*running.node.publishers, *running.node.subscriptions]
    running.call(Trigger, "scene_parser/reset")
    yield Client(running)
    for publisher in [each for each in running.node.publishers if each not in before]:
        running.node.destroy_publisher(publisher)
    for subscription in [each for each in running.node.subscriptions if each not in before]:
        running.node.destroy_subscription(subscription)
    assert set_parameters(running, target_frame="", tf_timeout=1.0, distance_field="", units="m").successful
    assert set_parameters(running, robot_frame="base_link", storey=-1, stale_after=10.0).successful
