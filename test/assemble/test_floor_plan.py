"""Maps that could mislead a robot, through the whole pipeline, with a plain detector in place of the networks."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from places import (
    OPEN_BELOW,
    SIDES,
    TOP,
    BlockFinder,
    area,
    box,
    cells_at,
    free_share,
    noisy,
    saved_cells_at,
    with_block,
    within,
)
from pointscene_core import InputError, SceneParser, SceneStream, read_scene, save_scene
from pointscene_core.assemble.floor_plan import (
    FREE,
    OCCUPIED,
    UNKNOWN,
    floor_plan,
    main_storey,
    robots_storey,
    storey_at,
)


def parser_for(label="cabinet", **robot):
    return SceneParser(device="cpu", detectors=[BlockFinder(label)], **robot)


@pytest.fixture
def parser():
    return parser_for()


def corridor(length, block_height):
    """Its points, the tops of the low blocks along one side, and the clear lane along the other."""
    points, tops = box((0, 0, 0), (length, 2.2, 2.7), 1200), []
    for x in np.arange(1.3, length - 2, 4.1):
        points = with_block(points, (x, 1.3, 0), (x + 0.6, 1.9, block_height))
        tops.append(area(x + 0.06, 1.36, x + 0.55, 1.85))
    return points, np.concatenate(tops), area(0.3, 0.3, length - 0.3, 1.0)


def assert_plan(scene, blocked, clear):
    assert free_share(scene, blocked) == 0
    assert free_share(scene, clear) > 0.97


@pytest.mark.parametrize("height", [0.045, 0.08])
def test_low_blocks_are_in_the_way(parser, height):
    points, tops, lane = corridor(9, height)
    assert_plan(scene := parser.parse(noisy(points), up="z"), tops, lane)
    assert scene.report.least_step == 0.03


@pytest.mark.parametrize("noise", [0.012, 0.025])
def test_noise_raises_the_least_step_and_blocks_nothing(parser, noise):
    points, tops, lane = corridor(9, 7 * noise)
    assert_plan(scene := parser.parse(noisy(points, noise), up="z"), tops, lane)
    assert 3 * noise < scene.report.least_step < 6 * noise


@pytest.mark.parametrize(("noise", "height"), [(0.015, 0.045), (0.015, 0.08), (0.03, 0.12)])
def test_a_sagging_wing_that_was_scanned_worse_hides_no_low_block(parser, noise, height):
    points, tops, _ = corridor(24, height)
    wing = points[:, 0] > 15.5
    points = np.concatenate([noisy(points[~wing]), noisy(points[wing], noise)])
    points[:, 2] -= 0.03 * (points[:, 0] - 15.5).clip(0)
    assert (cells_at(parser.parse(points, up="z"), tops) == OCCUPIED).all()


@pytest.mark.parametrize("kind", ["deck", "rubble"])
def test_a_wide_rough_thing_is_no_noisy_floor(parser, kind):
    rng, points = np.random.default_rng(0), noisy(box((0, 0, 0), (9, 6, 2.6), 1200))
    on_it = within(points, (3, 1.2, -1), (6.5, 4.7, 0.1))
    count = np.count_nonzero(on_it)
    points[on_it, 2] += 0.08 * (rng.random(count) > 0.1) if kind == "deck" else rng.uniform(0.02, 0.1, count)
    assert free_share(parser.parse(points, up="z"), area(3.1, 1.3, 6.4, 4.6)) == 0


@pytest.mark.parametrize("voxel", [0.05, 0.1])
def test_the_terraces_of_voxels_block_nothing(parser, voxel):
    points, tops, lane = corridor(14, 2.2 * voxel)
    points[:, 2] += 0.02 * points[:, 0]
    scene = parser.parse((np.unique(np.floor(points / voxel + 0.3), axis=0) + 0.2) * voxel, up="z")
    assert free_share(scene, tops) < 0.02 and free_share(scene, lane) > 0.97
    assert scene.report.least_step == pytest.approx(2 * voxel)


@pytest.mark.parametrize("up", ["z", "auto"])
@pytest.mark.parametrize(
    "ground",
    [lambda x: -0.5 * (x / 15 - 1) ** 2, lambda x: np.clip(x - 8, 0, 7) / 10, lambda x: 0.08 * np.sin(x / 1.5)],
    ids=["sag", "ramp", "waves"],
)
def test_the_ground_is_followed(parser, ground, up):
    points, tops, lane = corridor(30, 0.1)
    points = with_block(points, (26, 1.2, 0), (27, 1.8, 0.8))
    points[:, 2] += ground(points[:, 0])
    scene = parser.parse(noisy(points), up=up)
    assert_plan(scene, tops, lane)
    (item,) = scene.objects
    assert item.center[2] - item.size[2] / 2 == pytest.approx(ground(26.5), abs=0.05)
    feet = np.concatenate([wall.corners[:2] for wall in scene.walls])
    assert feet[:, 2] == pytest.approx(ground(feet[:, 0]), abs=0.05)


def test_a_stream_follows_the_ground_after_a_loop_closure(parser):
    stream, (points, tops, lane) = SceneStream(parser), corridor(30, 0.08)
    stream.update(noisy(points))
    points[:, 2] += 0.012 * np.maximum(points[:, 0] - 20, 0)
    assert_plan(scene := stream.update(noisy(points)), tops, lane)
    feet = np.concatenate([wall.corners[:2] for wall in scene.walls])
    assert feet[:, 2] == pytest.approx(0.012 * np.maximum(feet[:, 0] - 20, 0), abs=0.03)


def test_a_new_obstacle_blocks_a_stream_at_once(parser):
    stream, (points, _, lane) = SceneStream(parser), corridor(9, 0.1)
    assert free_share(stream.update(noisy(points)), lane) > 0.97
    stick = np.linspace((4.02, 0.62, 0.05), (4.02, 0.62, 0.4), 10)  # too few voxels to parse the tile again
    assert cells_at(stream.update(np.concatenate([noisy(points), stick])), stick[:1]) == OCCUPIED


@pytest.mark.parametrize(
    ("degrees", "max_slope", "drivable"), [(8, 10, True), (8, 5, False), (20, 10, False), (20, 25, True)]
)
def test_slopes_block_by_the_robots_limit(degrees, max_slope, drivable):
    points, _, lane = corridor(20, 0.1)
    points[:, 2] += np.clip(points[:, 0] - 13, 0, 2) * np.tan(np.radians(degrees))
    scene = parser_for(max_slope=max_slope).parse(noisy(points), up="z")
    assert free_share(scene, area(13.4, 0.3, 14.6, 1)) == pytest.approx(float(drivable), abs=0.03)
    assert free_share(scene, lane[np.abs(lane[:, 0] - 14) > 1.5]) > 0.97


@pytest.mark.parametrize("step", [-0.5, -0.07, 0.04, 0.3])
def test_both_levels_of_a_split_floor_are_free_but_not_the_step(parser, step):
    points, tops, lane = corridor(13, 0.1)
    points[:, 2] += step * (points[:, 0] > 8.3)
    scene = parser.parse(noisy(points), up="z")
    assert_plan(scene, tops, lane[np.abs(lane[:, 0] - 8.3) > 0.35])
    for y in np.arange(0.1, 2.1, 0.05):
        assert (cells_at(scene, area(8.1, y, 8.5, y + 0.01)) != FREE).any()


@pytest.mark.parametrize(("low", "high"), [((0, 0, 0), (2.2, 2, 0.3)), ((1.5, 1, 0), (5, 3, 0.15))])
def test_a_bed_or_a_platform_is_no_ground(parser, low, high):
    scene = parser.parse(noisy(with_block(box((0, 0, 0), (6, 4.5, 2.6), 1200), low, high)), up="z")
    assert_plan(scene, area(*low[:2], *high[:2]), area(0.3, 3.4, 5.7, 4.2))


@pytest.mark.parametrize(
    ("side", "height", "noise", "voxel", "max_slope"),
    [(2.4, 0.05, 0.003, 0, 10), (1.2, 0.05, 0.008, 0, 10), (1.2, 0.09, 0.003, 0, 30), (1.2, 0.144, 0, 0.1, 10)],
)
def test_a_broad_low_slab_is_not_smoothed_into_the_floor(side, height, noise, voxel, max_slope):
    points = noisy(with_block(box((0, 0, 0), (7, 6, 2.6), 1200), (2, 2, 0), (2 + side, 2 + side, height)), noise)
    points = (np.unique(np.floor(points / voxel + 0.3), axis=0) + 0.2) * voxel if voxel else points
    scene = parser_for(max_slope=max_slope).parse(points, up="z")
    assert_plan(scene, area(2.1, 2.1, 1.9 + side, 1.9 + side), area(0.3, 0.3, 6.7, 1.5))


def test_floor_that_was_seen_only_around_the_sensor_is_free(parser):
    points = box((0, 0, 0), (10, 8, 2.6))
    scene = parser.parse(noisy(points[(points[:, 2] > 0) | (np.hypot(*(points[:, :2] - (5, 4)).T) < 3)]), up="z")
    assert free_share(scene, area(3.5, 2.5, 6.5, 5.5)) > 0.97


def test_a_wide_bare_storey_is_found_and_a_robot_above_all_has_none(parser):
    lower = box((0, 0, 0), (16, 10, 2.6), 300)
    scene = parser.parse(noisy(np.concatenate([lower, lower + np.array([0, 0, 2.9])])), up="z")
    assert [robots_storey(scene, np.array([5, 5, z])) for z in (0.1, 3.0, 5.9)] == [0, 1, None]


def test_what_hangs_blocks_by_the_robots_height_and_a_step_by_its_wheels():
    points, tops, lane = corridor(9, 0.08)
    points, under = np.concatenate([points, box((3, 0, 1.1), (4, 0.6, 1.1), 1200, TOP)]), area(3.1, 0.2, 3.9, 0.5)
    assert free_share(parser_for().parse(points, up="z"), under) == 0
    scene = parser_for(robot_height=0.4, step_height=0.1).parse(noisy(points), up="z")
    assert free_share(scene, np.concatenate([tops, lane, under])) > 0.97


def test_unseen_floor_is_unknown_and_a_pit_is_occupied(parser):
    points = box((0, 0, 0), (6, 4, 2.6), 1200)
    points = points[~within(points, (1, 1, -1), (2, 2, 0.1))]
    points[within(points, (4, 1, -1), (4.6, 1.6, 0.1)), 2] = -0.6
    scene = parser.parse(noisy(points), up="z")
    assert (cells_at(scene, area(1.1, 1.1, 1.9, 1.9)) == UNKNOWN).all()
    assert (cells_at(scene, area(4.1, 1.1, 4.5, 1.5)) == OCCUPIED).all()


def test_nothing_under_a_table_is_free_though_its_top_was_missed():
    rim = box((2, 1.5, 0.66), (3.6, 2.4, 0.74), 1500, SIDES)
    points, under = np.concatenate([box((0, 0, 0), (6, 4, 2.6), 1200), rim]), area(2.2, 1.7, 3.4, 2.2)
    assert free_share(parser_for("table").parse(points, up="z"), under) == 0
    assert free_share(parser_for("table", robot_height=0.3).parse(points, up="z"), under) > 0.97


@pytest.mark.parametrize("cut", [0.3, 0.42])
def test_without_its_ground_a_map_frees_nothing(parser, cut):
    points = with_block(box((0, 0, 0), (4, 3.5, 2.5), 1200), (0, 0, 0), (2, 1.8, 0.5))
    scene = parser.parse(noisy(points[points[:, 2] > cut]), up="z")
    assert not (floor_plan(scene).cells == FREE).any()
    assert "no floor was seen" in scene.report.caution


@pytest.mark.parametrize("steps", [7, 14])
def test_stairs_going_down_are_a_drop_and_no_storey(parser, steps):
    room, end, bottom = box((0, 0, 0), (4, 3.5, 2.6), 1200), 4 + 0.28 * steps, -0.18 * steps
    treads = [area(4 + 0.28 * k, 1, 4.28 + 0.28 * k, 2, -0.18 * (k + 1)) for k in range(steps)]
    well = box((4, 1, bottom), (end + 1.3, 2, 2.6), 1200, [1, 3, 4])
    well = well[well[:, 2] > (4 - well[:, 0]) * 0.65 - 0.18]
    doorway = within(room, (3.9, 1, 0.01), (4.1, 2, 2))
    scene = parser.parse(
        noisy(np.concatenate([room[~doorway], well, *treads, area(end, 1, end + 1.3, 2, bottom)])), up="z"
    )
    assert_plan(scene, area(4.06, 1.1, end + 1.2, 1.9), area(0.3, 0.3, 3.7, 3.2))
    assert scene.floors == pytest.approx([0], abs=0.02)


def test_racks_are_no_storeys_and_hold_no_beds():
    parts = [box((0, 0, 0), (14, 7, 7.5), 500)]
    for z in (0.14, 2.4, 4.7):
        parts.append(box((2, 3, z), (12, 4.1, z), 700, TOP))
        parts += [box((x, 3.05, z), (x + 1.1, 4.05, z + 0.9), 500, OPEN_BELOW) for x in (2.2, 3.6, 6.4, 7.8, 10.6)]
    parts.append(box((5, 5.2, 0), (7, 6.6, 0.6), 700, OPEN_BELOW))
    scene = parser_for("bed").parse(noisy(np.concatenate(parts)), up="z")
    assert len(scene.floors) == 1 and [item.center[1] > 5 for item in scene.objects] == [True]
    assert free_share(scene, area(2.1, 3.1, 11.9, 4)) == 0 and free_share(scene, area(1, 1, 13, 2.5)) > 0.9


@pytest.mark.parametrize(("units", "scale"), [("m", 1), ("mm", 1000)])
@pytest.mark.parametrize("tilt", [0, 22])
def test_nav2_finds_each_cell_at_the_inputs_x_and_y(parser, tmp_path, tilt, units, scale):
    points, tops, lane = corridor(16, 0.4)
    turn, shift = Rotation.from_euler("zy", (35, tilt), degrees=True), np.array([4e4, -700, 20])
    save_scene(parser.parse((turn.apply(noisy(points)) + shift) * scale, up="z", units=units), tmp_path)
    assert (saved_cells_at(tmp_path / "map.yaml", turn.apply(tops) + shift) == OCCUPIED).all()
    assert np.mean(saved_cells_at(tmp_path / "map.yaml", turn.apply(lane) + shift) == FREE) > 0.97
    assert read_scene(tmp_path / "scene.json").report.least_step == 0.03


def test_a_y_up_scan_is_turned_upright_for_its_map(parser, tmp_path):
    points, tops, lane = corridor(9, 0.4)
    save_scene(parser.parse(noisy(points)[:, [0, 2, 1]] * (1, 1, -1), up="y"), tmp_path)
    assert (saved_cells_at(tmp_path / "map.yaml", tops) == OCCUPIED).all()
    assert np.mean(saved_cells_at(tmp_path / "map.yaml", lane) == FREE) > 0.97


def test_each_storey_has_a_map_and_a_withheld_scene_has_none(parser, tmp_path):
    lower = with_block(box((0, 0, 0), (4, 4, 2.6)), (1, 1, 0), (2, 2, 0.8))
    upper = with_block(box((0, 0, 2.9), (7, 4, 5.5)), (2.5, 2.5, 2.9), (3.5, 3.5, 3.7))
    scene, places = parser.parse(np.concatenate([lower, upper]), up="z"), np.array([[1.5, 1.5, 0], [3, 3, 0]])
    assert (main_storey(scene), storey_at(scene, np.array([1, 1, 0.3])), storey_at(scene, np.array([1, 1, 2.8]))) == (
        1,
        0,
        1,
    )
    save_scene(scene, tmp_path)
    assert saved_cells_at(tmp_path / "map.yaml", places).tolist() == [FREE, OCCUPIED]
    assert saved_cells_at(tmp_path / "map_0.yaml", places).tolist() == [OCCUPIED, FREE]
    save_scene(parser.parse(lower[lower[:, 2] == 0]), tmp_path)
    assert not list(tmp_path.glob("map*"))


def test_impossible_plans_and_robots_are_refused(parser):
    scene = parser.parse(corridor(9, 0.1)[0], up="z")
    assert floor_plan(scene, 1) is None
    for resolution, cause in ((0, "positive"), (1e-5, "too large")):
        with pytest.raises(InputError, match=cause):
            floor_plan(scene, 0, resolution)
    with pytest.raises(InputError, match="`max_slope` must be from 1 to 30"):
        parser_for(max_slope=float("nan"))
