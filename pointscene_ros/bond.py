"""The heartbeat that Nav2's lifecycle manager expects of each node that it has activated."""

import threading
import uuid
from importlib.util import find_spec

from rclpy.node import Node

PERIOD, TIMEOUT = 0.1, 4.0  # seconds, as Nav2's own servers have them


class Bond:
    """Beats from `start` to `stop`. It does nothing where the package `bond`, which Nav2 brings, is missing.

    It has its own thread, since a manager that misses the beats during one slow service call stops all its nodes. The
    publisher is made early: the manager waits only half the timeout for the first beat, and discovery can take longer.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._publisher = node, None
        self._thread: threading.Thread | None = None
        self._stopped = threading.Event()
        if find_spec("bond"):
            from bond.msg import Status

            self._status = Status(id=node.get_name(), heartbeat_period=PERIOD, heartbeat_timeout=TIMEOUT)
            self._publisher = node.create_publisher(Status, "bond", 10)

    def start(self) -> None:
        if self._publisher is not None:
            self._status.instance_id = str(uuid.uuid4())
            self._stopped.clear()
            self._thread = threading.Thread(target=self._beat, name="bond", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """The last beat says that the bond is broken."""
        if self._thread is not None:
            self._stopped.set()
            self._thread.join()
            self._thread = None

    def _beat(self) -> None:
        assert self._publisher is not None
        self._status.active = True
        while self._status.active:
            self._status.active = not self._stopped.wait(PERIOD)
            self._status.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(self._status)
