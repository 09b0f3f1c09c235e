"""Starting and stopping a node's process."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from pointscene_core.errors import InputError
from pointscene_core.installation import home, writable
from pointscene_ros.parameters import in_ros_terms


def run(make_node: Callable[[], Node]) -> int:
    """Spin until SIGINT or SIGTERM. The context outlives the node, so a worker can finish what it is publishing."""
    node, stopping = None, False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        _on_signals(signal.SIG_IGN)  # Both the terminal and `ros2 launch` may send one.
        if node is None:  # Loading can take a while, and holds nothing worth finishing.
            sys.unraisablehook = lambda _: os._exit(0)  # The compiler's callbacks would swallow the exit.
            sys.exit(0)

    rclpy.init(args=ros_arguments(), signal_handler_options=SignalHandlerOptions.NO)
    _on_signals(stop)
    try:
        node = make_node()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stopping:
                _spin_once(executor, node)
        finally:
            executor.shutdown()
            node.destroy_node()
    except InputError as error:
        print(f"pointscene: {in_ros_terms(error)}", file=sys.stderr)
        return 1
    finally:
        rclpy.shutdown()
    return 0


def ros_arguments() -> list[str]:
    """The command line for `rclpy.init`, which fails if it is left to make a log file where it cannot."""
    logs = os.environ.get("ROS_LOG_DIR") or f"{os.environ.get('ROS_HOME') or home() / '.ros'}/log"
    if writable(home() / logs[2:] if logs.startswith("~/") else Path(logs)):
        return sys.argv
    print(f"pointscene: {logs} cannot be written, so no log file is kept: set ROS_LOG_DIR", file=sys.stderr)
    return [*sys.argv, "--ros-args", "--disable-external-lib-logs"]


def _spin_once(executor: SingleThreadedExecutor, node: Node) -> None:
    """An error in one callback is reported, and does not end a node that has diagnostics."""
    try:
        executor.spin_once(timeout_sec=0.2)
    except Exception as error:
        if not hasattr(node, "health"):
            raise
        node.health.failed(error)


def _on_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def steady_timer(node: Node, period: float, callback: Callable[[], object]) -> Timer:
    """A timer for housekeeping, which goes on while simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
