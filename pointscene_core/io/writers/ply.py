"""points.ply: the parsed points, each with its object's id, class and colour."""

import json
from pathlib import Path

import numpy as np

from pointscene_core.io.writers.colors import instance_colors
from pointscene_core.scene import Scene

FORMAT = 1
_FIELDS = [
    *((axis, "double", "<f8") for axis in "xyz"),
    *((channel, "uchar", "u1") for channel in ("red", "green", "blue")),
    ("instance", "int", "<i4"),
    ("label", "int", "<i4"),
]
_RECORD = np.dtype([(name, dtype) for name, _, dtype in _FIELDS])
_START = f"ply\nformat binary_little_endian 1.0\ncomment pointscene format {FORMAT}"
_END = "".join(f"property {kind} {name}\n" for name, kind, _ in _FIELDS) + "end_header\n"


def labelled_ply(scene: Scene) -> bytes:
    """A binary PLY in the input's frame. `label` numbers the classes that the header's comments list; 0 is none."""
    labels = sorted({item.label for item in scene.objects})
    label_of_id = np.zeros(max([scene.instances.max(initial=0), *(item.id for item in scene.objects)]) + 1, np.int32)
    for item in scene.objects:
        label_of_id[item.id] = labels.index(item.label) + 1
    colors = instance_colors(scene.instances, scene.colors)
    columns = [*scene.points.T, *colors.T, scene.instances, label_of_id[scene.instances]]
    records = np.rec.fromarrays(columns, _RECORD)
    header = [
        _START,
        *(f"comment label {number} {json.dumps(label)}" for number, label in enumerate(labels, 1)),
        f"element vertex {len(records)}",
        _END,
    ]
    return b"".join(["\n".join(header).encode(), records.data])


def read_labelled_ply(path: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """The points [N, 3] and instances [N] of a file from `labelled_ply`; None if `path` is missing or anything else."""
    header, _, body = (path.read_bytes() if path.is_file() else b"").partition(_END.encode())
    count, rest = divmod(len(body), _RECORD.itemsize)
    if rest or not (header.startswith(_START.encode()) and header.endswith(f"element vertex {count}\n".encode())):
        return None
    records = np.frombuffer(body, _RECORD)
    return np.column_stack([records[axis] for axis in "xyz"]), records["instance"].copy()
