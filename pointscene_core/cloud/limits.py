"""The units and axes that a cloud may come in, and how large it may be."""

from pointscene_core.errors import InputError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001}
UP_AXES = {
    "x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0),
    "-x": (-1.0, 0.0, 0.0), "-y": (0.0, -1.0, 0.0), "-z": (0.0, 0.0, -1.0),
}  # fmt: skip

MAX_POINTS = 100_000_000
MAX_EXTENT = 1000.0  # metres
MAX_HEIGHT = 100.0  # metres
MAX_FILE_BYTES = 8 << 30

UNITS_HINT = "if it is in centimetres or millimetres, set --units cm or --units mm"


def metres_per_unit(units: str) -> float:
    if units not in METRES_PER_UNIT:
        raise InputError(f"unknown units {units!r}: choose from {', '.join(METRES_PER_UNIT)}")
    return METRES_PER_UNIT[units]


def up_axis(up: str) -> tuple[float, float, float] | None:
    """The unit vector of an axis such as "z", "+y" or "-y"; None for "auto"."""
    if up != "auto" and up.removeprefix("+") not in UP_AXES:
        raise InputError(f"unknown up axis {up!r}: choose from auto, {', '.join(UP_AXES)}")
    return UP_AXES.get(up.removeprefix("+"))


def check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(f"{points:,} points are past the limit of {MAX_POINTS:,}: thin the cloud to 2 cm or split it")


def check_extent(width: float, height: float = 0.0) -> None:
    """Refuse a cloud whose surfaces span more than a building's, in metres."""
    if width > MAX_EXTENT:
        raise InputError(f"the cloud is {width:,.0f} m across, past the limit of {MAX_EXTENT:,.0f} m: {UNITS_HINT}")
    if height > MAX_HEIGHT:
        raise InputError(f"the cloud is {height:,.0f} m high, past the limit of {MAX_HEIGHT:,.0f} m: {UNITS_HINT}")
