"""What a user may choose about a parse, and the defaults. It imports without PyTorch or NumPy, for `--help`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pointscene_core.errors import InputError, Setting

if TYPE_CHECKING:
    import numpy as np

QUALITIES = ("normal", "high")
MODELS = ("both", "pq", "doctr")
MIN_SCORE = 0.45
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
AUTO = "auto"
UP_AXES = {
    "x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0),
    "-x": (-1.0, 0.0, 0.0), "-y": (0.0, -1.0, 0.0), "-z": (0.0, 0.0, -1.0),
}  # fmt: skip


Units = str | float  # a name in `METRES_PER_UNIT`, the metres in a unit, or `AUTO`


@dataclass(frozen=True)
class Robot:
    """What blocks the floor plan: anything up to `robot_height` metres over the ground that is higher than
    `step_height` metres, and ground that slopes by more than `max_slope` degrees."""

    robot_height: float = 1.6
    step_height: float = 0.03
    max_slope: float = 10.0

    def __post_init__(self) -> None:
        for name, (low, high) in ROBOT_RANGES.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(Setting(name), f" must be from {low:g} to {high:g}, not {getattr(self, name)}")


ROBOT_RANGES = {"robot_height": (0.05, 10.0), "step_height": (0.0, 0.3), "max_slope": (1.0, 30.0)}


def metres_per_unit(units: Units) -> float:
    """The metres in one of `units`; 1 for `AUTO`, which the parser has yet to find."""
    try:
        scale = 1.0 if units == AUTO else METRES_PER_UNIT.get(units) or float(units)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        scale = math.nan
    if not 1e-9 < scale < 1e9:
        raise InputError(
            f"unknown units {units!r}: choose from {', '.join(METRES_PER_UNIT)} or auto, or give the metres in a unit"
        )
    return scale


def fixed_scale(units: Units) -> float:
    """`metres_per_unit` for a stream, in which a scale that was guessed anew for each cloud would move everything."""
    if units == AUTO:
        raise InputError(
            "a stream needs a fixed scale: parse one cloud with auto, and set ", Setting("units"), " to that"
        )
    return metres_per_unit(units)


def up_axis(up: str) -> tuple[float, float, float] | None:
    """The unit vector of an axis such as "z", "+y" or "-y"; None for "auto"."""
    if not isinstance(up, str) or (up != "auto" and up.removeprefix("+") not in UP_AXES):
        raise InputError(f"unknown up axis {up!r}: choose from auto, {', '.join(UP_AXES)}")
    return UP_AXES.get(up.removeprefix("+"))


def axis_name(direction: "np.ndarray") -> str:
    """The axis nearest to `direction` [3], such as "z" or "-y"."""
    return max(UP_AXES, key=lambda name: float(direction @ UP_AXES[name]))
