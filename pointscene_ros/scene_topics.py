"""The topics on which a scene is published."""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pointscene_core.scene import Scene
from pointscene_ros import markers, messages, msg
from pointscene_ros.frames import Frames
from pointscene_ros.output import Output
from pointscene_ros.parser_settings import CloudSettings
from pointscene_ros.plan_output import PlanOutput
from pointscene_ros.planning_scene import PlanningDiffs

Convert = Callable[[Scene, Header], Any]


@cache
def scene_topics() -> dict[str, tuple[type, Convert]]:
    """Each topic's type and converter, in the order of publishing, but for the two that remember earlier scenes."""
    topics: dict[str, tuple[type, Convert]] = {"scene": (msg.Scene, messages.scene_message)}
    if find_spec("vision_msgs"):
        from vision_msgs.msg import Detection3DArray

        topics["detections"] = (Detection3DArray, messages.detections_message)
    return topics | {
        "markers/objects": (MarkerArray, markers.object_markers),
        "markers/walls": (MarkerArray, markers.wall_markers),
        "markers/graph": (MarkerArray, markers.graph_markers),
        "markers/meshes": (MarkerArray, markers.mesh_markers),
        "instances": (PointCloud2, messages.instances_message),
    }


def topic_types() -> dict[str, type]:
    """The type of every topic, by its name."""
    types = {name: kind for name, (kind, _) in scene_topics().items()} | {"floor_plan": OccupancyGrid}
    if find_spec("moveit_msgs"):
        from moveit_msgs.msg import PlanningScene

        types["planning_scene"] = PlanningScene
    return types


class SceneOutputs:
    """All of `topic_types`, under a node's name. Use it from one thread. `diffs` should last as long as the node."""

    def __init__(self, node: Node, frames: Frames, diffs: PlanningDiffs) -> None:
        types = {name: kind for name, kind in topic_types().items() if name != "floor_plan"}
        self._outputs = {name: Output(node, kind, f"~/{name}") for name, kind in types.items()}
        self.plan, self._diffs = PlanOutput(node, frames), diffs
        first, *others = (self._outputs[name] for name in sorted(types, key=lambda name: not name.endswith("scene")))
        self._in_order: list[Output | PlanOutput] = [first, self.plan, *others]  # what a robot acts on comes first

    def publish(self, scene: Scene, header: Header, settings: CloudSettings) -> None:
        for name, (_, convert) in scene_topics().items():
            self._outputs[name].offer(partial(convert, scene, header))
        if "planning_scene" in self._outputs and not scene.report.why_empty:  # An empty scene frees nothing.
            self._outputs["planning_scene"].offer(partial(self._diffs.message, scene, header))
        self.plan.offer(scene, header, settings)
        self.flush()

    def flush(self) -> None:
        """Serve subscribers that have come since."""
        for output in self._in_order:
            output.flush()

    def destroy(self) -> None:
        for output in self._in_order:
            output.destroy()
