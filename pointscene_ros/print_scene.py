"""The node `print_scene`: prints one scene, or the parser's error, and exits."""

import sys
import time
from dataclasses import dataclass
from math import dist

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import ExternalShutdownException

from pointscene_ros.msg import Scene
from pointscene_ros.output import LATCHED
from pointscene_ros.parameters import current, declare, described
from pointscene_ros.running import ros_arguments


@dataclass(frozen=True)
class PrintSettings:
    timeout: float = described(300.0, "Seconds to wait for a scene", (0.0, 86400.0))


def describe(scene: Scene) -> str:
    counts = f"{len(scene.objects)} objects, {len(scene.walls)} walls and {len(scene.rooms)} rooms"
    lines = [f"Received {counts} in the frame {scene.header.frame_id!r}"]
    for item in scene.objects:
        where, size = item.center, item.size
        lines.append(
            f"{item.id:4} {item.label:15} score {item.score:.2f}  at ({where.x:5.2f}, {where.y:5.2f}, {where.z:5.2f})"
            f"  {size.x:.2f} x {size.y:.2f} x {size.z:.2f} m  {len(item.faces) // 3} triangles"
        )
    for wall in scene.walls:
        left, right, top, _ = ((corner.x, corner.y, corner.z) for corner in wall.corners)
        lines.append(
            f"{wall.id:4} {'wall':15} score {wall.score:.2f}  from ({left[0]:5.2f}, {left[1]:5.2f})"
            f" to ({right[0]:5.2f}, {right[1]:5.2f})  {dist(left, right):.2f} x {dist(right, top):.2f} m"
        )
    return "\n".join(lines)


def main() -> int:
    rclpy.init(args=ros_arguments())
    node = rclpy.create_node("print_scene")
    declare(node, PrintSettings, read_only=True)
    parser, deadline = node.resolve_topic_name("scene_parser"), time.monotonic() + current(node, PrintSettings).timeout
    scenes: list[Scene] = []
    errors: list[str] = []

    def note_errors(report: DiagnosticArray) -> None:
        errors.extend(s.message for s in report.status if s.name == parser and s.level == DiagnosticStatus.ERROR)

    node.create_subscription(Scene, "scene_parser/scene", scenes.append, LATCHED)
    node.create_subscription(DiagnosticArray, "/diagnostics", note_errors, 10)
    try:
        while not scenes and not errors and time.monotonic() < deadline:
            rclpy.spin_once(node, timeout_sec=0.2)
    except (KeyboardInterrupt, ExternalShutdownException):
        return 130
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    if not scenes:
        print(f"pointscene: {errors[0] if errors else f'no scene arrived from {parser}'}", file=sys.stderr)
        return 1
    print(describe(scenes[0]))
    return 0
