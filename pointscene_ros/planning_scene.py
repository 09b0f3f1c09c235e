"""Scenes as diffs to MoveIt's planning scene. moveit_msgs is optional, so it is imported only when one is built."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from std_msgs.msg import ColorRGBA, Header

from pointscene_core.geometry.solids import present_objects, solid_walls
from pointscene_core.io.writers.colors import OBSTACLE, WALL, Color, label_color
from pointscene_core.scene import Scene
from pointscene_ros.messages import point, pose

PREFIX = "pointscene/"  # keeps clear of the collision objects that users add themselves
REMOVAL_REPEATS = 10  # diffs in which a removal appears: a subscriber may miss some, and MoveIt warns of each repeat

# Its name and colour, its position [3] and rotation [4], and in that frame the corners [K, 2, 3] of its boxes.
Solid = tuple[str, Color, np.ndarray, np.ndarray, np.ndarray]


class PlanningDiffs:
    """Remembers what MoveIt has been given. Each diff holds the whole scene, so it also serves a late subscriber."""

    def __init__(self) -> None:
        self._removals_owed: dict[str, int] = {}

    def message(self, scene: Scene, header: Header) -> Any:
        """The moveit_msgs/PlanningScene that adds or replaces all of `scene`, and removes what it no longer holds."""
        from moveit_msgs.msg import CollisionObject, ObjectColor, PlanningScene
        from shape_msgs.msg import SolidPrimitive

        diff, added = PlanningScene(is_diff=True), {}
        diff.robot_state.is_diff = True
        for name, color, position, rotation, boxes in _solids(scene):
            item = CollisionObject(header=header, id=PREFIX + name, pose=pose(position, rotation))
            item.operation = CollisionObject.ADD
            for low, high in boxes:
                item.primitives.append(SolidPrimitive(type=SolidPrimitive.BOX, dimensions=(high - low).tolist()))
                item.primitive_poses.append(Pose(position=point((low + high) / 2)))
            red, green, blue = (channel / 255 for channel in color)
            diff.object_colors.append(ObjectColor(id=item.id, color=ColorRGBA(r=red, g=green, b=blue, a=1.0)))
            added[item.id] = item
        gone = {name: owed - 1 for name, owed in self._removals_owed.items() if owed and name not in added}
        removed = [CollisionObject(header=header, id=name, operation=CollisionObject.REMOVE) for name in gone]
        diff.world.collision_objects = [*added.values(), *removed]
        self._removals_owed = gone | dict.fromkeys(added, REMOVAL_REPEATS)
        return diff


def _solids(scene: Scene) -> Iterator[Solid]:
    """Objects are whole boxes, since their meshes are guesses that leave some of their points uncovered."""
    corners = np.array([[[-0.5], [0.5]]])
    for item in present_objects(scene):
        yield f"{item.label}_{item.id}", label_color(item.label), item.center, item.rotation, corners * item.size
    for obstacle in scene.obstacles:
        yield f"obstacle_{obstacle.id}", OBSTACLE, obstacle.center, obstacle.rotation, corners * obstacle.size
    # Glass leaves no points, so nothing but a pane would keep an arm out of a window that was not found as an object.
    bare = {opening.id for opening in scene.openings if opening.kind == "window" and opening.object is None}
    for wall in solid_walls(scene):
        if len(wall.boxes):
            yield f"wall_{wall.id}", WALL, wall.origin, wall.rotation, wall.boxes
        for window in sorted(bare & wall.holes.keys()):
            bare.remove(window)
            yield f"pane_{window}", label_color("window"), wall.origin, wall.rotation, wall.holes[window][None]
