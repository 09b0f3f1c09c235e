import io

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from pypcd4 import Encoding, PointCloud

from pointscene_core.errors import InputError
from pointscene_core.io.readers.formats import read_cloud

POINTS = np.random.default_rng(0).uniform(0, 5, (200, 3)).round(3) + np.array([500_000, 4_000_000, 30])
COLORS = np.random.default_rng(1).integers(0, 256, (200, 3), np.uint8)


def write_ply(path, encoding="binary_big_endian"):
    fields = [("intensity", "f4"), *((axis, "f8") for axis in "zyx"), *((c, "u1") for c in ("red", "green", "blue"))]
    records = np.rec.fromarrays([POINTS[:, 2] - 32, *POINTS.T[::-1], *COLORS.T], [(n, f">{t}") for n, t in fields])
    kinds = {"f4": "float", "f8": "double", "u1": "uchar"}
    header = f"ply\nformat {encoding} 1.0\nelement vertex 200\n" + "".join(
        f"property {kinds[t]} {n}\n" for n, t in fields
    )
    body = (
        "".join(" ".join(map(str, row)) + "\n" for row in records).encode()
        if encoding == "ascii"
        else records.tobytes()
    )
    path.write_bytes(f"{header}end_header\n".encode() + body)


def write_pcd(path, encoding):
    columns = [*POINTS.T, PointCloud.encode_rgb(COLORS).view(np.uint32), POINTS[:, 2] - 32]
    types = (np.float64,) * 3 + (np.uint32, np.float32)
    PointCloud.from_points(columns, ("x", "y", "z", "rgb", "intensity"), types).save(path, encoding)


def write_las(path):
    header = laspy.LasHeader(point_format=2)
    header.scales, header.offsets = np.full(3, 0.001), POINTS[0]
    header.add_extra_dim(laspy.ExtraBytesParams("sdf", np.float32))
    las = laspy.LasData(header)
    las.x, las.y, las.z = POINTS.T
    las.red, las.green, las.blue = COLORS.T.astype(np.uint16) * 257
    las.sdf = POINTS[:, 2] - 32
    las.write(path)


TABLE = np.column_stack([POINTS, POINTS[:, 2] - 32, COLORS])
WRITERS = {
    "big.ply": (write_ply, "intensity"),
    "ascii.PLY": (lambda path: write_ply(path, "ascii"), "intensity"),
    "ascii.pcd": (lambda path: write_pcd(path, Encoding.ASCII), "intensity"),
    "binary.pcd": (lambda path: write_pcd(path, Encoding.BINARY), "intensity"),
    "packed.pcd": (lambda path: write_pcd(path, Encoding.BINARY_COMPRESSED), "intensity"),
    "survey.las": (write_las, "sdf"),
    "survey.laz": (write_las, "sdf"),
    "table.npy": (lambda path: np.save(path, TABLE), "4"),
    "leica.pts": (lambda path: np.savetxt(path, TABLE, "%.3f", header="200", comments=""), "4"),
    "named.csv": (lambda path: np.savetxt(path, TABLE, "%.3f", ",", header="X,Y,Z,D,R,G,B", comments="//"), "d"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_keeps_survey_coordinates_colours_and_distances(tmp_path, name):
    write, field = WRITERS[name]
    write(tmp_path / name)
    cloud = read_cloud(tmp_path / name, field)
    np.testing.assert_allclose(cloud.points, POINTS, rtol=0, atol=1e-6)
    np.testing.assert_allclose(cloud.distances, POINTS[:, 2] - 32, atol=1e-5)
    assert np.array_equal(cloud.colors, COLORS)
    with pytest.raises(InputError, match="no field named 'tsdf'; its fields are"):
        read_cloud(tmp_path / name, "tsdf")


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(("pts", "csv"))])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.6, 0.9])
def test_a_truncated_file_is_refused_in_one_line(tmp_path, name, share):
    WRITERS[name][0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"^.*(truncated|no complete).*$"):
        read_cloud(path)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2 3.25\n4 5.5 6\n",
        "\ufeffx,y,z\r\n1.5,-2,3.25\r\n,,\r\n4,5.5,6\r\n\r\n",
        "Scan of 3 May\n\nZ (m);Y (m);X (m)\n3,25;-2;1,5\n6;5,5;4\n",
        "1,5\t-2\t3,25\n4\t5,5\t6",
        "1,5 -2 3,25\n4 5,5 6",
        "# made by hand\n1.5, -2, 3.25, wall\n4, 5.5, 6, floor\n",
        ',"pos_x","pos_y","pos_z"\n0,"1.5","-2","3.25"\n1,"4","5.5","6"\n',
        ",0,1,2\n0,1.5,-2,3.25\n7,4,5.5,6\n",
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_cloud(tmp_path / "a.csv").points.tolist() == [[1.5, -2, 3.25], [4, 5.5, 6]]


