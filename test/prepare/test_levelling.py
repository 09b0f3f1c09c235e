import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from places import box
from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError
from pointscene_core.io.readers.formats import read_cloud
from pointscene_core.options import UP_AXES
from pointscene_core.prepare.level.frame import NoRoomError, find_level
from pointscene_core.prepare.level.storeys import split_storeys
from pointscene_core.prepare.surface import surface, surface_points
from pointscene_core.prepare.thinning import thin
from pointscene_core.prepare.tiling import TILE, TileGrid
from pointscene_core.prepare.tsdf import zero_crossing


@pytest.fixture(scope="module")
def rooms():
    simulator = Simulator(split="test")
    return [simulator.room(seed).points.astype(np.float64) for seed in range(16)]


@pytest.fixture(scope="module")
def bedroom():
    furniture = [
        box((0.1, 0.1, 0), (2.1, 1.7, 0.55)),
        box((3, 3.2, 0.7), (4.4, 3.9, 0.75)),
        box((4.4, 0, 0), (5, 1, 1)),
    ]
    return np.concatenate([box((0, 0, 0), (5, 4, 2.6)), *furniture])


def test_thinning_averages_each_voxel():
    points = np.random.default_rng(0).normal(0, 0.2, (5000, 3)).astype(np.float32)
    centroids, voxel_of_point = thin(points, 0.1)
    assert centroids.dtype == np.float32
    assert np.abs(points - centroids[voxel_of_point]).max() < 0.1
    for voxel in (0, 17, len(centroids) - 1):
        np.testing.assert_allclose(centroids[voxel], points[voxel_of_point == voxel].mean(0), atol=1e-6)
    assert len(thin(centroids, 0.1)[0]) == len(centroids)


@pytest.mark.parametrize("pitch", [0.01, 0.02, 0.04, 0.05])
@pytest.mark.parametrize("offset", [0.0, 0.5])
def test_rounding_does_not_split_points_on_a_grid(pitch, offset):
    grid = (np.indices((20, 20, 4)).reshape(3, -1).T - 7 + offset) * pitch
    rounded = grid + np.random.default_rng(0).normal(0, 1e-6, grid.shape)
    assert np.array_equal(thin(grid, 0.04)[1], thin(rounded, 0.04)[1])


def test_up_and_floor_of_simulated_rooms_in_any_pose(rooms):
    turns = Rotation.random(len(rooms), random_state=0)
    frames = [find_level(turn.apply(room) + 100).to_level for room, turn in zip(rooms, turns, strict=True)]
    errors = np.array(
        [np.abs(f.apply(t.apply(r) + 100)[:, 2] - r[:, 2]).mean() for f, t, r in zip(frames, turns, rooms, strict=True)]
    )
    assert (errors < 0.03).sum() >= len(rooms) - 1
    assert np.median(errors) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_the_same_room_in_another_frame_gets_the_same_voxels(rooms, seed):
    room = rooms[seed]
    turn = Rotation.from_euler("zx", (seed * 77 + 31, 29), degrees=True)
    moved = (turn.apply(room) + np.array([5e5, -4e6, 300])) * 1000
    (expected,) = split_storeys(surface(room), find_level(room, "z"))
    (found,) = split_storeys(surface(moved, units="mm"), find_level(moved, "z", 0.001))
    assert np.mean(KDTree(found.points).query(expected.points)[0] < 0.002) > 0.97


@pytest.mark.parametrize("up", UP_AXES)
def test_a_given_axis_is_obeyed(bedroom, up):
    assert find_level(bedroom, up).to_level.rotation[2] @ UP_AXES[up] > 0.999


def test_a_given_axis_that_fits_nothing_is_named(bedroom):
    with pytest.raises(NoRoomError, match="30 degrees of z"):
        find_level(Rotation.from_euler("xy", (45, 35), degrees=True).apply(bedroom), "z")


@pytest.mark.parametrize("size", [(5, 4, 2.6), (2.6, 2.4, 2.8), (8, 2.2, 3)])
def test_a_bare_room_stays_as_it_is(size):
    assert find_level(box((0, 0, 0), size)).to_level.rotation[2, 2] > 0.999


@pytest.mark.parametrize(("seen", "tolerance"), [(0.7, 0.01), (0, 0.03)])
def test_a_bed_is_not_taken_for_a_floor_that_was_hardly_seen(bedroom, seen, tolerance):
    points = bedroom[(bedroom[:, 2] > 0) | (np.abs(bedroom[:, :2] - (3.2, 2.2)).max(1) < seen / 2)]
    assert np.abs(find_level(points, "z").to_level.apply(points)[:, 2] - points[:, 2]).max() < tolerance


def test_reflections_under_the_floor_are_dropped(bedroom):
    points = np.concatenate([bedroom, box((2, 2, -2.6), (3, 3, -1), 300)])
    (storey,) = split_storeys(surface(points), find_level(points, "z"))
    assert storey.points[:, 2].min() == pytest.approx(0, abs=0.01)
    assert storey.points[:, 2].max() == pytest.approx(2.6, abs=0.01)


