"""A data set's library of object shapes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.scene import Mesh, Shape

FORMAT = 1
FILE_NAME = "library.shapes"


def write_shapes(shapes: Sequence[Shape], folder: Path) -> None:
    arrays = {f"{row}.{part}": getattr(s.mesh, part) for row, s in enumerate(shapes) for part in ("vertices", "faces")}
    header = {"names": [s.name for s in shapes], "labels": [s.label for s in shapes]}
    write_arrays(folder / FILE_NAME, "a shape library", FORMAT, arrays, header)


def read_shapes(folder: Path) -> list[Shape]:
    """The library that `Sample.shapes` indexes; empty if the data set has none."""
    if not (folder / FILE_NAME).exists():
        return []
    arrays, header = read_arrays(folder / FILE_NAME, "a shape library", FORMAT)
    return [
        Shape(name, label, Mesh(arrays[f"{row}.vertices"].astype(np.float32), arrays[f"{row}.faces"].astype(np.int32)))
        for row, (name, label) in enumerate(zip(header["names"], header["labels"], strict=True))
    ]
