"""PLY files. NumPy reads a cloud's vertices, whatever follows them, and trimesh a mesh."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import check_complete, check_count
from pointscene_core.io.readers.fields import from_columns

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_LONGEST_LINE = 1 << 16  # bytes, in the header


@dataclass(frozen=True)
class _Element:
    """`properties` are the words after "property", such as ["float", "x"]."""

    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)


def read_ply(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """`scale` is in metres per unit."""
    with path.open("rb") as file:
        encoding, elements = _header(file)
        counts = {element.name: element.count for element in elements}
        if "vertex" not in counts:
            raise InputError("the cloud has no points")
        check_count(counts["vertex"])
        first = elements[0]
        if first.name == "vertex" and "face" not in counts and all(len(words) == 2 for words in first.properties):
            return from_columns(_table(file, encoding, first), distance_field)
        loaded = _load(file, encoding, elements)
    vertices, faces = loaded["metadata"]["_ply_raw"]["vertex"], loaded.get("faces")
    cloud = from_columns({name: vertices["data"][name] for name in vertices["properties"]}, distance_field)
    check_complete(len(cloud.points), counts["vertex"])
    check_complete(0 if faces is None else len(faces), counts.get("face", 0), "faces")
    if faces is None or distance_field:
        return cloud
    from trimesh import Trimesh

    from pointscene_core.io.readers.meshes import sample_meshes

    return sample_meshes([Trimesh(cloud.points, faces, vertex_colors=cloud.colors, process=False)], scale)


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    """The encoding, and the elements that hold anything: PCL lists faces even where there are none."""
    if b"ply" not in file.readline(16).lower():
        raise InputError("this is no complete PLY file: it does not begin with the word ply")
    encoding, elements = "", []
    while line := file.readline(_LONGEST_LINE):
        match line.decode(errors="replace").split():
            case ["format", encoding, *_]:
                pass
            case ["element", name, count]:
                elements.append(_Element(name, int(count)))
            case ["property", *words]:
                elements[-1].properties.append(words)
            case ["end_header"]:
                return encoding, [element for element in elements if element.count > 0]
    raise InputError("the file is truncated: its header has no end")


def _table(file: BinaryIO, encoding: str, element: _Element) -> dict[str, np.ndarray]:
    """The columns of an element without lists. Text keeps all its digits, even where the header says float."""
    names = [name for _, name in element.properties]
    if encoding == "ascii":
        columns = list(np.loadtxt(file, max_rows=element.count, usecols=range(len(names)), ndmin=2).T)
    else:
        order = {"binary_little_endian": "<", "binary_big_endian": ">"}[encoding]
        layout = np.dtype([("", order + np.dtype(_TYPES.get(kind, kind)).str[1:]) for kind, _ in element.properties])
        records = np.fromfile(file, layout, element.count)
        columns = [records[name] for name in layout.names or ()]
    check_complete(len(columns[0]), element.count)
    return dict(zip(names, columns, strict=True))


def _load(file: BinaryIO, encoding: str, elements: list[_Element]) -> dict[str, Any]:
    """trimesh gets the header without the comments and empty elements that it stumbles over."""
    from trimesh.exchange.ply import load_ply

    lines = ["ply", f"format {encoding} 1.0"]
    for element in elements:
        lines.append(f"element {element.name} {element.count}")
        for *kinds, name in element.properties:
            widened = encoding == "ascii" and name in ("x", "y", "z")
            lines.append(" ".join(["property", *(["double"] if widened else kinds), name]))
    source = io.BytesIO("\n".join([*lines, "end_header\n"]).encode() + file.read())
    try:
        return load_ply(source, skip_materials=True, fix_texture=False)
    except ValueError as error:
        if "unexpected length" not in str(error):
            raise
        raise InputError(
            "the file is truncated, or its faces or other lists differ in length: export triangles only, or ASCII"
        ) from error
