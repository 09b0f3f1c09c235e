"""PLY files: clouds, meshes and Gaussian splats."""

from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import from_columns, opaque
from pointscene_core.io.readers.ply_elements import read_elements, read_tables
from pointscene_core.io.readers.surfaces import Surface, fan_triangles, sample_surfaces, strip_triangles
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import check_count

_CORNERS = ("vertex_indices", "vertex_index")
_FIRST_HARMONIC = 0.2820948  # 1 / sqrt(4 pi): a splat's colour is a half plus this times its f_dc


def read_ply(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """`scale` is in metres per unit."""
    with path.open("rb") as file:
        is_text, elements = read_elements(file)
        names = [element.name for element in elements]
        if "vertex" not in names:
            raise InputError("the cloud has no points")
        check_count(elements[names.index("vertex")].count)
        needed = ("vertex",) if distance_field else ("vertex", "face", "tristrips")
        last = max(row for row, name in enumerate(names) if name in needed)
        tables = dict(zip(names, read_tables(file, is_text, elements[: last + 1], _CORNERS), strict=False))
    columns = tables["vertex"].columns
    if "packed_position" in columns:
        raise InputError("the Gaussian splats are compressed: export them as a plain PLY")
    if "opacity" in columns and "scale_0" in columns:
        return _splats(columns, distance_field)
    cloud = from_columns(columns, distance_field)
    faces = [
        fan_triangles(corners, lengths) if name == "face" else strip_triangles(corners, lengths)
        for name in needed[1:]
        if name in tables
        for lengths, corners in tables[name].lists.values()
    ]
    if not sum(map(len, faces)):
        return cloud
    return sample_surfaces([Surface(cloud.points, np.concatenate(faces), cloud.colors)], scale)


def _splats(columns: dict[str, np.ndarray], distance_field: str | None) -> RawCloud:
    """The centres of the splats that can be seen. Most programs store opacity as a logit, and a few as it is."""
    opacity = columns["opacity"]
    if opacity.min() < 0 or opacity.max() > 1:
        opacity = 0.5 + 0.5 * np.tanh(opacity / 2)
    harmonics = {channel: columns[f"f_dc_{k}"] for k, channel in enumerate("rgb") if f"f_dc_{k}" in columns}
    colors = {channel: np.clip(0.5 + _FIRST_HARMONIC * values, 0, 1) for channel, values in harmonics.items()}
    return opaque(from_columns(columns | colors, distance_field), opacity)
