"""Stamps and poses, from messages and from TF."""

from contextlib import suppress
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
        return self._lookup(target, source, timeout)[0]

    def lookup_map(self, target: str, source: Header, timeout: float) -> Similarity:
        """As `lookup`, but a map that is older than all that TF knows, as a latched one may be, is placed as of now."""
        try:
            return self.lookup(target, source, timeout)
        except InputError:
            with suppress(InputError):
                latest, stamp = self._lookup(target, Header(frame_id=source.frame_id), 0.0)
                if stamp > seconds(source.stamp):
                    return latest
            raise

    def place_of(self, frame: str, target: str, first_wait: float) -> np.ndarray | None:
        """Where `frame` is in `target` now [3], if TF knows. A new listener knows nothing for `first_wait` seconds."""
        timeout = 0.0 if self.is_listening else first_wait
        self.listen()
        with suppress(InputError):
            return self.lookup(target, Header(frame_id=frame), timeout).translation
        return None

    def _lookup(self, target: str, source: Header, timeout: float) -> tuple[Similarity, float]:
        """Also the transform's stamp in seconds."""
        target, frame = target.lstrip("/"), source.frame_id.lstrip("/")  # ROS 1 allowed the slash.
        if target == frame:
            return Similarity(), seconds(source.stamp)
        failure = f"cannot transform from {frame!r} to {target!r}"
        if self._listener is None:
            raise InputError(f"{failure}: tf2_ros is not installed")
        from tf2_ros import TransformException

        try:
            when, patience = Time.from_msg(source.stamp), Duration(seconds=timeout)
            found = self._listener.buffer.lookup_transform(target, frame, when, patience)
        except TransformException as error:
            raise InputError(f"{failure}: {error}") from error
        return pose_from(found.transform.translation, found.transform.rotation), seconds(found.header.stamp)
