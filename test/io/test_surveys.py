"""LAS, LAZ and E57."""

import struct
import sys

import laspy
import numpy as np
import pyproj
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core import InputError, read_cloud

ROOM = np.random.default_rng(0).uniform(0, 5, (200, 3)).round(3)
FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


def write_las(path, points, system=None, step=0.001):
    """`system` is GeoTIFF keys or well-known text."""
    header = laspy.LasHeader(point_format=0, version="1.2")
    header.scales, header.offsets = np.array([step, step, 0.001]), points[0]
    if isinstance(system, dict):
        words = [1, 1, 0, len(system), *(word for key, value in system.items() for word in (key, 0, 1, value))]
        header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", struct.pack(f"<{len(words)}H", *words)))
    elif system:
        header.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", system.encode() + b"\0"))
    las = laspy.LasData(header)
    las.x, las.y, las.z = points.T
    las.write(path)
    return path


@pytest.mark.parametrize(
    ("system", "across", "up"),
    [
        ({3076: 9003}, SURVEY_FOOT, SURVEY_FOOT),
        ({3072: 2263}, SURVEY_FOOT, SURVEY_FOOT),
        ({3072: 2263, 4096: 5703}, SURVEY_FOOT, 1),
        ({3072: 32618, 4099: 9002}, 1, FOOT),
        ({3072: 32767, 2048: 4269, 3076: 9002}, FOOT, FOOT),
        (pyproj.CRS("EPSG:32618+6360").to_wkt("WKT1_GDAL"), 1, SURVEY_FOOT),
        (pyproj.CRS("EPSG:2263").to_wkt(), SURVEY_FOOT, SURVEY_FOOT),
        ('LOCAL_CS["site",LOCAL_DATUM["site",0],UNIT["millimetre",0.001]]', 0.001, 0.001),
        ({1024: 2, 2048: 4326}, 1, 1),  # a default that a program wrote over local coordinates
        ("unknown", 1, 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_stated_units_are_converted(tmp_path, system, across, up):
    path = write_las(tmp_path / "a.las", (ROOM + 300) / (across, across, up), system)
    np.testing.assert_allclose(read_cloud(path).points, ROOM + 300, rtol=0, atol=1e-3)


def test_stated_units_become_those_asked_for(tmp_path):
    path = write_las(tmp_path / "a.las", ROOM / FOOT, {3076: 9002})
    np.testing.assert_allclose(read_cloud(path, units="cm").points, 100 * ROOM, atol=0.1)


@pytest.mark.parametrize(
    ("points", "system", "step", "cause"),
    [
        (ROOM / (75_925, 111_171, 1) + (8, 47, 400), {2048: 4326}, 1e-8, "degrees"),
        (ROOM / (75_925, 111_171, 1) + (8, 47, 400), None, 1e-8, "degrees"),
        (ROOM + np.array([890_000, 5_942_000, 0]), {3072: 3857}, 0.001, r"stretches the cloud 1\.4"),
        (ROOM, 'PROJCS["site",UNIT["foot"', 0.001, "mentions feet"),
    ],
)
def test_coordinates_that_are_no_lengths_are_refused(tmp_path, points, system, step, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(write_las(tmp_path / "a.las", points, system, step))


def test_withheld_points_are_left_out(tmp_path):
    las = laspy.read(path := write_las(tmp_path / "a.las", ROOM))
    las.withheld = np.arange(200) >= 150
    las.write(path)
    np.testing.assert_allclose(read_cloud(path).points, ROOM[:150], atol=1e-6)


def unchunked(path, compressor):
    """One stream with no chunk table, which the first compressor wrote and the second must not."""
    data = bytearray(write_las(path, ROOM).read_bytes())
    settings = data.index(b"laszip encoded") + 52
    data[settings], data[settings + 12 : settings + 16] = compressor, bytes(4)
    start = int.from_bytes(data[96:100], "little")
    path.write_bytes(data[:start] + data[start + 8 : int.from_bytes(data[start : start + 8], "little")])
    return path


def test_a_laz_without_chunks(tmp_path):
    np.testing.assert_allclose(read_cloud(unchunked(tmp_path / "a.laz", 1)).points, ROOM, atol=1e-6)
    with pytest.raises(InputError, match="table of chunks"):
        read_cloud(unchunked(tmp_path / "a.laz", 2))


def test_damaged_counts_neither_hang_nor_abort(tmp_path):
    whole = write_las(path := tmp_path / "a.laz", np.tile(ROOM, (300, 1))).read_bytes()
    assert len(read_cloud(path).points) == 60_000
    start = int.from_bytes(whole[96:100], "little")
    for place in (103, int.from_bytes(whole[start : start + 8], "little") + 7):  # of records, and of chunks
        path.write_bytes(whole[:place] + b"\xf0" + whole[place + 1 :])
        with pytest.raises(InputError, match="truncated or damaged"):
            read_cloud(path)


def test_a_panic_is_an_input_error(tmp_path, monkeypatch):
    def panic(*_):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    path = write_las(tmp_path / "a.laz", ROOM)
    monkeypatch.setattr(laspy.LasReader, "read_points", panic)
    with pytest.raises(InputError, match="no complete LAZ"):
        read_cloud(path)


def test_e57_scans_are_placed_and_joined(tmp_path):
    pye57 = pytest.importorskip("pye57")
    turn, shift = Rotation.from_euler("xz", [0.1, 2]), np.array([500_000, 4_000_000, 30.0])
    colors = {f"color{name}": np.full(200, 9 * k + 9, np.uint8) for k, name in enumerate(("Red", "Green", "Blue"))}
    axes = {f"cartesian{axis}": column.copy() for axis, column in zip("XYZ", ROOM.T, strict=True)}
    with pye57.E57(str(path := tmp_path / "a.e57"), mode="w") as file:
        file.write_scan_raw(axes | {"cartesianInvalidState": np.int8(np.arange(200) >= 150)})
        file.write_scan_raw(axes | colors, rotation=np.roll(turn.as_quat(), 1), translation=shift)
    cloud = read_cloud(path)
    np.testing.assert_allclose(cloud.points, np.r_[ROOM[:150], turn.apply(ROOM) + shift], rtol=0, atol=1e-3)
    assert (cloud.colors[150:] == (9, 18, 27)).all()
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"^this is no complete E57 file.*$"):
        read_cloud(path)


def test_e57_in_spherical_coordinates(tmp_path):
    pye57 = pytest.importorskip("pye57")
    e57, ranges = pye57.libe57, np.linalg.norm(ROOM, axis=1)
    columns = {
        "Range": ranges,
        "Azimuth": np.arctan2(ROOM[:, 1], ROOM[:, 0]),
        "Elevation": np.arcsin(ROOM[:, 2] / ranges),
    }
    with pye57.E57(str(tmp_path / "a.e57"), mode="w") as file:
        image, buffers = file.image_file, e57.VectorSourceDestBuffer()
        scan, prototype = e57.StructureNode(image), e57.StructureNode(image)
        for name, column in columns.items():
            prototype.set(f"spherical{name}", e57.FloatNode(image, 0.0))
            buffers.append(e57.SourceDestBuffer(image, f"spherical{name}", column, 200, True, True))
        scan.set("points", points := e57.CompressedVectorNode(image, prototype, e57.VectorNode(image, True)))
        file.data3d.append(scan)
        writer = points.writer(buffers)
        writer.write(200)
        writer.close()
    np.testing.assert_allclose(read_cloud(tmp_path / "a.e57").points, ROOM, atol=1e-6)


def test_e57_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(InputError, match="extra e57"):
        read_cloud(tmp_path / "a.e57")
