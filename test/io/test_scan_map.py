import numpy as np
import pytest

from pointscene_core.io.scan_map import ScanMap


def floor(rng, count, height=0.0, noise=0.02):
    return np.column_stack([rng.uniform(0, 1, (count, 2)), rng.normal(height, noise, count)])


def test_a_surface_neither_grows_nor_thickens_while_it_is_watched():
    rng, scans = np.random.default_rng(0), ScanMap(0.04, 10**6)
    for _ in range(30):
        scans.add(floor(rng, 50_000))
    points = scans.cloud().points
    assert 25**2 <= len(points) < 4 * 25**2
    assert np.mean(np.abs(points[:, 2]) > 0.05) < 0.1


def test_one_scan_shows_a_new_thing_or_a_walls_far_side_beside_a_surface_seen_often():
    rng, scans = np.random.default_rng(0), ScanMap(0.04, 10**6)
    scans.add(floor(rng, 200_000, noise=0.01))
    scans.cloud()
    scans.add(floor(rng, 500, height=0.12, noise=0.001))
    assert (scans.cloud().points[:, 2] > 0.1).sum() > 300


def test_a_voxel_holds_the_mean_of_all_its_finite_points():
    scans = ScanMap(0.1, 10)
    assert scans.cloud().points.shape == (0, 3)
    for scan in [[0.03, 0, 0]] * 2, [[np.nan, 0, 0]], [[0, 0, 0], [0, np.inf, 0]]:
        scans.add(np.array(scan))
        points = scans.cloud().points
    assert points == pytest.approx(np.array([[0.02, 0, 0]]))


def test_a_full_map_forgets_what_is_farthest_from_the_last_scan():
    scans = ScanMap(0.1, 5)
    for x in range(20):
        scans.add(np.array([[x, 0.0, 0.0]]))
    assert sorted(scans.cloud().points[:, 0]) == [15, 16, 17, 18, 19]
