"""A GPU's passes over whole clouds, against the host's."""

import numpy as np
import pytest
import torch

from pointscene_core.geometry.similarity import Similarity, upright_rotation
from pointscene_core.ops.backend import cloud_kernels
from pointscene_core.options import Robot
from pointscene_core.prepare import offload
from pointscene_core.prepare.columns import build_columns
from pointscene_core.prepare.level.levelling import level
from pointscene_core.prepare.level.patches import find_patches
from pointscene_core.prepare.surface import surface
from pointscene_core.prepare.thinning import thin_moved


@pytest.fixture
def twins(device, monkeypatch):
    if not (kernels := cloud_kernels(torch.device(device), "auto")):
        pytest.skip("on a CPU, the host's passes are the only ones")
    monkeypatch.setattr(offload, "POINTS", range(1, 10**6))

    def both(call):
        with offload.offloading(kernels):
            found = call()
        return found, call()

    return both


def room(count, seed=0):
    cube = np.random.default_rng(seed).uniform(-1, 1, (count, 3))
    return (cube / np.abs(cube).max(1, keepdims=True) + 1) * (1.2, 0.9, 1.15)


@pytest.mark.parametrize(("count", "heights", "reach"), [(1, (-9, 9), np.inf), (3000, (0.1, 1), 2), (300, (8, 9), 9)])
def test_thinning_far_from_the_origin(twins, count, heights, reach):
    far = np.array([4e5, -5e6, 100.0])
    turn = upright_rotation(np.array([0.28, 0, 0.96]))
    matrix = Similarity(turn, -turn @ far).matrix()
    found, expected = twins(lambda: thin_moved(room(count) + far, 0.15, matrix, heights, reach))
    assert found[1].dtype == expected[1].dtype and np.array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], atol=1e-8)


def test_columns(twins):
    points = room(4000) * (1, 1, 3) - (7, 0.3, 0.2)  # from under the floor to above the top layer
    found, expected = twins(lambda: build_columns(points))
    for name, ours, theirs in zip(found._fields, found, expected, strict=True):
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype, name
        if name == "stats":
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        else:
            assert np.array_equal(ours, theirs), name


def test_patches(twins):
    points = room(5000)
    found, expected = twins(lambda: find_patches(points, points[0], 1.0))
    assert expected.flat_area > 10
    for name in "centres", "areas", "counts":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-5)
    np.testing.assert_allclose(np.abs(found.normals), np.abs(expected.normals), atol=1e-4)


def test_a_room_is_levelled_alike(twins):
    points = room(12_000) @ upright_rotation(np.array([0.28, 0, 0.96]))
    found, expected = twins(lambda: level(surface(points), "z", Robot(), lambda tile: {"chair": 5.0}).main_storey)
    np.testing.assert_allclose(found.points, expected.points, atol=1e-5)
