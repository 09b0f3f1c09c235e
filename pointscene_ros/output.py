"""A latched topic whose message is built only when somebody listens."""

from collections.abc import Callable
from typing import Any

from rclpy.event_handler import PublisherEventCallbacks
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

LATCHED = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FLUSH_SECONDS = 0.1  # How often an owner should flush: the longest wait of a late subscriber.

Build = Callable[[], Any]


class Output:
    """Use it from one thread. A build function returns a message, its CDR bytes, or None if there is nothing to say."""

    def __init__(self, node: Node, kind: type, topic: str) -> None:
        self._node, self._kind, self._topic = node, kind, topic
        self._publisher = self._advertise()
        self._pending: Build | None = None
        self._latched = False

    def offer(self, build: Build) -> None:
        """Replace the topic's content, for the next `flush` that finds a subscriber."""
        self._pending = build

    def flush(self) -> None:
        if self._pending is None:
            return
        if self._publisher.get_subscription_count():
            build, self._pending = self._pending, None
            if (message := build()) is not None:
                self._publisher.publish(message)
                self._latched = True
        elif self._latched:
            # DDS would greet the next subscriber with the outdated message. Only a new publisher has none.
            outdated, self._publisher, self._latched = self._publisher, self._advertise(), False
            self._node.destroy_publisher(outdated)

    def destroy(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _advertise(self) -> Publisher:
        # Without event handlers, the executor's thread never touches the publisher.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self._node.create_publisher(self._kind, self._topic, LATCHED, event_callbacks=events)
