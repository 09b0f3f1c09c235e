"""The services `~/approach` and `~/route`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from std_msgs.msg import Header

from pointscene_core.errors import InputError
from pointscene_core.queries.approach import approach_poses
from pointscene_core.queries.routes import route
from pointscene_core.scene import Scene
from pointscene_ros.messages import pose
from pointscene_ros.parameters import in_ros_terms
from pointscene_ros.srv import Approach, Route

Latest = tuple[Scene, Header, float]  # and the resolution of its floor plan


class QueryServices:
    """They answer from `latest`, which any thread may replace."""

    def __init__(self, node: Node) -> None:
        self.latest: Latest | None = None
        node.create_service(Approach, "~/approach", partial(self._serve, _approach))
        node.create_service(Route, "~/route", partial(self._serve, _route))

    def _serve(self, answer: Callable[..., None], request: Any, response: Any) -> Any:
        try:
            if (latest := self.latest) is None:
                raise InputError("no cloud has been parsed yet")
            if why := latest[0].report.why_empty:
                raise InputError("the last scene is empty: ", in_ros_terms(why))
            answer(request, response, *latest)
            response.success = True
        except Exception as error:  # A request must not end the node.
            response.message = str(error)
        return response


def _approach(
    request: Approach.Request, response: Approach.Response, scene: Scene, header: Header, resolution: float
) -> None:
    found = approach_poses(scene, request.object_id, request.radius, resolution=resolution)
    if not found:
        raise InputError(f"no free place for a radius of {request.radius:g} m faces the object {request.object_id}")
    # A map's stamp may be older than TF remembers. Without one, Nav2 takes the newest transform.
    frame = Header(frame_id=header.frame_id)
    response.poses = [PoseStamped(header=frame, pose=pose(each.position, each.rotation)) for each in found]


def _route(request: Route.Request, response: Route.Response, scene: Scene, *_: object) -> None:
    if (doorways := route(scene, request.from_room, request.to_room)) is None:
        raise InputError(f"no passable doorways lead from the room {request.from_room} to the room {request.to_room}")
    response.doorways = list(map(int, doorways))
