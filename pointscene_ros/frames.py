"""Stamps and poses, from messages and from TF."""

from importlib.util import find_spec
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time as Stamp
from geometry_msgs.msg import Point, Quaternion, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Header

from pointscene_core.errors import InputError
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.io.trajectory import rigid_pose

TF_HISTORY = 60.0  # seconds: a map can be that old by the time that its turn comes


def seconds(stamp: Stamp) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def pose_from(position: Point | Vector3, orientation: Quaternion) -> Similarity:
    quaternion = np.array([orientation.x, orientation.y, orientation.z, orientation.w])
    return rigid_pose(np.array([position.x, position.y, position.z]), quaternion)


class Frames:
    """TF, which costs nothing until `listen` is called."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._listener: Any = None

    @property
    def is_listening(self) -> bool:
        return self._listener is not None

    def listen(self) -> None:
        if self._listener is None and find_spec("tf2_ros"):
            from tf2_ros import Buffer, TransformListener

            # Given the node, the buffer follows its clock and empties itself when a bag rewinds.
            self._listener = TransformListener(Buffer(Duration(seconds=TF_HISTORY), self._node), self._node)

    def lookup(self, target: str, source: Header, timeout: float) -> Similarity:
        """What takes points from a message's frame to `target` at its stamp, or lately if that is zero.

        It waits for the executor to deliver transforms, so call it from another thread.
        """
        target, frame = target.lstrip("/"), source.frame_id.lstrip("/")  # ROS 1 allowed the slash.
        if target == frame:
            return Similarity()
        failure = f"cannot transform from {frame!r} to {target!r}"
        if self._listener is None:
            raise InputError(f"{failure}: tf2_ros is not installed")
        from tf2_ros import TransformException

        try:
            when, patience = Time.from_msg(source.stamp), Duration(seconds=timeout)
            found = self._listener.buffer.lookup_transform(target, frame, when, patience).transform
        except TransformException as error:
            raise InputError(f"{failure}: {error}") from error
        return pose_from(found.translation, found.rotation)