@pytest.mark.parametrize("slab", [0.2, 0.3, 0.55])
def test_storeys_begin_on_top_of_their_slab(bedroom, slab):
    heights = np.arange(3) * (2.6 + slab)
    points = Rotation.from_euler("x", 80, degrees=True).apply(
        np.concatenate([bedroom + np.array([0, 0, z]) for z in heights])
    )
    frame = find_level(points)
    np.testing.assert_allclose(frame.floors, heights, atol=0.015)
    for storey in split_storeys(surface(points), frame):
        assert storey.points[:, 2].max() == pytest.approx(2.6, abs=0.02)


def test_a_low_ceiling_beside_a_hall_is_no_storey(bedroom):
    assert find_level(np.concatenate([bedroom, box((5.1, 0, 0), (12, 8, 6), 300)]), "z").floors == (0.0,)


def test_real_scans_stand_upright_in_any_pose(scans):
    for path in sorted([*scans.glob("rooms/*.ply"), *scans.glob("files/*")]):
        points = surface_points(read_cloud(path)).points
        up = UP_AXES["y" if "yup" in path.name else "-y" if "organized" in path.name else "z"]
        for turn in [Rotation.identity(), *Rotation.random(4, random_state=1)]:
            assert find_level(turn.apply(points)).to_level.rotation[2] @ turn.apply(up) > np.cos(0.03), path.name


def sphere_voxels(voxel, truncation):
    centres = (np.indices((30, 30, 30)).reshape(3, -1).T - 14.3) * voxel
    distances = np.linalg.norm(centres, axis=1) - 10 * voxel
    return centres[distances > -truncation], distances[distances > -truncation].clip(max=truncation)


@pytest.mark.parametrize(("voxel", "unit"), [(0.05, 1.0), (0.2, 1.25), (50.0, 0.005)])
def test_zero_crossing_on_any_grid(voxel, unit):
    centres, distances = sphere_voxels(voxel, 4 * voxel)
    order = np.random.default_rng(0).permutation(len(centres))
    moved = (Rotation.random(random_state=0).apply(centres) + 70 * voxel).round(3)
    surface = zero_crossing(moved[order], distances[order] * unit).points - 70 * voxel
    assert np.abs(np.linalg.norm(surface, axis=1) / voxel - 10).max() < 0.05
    assert len(surface) == pytest.approx(1.5 * 4 * np.pi * 100, rel=0.03)  # edges that a sphere cuts


def test_the_back_of_a_truncation_band_is_no_surface():
    centres = np.indices((8, 8, 20)).reshape(3, -1).T * 0.05
    distances = (centres[:, 2] - 0.51).clip(max=0.2)
    distances[distances < -0.2] = 0.2  # free space, seen from the other side
    np.testing.assert_allclose(zero_crossing(centres, distances).points[:, 2], 0.51)


def test_intensity_is_not_taken_for_a_distance(bedroom):
    with pytest.raises(InputError, match="never change sign"):
        zero_crossing(bedroom, bedroom[:, 0] + 1)
    with pytest.raises(InputError, match="not lie on a voxel grid"):
        zero_crossing(bedroom, bedroom[:, 0] - 1)


@pytest.mark.parametrize(("size", "count"), [((8.9, 8.9), 1), ((9.5, 4), 2), ((29, 21), 12)])
def test_tiles_are_small_and_their_cores_cover_all(size, count):
    points = np.random.default_rng(0).uniform(0, (*size, 2), (30_000, 3))
    tiles, covered = list(TileGrid().covering(points).tiles(points)), np.zeros(len(points), int)
    for (x0, y0, x1, y1), rows in tiles:
        assert np.ptp(points[rows, :2], axis=0).max() <= TILE
        covered[rows] += ((points[rows, :2] >= (x0, y0)) & (points[rows, :2] < (x1, y1))).all(1)
    assert len(tiles) == count
    assert (covered == 1).all()


def test_a_room_on_its_side_has_a_rival_up_but_a_corner_of_it_has_none(bedroom):
    assert next(iter(find_level(bedroom, "x").rivals())).to_level.rotation[2, 2] > 0.99
    assert not list(find_level(bedroom[(bedroom < (2.3, 1.9, 1.0)).all(1)], "x").rivals())


def test_tiles_stay_small_when_the_gap_between_two_parts_is_filled():
    points = np.random.default_rng(0).uniform(0, (60, 5, 2), (30_000, 3))
    early = TileGrid().covering(points[(points[:, 0] < 12) | (points[:, 0] > 52)])
    late = early.covering(points)
    assert len(early.xs) == 2 and set(early.xs) < set(late.xs)
    assert max(np.ptp(points[rows, 0]) for _, rows in late.tiles(points)) <= TILE


def test_a_growing_map_keeps_its_seams():
    points = np.random.default_rng(0).uniform((-30, 0, 0), (40, 5, 2), (30_000, 3))
    early = TileGrid().covering(points[np.abs(points[:, 0]) < 10])
    late = early.covering(points)
    assert early.xs and set(early.xs) < set(late.xs)
    assert max(np.ptp(points[rows, 0]) for _, rows in late.tiles(points)) <= TILE
