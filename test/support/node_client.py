"""A mapper and a consumer for the node scene_parser. It needs ROS 2."""

import itertools

import numpy as np
from builtin_interfaces.msg import Time
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.msg import Scene
from pointscene_ros.output import LATCHED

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
