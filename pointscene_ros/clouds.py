"""Arrays as PointCloud2 messages."""

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pointscene_core.prepare.cloud import RawCloud

FLOAT32_REACH = 8192.0  # metres from the origin within which a float32 resolves a millimetre
DATATYPES = {"<f4": PointField.FLOAT32, "<f8": PointField.FLOAT64, "<u4": PointField.UINT32}


def packed_colors(colors: np.ndarray) -> np.ndarray:
    """[N, 3] uint8 as PCL's `rgb` field [N]: the word 0x00RRGGBB, declared a float32."""
    packed = np.zeros((len(colors), 4), np.uint8)
    packed[:, 2::-1] = colors
    return packed.view("<f4")[:, 0]


def cloud_message(cloud: RawCloud, header: Header) -> PointCloud2:
    """With the fields `rgb` and `distance` where the cloud has them."""
    columns = {}
    if cloud.colors is not None:
        columns["rgb"] = packed_colors(cloud.colors)
    if cloud.distances is not None:
        columns["distance"] = cloud.distances.astype("<f4")
    return table_message(cloud.points, columns, header)


def table_message(points: np.ndarray, columns: dict[str, np.ndarray], header: Header) -> PointCloud2:
    """`points` [N, 3] with further fields [N]. Coordinates are float32, as RViz needs, unless they lie too far out."""
    low, high = points.min(initial=0), points.max(initial=0)
    dense = bool(np.isfinite(low) and np.isfinite(high))
    if not dense:
        low, high = 0, np.abs(points[np.isfinite(points)]).max(initial=0)
    precision = "<f8" if max(-low, high) > FLOAT32_REACH else "<f4"
    layout = [(axis, precision) for axis in "xyz"] + [(name, column.dtype.str) for name, column in columns.items()]
    table = np.empty(len(points), layout)
    message = PointCloud2(header=header, height=1, width=len(table), point_step=table.itemsize, row_step=table.nbytes)
    offset = 0
    for (name, datatype), column in zip(layout, [*points.T, *columns.values()], strict=True):
        table[name] = column
        message.fields.append(PointField(name=name, offset=offset, datatype=DATATYPES[datatype], count=1))
        offset += np.dtype(datatype).itemsize
    message.is_dense = dense
    message.data.frombytes(table.view(np.uint8))  # Assigning an ndarray would copy it a byte at a time.
    return message
