"""The topic `~/floor_plan`, on which a robot drives."""

from dataclasses import replace
from functools import partial

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from std_msgs.msg import Header

from pointscene_core.assemble.floor_plan import MAX_TILT, UNKNOWN, FloorPlan, floor_plan, main_storey, robots_storey
from pointscene_core.errors import Message, Setting
from pointscene_core.scene import Scene
from pointscene_ros.frames import Frames
from pointscene_ros.messages import floor_plan_message
from pointscene_ros.output import Output
from pointscene_ros.parser_settings import CloudSettings


class PlanOutput:
    """Use it from one thread.

    Nothing is published until there is a plan: Nav2 would shrink its costmap to a placeholder. Once one is out, a scene
    without a plan turns it unknown.
    """

    def __init__(self, node: Node, frames: Frames) -> None:
        self._output, self._frames = Output(node, OccupancyGrid, "~/floor_plan"), frames
        self._latest: tuple[Scene, Header, CloudSettings] | None = None
        self._storey: int | None = None
        self._is_lost = False
        self._published: tuple[FloorPlan, str] | None = None

    def offer(self, scene: Scene, header: Header, settings: CloudSettings) -> None:
        self._latest, self._storey = (scene, header, settings), None

    def flush(self) -> None:
        """Publish the last scene's plan if it is new, or if the robot has changed storeys since."""
        if self._latest is None:
            return
        scene, header, settings = self._latest
        if (storey := self._choose_storey(*self._latest)) != self._storey:
            self._storey = storey
            self._output.offer(partial(self._message, scene, header, storey, settings.resolution))
        self._output.flush()

    def warning(self) -> str:
        """Why Nav2 would misplace the plan, if anybody listens to it; or ""."""
        if self._latest is None or not self._output.has_subscribers:
            return ""
        scene, header, _ = self._latest
        if scene.footings and scene.up[2] <= np.cos(MAX_TILT):
            return Message("Nav2 ignores the floor plan's rotation: set ", Setting("target_frame"), " to a z-up frame")
        if self._is_lost:
            note = "TF does not place the robot, so the floor plan is of the largest storey: set "
            return Message(note, Setting("robot_frame"), " or ", Setting("storey"))
        if "odom" in header.frame_id.rpartition("/")[2]:
            return Message(
                f"the floor plan is in {header.frame_id!r}, which a fixed Nav2 costmap takes for its own frame: set ",
                Setting("target_frame"),
                " to map, unless the costmap is in that frame too",
            )
        return ""

    def destroy(self) -> None:
        self._output.destroy()

    def _choose_storey(self, scene: Scene, header: Header, settings: CloudSettings) -> int:
        self._is_lost = False
        if settings.storey >= 0:
            return settings.storey
        if len(scene.footings) > 1 or (scene.footings and self._frames.is_listening):
            robot = self._frames.place_of(settings.robot_frame, header.frame_id, settings.tf_timeout)
            if robot is not None:
                storey = robots_storey(scene, robot)
                return len(scene.footings) if storey is None else storey  # one that the map lacks has no plan
            self._is_lost = len(scene.footings) > 1
        return main_storey(scene)

    def _message(self, scene: Scene, header: Header, storey: int, resolution: float) -> OccupancyGrid | None:
        if plan := floor_plan(scene, storey, resolution):
            self._published = plan, header.frame_id
            return floor_plan_message(plan, header)
        if self._published is None:
            return None
        last, frame = self._published
        unknown = replace(last, cells=np.full_like(last.cells, UNKNOWN))
        return floor_plan_message(unknown, Header(stamp=header.stamp, frame_id=frame))
