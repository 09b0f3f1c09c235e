"""The classes for QoS events, whose module was renamed after Humble."""

from importlib.util import find_spec

if find_spec("rclpy.event_handler"):
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
else:
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

__all__ = ["PublisherEventCallbacks", "SubscriptionEventCallbacks"]
