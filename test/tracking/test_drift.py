import numpy as np
import pytest
from scipy.spatial import KDTree

from places import SIDES, area, box, noisy
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.geometry.similarity import Similarity
from pointscene_core.prepare.thinning import thin
from pointscene_core.tracking.drift import estimate_drift, travel

# Nearly all of it could slide along x.
AISLE = np.concatenate([box((0, 0, 0.2), (8, 2, 2), 2000, SIDES), area(0.5, 0, 7.5, 0.8, 0.75)])


@pytest.mark.parametrize("noise", [0.003, 0.03])
@pytest.mark.parametrize("seed", range(5))
def test_a_slide_along_the_surfaces_is_found_and_a_tremble_is_none(noise, seed):
    rng, points = np.random.default_rng(seed), noisy(AISLE, noise, seed)
    before = KDTree(thin(points, 0.04)[0])
    move = Similarity(turn_about_z(np.eye(3), rng.uniform(-0.01, 0.01)), np.array([rng.uniform(0.1, 0.25), 0.02, 0]))
    found = estimate_drift(before, thin(move.apply(points), 0.04)[0])
    assert travel(found.then(move.inverse()), points) < 0.03
    assert estimate_drift(before, thin(noisy(points), 0.04)[0]) is None
