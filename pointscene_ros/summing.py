"""What the nodes share that add up a mapper's updates and publish the whole map."""

from collections.abc import Callable
from typing import Any, Protocol

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from pointscene_core.io.trajectory import REWIND
from pointscene_core.prepare.cloud import RawCloud
from pointscene_ros.clouds import cloud_message
from pointscene_ros.frames import seconds
from pointscene_ros.health import Health
from pointscene_ros.output import Output
from pointscene_ros.running import steady_timer
from pointscene_ros.subscription import MatchingSubscription

QUEUE = 100  # messages: every update counts, and they go on arriving while the map is published


class Map(Protocol):
    def reset(self) -> None: ...

    def cloud(self) -> RawCloud: ...


class SummedMap:
    """Publishes a map on `cloud`. Empties it on `~/reset`, and when the mapper starts a new one."""

    def __init__(self, node: Node, health: Health, summed: Map, publish_period: float) -> None:
        self._node, self._health, self._map = node, health, summed
        self._header, self._output = Header(), Output(node, PointCloud2, "cloud")
        node.create_service(Trigger, "~/reset", self._on_reset)
        self._timer = steady_timer(node, publish_period, self._publish)

    def subscribe(
        self, kind: type, topic: str, callback: Callable[[Any], None], raw: bool = False
    ) -> MatchingSubscription:
        """A new publisher is a restarted mapper, whose frame has the old name but a new origin."""

        def on_message(message: Any) -> None:
            self._health.received()
            if subscription.has_new_publisher():
                self._map.reset()
            callback(message)

        subscription = MatchingSubscription(self._node, kind, topic, on_message, QUEUE, raw)
        return subscription

    def update(self, header: Header, change: Callable[[], None]) -> None:
        """Make a `change` to the map, for a message with this header."""
        if header.frame_id != self._header.frame_id or seconds(header.stamp) < seconds(self._header.stamp) - REWIND:
            self._map.reset()
        change()
        self._header = header
        self._output.offer(lambda: cloud_message(self._map.cloud(), header))
        self._health.processed({})

    def _publish(self) -> None:
        self._output.flush()
        self._timer.reset()  # However long a large map takes, the updates then get a whole period.

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._map.reset()
        response.success, response.message = True, "the map starts afresh"
        return response
