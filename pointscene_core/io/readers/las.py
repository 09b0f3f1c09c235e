"""LAS and LAZ files, and the units that they state."""

import logging
import math
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from pointscene_core.errors import InputError
from pointscene_core.io.readers.fields import from_columns
from pointscene_core.io.readers.layout import bytes_left
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.limits import check_complete, check_count

# GeoTIFF keys
_HORIZONTAL_UNIT, _VERTICAL_SYSTEM, _VERTICAL_UNIT = 3076, 4096, 4099
_SAME_UNIT = 1e-5  # relative: the US survey foot is 2e-6 longer than the foot
_MOST_STRETCH = 0.03  # of a map projection: more would show in a room's size
_LONGEST_HEADER, _RECORD_HEADER = 375, 54  # bytes
_UNCHUNKED = b"\1\0"  # LASzip's first compressor

logging.getLogger("laspy").setLevel(logging.CRITICAL)  # it logs a truncation, which is raised here


def read_las(path: Path, distance_field: str | None, scale: float) -> RawCloud:
    """A file that states its units is converted to units of `scale` metres."""
    with path.open("rb") as file:
        size = bytes_left(file)
        _check_start(file.read(_LONGEST_HEADER), size)
        file.seek(0)
        reader = laspy.LasReader(file)
        header = reader.header
        check_count(header.point_count)
        if not header.point_count:
            raise InputError("the cloud has no points")
        if header.are_points_compressed:
            reader.laz_backend = _unpacker(file, header, size)
            file.seek(header.offset_to_point_data)
        else:
            check_complete((size - header.offset_to_point_data) // header.point_format.size, header.point_count)
        records = reader.read_points(-1)
    check_complete(len(records), header.point_count)
    names = [name for name in records.point_format.dimension_names if name not in ("X", "Y", "Z")]
    cloud = from_columns({name: records[name] for name in ("x", "y", "z", *names)}, distance_field)
    if (withheld := np.asarray(records["withheld"], bool)).any() and not withheld.all():  # LAS's word for deleted
        cloud = cloud.subset(~withheld)
    if not (units := _stated_units(header)):
        return cloud
    across, up = (1.0 if math.isclose(unit, scale, rel_tol=_SAME_UNIT) else unit / scale for unit in units)
    return cloud if across == up == 1 else replace(cloud, points=cloud.points * (across, across, up))


def _check_start(start: bytes, size: int) -> None:
    """laspy would read for hours through the billions of records that a damaged header may list."""
    if not start.startswith(b"LASF"):
        raise InputError("this is no LAS or LAZ file: it does not begin with LASF")
    start = start.ljust(_LONGEST_HEADER, b"\0")
    first_point, records = struct.unpack_from("<II", start, 96)
    late_records = struct.unpack_from("<I", start, 243)[0] if start[25] >= 4 else 0  # from version 1.4
    if not 0 < first_point <= size or (records + late_records) * _RECORD_HEADER > size:
        raise InputError("the file is truncated or damaged: its header lists more than it holds")


def _unpacker(file: BinaryIO, header: laspy.LasHeader, size: int) -> laspy.LazBackend:
    """lazrs unpacks chunks on all cores, and LASzip reads a file that has one chunk or none.

    The table of chunks is checked first, since a wrong size in it would abort the whole process.
    """
    settings = header.vlrs.get("LasZipVlr")[0].record_data
    if settings.startswith(_UNCHUNKED):
        return laspy.LazBackend.Laszip

    def number(offset: int, length: int) -> int:
        file.seek(offset)
        return int.from_bytes(file.read(length), "little", signed=True)

    if (table := number(header.offset_to_point_data, 8)) == -1:  # written to a stream
        table = number(size - 8, 8)
    if header.offset_to_point_data < table <= size - 8 and 0 < number(table + 4, 4) <= min(
        size, header.point_count + 1
    ):
        file.seek(header.offset_to_point_data)
        points, sizes = zip(*lazrs.read_chunk_table(file, lazrs.LazVlr(settings)), strict=True)
        if sum(sizes) <= size and (len(points) == 1 or max(points) <= header.point_count):
            return laspy.LazBackend.Laszip if len(points) == 1 else laspy.LazBackend.LazrsParallel
    raise InputError("the file is truncated or damaged: its table of chunks is missing or wrong")


def _stated_units(header: laspy.LasHeader) -> tuple[float, float] | None:
    """Metres in a horizontal and in a vertical unit. Where the file states only one, it holds for both."""
    records = [vlr for vlr in (*header.vlrs, *(header.evlrs or ())) if vlr.user_id == "LASF_Projection"]
    if not records:
        return None
    import pyproj

    keys = {key.id: key.value_offset for vlr in records for key in getattr(vlr, "geo_keys", ())}
    lengths = {int(unit.code): unit.conv_factor for unit in pyproj.get_units_map("EPSG", "linear").values()}
    across, up = (lengths.get(keys.get(key, 0)) for key in (_HORIZONTAL_UNIT, _VERTICAL_UNIT))
    if not up and str(code := keys.get(_VERTICAL_SYSTEM)) in pyproj.get_codes("EPSG", "VERTICAL_CRS"):
        up = pyproj.CRS.from_epsg(str(code)).axis_info[0].unit_conversion_factor
    try:
        system = header.parse_crs()
    except pyproj.exceptions.CRSError as error:
        if not across and any(re.search("(?i)foot|feet", getattr(vlr, "string", "")) for vlr in records):
            raise InputError("its coordinate system mentions feet, but is malformed: export the file again") from error
        system = None
    # A projection of the user's own comes with only its geographic base, whose degrees are not the file's units.
    if system is not None and not system.is_geographic:
        _check_stretch(system, header)
        for axis in system.axis_info:
            if axis.direction == "up":
                up = up or axis.unit_conversion_factor
            else:
                across = across or axis.unit_conversion_factor
    either = across or up
    return (across or either, up or either) if either else None


def _check_stretch(system: Any, header: laspy.LasHeader) -> None:
    import pyproj

    if "Pseudo Mercator" not in system.to_wkt() and "Mercator (variant A)" not in system.to_wkt():
        return
    projection = pyproj.Proj(system)
    stretch = projection.get_factors(*projection(header.x_min, header.y_min, inverse=True)).parallel_scale
    if abs(stretch - 1) > _MOST_STRETCH:
        raise InputError(
            f"its Mercator projection stretches the cloud {stretch:.2f} times: reproject it, such as to UTM"
        )
