"""The pipeline around the networks, with a detector that finds blocks on a floor in their place."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from places import BlockFinder, box
from pointscene_core import InputError, SceneParser, SceneStream
from pointscene_core.cli import main, parse
from pointscene_core.prepare import limits
from pointscene_core.prepare.cloud import RawCloud
from pointscene_core.prepare.level.building import Building
from pointscene_core.prepare.level.frame import find_level
from pointscene_core.prepare.level.judge_up import choose_up
from pointscene_core.prepare.level.storeys import STEEPEST
from pointscene_core.prepare.surface import surface


def hall(length, centres):
    blocks = [box((x - 0.5, y - 0.3, 0), (x + 0.5, y + 0.3, 0.8), 500) for x, y, _ in centres]
    return np.concatenate([box((0, 0, 0), (length, 4, 2.6), 500), *blocks])


CENTRES = np.array([[1.2, 1.0, 0.4], [3.6, 2.9, 0.4]])
ROOM = hall(5, CENTRES)
ROW = np.array([[1.5 + 1.7 * k, 1 + k % 3, 0.4] for k in range(13)])


@pytest.fixture
def parser():
    return SceneParser(device="cpu", detectors=[BlockFinder()])


def assert_at(scene, centres, tolerance=0.03):
    found = np.array([item.center for item in scene.objects])
    assert len(found) == len(centres)
    assert np.linalg.norm(found[:, None] - centres, axis=2).min(0).max() < tolerance


@pytest.mark.parametrize(("units", "scale"), [("m", 1), ("cm", 100), ("mm", 1000)])
def test_the_answer_is_in_the_callers_frame(parser, units, scale):
    turn, shift = Rotation.random(random_state=scale), np.array([1e6, -2e6, 50.0])
    scene = parser.parse((turn.apply(ROOM) + shift) * scale, units=units)
    assert_at(scene, (turn.apply(CENTRES) + shift) * scale, 0.03 * scale)
    assert scene.metres_per_unit == pytest.approx(1 / scale)
    np.testing.assert_allclose(scene.up, turn.apply((0, 0, 1)), atol=0.002)
    for item in scene.objects:
        np.testing.assert_allclose(np.sort(item.size) / scale, (0.6, 0.8, 1.0), atol=0.04)
        own = Rotation.from_quat(item.rotation).inv().apply(scene.points_of(item) - item.center)
        assert len(own) > 500 and (np.abs(own) < item.size / 2 + 0.05 * scale).all()


def test_invalid_points_change_nothing(parser):
    bad = np.array([[np.nan, 0, 0], [0, np.inf, 0], [1e30, 0, 0], [0, 0, -3e38]], np.float32)
    room = ROOM.astype(np.float32)
    assert np.array_equal(parser.parse(np.insert(room, [0, 5, 99, 700], bad, 0)).points, parser.parse(room).points)


def test_strays_and_duplicates_cost_no_tile(parser):
    strays = np.random.default_rng(0).normal(size=(60, 3)) * np.logspace(1.5, 9, 60)[:, None]
    scene = parser.parse(np.concatenate([strays, ROOM, ROOM, np.zeros((20_000, 3))]))
    assert_at(scene, CENTRES)
    assert parser.detectors[0].calls == 1
    assert np.ptp(scene.points, axis=0).max() < 5.1


def test_a_sparse_part_out_of_reach_is_refused_but_a_clump_of_strays_is_not(parser):
    far = np.array([1060, 0, -3])
    with pytest.raises(InputError, match="limit of 1,000 m"):
        parser.parse(np.concatenate([ROOM[::60] + far, *[ROOM] * 20]))
    clump = np.random.default_rng(0).uniform(0, 0.5, (40, 3))
    assert_at(parser.parse(np.concatenate([clump + far, *[ROOM] * 20])), CENTRES)


@pytest.mark.parametrize("shift", [(30, 0, 0), (72, 0, 0), (300, 400, 0)])
def test_far_rooms_are_level_and_whole(parser, shift):
    leaning = Rotation.from_euler("xy", (0.2, 0.3), degrees=True)  # as a scan's normals do
    room, centres = leaning.apply(hall(8, ROW[:4])), leaning.apply(ROW[:4])
    scene = parser.parse(np.concatenate([room, room + shift]), up="z")
    assert_at(scene, np.concatenate([centres, centres + shift]), 0.05)
    assert len(scene.floors) == 1
    assert parser.detectors[0].calls == 2


def test_raw_clouds_tensors_and_alpha_are_accepted(parser):
    rgba = np.tile(np.uint8([9, 8, 7, 255]), (len(ROOM), 1))
    for given in ((RawCloud(ROOM, rgba[:, :3]),), (torch.tensor(ROOM, requires_grad=True), rgba)):
        assert_at(scene := parser.parse(*given), CENTRES)
        assert (scene.colors == (9, 8, 7)).all()


def test_a_wrong_up_is_named_and_a_stream_asks_once():
    parser = SceneParser(device="cpu", detectors=[BlockFinder("chair")])
    room, stream, calls = hall(8, ROW[:4]), SceneStream(parser), []
    for _ in range(2):
        scene = stream.update(room, up="-z")
        assert "z is up, not -z" in scene.report.why_empty and not scene.walls
        calls.append(parser.detectors[0].calls)
    assert calls[0] == calls[1]


def test_colours_follow_their_points(parser):
    scene = parser.parse(ROOM, colors=ROOM / 5)
    np.testing.assert_allclose(scene.colors, scene.points * 51, atol=1.5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"points": np.empty((0, 3))}, "no points"),
        ({"points": np.full((500, 3), np.nan)}, "NaN"),
        ({"points": ROOM[:, :2]}, r"\[N, 3\]"),
        ({"points": "room.ply"}, "array of numbers"),
        ({"points": ROOM, "colors": ROOM[1:]}, "colors must have the shape"),
        ({"points": ROOM, "up": "down"}, "up axis"),
        ({"points": ROOM, "units": "yards"}, "units"),
        ({"points": ROOM * 100}, "`units`"),
        ({"points": ROOM * 1000}, "`units`"),
        ({"points": np.concatenate([ROOM, ROOM[::2] + np.array([3000, 0, 0])])}, "limit of 1,000 m"),
        ({"points": (ROOM + np.array([5e5, 4e6, 0])).astype(np.float32)}, "float32 coordinates"),
        ({"points": np.broadcast_to(ROOM[0], (limits.MAX_POINTS + 1, 3))}, "limit"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(parser, arguments, cause):
    with pytest.raises(InputError, match=cause):
        parser.parse(**arguments)


@pytest.mark.parametrize("up", ["auto", "z"])
@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (ROOM[:1], "single point"),
        (np.ones((5000, 3)), "same place"),
        (ROOM[ROOM[:, 2] == 0], "one flat surface"),
        (ROOM[ROOM[:, 0] == 0], "one flat surface"),
        (np.outer(np.linspace(0, 5, 5000), (1, 2, 0.5)), "no flat surface"),
        (np.random.default_rng(0).uniform(0, 3, (50_000, 3)), "no flat surface"),
        (ROOM / 100, "`units`"),
        (np.concatenate([ROOM[ROOM[:, 2] == 0], ROOM[ROOM[:, 2] == 2.6]]), "saw .* points over 5.0 x"),
    ],
)
def test_an_empty_scene_says_why(parser, points, cause, up):
    scene = parser.parse(points, up=up)
    assert not scene.objects and not scene.walls
    assert re.search(cause, scene.report.why_empty)


@pytest.mark.parametrize("up", ["auto", "z"])
def test_noise_with_chance_planes_in_it_has_no_walls(parser, up):
    scene = parser.parse(np.random.default_rng(0).random((100_000, 3)) * (6, 5, 3), up=up)
    assert not scene.walls and "no floor or walls" in scene.report.why_empty


@pytest.mark.parametrize("order", [("z", "-z"), ("-z", "z")])
def test_the_furniture_settles_a_doubt_about_up(parser, order):
    cloud = surface(hall(8, ROW[:4]))
    first, second = (replace(find_level(cloud.points, up), doubt=5.0 * rank) for rank, up in enumerate(order))
    chosen = choose_up(Building(cloud, first, STEEPEST), [second], parser.networks().judge)
    assert chosen.frame.to_level.rotation[2, 2] > 0.999
    assert parser.detectors[0].calls == 1 + order.index("z")


def test_a_tile_that_was_judged_is_not_parsed_again(parser):
    networks, points = parser.networks(), ROOM.astype(np.float32)
    assert networks.judge(points)["cabinet"] == pytest.approx(2 * 0.9**4)
    assert len(networks.view(points.copy(), 0)[0].boxes) == 2 and parser.detectors[0].calls == 1


@pytest.mark.parametrize(
    ("points", "up", "doubt"),
    [
        (box((0, 0, 0), (9, 8, 8), 200), "z", "check `units`"),
        (box((0, 0, 0), (5, 2.6, 4)), "y", "which way is up"),
        (box((0, 0, 0), (5, 4, 2.6), faces=(0, 1, 2)), "z", "neither a room"),
        (ROOM, "z", "^$"),
    ],
)
def test_what_no_furniture_confirms_is_in_the_report(parser, points, up, doubt):
    assert re.search(doubt, parser.parse(points, up=up).report.caution)


def test_a_tsdf_gives_the_scene_of_its_surface(parser):
    voxels = np.indices((110, 90, 62)).reshape(3, -1).T * 0.05 - 0.237

    def outside(centre, size):
        return (np.abs(voxels - centre) - np.divide(size, 2)).max(1)

    distances = np.min([-outside((2.5, 2, 1.3), (5, 4, 2.6)), *(outside(c, (1, 0.6, 0.8)) for c in CENTRES)], axis=0)
    assert_at(parser.parse(voxels, distances=distances.clip(-0.2, 0.2)), CENTRES)


def test_a_building_has_each_object_once(parser):
    steps, long = [], hall(24, ROW)
    scene = parser.parse(
        np.concatenate([long, long + np.array([0, 0, 2.9])]), progress=lambda *step: steps.append(step)
    )
    assert_at(scene, np.concatenate([ROW, ROW + np.array([0, 0, 2.9])]))
    assert scene.floors == pytest.approx((0, 2.9), abs=0.01)
    assert steps == [(done, 8) for done in range(9)]
    assert sorted(np.unique(scene.instances)[1:]) == sorted(item.id for item in scene.objects)
    assert all(np.abs(scene.points_of(item) - item.center).max() < 0.6 for item in scene.objects)


def test_level_points_get_an_instance_each(parser):
    scene = parser.parse_level(ROOM.astype(np.float32))
    assert_at(scene, CENTRES)
    assert np.array_equal(scene.points, ROOM.astype(np.float32))
    assert all(np.abs(scene.points_of(item) - item.center).max() < 0.6 for item in scene.objects)


def test_a_full_gpu_costs_one_cloud(parser):
    stream = SceneStream(parser)
    parser.detectors[0].failure = torch.cuda.OutOfMemoryError("CUDA out of memory")
    with pytest.raises(InputError, match="too little free memory"):
        stream.update(ROOM)
    assert_at(stream.update(ROOM), CENTRES)


def test_settings_are_checked(tmp_path):
    other = BlockFinder()
    other.classes = ("pallet",)
    for settings, cause in [
        ({"detectors": [BlockFinder(), other]}, "classes differ"),
        ({"min_score": float("nan")}, "from 0 to 1"),
        ({"model": "votenet"}, "unknown model"),
        ({"weights": tmp_path}, "pq.safetensors does not exist"),
    ]:
        with pytest.raises(InputError, match=cause):
            SceneParser(**settings)


def ids_by_place(scene):
    return [item.id for item in sorted(scene.objects, key=lambda item: item.center[0])]


def test_a_stream_parses_only_what_changed(parser):
    stream, finder, full = SceneStream(parser), parser.detectors[0], hall(24, ROW)
    first = stream.update(full[full[:, 0] < 19.4])
    assert finder.calls == 3
    shuffled = stream.update(np.random.default_rng(0).permutation(full[full[:, 0] < 19.4]))
    assert finder.calls == 3
    assert ids_by_place(shuffled) == ids_by_place(first)
    assert all(np.abs(shuffled.points_of(item) - item.center).max() < 0.6 for item in shuffled.objects)
    grown = stream.update(full)
    assert finder.calls == 5
    assert_at(grown, ROW)
    assert ids_by_place(grown)[: len(first.objects)] == ids_by_place(first)
    assert_at(stream.update(hall(24, ROW[1:])), ROW[1:])
    assert finder.calls == 6


def test_a_stream_follows_a_jump_of_the_map(parser):
    stream, turn = SceneStream(parser), Rotation.from_euler("zx", (8, 3), degrees=True)
    before = stream.update(hall(12, ROW[:6]))
    after = stream.update(turn.apply(hall(12, ROW[:6])) + np.array([0.3, 0, 0.2]))
    assert_at(after, turn.apply(ROW[:6]) + np.array([0.3, 0, 0.2]), 0.05)
    assert ids_by_place(after) == ids_by_place(before)


def test_a_stream_starts_afresh_when_time_runs_backwards(parser):
    stream = SceneStream(parser)
    first = ids_by_place(stream.update(ROOM, stamp=10.0))
    assert stream.update(ROOM[:1], stamp=10.5).report.why_empty
    assert ids_by_place(stream.update(ROOM, stamp=11.0)) == first
    assert not set(ids_by_place(stream.update(ROOM, stamp=2.0))) & set(first)


def test_the_command_goes_on_after_a_broken_file_and_keeps_stems_apart(parser, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parse, "load_parser", lambda args: parser)
    (tmp_path / "broken.ply").write_text("ply\nformat")
    np.save(tmp_path / "room.npy", ROOM[:, [0, 2, 1]] * (1, -1, 1))
    np.savetxt(tmp_path / "Room.xyz", hall(5, CENTRES[:1])[:, [0, 2, 1]] * (1, -1, 1), "%.3f")
    inputs = [str(tmp_path / name) for name in ("broken.ply", "room.npy", "missing.pcd", "Room.xyz")]
    assert main.main(["parse", *inputs, "--up", "-y", "--out", str(tmp_path / "out")]) == 1
    printed = capsys.readouterr()
    assert [line.split(": ")[1] for line in printed.err.splitlines()] == inputs[::2]
    assert "2 objects" in printed.out and "up is -y" in printed.out
    found = {
        path.parent.name: len(json.loads(path.read_text())["objects"]) for path in tmp_path.glob("out/*/scene.json")
    }
    assert found == {"room": 2, "Room_2": 1}


def test_open3d_clouds_are_accepted(parser):
    open3d = pytest.importorskip("open3d", reason="Open3D is optional", exc_type=ImportError)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(ROOM)).paint_uniform_color((1, 0, 0))
    for given in (cloud, open3d.t.geometry.PointCloud.from_legacy(cloud)):
        assert_at(scene := parser.parse(given), CENTRES)
        assert (scene.colors == (255, 0, 0)).all()
