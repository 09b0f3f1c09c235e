"""A latched topic whose message is built only when somebody listens."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from pointscene_ros.events import PublisherEventCallbacks

LATCHED = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FLUSH_SECONDS = 0.1  # How often an owner should flush: the longest wait of a late subscriber.

Build = Callable[[], Any]


class Output:
    """Use it from one thread. A build function returns a message, its CDR bytes, or None for nothing yet."""

    def __init__(self, node: Node, kind: type, topic: str) -> None:
        self._node, self._kind, self._topic = node, kind, topic
        self._publisher = self._advertise()
        self._build: Build | None = None
        self._outdated = self._latched = False
        self._subscribers = 0

    @property
    def has_subscribers(self) -> bool:
        """As of the last `flush`."""
        return self._subscribers > 0

    def offer(self, build: Build) -> None:
        """Replace the topic's content, for the next `flush` that finds a subscriber."""
        self._build, self._outdated = build, True

    def flush(self) -> None:
        if self._build is None:
            return
        before, self._subscribers = self._subscribers, self._publisher.get_subscription_count()
        if self._subscribers and (self._outdated or (self._subscribers > before and self._has_volatile_subscriber())):
            self._outdated = False
            if (message := self._build()) is not None:
                self._publisher.publish(message)
                self._latched = True
        elif self._outdated and self._latched:
            # DDS would greet the next subscriber with the outdated message. Only a new publisher has none.
            old, self._publisher, self._latched = self._publisher, self._advertise(), False
            self._node.destroy_publisher(old)

    def destroy(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _advertise(self) -> Publisher:
        # Without event handlers, the executor's thread never touches the publisher.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self._node.create_publisher(self._kind, self._topic, LATCHED, event_callbacks=events)

    def _has_volatile_subscriber(self) -> bool:
        """DDS gives those, such as a display just added in RViz, nothing from before they came."""
        subscribers = self._node.get_subscriptions_info_by_topic(self._publisher.topic_name)
        return any(each.qos_profile.durability == DurabilityPolicy.VOLATILE for each in subscribers)
