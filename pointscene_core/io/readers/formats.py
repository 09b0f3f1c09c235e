"""Clouds from files. A format's large libraries are imported only when a file needs them."""

import warnings
from pathlib import Path

import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import from_columns
from pointscene_core.io.readers.octomap import read_octomap
from pointscene_core.io.readers.pcd import read_pcd
from pointscene_core.io.readers.ply import read_ply
from pointscene_core.io.readers.text import read_text
from pointscene_core.options import metres_per_unit
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import MAX_FILE_BYTES, check_count, check_not_degrees, check_precision

WITHOUT_FIELDS = (".obj", ".glb", ".gltf", ".stl", ".e57", ".bt", ".ot")
TEXTS = (".xyz", ".csv", ".tsv", ".txt", ".pts", ".asc", ".xyzn", ".xyzrgb")
BAGS = (".bag", ".mcap", ".db3", ".zstd")
SUFFIXES = (".ply", ".pcd", ".las", ".laz", *WITHOUT_FIELDS, *TEXTS, ".npy", *BAGS)


def read_cloud(
    path: Path | str, distance_field: str | None = None, topic: str | None = None, units: str = "m"
) -> RawCloud:
    """The cloud in a file, or in a ROS 2 bag's folder, in its own frame and in `units`. Errors don't repeat the path.

    `distance_field` names a TSDF's signed distance, and `topic` a bag's map. A LAS file that states its units is
    converted to `units`. Any other is taken to be in them, which sets how densely a mesh is sampled.
    """
    path, scale = Path(path), metres_per_unit(units)
    suffix = ".bag" if path.is_dir() else path.suffix.lower()
    try:
        _check_file(path, suffix)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            cloud = _read(path, suffix, distance_field, topic, scale)
    except (InputError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise InputError("there is too little free memory to read the file") from None
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error
    except BaseException as error:  # Libraries fail on damaged files in every way: a Rust panic is no Exception.
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        kind = "bag" if suffix in BAGS else f"{suffix[1:].upper()} file"
        raise InputError(f"this is no complete {kind}: it is truncated or damaged ({reason})") from error
    check_precision(cloud.points, scale)
    check_not_degrees(cloud.points)
    return cloud


def _check_file(path: Path, suffix: str) -> None:
    if not path.exists():
        raise InputError("there is no such file")
    if path.is_dir():
        return
    if not path.is_file():
        raise InputError("this is neither a file nor a ROS 2 bag's folder")
    if suffix not in SUFFIXES:
        raise InputError(f"unknown format {suffix!r}: use one of {' '.join(SUFFIXES)}")
    if not (size := path.stat().st_size):
        raise InputError("the file is empty")
    if size > MAX_FILE_BYTES and suffix not in BAGS:
        raise InputError(f"{size / 2**30:.1f} GiB are past the limit of {MAX_FILE_BYTES >> 30} GiB: thin or split it")
    if size < 200 and path.read_bytes().startswith(b"version https://git-lfs"):
        raise InputError("this is a Git LFS pointer: fetch the file itself with git lfs pull")


def _read(path: Path, suffix: str, distance_field: str | None, topic: str | None, scale: float) -> RawCloud:
    if distance_field and suffix in WITHOUT_FIELDS:
        raise InputError(f"a {path.suffix} file has no field named {distance_field!r}")
    match suffix:
        case ".ply":
            return read_ply(path, distance_field, scale)
        case ".pcd":
            return read_pcd(path, distance_field)
        case ".npy":
            return _read_npy(path, distance_field)
        case ".bt" | ".ot":
            return read_octomap(path)
        case ".las" | ".laz":
            from pointscene_core.io.readers.las import read_las

            return read_las(path, distance_field, scale)
        case ".e57":
            from pointscene_core.io.readers.e57 import read_e57

            return read_e57(path)
        case ".glb" | ".gltf":
            from pointscene_core.io.readers.gltf import read_gltf

            return read_gltf(path, scale)
        case ".obj" | ".stl":
            from pointscene_core.io.readers.meshes import read_mesh

            return read_mesh(path, scale)
        case _ if suffix in BAGS:
            from pointscene_core.io.readers.bags import read_bag

            return read_bag(path, topic, distance_field, scale)
    return read_text(path, distance_field)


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
