"""The surface inside a cloud of TSDF voxels."""

import numpy as np

from pointscene_core.prepare.tsdf import zero_crossing


def test_a_speck_far_from_the_surface_does_not_hide_the_grid():
    slab = np.mgrid[0:40, 0:40, -2:2].reshape(3, -1).T
    voxels = np.insert(slab, len(slab) // 2, (20, 20, 30), axis=0)
    distances = np.where(voxels[:, 2] == 30, -1, voxels[:, 2] + 0.5)
    found = zero_crossing(voxels * 0.04, distances).points
    assert len(found) == 1600 and np.allclose(found[:, 2], -0.02)