def test_a_column_of_point_numbers_is_no_coordinate(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.column_stack([np.arange(101, 301), POINTS]), "%.3f", ",")
    np.testing.assert_allclose(read_cloud(tmp_path / "a.csv").points, POINTS, rtol=0, atol=1e-6)


XYZ = b"property float x\nproperty float y\nproperty float z\n"
TRIANGLE = b"element face 1\nproperty list uchar int vertex_indices\n"


@pytest.mark.parametrize(
    ("header", "tail"),
    [
        pytest.param(b"element face 0\nelement camera 1\nproperty float view_px\n", bytes(4), id="PCL"),
        pytest.param(b"element range_grid 2\nproperty list uchar int vertex_indices\n", b"\1\0\0\0\0\0", id="grid"),
        pytest.param(b"comment K\xfcche\n\n", b"\n", id="Windows"),
    ],
)
def test_a_binary_ply_cloud_is_read_whatever_else_it_holds(tmp_path, header, tail):
    start = b"ply\nformat binary_little_endian 1.0\nelement vertex 200\n" + XYZ
    (tmp_path / "a.ply").write_bytes(start + header + b"end_header\n" + COLORS.astype("<f4").tobytes() + tail)
    assert np.array_equal(read_cloud(tmp_path / "a.ply").points, COLORS)


@pytest.mark.parametrize(("header", "tail"), [(b"", b""), (TRIANGLE, b"3 0 1 2\n")])
def test_an_ascii_ply_keeps_the_digits_that_a_float_would_lose(tmp_path, header, tail):
    body = b"0 0 5400000.123\n1 0 5400000.123\n0 1 5400000.123\n"
    start = b"ply\nformat ascii 1.0\nelement vertex 3\n" + XYZ
    (tmp_path / "a.ply").write_bytes(start + header + b"end_header\n" + body + tail)
    np.testing.assert_allclose(read_cloud(tmp_path / "a.ply").points[:, 2], 5400000.123, rtol=0, atol=1e-6)


def test_survey_coordinates_in_single_precision_are_refused_but_a_stray_is_not(tmp_path):
    np.save(tmp_path / "far.npy", POINTS.astype(np.float32))
    with pytest.raises(InputError, match=r"4,000 km from the origin are rounded to 0\.25 m"):
        read_cloud(tmp_path / "far.npy")
    np.save(tmp_path / "near.npy", np.vstack([POINTS[:5], POINTS - POINTS[0]]).astype(np.float32))
    assert len(read_cloud(tmp_path / "near.npy").points) == 205


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), id="Notepad"),
        pytest.param(lambda text: b"# K\xfcche\n" + text, id="Latin-1"),
        pytest.param(lambda text: text.replace(b" ", b"\t"), id="tabs"),
        pytest.param(lambda text: text.replace(b"1 2 3", b"-3 -2 -1").replace(b"4 5 6", b"-3 -2 -1"), id="relative"),
    ],
)
def test_an_obj_as_people_save_it(tmp_path, change):
    text = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nv 0 0 5\nv 1 0 5\nv 0 1 5\nf 4 5 6\n"
    (tmp_path / "clean.obj").write_bytes(text)
    (tmp_path / "a.obj").write_bytes(change(text))
    assert np.array_equal(read_cloud(tmp_path / "a.obj").points, read_cloud(tmp_path / "clean.obj").points)


