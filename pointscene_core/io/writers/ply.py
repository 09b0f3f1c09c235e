"""points.ply: the parsed points, each with its object's id, class and colour."""

import json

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


def labelled_ply(scene: Scene) -> bytes:
    """A binary PLY in the input's frame. `label` numbers the classes that the header's comments list; 0 is none."""
    labels = sorted({item.label for item in scene.objects})
    label_of_id = np.zeros(max([scene.instances.max(initial=0), *(item.id for item in scene.objects)]) + 1, np.int32)
    for item in scene.objects:
        label_of_id[item.id] = labels.index(item.label) + 1
    colors = instance_colors(scene.instances, scene.colors)
    columns = [*scene.points.T, *colors.T, scene.instances, label_of_id[scene.instances]]
    records = np.rec.fromarrays(columns, np.dtype([(name, dtype) for name, _, dtype in _FIELDS]))
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment pointscene format {FORMAT}",
        *(f"comment label {number} {json.dumps(label)}" for number, label in enumerate(labels, 1)),
        f"element vertex {len(records)}",
        *(f"property {kind} {name}" for name, kind, _ in _FIELDS),
        "end_header\n",
    ]
    return b"".join(["\n".join(header).encode(), records.data])
