"""A node's report on /diagnostics, after REP 107."""

import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from pointscene_core.errors import InputError
from pointscene_ros.parameters import in_ros_terms
from pointscene_ros.running import steady_timer

RATE_WINDOW = 10.0  # seconds


def not_active() -> str:
    return "the node is not active"


class Health:
    """Reports once a second, and at once on a new error, which the next good message might otherwise hide.

    `why_silent` explains a lack of input, and `standing_warning` gives one that holds between messages, or "". Input
    older than `stale_after` seconds is a warning, unless that is 0.
    """

    def __init__(self, node: Node) -> None:
        self.why_silent: Callable[[], str] = not_active
        self.standing_warning: Callable[[], str] = str
        self.stale_after = 10.0
        self._node = node
        self._lock = threading.RLock()
        self._arrivals: deque[float] = deque(maxlen=100)
        self._counts = {"received": 0, "processed": 0, "dropped": 0, "failed": 0}
        self._values: Mapping[str, object] = {}
        self._error = self._last_error = self._warning = ""
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady_timer(node, 1.0, self._publish)

    def received(self, dropped_another: bool = False) -> None:
        with self._lock:
            self._arrivals.append(time.monotonic())
            self._counts["received"] += 1
            self._counts["dropped"] += dropped_another

    def processed(self, values: Mapping[str, object], warning: str = "") -> None:
        with self._lock:
            self.warn(warning)
            self._counts["processed"] += 1
            self._values, self._error = values, ""

    def warn(self, warning: str) -> None:
        """Replace the warning about the last input."""
        warning = in_ros_terms(warning)
        with self._lock:
            if warning and warning != self._warning:
                self._node.get_logger().warning(warning, throttle_duration_sec=RATE_WINDOW)
            self._warning = warning

    def recovered(self) -> None:
        with self._lock:
            self._error = ""

    def failed(self, error: Exception) -> None:
        cause = in_ros_terms(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        with self._lock:
            self._counts["failed"] += 1
            if cause != self._error:
                self._error = self._last_error = cause
                self._node.get_logger().error(cause, throttle_duration_sec=1.0)
                self._node.get_logger().debug("".join(traceback.format_exception(error)))
                self._publish()

    def _publish(self) -> None:
        with self._lock:
            now = time.monotonic()
            level, message = self._summary(now)
            values = {**self._timing(now), **self._counts, **self._values, "last error": self._last_error}
        name = self._node.get_fully_qualified_name()
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        report = DiagnosticArray(status=[DiagnosticStatus(level=level, name=name, message=message, values=pairs)])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _summary(self, now: float) -> tuple[bytes, str]:
        if self._error:
            return DiagnosticStatus.ERROR, self._error
        if not self._arrivals:
            return DiagnosticStatus.WARN, f"no input yet: {self.why_silent()}"
        warnings = [text for text in (self._warning, in_ros_terms(self.standing_warning())) if text]
        if 0 < self.stale_after < now - self._arrivals[-1]:
            warnings.append(f"no input for {now - self._arrivals[-1]:.0f} s: {self.why_silent()}")
        return (DiagnosticStatus.WARN, "; ".join(warnings)) if warnings else (DiagnosticStatus.OK, "OK")

    def _timing(self, now: float) -> dict[str, str]:
        if not self._arrivals:
            return {}
        recent = [arrival for arrival in self._arrivals if now - arrival < RATE_WINDOW]
        rate = (len(recent) - 1) / (recent[-1] - recent[0]) if len(recent) > 1 else 0.0
        return {"input age (s)": f"{now - self._arrivals[-1]:.1f}", "input rate (Hz)": f"{rate:.2f}"}
