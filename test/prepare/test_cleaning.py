"""Reflections, mirrors, floating noise and TSDF bands, on simulated and built rooms."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from places import BlockFinder, area, box, cells_at, free_share, noisy, with_block, within
from pointscene_core import SceneParser
from pointscene_core.assemble.floor_plan import OCCUPIED
from pointscene_core.errors import NoRoomError
from pointscene_core.prepare.dust import find_dust
from pointscene_core.prepare.lattice import find_lattice
from pointscene_core.prepare.surface import surface

BLOCKS = [((1.4, 1.6, 0), (2.2, 2.4, 0.8)), ((3.3, 0.8, 0), (4.2, 1.4, 1.0))]
CLEAR = area(0.3, 2.7, 4.7, 3.7)


def furnished(blocks=BLOCKS):
    points = box((0, 0, 0), (5, 4, 2.6), 1200)
    for low, high in blocks:
        points = with_block(points, low, high)
    return noisy(points)


ROOM = furnished()


@pytest.fixture
def parser():
    return SceneParser(device="cpu", detectors=[BlockFinder()])


def assert_the_room(scene):
    centres = sorted(item.center.tolist() for item in scene.objects)
    np.testing.assert_allclose(centres, np.mean(BLOCKS, axis=1), atol=0.06)
    assert scene.floors == pytest.approx([0], abs=0.02)
    assert free_share(scene, CLEAR) > 0.95


@pytest.mark.parametrize(("share", "up"), [(0.15, "auto"), (0.5, "auto"), (0.3, "z")])
def test_the_room_under_a_glossy_floor_is_dropped(parser, share, up):
    shine = ROOM[(np.random.default_rng(1).random(len(ROOM)) < share) & (ROOM[:, 2] > 0.04)] * (1, 1, -1)
    scene = parser.parse(np.concatenate([ROOM, noisy(shine, 0.01)]), up=up)
    assert_the_room(scene)
    assert scene.points[:, 2].min() > -0.12


def test_a_sparser_storey_below_is_no_reflection(parser):
    below = ROOM[::3] - (0, 0, 2.85)
    assert parser.parse(np.concatenate([ROOM, below]), up="z").floors == pytest.approx([-2.85, 0], abs=0.02)


def through_hole(beyond, bottom):
    """The room with a hole in its wall x = 0, and what is seen of `beyond` through it."""
    eye, low, high = np.array([1.2, 2.0, 1.1]), (-0.1, 1.5, bottom), (0.1, 2.5, 2.0)
    beyond = beyond[beyond[:, 0] < -0.12]
    seen = beyond[within(eye + (beyond - eye) * (eye[0] / (eye[0] - beyond[:, :1])), low, high)]
    return np.concatenate([ROOM[~within(ROOM, low, high)], noisy(seen, 0.008)])


@pytest.mark.parametrize(("bottom", "yaw"), [(0.03, 0), (0.03, 33), (0.9, 0)])
def test_a_mirror_is_a_wall_with_nothing_behind_it(parser, bottom, yaw):
    turn = Rotation.from_euler("z", yaw, degrees=True)
    scene = parser.parse(turn.apply(through_hole(ROOM * (-1, 1, 1), bottom)), up="z")
    assert len(scene.objects) == 2 and turn.inv().apply(scene.points)[:, 0].min() > -0.12
    assert free_share(scene, turn.apply(area(-3, 1.6, -0.05, 2.4))) == 0
    assert (len(scene.rooms), scene.openings) == (1, ())
    assert free_share(scene, turn.apply(CLEAR)) > 0.95


def test_a_mirror_is_found_though_its_wall_was_not_scanned(parser):
    points = through_hole(ROOM * (-1, 1, 1), 0.03)
    scene = parser.parse(points[(np.abs(points[:, 0]) > 0.02) | (points[:, 2] < 0.02)], up="z")
    assert len(scene.objects) == 2 and free_share(scene, area(-3, 1.6, -0.1, 2.4)) == 0


@pytest.mark.parametrize(
    "beyond",
    [furnished([((2.5, 1.2, 0), (3.4, 2.6, 0.7))]) * (-0.8, 1, 1), furnished([]) * (-1, 1, 1)],
    ids=["another room", "a bare room of the same depth"],
)
def test_a_doorway_is_no_mirror(parser, beyond):
    scene = parser.parse(np.concatenate([through_hole(beyond, -0.1), area(-1.5, 1.5, 0.2, 2.5)]), up="z")
    assert free_share(scene, area(-1.2, 1.7, 0.5, 2.3)) > 0.97
    assert [(opening.passable, len(opening.rooms)) for opening in scene.openings] == [(True, 2)]


@pytest.mark.parametrize("share", [0.03, 0.15])
def test_floating_noise_goes_and_a_thin_pole_stays(parser, share):
    dust = np.random.default_rng(1).uniform(0, (5, 4, 2.6), (int(share * len(ROOM)), 3))
    pole = np.linspace((0.72, 0.72, 0), (0.72, 0.72, 1.9), 70)
    scene = parser.parse(np.concatenate([ROOM, noisy(pole), dust]))
    assert free_share(scene, CLEAR) > 0.95
    assert np.sum(KDTree(np.concatenate([ROOM, pole])).query(scene.points)[0] > 0.08) < 0.003 * len(dust)
    assert cells_at(scene, pole[:1]) == OCCUPIED
    assert np.mean(KDTree(scene.points).query(pole)[0] < 0.05) > 0.9


def test_a_plant_and_a_sparse_post_stand_out_from_floating_noise(parser):
    random = np.random.default_rng(2)
    dust, leaves = random.uniform(0, (5, 4, 2.6), (6000, 3)), random.uniform((0.8, 3, 0.2), (1.3, 3.5, 1.0), (170, 3))
    post = noisy(np.linspace((3.02, 3.22, 0.1), (3.02, 3.22, 1.5), 15), 0.006)
    scene = parser.parse(np.concatenate([ROOM, dust, leaves, post]), up="z")
    assert free_share(scene, area(0.9, 3.1, 1.2, 3.4)) < 0.05 and cells_at(scene, post[:1]) == OCCUPIED


def test_sparse_laser_returns_stay(simulator):
    for seed in range(6):
        assert find_dust(simulator.room(seed, "lidar").points.astype(float), 1.0) is None
    far_wall = box((9, 0, 0), (9, 4, 2.6), 15, [0])
    assert find_dust(np.concatenate([ROOM, far_wall, [[2.8, 3, 0.7]]]), 1.0) is None
    dust = np.random.default_rng(1).uniform(0, (5, 4, 2.6), (9000, 3))
    assert not find_dust(np.concatenate([far_wall, ROOM, dust]), 1.0)[: len(far_wall)].any()


def voxels_near(points, voxel, reach):
    centres = np.mgrid[-0.41:5.4:voxel, -0.41:4.4:voxel, -0.41:3:voxel].reshape(3, -1).T
    return centres[KDTree(points[::4]).query(centres, distance_upper_bound=reach)[0] < reach]


def test_a_tsdf_band_without_its_distances_is_withheld_but_thick_voxel_walls_are_not():
    turn = Rotation.random(random_state=0)
    with pytest.raises(NoRoomError, match="`distance_field`"):
        surface(turn.apply(voxels_near(ROOM, 0.05, 0.16)).astype(np.float32))
    assert surface(turn.apply(voxels_near(ROOM, 0.05, 0.09))).voxel == pytest.approx(0.05)
    assert find_lattice(ROOM) == (0, 0)
