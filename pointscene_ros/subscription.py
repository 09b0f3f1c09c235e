"""A subscription that hears every publisher, whatever its QoS."""

from collections import deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from pointscene_ros.events import SubscriptionEventCallbacks
from pointscene_ros.running import steady_timer

Policies = tuple[ReliabilityPolicy, DurabilityPolicy]

POLL_SECONDS = 0.2
SAMPLE_STEP = 251  # bytes between those that tell two clouds apart: a prime, so that every field has its turn


class MatchingSubscription:
    """Keeps one subscription for each mix of reliability and durability that the topic's publishers offer.

    No single QoS would do: a transient-local subscriber hears nothing from a volatile publisher, a volatile one misses
    a stored map, a reliable one hears nothing from a best-effort publisher, and a best-effort one loses large clouds.
    Messages need a header, unless they are taken `raw`.
    """

    def __init__(
        self, node: Node, kind: type, topic: str, callback: Callable[[Any], None], depth: int = 1, raw: bool = False
    ) -> None:
        self.topic = node.resolve_topic_name(topic)
        self._node, self._kind, self._name, self._callback = node, kind, topic, callback
        self._depth, self._raw = depth, raw
        self._subscriptions: dict[Policies, Subscription] = {}
        self._delivered: deque[tuple[Hashable, set[Policies]]] = deque(maxlen=64)
        self._publishers: list[Any] = []
        self._seen: set[bytes] = set()
        self._follow_publishers()
        self._timer = steady_timer(node, POLL_SECONDS, self._follow_publishers)

    def destroy(self) -> None:
        self._node.destroy_timer(self._timer)
        self._subscribe(set())

    def has_new_publisher(self) -> bool:
        """Whether one has appeared since the last call, and is not the first."""
        present = {bytes(each.endpoint_gid) for each in self._node.get_publishers_info_by_topic(self.topic)}
        new = bool(self._seen and present - self._seen)
        self._seen |= present
        return new

    def why_silent(self) -> str:
        """The likely reason that nothing arrives."""
        if not self._publishers:
            return f"nothing publishes on {self.topic}"
        if wrong := {p.topic_type for p in self._publishers if not p.topic_type.endswith(f"/{self._kind.__name__}")}:
            return f"{self.topic} carries {', '.join(sorted(wrong))}, not {self._kind.__name__}"
        if any(reliability == ReliabilityPolicy.BEST_EFFORT for reliability, _ in self._subscriptions):
            return f"{self.topic} is best effort, which loses large messages unless its publisher uses fastdds.xml"
        return f"the publisher of {self.topic} is quiet"

    def _follow_publishers(self) -> None:
        self._publishers = self._node.get_publishers_info_by_topic(self.topic)
        if self._publishers:
            self._subscribe({_policies(publisher.qos_profile) for publisher in self._publishers})
        elif not self._subscriptions:  # Some mappers build their cloud only for a subscriber.
            self._subscribe({(ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)})

    def _subscribe(self, wanted: set[Policies]) -> None:
        for reliability, durability in wanted - self._subscriptions.keys():
            qos = QoSProfile(depth=self._depth, reliability=reliability, durability=durability)
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)  # Another of the set is the compatible one.
            deliver = partial(self._deliver, (reliability, durability))
            self._subscriptions[reliability, durability] = self._node.create_subscription(
                self._kind, self._name, deliver, qos, event_callbacks=quiet, raw=self._raw
            )
        for policies in self._subscriptions.keys() - wanted:
            self._node.destroy_subscription(self._subscriptions.pop(policies))

    def _deliver(self, through: Policies, message: Any) -> None:
        """A publisher can match several subscriptions of the set, but each of its messages counts once."""
        fingerprint = _fingerprint(message)
        for earlier, subscriptions in self._delivered:
            if earlier == fingerprint and through not in subscriptions:
                subscriptions.add(through)
                return
        self._delivered.append((fingerprint, {through}))
        self._callback(message)


def _fingerprint(message: Any) -> Hashable:
    """What two copies of a message share. Humble tells a callback nothing about who sent it, or when."""
    if isinstance(message, bytes):
        return hash(message)
    header, data = message.header, getattr(message, "data", b"")
    return header.stamp.sec, header.stamp.nanosec, header.frame_id, len(data), hash(bytes(data[::SAMPLE_STEP]))


def _policies(offered: QoSProfile) -> Policies:
    reliable = offered.reliability == ReliabilityPolicy.RELIABLE
    latched = offered.durability == DurabilityPolicy.TRANSIENT_LOCAL
    return (
        ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )
