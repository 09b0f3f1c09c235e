"""Clouds from files. Each format's library is imported only when a file needs it."""

import io
import logging
import warnings
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.cloud import RawCloud
from pointscene_core.io.limits import MAX_FILE_BYTES, check_complete, check_count, check_precision
from pointscene_core.io.readers.fields import from_columns
from pointscene_core.io.readers.ply import read_ply
from pointscene_core.io.readers.text import read_text
from pointscene_core.options import metres_per_unit

MESHES = (".obj", ".glb", ".gltf", ".stl")
TEXTS = (".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc", ".xyzn", ".xyzrgb")
BAGS = (".bag", ".mcap", ".db3")
SUFFIXES = (".ply", *MESHES, ".pcd", ".las", ".laz", *TEXTS, ".npy", *BAGS)


def read_cloud(
    path: Path | str, distance_field: str | None = None, topic: str | None = None, units: str = "m"
) -> RawCloud:
    """The cloud in a file, or in a ROS 2 bag's folder, in its own frame and units. Errors don't repeat the path.

    `distance_field` names a TSDF's signed distance, and `topic` a bag's map. `units` set how densely a mesh is sampled.
    """
    scale = metres_per_unit(units)
    cloud = _read_path(Path(path), distance_field, topic, scale)
    check_precision(cloud.points, scale)
    return cloud


def _read_path(path: Path, distance_field: str | None, topic: str | None, scale: float) -> RawCloud:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError("there is no such file")
    if suffix in BAGS or (path / "metadata.yaml").exists():
        from pointscene_core.io.readers.bags import read_bag

        return read_bag(path, topic, distance_field)
    if not path.is_file():
        raise InputError("this is neither a file nor a ROS 2 bag's folder: name the clouds in it, as in FOLDER/*.ply")
    if suffix not in SUFFIXES:
        raise InputError(f"unknown format {suffix!r}: use one of {' '.join(SUFFIXES)}")
    if not (size := path.stat().st_size):
        raise InputError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise InputError(f"{size / 2**30:.1f} GiB are past the limit of {MAX_FILE_BYTES >> 30} GiB: thin or split it")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _read(path, suffix, distance_field, scale)
    except InputError:
        raise
    except MemoryError:
        raise InputError("there is too little free memory to read the file") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
    except Exception as error:  # The libraries fail on damaged files in every way that there is.
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"this is no complete {suffix[1:].upper()} file: {reason}") from error


def _read(path: Path, suffix: str, distance_field: str | None, scale: float) -> RawCloud:
    if suffix == ".ply":
        return read_ply(path, distance_field, scale)
    if suffix in MESHES:
        from pointscene_core.io.readers.meshes import read_mesh

        return read_mesh(path, distance_field, scale)
    read = {".pcd": _read_pcd, ".las": _read_las, ".laz": _read_las, ".npy": _read_npy}.get(suffix, read_text)
    return read(path, distance_field)


def _read_pcd(path: Path, distance_field: str | None) -> RawCloud:
    from pypcd4 import PointCloud

    with path.open("rb") as file:
        header = file.read(8192)
        promised = [int(line.split()[1]) for line in header.splitlines() if line.startswith(b"POINTS")]
        if not promised:
            raise InputError("this is no complete PCD file: it has no header that counts its POINTS")
        check_count(promised[0])
        file.seek(0)
        # pypcd4 takes a space at the end of a line for another column.
        source = io.BytesIO(b"\n".join(map(bytes.strip, file))) if b"DATA ascii" in header else file
        records = np.atleast_1d(PointCloud.from_fileobj(source).pc_data)  # type: ignore[arg-type]
    check_complete(len(records), promised[0])
    return from_columns({name: records[name] for name in records.dtype.names or ()}, distance_field)


def _read_las(path: Path, distance_field: str | None) -> RawCloud:
    import laspy

    logging.getLogger("laspy").setLevel(logging.CRITICAL)  # it logs a truncation, which is raised below
    with laspy.open(path) as file:
        promised = file.header.point_count
        check_count(promised)
        records = file.read().points
    check_complete(len(records), promised)
    names = [name for name in records.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return from_columns({name: records[name] for name in ("x", "y", "z", *names)}, distance_field)


def _read_npy(path: Path, distance_field: str | None) -> RawCloud:
    array = np.lib.format.open_memmap(path, "r")
    if array.dtype.names:
        check_count(array.size)
        return from_columns({name: array[name].reshape(-1) for name in array.dtype.names}, distance_field)
    if array.ndim == 2 and array.shape[0] <= 10 and array.shape[1] > 100:
        array = array.T
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= 16 or array.dtype.kind not in "fiu":
        raise InputError(f"the array is {array.dtype} {list(array.shape)}, not numbers in rows of x, y, z, ...")
    check_count(array.size // array.shape[-1])
    return from_columns(list(array.reshape(-1, array.shape[-1]).T), distance_field)
