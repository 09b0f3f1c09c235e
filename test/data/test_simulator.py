from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pointscene_core.cli.main import main
from pointscene_core.data.furniture.dice import Dice
from pointscene_core.data.sample import read_sample, sample_paths
from pointscene_core.data.shapes import read_shapes
from pointscene_core.data.simulator import Simulator
from pointscene_core.data.simulator.dataset import write_rooms
from pointscene_core.data.simulator.labelling import MOST_OBJECTS, MOST_WALLS, label
from pointscene_core.data.simulator.plan import Plan, Pose, Room, draw_plan
from pointscene_core.data.simulator.render import Cameras, back_project, render
from pointscene_core.data.simulator.sensors import STYLES
from pointscene_core.data.simulator.stage import FIRST_ITEM, SHELL, Stage, Thing, cuboid, quad
from pointscene_core.data.simulator.surface import extract
from pointscene_core.data.simulator.volume import close_room, fuse
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.geometry.triangles import sample_points
from pointscene_core.scene import LABELS, ROOM_KINDS

# At the origin, 1 m up, looking along +x.
CAMERA = Cameras(np.array([[0.0, 0.0, 1.0]]), np.array([[[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]]), 96, 96, 60.0, 8.0)


@pytest.fixture(scope="module")
def simulator():
    return Simulator(split="test")


@pytest.fixture(scope="module")
def rooms(simulator):
    return [simulator.room(seed, style) for seed, style in enumerate(list(STYLES) * 3)]


def box_before_wall():
    """Owner 0 is a wall at x = 3 and a floor that passes under the camera; owner 2 is a box whose face is at x = 2."""
    shell = [quad((3, -9, 0), (3, 9, 0), (3, 9, 9), (3, -9, 9)), quad((-5, -9, 0), (3, -9, 0), (3, 9, 0), (-5, 9, 0))]
    triangles = np.concatenate([*shell, cuboid(Pose(2.3, 0, 0), 0.5, (0.6, 1.0, 1.0))])
    return render(triangles, np.array([0, 4, 4, 16]), CAMERA)


def test_depth_images_show_only_the_nearest_surface():
    frames = box_before_wall()
    points, owners = back_project(frames, CAMERA)
    assert len(points) == 96 * 96
    assert (owners == 2).sum() == 30 * 30
    assert points[owners == 2, 0] == pytest.approx(2, abs=1e-4)
    x, y, z = points[owners == 0].T
    assert np.minimum(abs(x - 3), abs(z)).max() < 1e-4
    assert not ((abs(y) < 0.74) & (abs(z - 1) < 0.74)).any()
    assert frames.cosine[0, 48, 48] == pytest.approx(1, abs=1e-3)


def test_fusion_recovers_the_surface_and_closing_makes_a_hollow_shell():
    volume = fuse(box_before_wall(), CAMERA, np.array([[-0.21, -2.21, -0.21], [3.3, 2.2, 2.7]]), 0.04, 0.1, 1.0)

    def depths_behind_the_box():
        x, y, z = sample_points(extract(volume)[0], 2000, np.random.default_rng(0))[0].T
        return x[(abs(y) < 0.3) & (abs(z - 1) < 0.3) & (x > 1)]

    assert depths_behind_the_box() == pytest.approx(2, abs=0.005)
    room = Room("office", [(0, -2), (3, -2), (3, 2), (0, 2)])
    close_room(volume, Plan([room], 2.5, 0.1, room.bounds, False), 0.02)
    assert set(depths_behind_the_box().round(1).astype(str)) == {"2.0", "2.1", "3.0"}


def test_points_are_spread_evenly_over_triangles():
    points, rows = sample_points(quad((0, 0, 1), (4, 0, 1), (4, 1, 1), (0, 1, 1)), 5000, np.random.default_rng(0))
    assert np.bincount(rows) == pytest.approx([10000, 10000], abs=1)
    assert np.histogram(points[:, 0], 4, (0, 4))[0] == pytest.approx([5000] * 4, rel=0.05)


def test_every_wall_has_its_room_and_no_other_on_its_left():
    for seed in range(300):
        plan = draw_plan(Dice(str(seed)))
        assert plan.rooms
        for room in plan.rooms:
            for middle in (side.at(side.length / 2) for side in room.sides):
                assert [other for other in plan.rooms if other.contains(*middle.moved(0.01)[:2])] == [room]
                assert not any(other.contains(*middle.moved(-0.01)[:2]) for other in plan.rooms)


def test_a_seed_gives_one_room(simulator):
    first, other, again = simulator.room(5), simulator.room(6), simulator.room(5)
    for name in ("points", "boxes", "labels", "instances", "walls", "shapes"):
        np.testing.assert_array_equal(getattr(first, name), getattr(again, name))
    assert len(first.points) != len(other.points)


def test_objects_hold_their_points_and_name_their_shapes(simulator, rooms):
    assert sum(len(room.boxes) for room in rooms) > 5 * len(rooms)
    for room in rooms:
        assert room.points.dtype == np.float32
        assert np.isfinite(room.points).all()
        assert len(room.boxes) <= MOST_OBJECTS
        for row, (box, index, shape) in enumerate(zip(room.boxes, room.labels, room.shapes, strict=True)):
            own = turn_about_z(room.points[room.instances == row] - box[:3], -box[6])
            assert len(own) >= 12
            assert (abs(own) < box[3:6] / 2 + 0.11).all()
            assert shape == -1 or simulator.shapes[shape].label == LABELS[index]


def test_labelled_walls_have_points_on_them(rooms):
    assert sum(len(room.walls) for room in rooms) > 3 * len(rooms)
    for room in rooms:
        assert len(room.walls) <= MOST_WALLS
        for x0, y0, x1, y1, bottom, top in room.walls:
            along, out, z = turn_about_z(room.points - (x0, y0, 0), -np.arctan2(y1 - y0, x1 - x0)).T
            beside = (along > 0) & (along < np.hypot(x1 - x0, y1 - y0)) & (z > bottom + 0.1) & (z < top - 0.1)
            assert (beside & (abs(out) < 0.08)).sum() >= 3


def test_every_class_is_common(simulator):
    present = [{item.label for item in simulator.stage(seed).items} for seed in range(150)]
    assert min(sum(name in labels for labels in present) for name in LABELS) >= 5


def bare_room(simulator):
    """An empty room of 6 x 5 m with walls of no depth, and points 3 cm apart on its first wall, y = 0."""
    room = Room("office", [(0, 0), (6, 0), (6, 5), (0, 5)])
    stage = Stage(Plan([room], 2.6, 0.1, room.bounds, False), simulator._pieces, Dice("bare"), False)
    x, z = np.mgrid[0:6:0.03, 0:2.6:0.03].reshape(2, -1)
    return stage, np.c_[x, 0 * x, z].astype(np.float32)


def labels_of(stage, points, is_item):
    return label("bare", stage, points, np.where(is_item, FIRST_ITEM, SHELL), defaultdict(int))


@pytest.mark.parametrize(("relief", "noise", "count"), [(0.025, 0.003, 1), (0.004, 0.003, 0), (0.012, 0.015, 0)])
def test_a_picture_has_a_label_only_if_it_stands_out_of_its_wall(simulator, relief, noise, count):
    stage, points = bare_room(simulator)
    stage.add(Thing(stage.draw("picture").piece, relief, 1.0, 0.8), Pose(3, relief / 2, np.pi / 2), 1.1)
    on_picture = (abs(points[:, 0] - 3) < 0.5) & (abs(points[:, 2] - 1.5) < 0.4)
    points[:, 1] = relief * on_picture + np.random.default_rng(0).normal(0, noise, len(points))
    assert len(labels_of(stage, points, on_picture).boxes) == count


@pytest.mark.parametrize(("reach", "x", "width", "shape"), [(6.0, 3.0, 4.0, 0), (2.5, 1.75, 1.5, -1)])
def test_shelves_end_where_the_map_ends(simulator, reach, x, width, shape):
    stage, points = bare_room(simulator)
    stage.add(Thing(stage.draw("library_wall").piece, 0.3, 4.0, 2.0), Pose(3, 0.15, np.pi / 2))
    points = points[points[:, 0] < reach]
    on_shelves = (abs(points[:, 0] - 3) < 2) & (points[:, 2] < 2)
    points[on_shelves, 1] = 0.3
    room = labels_of(stage, points, on_shelves)
    assert room.boxes[0, :6] == pytest.approx([x, 0.15, 1.0, 0.3, width, 2.0], abs=0.04)
    assert room.shapes.tolist() == [shape]


def test_merged_items_share_one_tight_box(simulator):
    stage, _ = bare_room(simulator)
    unit = Thing(stage.draw("bookshelf").piece, 0.3, 0.8, 2.0)
    first = stage.add(unit, Pose(3, 2, 0.7))
    stage.merge(first, stage.beside(first, unit, 1, 0.0))
    assert stage.items == [first]
    assert first.box == pytest.approx((*Pose(3, 2, 0.7).moved(0, 0.4)[:2], 1.0, 0.3, 1.6, 2.0, 0.7), abs=1e-4)
    assert not first.has_shape


def test_clean_points_are_of_the_same_room(simulator):
    distances, _ = cKDTree(simulator.clean_points(3, 0.04)).query(simulator.room(3, "headset").points)
    assert np.median(distances) < 0.04


def test_the_command_resumes_and_refuses_to_mix_libraries(simulator, tmp_path, capsys):
    command = ["simulate", "--out", str(tmp_path), "--seed", "4", "--split", "test"]
    assert main([*command, "--rooms", "1", "--workers", "1"]) == 0
    assert main([*command, "--rooms", "3", "--workers", "2"]) == 0
    assert "made 2 rooms" in capsys.readouterr().out
    assert len(read_shapes(tmp_path)) == len(simulator.shapes)
    for seed, path in zip((4, 5, 6), sample_paths(tmp_path), strict=True):
        np.testing.assert_array_equal(read_sample(path).points, simulator.room(seed).points)
    assert main([*command, "--split", "train"]) == 1
    assert "another catalog or split" in capsys.readouterr().err


@pytest.mark.parametrize("words", [["--out", "rooms", "--rooms", "0"], ["--write-pack", "pack"]])
def test_bad_options_get_one_line(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", *words]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_of_two_splits_begun_at_once_in_one_folder_one_is_refused(tmp_path):
    simulators = [Simulator(split=split) for split in ("train", "test")]
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(write_rooms, simulator, tmp_path, [], 1) for simulator in simulators]
    (error,) = [run.exception() for run in runs if run.exception()]
    assert "another catalog or split" in str(error)


@pytest.mark.acceptance
@pytest.mark.parametrize("hard", [False, True])
def test_many_seeds_give_usable_rooms(hard):
    simulator = Simulator(hard=hard)
    for room in map(simulator.room, range(300)):
        assert len(room.points) >= 1000
        assert all(np.isfinite(array).all() for array in (room.points, room.boxes, room.walls))
        assert (room.boxes[:, 3:6] > 0).all()


def test_doorways_lead_to_every_room_of_a_flat():
    simulator = Simulator(flats=True)
    for seed in range(6):
        flat = simulator.room(seed, "robot")
        inner = flat.opening_rooms[(flat.opening_rooms >= 0).all(1)]
        assert set(inner.ravel()) == set(range(len(flat.room_kinds)))
        assert len(inner) == len(flat.room_kinds) - 1 >= 2
        assert {"bathroom", "bedroom", "living_room"} <= {ROOM_KINDS[kind] for kind in flat.room_kinds}


def test_tops_are_those_of_supports_and_lie_within_their_boxes(rooms):
    tops, boxes, labels = (np.concatenate([getattr(r, name) for r in rooms]) for name in ("tops", "boxes", "labels"))
    assert {LABELS[label] for label in labels[tops > 0]} == {"table", "desk", "counter", "cabinet"}
    under_top = (boxes[:, 2] + boxes[:, 5] / 2 - tops)[tops > 0]
    assert under_top.min() > -0.002
    assert np.median(under_top) < 0.002
