"""Node parameters as frozen dataclasses whose fields carry their descriptions and ranges."""

from dataclasses import field, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from pointscene_core.errors import InputError, worded

T = TypeVar("T")
LOOSELY_TYPED = ("up", "units")


def described(default: T, description: str, between: tuple[T, T] | None = None) -> T:
    return field(default=default, metadata={"description": description, "between": between})


def declare(node: Node, kind: Any, read_only: bool = False) -> None:
    """Declare each field of the dataclass `kind`."""
    for item in fields(kind):
        descriptor = ParameterDescriptor(description=item.metadata["description"], read_only=read_only)
        descriptor.dynamic_typing = item.name in LOOSELY_TYPED  # See `meaning`.
        if item.metadata["between"]:
            low, high = item.metadata["between"]
            if isinstance(item.default, float):
                descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
            else:
                descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        try:
            node.declare_parameter(item.name, item.default, descriptor)
        except ParameterException as error:
            raise InputError(str(error)) from error


def in_ros_terms(text: str | Exception) -> str:
    """A message of the library's, with each setting named as the parameter that it is on a node."""
    return worded(text, "the parameter {}".format)


def current(node: Node, kind: type[T]) -> T:
    return kind(**{item.name: meaning(node.get_parameter(item.name)) for item in fields(kind)})  # type: ignore[arg-type]


def meaning(parameter: Parameter) -> Any:
    """A parameter's value. ROS reads the axis in `up: y` as YAML's word for true, and `units: 0.3` as a number."""
    if parameter.name not in LOOSELY_TYPED:
        return parameter.value
    return "y" if parameter.value is True else str(parameter.value)
