"""One labelled room, and the file that holds it.

A data set is a folder of `NAME.room` files, beside one `library.shapes` if its objects have shapes.
"""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.files import read_arrays, read_header, write_arrays

FORMAT = 1
SUFFIX = ".room"


@dataclass(frozen=True, eq=False)
class Sample:
    """A room in the level frame (see `detections` for the rows of boxes and walls). None marks labels that it lacks.

    `points` [N, 3] float32; `boxes` [K, 7] float32; `labels` [K] int16, indices into `classes`; `instances` [N] int16,
    each point's row of `boxes` or -1; `walls` [W, 6] float32; `shapes` [K] int32, rows of the data set's shape library
    or -1; `segments` [N] int32, superpoints; `horizontals` [H, 4, 3] float32, the floor and ceiling quads that layout
    F1 counts, and `other_polygons`, how many annotated polygons are neither those nor walls. Without `has_fronts`, yaw
    is known only modulo 180 degrees.

    For scoring only: `tops` [K] float32, the height of each object's support surface or 0; `room_corners` [P, 3]
    float32, each corner's x, y and room; `room_kinds` [R] int16, indices into `ROOM_KINDS`; `openings` [O, 6] float32,
    as walls; `opening_rooms` [O, 2] int16, the rooms before and behind each or -1; `room_seen` [R] and `opening_seen`
    [O] bool, whether the points show them.
    """

    name: str
    classes: tuple[str, ...]
    points: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    instances: np.ndarray | None = None
    walls: np.ndarray | None = None
    shapes: np.ndarray | None = None
    segments: np.ndarray | None = None
    horizontals: np.ndarray | None = None
    other_polygons: int = 0
    has_fronts: bool = True
    tops: np.ndarray | None = None
    room_corners: np.ndarray | None = None
    room_kinds: np.ndarray | None = None
    room_seen: np.ndarray | None = None
    openings: np.ndarray | None = None
    opening_rooms: np.ndarray | None = None
    opening_seen: np.ndarray | None = None


def write_sample(sample: Sample, folder: Path) -> Path:
    """Write `folder/<sample.name>.room`."""
    values = {f.name: getattr(sample, f.name) for f in fields(sample)}
    arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    path = folder / f"{sample.name}{SUFFIX}"
    write_arrays(path, "a sample", FORMAT, arrays, {name: values[name] for name in values if name not in arrays})
    return path


def read_sample(path: Path) -> Sample:
    arrays, header = read_arrays(path, "a sample", FORMAT)
    values = {**header, **arrays, "classes": tuple(header["classes"])}
    return Sample(**{f.name: values[f.name] for f in fields(Sample) if f.name in values})


def read_classes(path: Path) -> tuple[str, ...]:
    """A sample's `classes`, without reading its points."""
    return tuple(read_header(path, "a sample", FORMAT)["classes"])


def sample_paths(folder: Path) -> list[Path]:
    """A data set's samples, in order of name."""
    paths = sorted(folder.glob(f"*{SUFFIX}"))
    if not paths:
        raise InputError(f"{folder} holds no {SUFFIX} files: make some with `pointscene simulate` or `prepare`")
    return paths
