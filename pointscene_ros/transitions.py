"""Answers to requests for lifecycle transitions that the node's state does not allow."""

from typing import Any

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetAvailableTransitions, GetState
from rclpy.lifecycle import LifecycleNode


def refuse_wrong_transitions(node: LifecycleNode) -> None:
    """rclpy raises on one and never answers, and Nav2's lifecycle manager would wait for that answer for ever."""
    services = {service.srv_name.rpartition("/")[2]: service for service in node.services}
    change = services["change_state"].callback

    def ask(name: str, kind: Any) -> Any:
        return services[name].callback(kind.Request(), kind.Response())

    def answer(request: ChangeState.Request, response: ChangeState.Response) -> ChangeState.Response:
        allowed = ask("get_available_transitions", GetAvailableTransitions).available_transitions
        if request.transition.label or request.transition.id in {each.transition.id for each in allowed}:
            return change(request, response)
        state = ask("get_state", GetState).current_state.label
        managed = request.transition.id == Transition.TRANSITION_CONFIGURE and node.get_parameter("autostart").value
        advice = ": set autostart to false if a lifecycle manager is to start the node" if managed else ""
        node.get_logger().warning(f"transition {request.transition.id} is refused, as the node is {state}{advice}")
        response.success = False
        return response

    services["change_state"].callback = answer
