"""A tree with one branch, which ends in an occupied leaf of eight voxels and a free one."""

import struct
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointscene_core import InputError, read_cloud

MAPS = Path(__file__).parents[3] / "shared" / "scans" / "maps"
BRANCH = [7] + [0] * 13  # the child taken at each level: to the corner at the origin, on its positive side
VOXELS = sorted(product((0.25, 0.35), (0.05, 0.15), (0.05, 0.15)))  # child 1 of the last node, which is along x
BT = b"# Octomap OcTree binary file\n# a remark\nid OcTree\nsize 17\nres 0.1\ndata\n"
BT_NODES = b"".join(struct.pack("<H", 3 << 2 * child) for child in BRANCH) + struct.pack("<H", 2 << 2 | 1 << 4)


def ot(kind, color=b""):
    nodes = [*((2, 1 << child) for child in BRANCH), (2, 0b110), (2, 0), (-2, 0)]
    body = b"".join(struct.pack("<f", log_odds) + color + bytes([children]) for log_odds, children in nodes)
    return f"# Octomap OcTree file\nid {kind}\nsize 17\nres 0.1\ndata\n".encode() + body


@pytest.mark.parametrize(
    ("name", "content", "color"),
    [("a.bt", BT + BT_NODES, None), ("a.ot", ot("OcTree"), None), ("a.ot", ot("ColorOcTree", b"\1\2\3"), [1, 2, 3])],
    ids=["binary", "full", "coloured"],
)
def test_occupied_leaves_become_voxels(tmp_path, name, content, color):
    (tmp_path / name).write_bytes(content)
    cloud = read_cloud(tmp_path / name)
    np.testing.assert_allclose(sorted(cloud.points.tolist()), VOXELS)
    assert (cloud.colors if color is None else cloud.colors.tolist()) == (color and [color] * 8)
    (tmp_path / name).write_bytes(content[:-2])
    with pytest.raises(InputError, match="truncated"):
        read_cloud(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BT + b"\2\0", "past the limit"),
        (BT + b"\3\0" * 99, "16 levels"),
        (BT + b"\1\0", "no occupied"),
        (ot("A"), "'A'"),
    ],
    ids=["huge", "deep", "free", "unknown"],
)
def test_the_cause_is_named(tmp_path, content, cause):
    (tmp_path / "a.bt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_cloud(tmp_path / "a.bt")


@pytest.mark.skipif(not MAPS.exists(), reason="the real maps are not beside this checkout")
def test_a_real_map_gives_its_occupied_voxels():
    found, wanted = (read_cloud(MAPS / f"office_floor.{suffix}").points for suffix in ("bt", "ply"))
    assert len(found) == len(wanted) and KDTree(found).query(wanted)[0].max() < 1e-5
