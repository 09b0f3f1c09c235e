"""The node `print_scene`: waits for one scene, prints it and exits."""

import sys
from dataclasses import dataclass
from math import dist

import rclpy
from rclpy.task import Future

from pointscene_ros.msg import Scene
from pointscene_ros.output import LATCHED
from pointscene_ros.parameters import current, declare, described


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
    rclpy.init()
    node, received = rclpy.create_node("print_scene"), Future()
    declare(node, PrintSettings, read_only=True)
    node.create_subscription(Scene, "scene_parser/scene", received.set_result, LATCHED)
    try:
        rclpy.spin_until_future_complete(node, received, timeout_sec=current(node, PrintSettings).timeout)
    except KeyboardInterrupt:
        return 130
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    if not received.done():
        print("pointscene: no scene arrived; /diagnostics may say why", file=sys.stderr)
        return 1
    print(describe(received.result()))
    return 0
