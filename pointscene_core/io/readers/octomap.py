"""OctoMap's .bt and .ot files: the centres of the occupied voxels.

Both list a tree's nodes depth first. A node's path is a 1, followed by three bits for each step down: z, y and x.
"""

from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.layout import read_header
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import check_count

_DEPTH = 16
_OCCUPIED, _INNER = 2, 3  # in a .bt file, which has two bits for each child
_COLOR_BYTES = {"OcTree": 0, "OcTreeStamped": 0, "ColorOcTree": 3}  # in a node of an .ot file
_CHILDREN = [tuple(child for child in range(7, -1, -1) if mask >> child & 1) for mask in range(256)]


def read_octomap(path: Path) -> RawCloud:
    with path.open("rb") as file:
        first, *lines = read_header(file, "data", "OctoMap")
        data = file.read()
    header = {words[0]: words[1] for words in lines if len(words) > 1}
    if first[:3] != ["#", "Octomap", "OcTree"] or not float(header.get("res", 0)) > 0:
        raise InputError("this is no OctoMap file: it must begin with '# Octomap OcTree', and give its res")
    if header.get("size") == "0":
        raise InputError("the map is empty")
    paths, colors = (_binary_leaves(data), None) if "binary" in first else _full_leaves(data, header.get("id", ""))
    if not len(paths):
        raise InputError("the map has no occupied voxel")
    keys, leaves = _voxels(paths)
    return RawCloud(
        (keys + (0.5 - 2 ** (_DEPTH - 1))) * float(header["res"]), None if colors is None else colors[leaves]
    )


def _binary_leaves(data: bytes) -> np.ndarray:
    """The paths of the occupied leaves. The file lists only inner nodes."""
    states = np.frombuffer(data, "<u2", len(data) // 2)[:, None] >> np.arange(0, 16, 2, dtype=np.uint16) & 3
    paths = _paths(np.packbits(states == _INNER, axis=1, bitorder="little")[:, 0])
    parents, children = np.nonzero(states[: len(paths)] == _OCCUPIED)
    return paths[parents] << 3 | children


def _full_leaves(data: bytes, kind: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The paths of the occupied leaves, and their colours [N, 3] if the tree has any."""
    if kind not in _COLOR_BYTES:
        raise InputError(f"the map is a tree of the kind {kind!r}, not {', '.join(_COLOR_BYTES)}: save it as .bt")
    layout = np.dtype([("log_odds", "<f4"), ("color", "u1", (_COLOR_BYTES[kind],)), ("children", "u1")])
    nodes = np.frombuffer(data, layout, len(data) // layout.itemsize)
    paths = _paths(nodes["children"])
    nodes = nodes[: len(paths)]
    occupied = (nodes["children"] == 0) & (nodes["log_odds"] >= 0)
    return paths[occupied], nodes["color"][occupied] if _COLOR_BYTES[kind] else None


def _paths(masks: np.ndarray) -> np.ndarray:
    """The path of each node, from `masks` [N] uint8 with a bit for each child that is listed too."""
    paths, pending = [], [1]
    for mask in masks.tobytes():
        paths.append(path := pending.pop())
        if mask:
            if path >> 3 * _DEPTH:
                raise InputError(f"the map is damaged: its tree has more than {_DEPTH} levels")
            for child in _CHILDREN[mask]:
                pending.append(path << 3 | child)
        elif not pending:
            return np.array(paths, np.int64)
    raise InputError("the file is truncated: its tree has no end")


def _voxels(paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys [N, 3] of the finest voxels that the leaves cover, and the leaf [N] of each."""
    spare_bits = 3 * _DEPTH + 1 - np.frexp(paths)[1].astype(np.int64)
    if spare_bits.min() < 0:
        raise InputError(f"the map is damaged: its tree has more than {_DEPTH} levels")
    counts = 1 << spare_bits
    check_count(int(counts.sum(dtype=float)))
    leaves = np.repeat(np.arange(len(paths)), counts)
    full = ((paths << spare_bits) - (counts.cumsum() - counts))[leaves] + np.arange(len(leaves))
    keys = [sum((full >> (3 * level + axis) & 1) << level for level in range(_DEPTH)) for axis in range(3)]
    return np.column_stack(keys), leaves
