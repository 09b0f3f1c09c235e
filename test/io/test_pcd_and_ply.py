import struct

import lzf
import numpy as np
import pytest

from pointscene_core import InputError, read_cloud

POINTS = np.random.default_rng(0).integers(-40, 40, (50, 3)).astype("<f4") / 8
TEXT = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS.tolist())
PCD = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 50\nHEIGHT 1\nPOINTS 50\nDATA {}\n"
PADDED = "FIELDS x _ y _ z _\nSIZE 4 1 4 1 4 1\nTYPE F U F U F U\nCOUNT 1 4 1 0 1 2\nPOINTS 50\nDATA {}\n"
XYZ = "element vertex {}\nproperty float x\nproperty float y\nproperty float z\n"
PLY = "ply\nformat {} 1.0\n" + XYZ.format(50) + "end_header\n"


def read(path, *parts):
    path.write_bytes(b"".join(part.encode() if isinstance(part, str) else part for part in parts))
    return read_cloud(path)


@pytest.mark.parametrize(("name", "header"), [("a.pcd", PCD), ("a.ply", PLY)], ids=["pcd", "ply"])
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="Notepad"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="CR"),
        pytest.param(lambda text: text.replace("\n", "\r\r\n"), id="CR CR LF"),
        pytest.param(lambda text: text.replace(" ", " \t  ").replace("\n", " \n"), id="spacing"),
    ],
)
def test_any_spacing_and_line_end(tmp_path, name, header, change):
    assert np.array_equal(read(tmp_path / name, change(header.format("ascii") + TEXT)).points, POINTS)
    points = POINTS.copy()
    points.view("u1")[0, 0] = ord("\n")
    binary = change(header.format("binary" if name == "a.pcd" else "binary_little_endian"))
    assert np.array_equal(read(tmp_path / name, binary, points.tobytes()).points, points)


@pytest.mark.parametrize(("name", "header"), [("a.pcd", PCD), ("a.ply", PLY)], ids=["pcd", "ply"])
def test_numbers_as_other_systems_print_them(tmp_path, name, header):
    text = "1.#QNAN -nan(ind) nan\n\n" + TEXT.replace(".", ",").partition("\n")[2]
    points = read(tmp_path / name, header.format("ascii"), text).points
    assert np.isnan(points[0]).all() and np.array_equal(points[1:], POINTS[1:])


@pytest.mark.parametrize(
    "header",
    [
        "# .PCD v.5\nCOLUMNS x y z\nPOINTS 50\nDATA ascii\n",
        "VERSION .6\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 10\nHEIGHT 5\nDATA ASCII\n",
        PADDED.format("ascii"),
    ],
)
def test_pcd_headers_of_any_version(tmp_path, header):
    assert np.array_equal(read(tmp_path / "a.pcd", header, TEXT).points, POINTS)


def test_pcd_text_keeps_digits_that_its_header_would_lose(tmp_path):
    cloud = read(tmp_path / "a.pcd", PCD.format("ascii"), "500000.123 4400000.456 1\n" * 50)
    assert cloud.points[0].tolist() == [500000.123, 4400000.456, 1]


def test_pcd_padding(tmp_path):
    body = b"".join(struct.pack("<f4xff2x", *point) for point in POINTS)
    assert np.array_equal(read(tmp_path / "a.pcd", PADDED.format("binary"), body, bytes(999)).points, POINTS)
    packed = lzf.compress(POINTS.T.tobytes(), 999)
    sizes = struct.pack("<II", len(packed), POINTS.nbytes)
    assert np.array_equal(read(tmp_path / "a.pcd", PADDED.format("binary_compressed"), sizes, packed).points, POINTS)


def ply(encoding, header, rows):
    """`rows` holds a struct format and its values."""
    if encoding == "ascii":
        body = "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in encoding] + layout, *values) for layout, values in rows)
    return f"ply\nformat {encoding} 1.0\n{header}end_header\n".encode() + body


ENCODINGS = pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])


@ENCODINGS
def test_lists_of_any_length_before_and_among_the_vertices(tmp_path, encoding):
    header = "element camera 1\nproperty list uint8 float32 pose\nelement vertex 50\nproperty float x\n"
    header += "property list ushort uint views\nproperty float y\nproperty float z\n"
    rows = [(f"fH{n % 4}Iff", (x, n % 4, *range(n % 4), y, z)) for n, (x, y, z) in enumerate(POINTS.tolist())]
    content = ply(encoding, header, [("B2f", (2, 1.5, 2.5)), *rows])
    assert np.array_equal(read(tmp_path / "a.ply", content).points, POINTS)
    with pytest.raises(InputError, match=r"truncated: it holds \d+ of its 50 points"):
        read(tmp_path / "a.ply", content[:-99])


@ENCODINGS
@pytest.mark.parametrize(
    ("element", "lists"),
    [
        ("face", [(0, 1, 4, 3), (1, 2, 5), (1, 5, 4)]),
        ("face", [(1, 2, 5), (0, 1), (0, 1, 5, 3)]),
        ("tristrips", [(0, 3, 1, 4, -1, 1, 4, 2, 5)]),
    ],
)
def test_polygons_and_strips_cover_their_area(tmp_path, encoding, element, lists):
    header = XYZ.format(6) + f"element {element} {len(lists)}\nproperty list uchar int vertex_indices\n"
    rows = [("3f", (x, y, 0)) for y in range(2) for x in range(3)] + [(f"B{len(f)}i", (len(f), *f)) for f in lists]
    points = read(tmp_path / "a.ply", ply(encoding, header, rows)).points
    assert len(points) == 5000
    np.testing.assert_allclose(points.mean(0), (1, 0.5, 0), atol=0.03)


def test_a_face_with_an_unknown_vertex_is_refused(tmp_path):
    header = XYZ.format(1) + "element face 1\nproperty list uchar int vertex_index\n"
    with pytest.raises(InputError, match="not among its 1"):
        read(tmp_path / "a.ply", ply("ascii", header, [("", (0, 0, 0)), ("", (3, 0, 1, 2))]))


@pytest.mark.parametrize(("solid", "faint"), [(3, -4.5), (0.9, 0.02)], ids=["logits", "fractions"])
def test_faint_splats_are_left_out(tmp_path, solid, faint):
    header = XYZ.format(50) + "".join(
        f"property float {n}\n" for n in ["f_dc_0", "f_dc_1", "f_dc_2", "opacity", "scale_0"]
    )
    rows = [("8f", (*point, 9, 0, -9, faint if n % 2 else solid, -4)) for n, point in enumerate(POINTS)]
    cloud = read(tmp_path / "a.ply", ply("binary_little_endian", header, rows))
    assert np.array_equal(cloud.points, POINTS[::2]) and (cloud.colors == (255, 128, 0)).all()
