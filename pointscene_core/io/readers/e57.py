"""E57 files: all their scans, each at its pose."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from pointscene_core.errors import InputError
from pointscene_core.prepare.cloud import RawCloud, byte_colors, joined
from pointscene_core.prepare.limits import check_complete, check_count

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")


def read_e57(path: Path) -> RawCloud:
    try:
        from pye57 import libe57
    except ImportError as error:
        raise InputError("E57 files need pye57: install pointscene with its extra e57, or pip install pye57") from error
    try:
        file = libe57.ImageFile(str(path), "r")
        try:
            listed = file.root()["data3D"]
            scans = [listed[k] for k in range(len(listed)) if listed[k]["points"].childCount()]
            check_count(sum(scan["points"].childCount() for scan in scans))
            if not scans:
                raise InputError("the cloud has no points")
            return joined([_scan(libe57, file, scan) for scan in scans])
        finally:
            file.close()
    except libe57.E57Exception as error:
        raise InputError(f"this is no complete E57 file: {str(error).strip().splitlines()[0]}") from error


def _scan(libe57: Any, file: Any, scan: Any) -> RawCloud:
    stored = scan["points"]
    has, count = libe57.StructureNode(stored.prototype()).isDefined, stored.childCount()
    axes, state = (_CARTESIAN, "cartesianInvalidState") if has(_CARTESIAN[0]) else (_SPHERICAL, "sphericalInvalidState")
    # Colours are floats, since they may have any range.
    columns = {name: np.empty(count, "d" if name in axes else "f") for name in (*axes, *_COLORS, state) if has(name)}
    buffers = libe57.VectorSourceDestBuffer()
    for name, column in columns.items():
        buffers.append(libe57.SourceDestBuffer(file, name, column, count, True, True))
    reader = stored.reader(buffers)
    found = reader.read()
    reader.close()
    check_complete(found, count)
    x, y, z = (columns[name] for name in axes)
    if axes == _SPHERICAL:
        x, y, z = x * np.cos(z) * np.cos(y), x * np.cos(z) * np.sin(y), x * np.sin(z)
    points = np.column_stack([x, y, z])
    if scan.isDefined("pose/rotation") and any(turn := [scan["pose"]["rotation"][key].value() for key in "xyzw"]):
        points = points @ Rotation.from_quat(turn).as_matrix().T
    if scan.isDefined("pose/translation"):
        points += [scan["pose"]["translation"][key].value() for key in "xyz"]
    colors = byte_colors(np.column_stack([columns[name] for name in _COLORS])) if all(map(has, _COLORS)) else None
    cloud = RawCloud(points, colors)
    return cloud.subset(columns[state] == 0) if state in columns else cloud
