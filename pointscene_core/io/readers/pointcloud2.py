"""Decoding of sensor_msgs/PointCloud2, from rclpy or from a bag: only the message's attributes are used."""

from typing import Any

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud, byte_colors
from pointscene_core.prepare.limits import check_count

# PointField.datatype, as NumPy spells it.
DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8", 11: "u1"}


def decode(message: Any, distance_field: str | None = None) -> RawCloud:
    """The points of any legal layout: fields by name, of any type, at any offset, in padded rows of either byte order.

    Points keep their precision and their NaNs. `distance_field` names the field of signed distances in a TSDF cloud.
    """
    if message.width * message.height == 0:
        return RawCloud(np.empty((0, 3), np.float32), None, np.empty(0, np.float32) if distance_field else None)
    _check_size(message)
    axes = [_column(message, name) for name in "xyz"]
    # Filled axis by axis: the one copy that is made.
    points = np.empty((message.height, message.width, 3), np.result_type(np.float32, *axes))
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN.
        for index, axis in enumerate(axes):
            points[..., index] = axis
        distances = _column(message, distance_field).astype(points.dtype).ravel() if distance_field else None
    return RawCloud(points.reshape(-1, 3), _colors(message), distances)


def _row_step(message: Any) -> int:
    """A single row needs no stride, and many publishers leave it unset."""
    return int(message.row_step if message.height > 1 else message.width * message.point_step)


def _check_size(message: Any) -> None:
    check_count(message.width * message.height)
    row = message.width * message.point_step
    if _row_step(message) < row:
        raise InputError(f"the cloud's row_step is {message.row_step} bytes, but a row of its points takes {row}")
    needed = (message.height - 1) * _row_step(message) + row
    if len(message.data) < needed:
        raise InputError(
            f"the cloud is truncated: its layout needs {needed} bytes of data and it has {len(message.data)}"
        )


def _field(message: Any, name: str) -> Any:
    found = [field for field in message.fields if field.name == name]
    if len(found) != 1:
        names = [field.name for field in message.fields]
        raise InputError(f"the cloud has {len(found) or 'no'} fields named {name!r}; its fields are {names}")
    if found[0].datatype not in DATATYPES:
        raise InputError(f"the cloud's field {name!r} has the unknown datatype {found[0].datatype}")
    return found[0]


def _column(message: Any, name: str, datatype: str | None = None) -> np.ndarray:
    """A [height, width] view of a field's first element, read as `datatype` if one is given."""
    field = _field(message, name)
    dtype = np.dtype((">" if message.is_bigendian else "<") + (datatype or DATATYPES[field.datatype]))
    if field.offset + dtype.itemsize > message.point_step:
        raise InputError(f"the cloud's field {name!r} ends past its point_step of {message.point_step} bytes")
    strides = (_row_step(message), message.point_step)
    return np.ndarray((message.height, message.width), dtype, message.data, field.offset, strides)


def _colors(message: Any) -> np.ndarray | None:
    """[N, 3] uint8 from PCL's packed 0xAARRGGBB word, whatever type it is declared as, or from a field per channel."""
    widths = {field.name: _width(field) for field in message.fields}
    for name in ("rgb", "rgba"):
        if widths.get(name) == 4:
            packed = _column(message, name, "u4").astype("<u4").reshape(-1, 1)
            return packed.view(np.uint8)[:, 2::-1]
    for names in (("r", "g", "b"), ("red", "green", "blue")):
        if all(name in widths for name in names):
            return byte_colors(np.stack([_column(message, name).ravel() for name in names], axis=1))
    return None


def _width(field: Any) -> int:
    """Bytes that a field takes. A count of 0 is an old spelling of 1."""
    return int(DATATYPES.get(field.datatype, "u0")[1]) * max(int(field.count), 1)
