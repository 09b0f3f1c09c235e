"""Superpoints on a folded sheet, whose two sides must come apart."""

import numpy as np
import pytest

from pointscene_core.models.doctr.superpoints import MIN_POINTS, superpoints


def floor_and_wall(side=30):
    along, across = (axis.ravel() for axis in np.meshgrid(np.arange(-side, side + 1), np.arange(side), indexing="ij"))
    points = 0.05 * np.stack([np.maximum(along, 0), across, np.maximum(-along, 0)], 1)
    corner = np.flatnonzero((along < side) & (across < side - 1))[:, None]
    return points, np.concatenate([corner + np.array([0, side, 1]), corner + np.array([1, side, side + 1])]), along


@pytest.mark.parametrize("meshed", [True, False])
def test_each_plane_is_one_segment(meshed):
    points, faces, along = floor_and_wall()
    ids = superpoints(points, faces if meshed else None)
    floor, wall = set(ids[along > 2]), set(ids[along < -2])
    assert len(floor) == len(wall) == 1 and floor != wall


@pytest.mark.parametrize("meshed", [True, False])
def test_noisy_segments_are_compact_large_and_pure(meshed):
    points, faces, along = floor_and_wall()
    ids = superpoints(points + np.random.default_rng(0).normal(0, 0.003, points.shape), faces if meshed else None)
    assert ids.dtype == np.int32 and np.bincount(ids).min() >= MIN_POINTS
    assert not set(ids[along > 2]) & set(ids[along < -2])


@pytest.mark.parametrize("count", [0, 1, 2, 30])
def test_copies_of_one_point_are_one_segment(count):
    assert superpoints(np.ones((count, 3))).tolist() == [0] * count
