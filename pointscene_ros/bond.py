"""The heartbeat that Nav2's lifecycle manager expects of each node that it has activated."""

import uuid
from importlib.util import find_spec

from rclpy.node import Node

from pointscene_ros.running import steady_timer

PERIOD, TIMEOUT = 0.1, 4.0  # seconds, as Nav2's own servers have them


class Bond:
    """Beats until it is destroyed. It does nothing where the package `bond`, which Nav2 brings, is missing."""

    def __init__(self, node: Node) -> None:
        self._node, self._timer = node, None
        if find_spec("bond"):
            from bond.msg import Status

            self._status = Status(id=node.get_name(), instance_id=str(uuid.uuid4()), active=True)
            self._status.heartbeat_period, self._status.heartbeat_timeout = PERIOD, TIMEOUT
            self._publisher = node.create_publisher(Status, "bond", 10)
            self._timer = steady_timer(node, PERIOD, self._beat)

    def destroy(self) -> None:
        if self._timer is not None:
            self._node.destroy_timer(self._timer)
            self._status.active = False
            self._beat()
            self._node.destroy_publisher(self._publisher)

    def _beat(self) -> None:
        self._status.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(self._status)
