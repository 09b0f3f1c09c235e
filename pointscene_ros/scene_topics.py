"""The topics on which a scene is published."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from pointscene_core.scene import Scene
from pointscene_ros import markers, messages, msg
from pointscene_ros.output import Output

Convert = Callable[[Scene, Header], Any]


@lru_cache(maxsize=2)
def scene_topics(storey: int = 0, resolution: float = 0.05) -> dict[str, tuple[type, Convert]]:
    """Each topic's type and converter, in the order of publishing: what a robot acts on before what people see."""
    topics: dict[str, tuple[type, Convert]] = {"scene": (msg.Scene, messages.scene_message)}
    if find_spec("vision_msgs"):
        from vision_msgs.msg import Detection3DArray

        topics["detections"] = (Detection3DArray, messages.detections_message)
    return topics | {
        "floor_plan": (OccupancyGrid, partial(messages.floor_plan_message, storey=storey, resolution=resolution)),
        "markers/objects": (MarkerArray, markers.object_markers),
        "markers/walls": (MarkerArray, markers.wall_markers),
        "markers/meshes": (MarkerArray, markers.mesh_markers),
        "instances": (PointCloud2, messages.instances_message),
    }


class SceneOutputs:
    """All of `scene_topics`, under a node's name. Use it from one thread."""

    def __init__(self, node: Node) -> None:
        self._outputs = {name: Output(node, kind, f"~/{name}") for name, (kind, _) in scene_topics().items()}

    def publish(self, scene: Scene, header: Header, storey: int, resolution: float) -> None:
        for name, (_, convert) in scene_topics(storey, resolution).items():
            self._outputs[name].offer(partial(convert, scene, header))
        self.flush()

    def flush(self) -> None:
        """Serve subscribers that have come since."""
        for output in self._outputs.values():
            output.flush()

    def destroy(self) -> None:
        for output in self._outputs.values():
            output.destroy()
