"""What a user may choose about a parse, and the defaults. It imports without PyTorch or NumPy, for `--help`."""

from typing import TYPE_CHECKING

from pointscene_core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

MODELS = ("both", "pq", "doctr")
MIN_SCORE = 0.45
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
UP_AXES = {
    "x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0),
    "-x": (-1.0, 0.0, 0.0), "-y": (0.0, -1.0, 0.0), "-z": (0.0, 0.0, -1.0),
}  # fmt: skip


def metres_per_unit(units: str) -> float:
    if units not in METRES_PER_UNIT:
        raise InputError(f"unknown units {units!r}: choose from {', '.join(METRES_PER_UNIT)}")
    return METRES_PER_UNIT[units]


def up_axis(up: str) -> tuple[float, float, float] | None:
    """The unit vector of an axis such as "z", "+y" or "-y"; None for "auto"."""
    if not isinstance(up, str) or (up != "auto" and up.removeprefix("+") not in UP_AXES):
        raise InputError(f"unknown up axis {up!r}: choose from auto, {', '.join(UP_AXES)}")
    return UP_AXES.get(up.removeprefix("+"))


def axis_name(direction: "np.ndarray") -> str:
    """The axis nearest to `direction` [3], such as "z" or "-y"."""
    return max(UP_AXES, key=lambda name: float(direction @ UP_AXES[name]))
