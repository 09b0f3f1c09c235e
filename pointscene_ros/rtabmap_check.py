"""The node `rtabmap_check`: names the settings of RTAB-Map's that flatten or cut its cloud.

RTAB-Map builds `cloud_map` from its navigation grids, and a map that is cut at knee height looks like a low room.
"""

from collections.abc import Mapping
from functools import partial

from rcl_interfaces.srv import GetParameters
from rclpy.client import Client
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from rclpy.task import Future

from pointscene_core.errors import InputError
from pointscene_ros.health import Health
from pointscene_ros.running import run, steady_timer

PERIOD = 2.0  # seconds between looks: RTAB-Map may start later, and takes new settings while it runs
LOWEST_CUT = 2.0  # metres: doors and wardrobes are this tall
COARSEST_CELL = 0.1  # metres: furniture has no shape in coarser ones
ASKED = ("Grid/3D", "Grid/MaxObstacleHeight", "Grid/CellSize", "Grid/Sensor", "subscribe_scan")


def faults(values: Mapping[str, str]) -> list[str]:
    """From those of RTAB-Map's settings that are known, as lower-case text."""
    found = []
    if values.get("Grid/3D") in ("false", "0"):
        found.append("Grid/3D is false, which flattens the cloud")
    if values.get("Grid/Sensor") == "0" and values.get("subscribe_scan") == "true":
        found.append("Grid/Sensor is 0, which builds the cloud from the 2D laser")
    if 0 < (height := float(values.get("Grid/MaxObstacleHeight", 0))) < LOWEST_CUT:
        found.append(f"Grid/MaxObstacleHeight cuts the cloud off at {height:g} m")
    if (cell := float(values.get("Grid/CellSize", 0))) > COARSEST_CELL:
        found.append(f"Grid/CellSize of {cell:g} m is too coarse for furniture")
    return found


class RtabmapCheckNode(Node):
    def __init__(self) -> None:
        super().__init__("rtabmap_check")
        self._topic = self.resolve_topic_name("cloud")
        self._askers: dict[str, Client] = {}
        self._asking: list[tuple[Client, Future]] = []
        self.health = Health(self)
        self.health.why_silent = lambda: f"no publisher of {self._topic} tells its settings"
        steady_timer(self, PERIOD, self._ask)

    def _ask(self) -> None:
        for client, future in self._asking:  # A mapper that has ended never answers.
            if not future.done():
                client.remove_pending_request(future)
        self._asking = []
        for publisher in self.get_publishers_info_by_topic(self._topic):
            mapper = f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"
            if mapper not in self._askers:
                self._askers[mapper] = self.create_client(GetParameters, f"{mapper}/get_parameters")
            if (client := self._askers[mapper]).service_is_ready():
                answers: dict[str, str] = {}
                for name in ASKED:  # One by one, since a node that lacks one parameter of a request tells none.
                    future = client.call_async(GetParameters.Request(names=[name]))
                    future.add_done_callback(partial(self._on_answer, mapper, answers, name))
                    self._asking.append((client, future))

    def _on_answer(self, mapper: str, answers: dict[str, str], name: str, future: Future) -> None:
        values = [parameter_value_to_python(value) for value in future.result().values]
        answers[name] = "".join(str(value).lower() for value in values if value is not None)
        if len(answers) < len(ASKED):
            return
        self.health.received()
        known = {name: text for name, text in answers.items() if text}
        if found := faults(known):
            remedy = "change that, or add a map_assembler with config/rtabmap_assembler.yaml (see docs/mappers.md)"
            self.health.failed(InputError(f"in {mapper}, {' and '.join(found)}: {remedy}"))
        else:
            self.health.processed(known)


def main() -> int:
    return run(RtabmapCheckNode)
