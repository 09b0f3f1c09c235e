"""How large a cloud may be."""

import numpy as np

from pointscene_core.errors import InputError, Message, Setting

MAX_POINTS = 100_000_000
MAX_EXTENT = 1000.0  # metres
MAX_HEIGHT = 100.0  # metres
MAX_FILE_BYTES = 8 << 30
MAX_ROUNDING = 0.1  # metres between neighbouring values of a coordinate: the coarsest voxels in training
_MOST_DEGREES = 0.02  # of longitude in MAX_EXTENT, as far north as Oslo

UNITS_HINT = Message("if it is in centimetres or millimetres, set ", Setting("units"), " to cm or mm")


def check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(f"{points:,} points are past the limit of {MAX_POINTS:,}: thin the cloud to 2 cm or split it")


def check_complete(found: int, promised: int, what: str = "points") -> None:
    if found < promised:
        raise InputError(f"the file is truncated: it holds {found:,} of its {promised:,} {what}")


def check_precision(points: np.ndarray, scale: float) -> None:
    """Refuse `points` [N, 3], of `scale` metres a unit, that float32 has rounded past use, as it does UTM's."""
    if points.dtype.kind != "f" or points.dtype.itemsize != 4:
        return
    reach = np.abs(points[:: len(points) // 1000 + 1]).max(axis=1)
    reach = np.sort(reach[(reach > 0) & (reach < 1e12)])  # the others stand for "no return"
    if len(reach) and (step := np.spacing(usual := reach[len(reach) // 2]) * scale) > MAX_ROUNDING:
        raise InputError(
            f"float32 coordinates {usual * scale / 1000:,.0f} km from the origin are rounded to {step:.2f} m: "
            "store them in double precision, or relative to a point nearby"
        )


def check_not_degrees(points: np.ndarray) -> None:
    """Refuse `points` [N, 3] whose x and y are a longitude and a latitude: to the parser, a room would be a needle."""
    sample = points[:: len(points) // 1000 + 1].astype(float)
    sample = sample[np.isfinite(sample).all(1) & sample.any(1)]
    if len(sample) < 100 or np.abs(sample[:, :2]).max() > 360:
        return
    spans = np.ptp(sample, axis=0)
    if spans[:2].min() > 0 and spans[:2].max() < min(_MOST_DEGREES, spans[2] / 100):
        raise InputError("x and y are degrees of longitude and latitude: reproject the cloud to metres, such as UTM")


def check_extent(width: float, height: float = 0.0) -> None:
    """Refuse a cloud whose surfaces span more than a building's, in metres."""
    if width > MAX_EXTENT:
        raise InputError(f"the cloud is {width:,.0f} m across, past the limit of {MAX_EXTENT:,.0f} m: ", UNITS_HINT)
    if height > MAX_HEIGHT:
        raise InputError(f"the cloud is {height:,.0f} m high, past the limit of {MAX_HEIGHT:,.0f} m: ", UNITS_HINT)
