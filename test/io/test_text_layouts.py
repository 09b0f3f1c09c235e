import numpy as np
import pytest

from pointscene_core import InputError, read_cloud

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-5, 5, (300, 3)).round(3)
IDS = RANDOM.permutation(900)[:300]


def rows(pattern):
    """`pattern` is a format, or a function from the row's number to one."""
    return "".join(
        (pattern(n) if callable(pattern) else pattern).format(x=x, y=y, z=z, n=n, id=IDS[n], t=n / 10 + 0.05) + "\n"
        for n, (x, y, z) in enumerate(POINTS.tolist())
    )


def read(tmp_path, text, **options):
    (tmp_path / "a.txt").write_text(text)
    return read_cloud(tmp_path / "a.txt", **options)


TEXTS = {
    "unordered ids": rows("{id},{x},{y},{z},GS"),
    "row and column": rows(lambda n: f"{n // 20} {n % 20} {{x}} {{y}} {{z}} 10 20 30"),
    "scan number": rows("1 {x} {y} {z}"),
    "time": rows("{t} {x} {y} {z}"),
    "clock": rows(lambda n: f"{1.7e9 + n // 50 + 0.5} {{x}} {{y}} {{z}}"),
    "spaced name before": "Point ID X Y Z Intensity\n" + rows("{id} {x} {y} {z} 0.5"),
    "spaced name, unnamed column": "Point ID X Y Z\n" + rows("{id} {x} {y} {z} 0.5"),
    "other spaced name": "Survey mark X Y Z\n" + rows("{id} {x} {y} {z}"),
    "spaced name after": "//X Y Z Scalar field\n" + rows("{x} {y} {z} 0.5"),
    "unnamed row names": '"x" "y" "z"\n' + rows('"{n}" {x} {y} {z}'),
    "quoted labels": "name,x,y,z\n" + rows('"wall, north",{x},{y},{z}'),
    "COLMAP": "# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
    + rows(lambda n: "{id} {x} {y} {z} 1 2 3 0.6" + " 3 41" * (1 + (n + 3) % 5 if n < 250 else 0)),
    "several scans": "100\n" + rows(lambda n: "100\n" * (n in (100, 200)) + "{x} {y} {z} -9 1 2 3"),
    "a scan without colours": "250\n" + rows(lambda n: "50\n" * (n == 250) + "{x} {y} {z} -9" + " 1 2 3" * (n < 250)),
    "joined files": "x,y,z\n" + rows(lambda n: "x,y,z\n" * (n == 250) + "{x},{y},{z}"),
    "empty cells": "x;y;z;i;note\n" + rows(lambda n: "{x};{y};{z};" + "7" * (n % 9 < 5) + ";" + "a" * (n == 5)),
}


@pytest.mark.parametrize("name", TEXTS)
def test_the_coordinates_are_found(tmp_path, name):
    assert np.array_equal(read(tmp_path, TEXTS[name]).points, POINTS)


@pytest.mark.parametrize("whole", [(0, 1, 2), (0, 1)])
@pytest.mark.parametrize("tail", [(0.5,), (10, 20, 30)])
def test_whole_coordinates_are_no_ids(tmp_path, whole, tail):
    points = POINTS * 10
    points[:, whole] = points[:, whole].round()
    np.savetxt(tmp_path / "a.xyz", np.column_stack([points, np.tile(tail, (300, 1))]))
    assert np.array_equal(read_cloud(tmp_path / "a.xyz").points, points)


def test_points_without_a_return_may_come_first(tmp_path):
    assert np.array_equal(read(tmp_path, "nan nan nan 1 2 3\n" * 300 + rows("{x} {y} {z} 1 2 3")).points[300:], POINTS)


def test_a_header_that_cannot_be_lined_up_is_refused(tmp_path):
    with pytest.raises(InputError, match="7 names for 5 columns"):
        read(tmp_path, "Survey mark X Y Z Scalar field\n" + rows("{id} {x} {y} {z} 0.5"))
    with pytest.raises(InputError, match="no field named 'd'"):
        read(tmp_path, "X Y Z Scalar field D E\n" + rows("{x} {y} {z} 0.5 0.1 0.2"), distance_field="d")


def test_a_malformed_coordinate_is_not_replaced_by_the_next_column(tmp_path):
    with pytest.raises(InputError, match="line 2"):
        read(tmp_path, "1.5,2.5,3.5,1,2,3\n" + rows("{x},{y},({z}),1,2,3"))


def test_a_bad_line_is_found_far_into_a_file(tmp_path):
    with pytest.raises(InputError, match=r"line 30003 lacks the 3 numbers of the others: '7\.5,8'"):
        read(tmp_path, "x,y,z\n" + "1.5,2,3\n" * 30_000 + "\n7.5,8\n" + "1.5,2,3\n" * 30_000)


@pytest.mark.parametrize("odd", ["x,y,z,i\n", "5000\n", " \n", ",,,\n", "// remark\n", "1.5,2,3,\n"])
def test_an_odd_line_far_into_a_file(tmp_path, odd):
    points = read(tmp_path, "x,y,z,i\n" + "1.5,2,3,4\n" * 20_000 + odd + "1.5,2,3,4\n" * 9).points
    assert len(points) == 20_009 + odd.startswith("1.5") and (points == (1.5, 2, 3)).all()