def test_files_beside_a_mesh_are_found(tmp_path):
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    Image.new("RGB", (2, 2), (200, 10, 30)).save(tmp_path / "a.png")
    assert (read_cloud(tmp_path / "a.obj").colors == (200, 10, 30)).all()


def test_an_obj_may_end_its_lines_in_cr(tmp_path):
    (tmp_path / "a.obj").write_bytes(b"v 0 0 0\rv 1 0 0\rv 0 1 0\rf 1 2 3\r")
    assert len(read_cloud(tmp_path / "a.obj").points) == 1250


def pickled():
    np.save(file := io.BytesIO(), np.array([{}], object))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", b"", "empty"),
        ("a.xyz", b"1 2 3\n4 5 6\n7 8", "line 3"),
        ("a.csv", b"n/a,2,3,9\n4,5,6,9\n", "line 1"),
        ("a.csv", b"id,north,east,height\n1,2,3,4\n", "name the coordinates"),
        ("a.csv", "1,2,3\n".encode("utf-16"), "UTF-16"),
        ("a.rcp", b"ADOCT", "unknown format '.rcp'"),
        ("a.laz", b"<html>", "does not begin with LASF"),
        ("a.pcd", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        ("a.glb", b"<html>", "no complete GLB"),
        ("a.gltf", b'{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "without compression"),
        ("a.obj", b"# nothing\n", "no faces and no points"),
        ("a.npy", pickled(), "no complete NPY"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement vertex 9000000000\nproperty float x\nend_header\n", "limit"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nend_header\n1\n", "'y'"),
    ],
)
def test_the_cause_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / name)


@pytest.mark.parametrize("suffix", ["obj", "glb", "ply", "stl"])
def test_a_mesh_is_sampled_evenly_and_always_alike(tmp_path, suffix):
    trimesh.creation.box((2, 1, 0.5)).export(path := tmp_path / f"box.{suffix}")
    points = read_cloud(path).points
    np.testing.assert_allclose(np.abs(points / (1, 0.5, 0.25)).max(1), 1)
    assert np.mean(np.isclose(np.abs(points[:, 2]), 0.25)) == pytest.approx(4 / 7, abs=0.01)
    assert np.array_equal(points, read_cloud(path).points)


def test_a_ply_of_quads_is_sampled(tmp_path):
    (tmp_path / "a.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n2 0 0\n2 2 0\n0 2 0\n4 0 1 2 3\n"
    )
    np.testing.assert_allclose(read_cloud(tmp_path / "a.ply").points.mean(0), (1, 1, 0), atol=0.03)


def test_nodes_place_their_meshes(tmp_path):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix((5e5, 2, 3)))
    scene.export(tmp_path / "a.glb")
    np.testing.assert_allclose(read_cloud(tmp_path / "a.glb").points.min(0), (5e5 - 0.5, 1.5, 2.5), rtol=0, atol=1e-6)


def test_the_cameras_beside_a_reconstructed_cloud_are_left_out(tmp_path):
    trimesh.Scene([trimesh.PointCloud(COLORS / 64), trimesh.creation.cone(0.1, 0.1)]).export(tmp_path / "a.glb")
    assert np.array_equal(read_cloud(tmp_path / "a.glb").points, COLORS / 64)


def test_a_mesh_in_millimetres_needs_its_units(tmp_path):
    trimesh.creation.box((4000, 3000, 2500)).export(tmp_path / "a.obj")
    with pytest.raises(InputError, match="`units`"):
        read_cloud(tmp_path / "a.obj")
    assert np.ptp(read_cloud(tmp_path / "a.obj", units="mm").points[:, 0]) == pytest.approx(4000)
