"""The shipped weights through the whole pipeline, on simulated rooms that every clone can make."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from places import OPEN_BELOW, TOP, box, noisy
from pointscene_core import InputError, SceneParser, SceneStream
from pointscene_core.assemble.floor_plan import FREE, floor_plan
from pointscene_core.data.sample import write_sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.evaluation.evaluator import LOWEST_SCORE, evaluate
from pointscene_core.options import MIN_SCORE


@pytest.fixture(scope="module")
def parser():
    return SceneParser()


@pytest.fixture(scope="module")
def rooms(parser, simulator, furnished_seeds):
    """Points and their plain scenes."""
    clouds = [simulator.room(seed, "headset").points.astype(float) for seed in furnished_seeds]
    return [(points, parser.parse(points, up="z")) for points in clouds]


def agreement(scene, other, factor=1.0):
    """Object F1 by label and centre, where `other` is `factor` times as large."""
    close = [
        [a.label == b.label and np.linalg.norm(a.center - b.center / factor) < 0.3 for b in other.objects]
        for a in scene.objects
    ]
    close = np.array(close).reshape(len(scene.objects), -1)
    return 200 * close[linear_sum_assignment(close, maximize=True)].sum() / sum(close.shape)


def test_accuracy_on_held_out_rooms(tmp_path):
    simulator = Simulator(split="test")
    for seed in range(24):
        write_sample(replace(simulator.room(seed), shapes=None), tmp_path)
    scores = evaluate(SceneParser(min_score=LOWEST_SCORE), tmp_path, MIN_SCORE)
    # Measured: 86.5, 75.9, 85.5 and 84.2. One object of a rare class moves a mean over classes by almost two points.
    assert scores["mAP"]["box@0.25"] > 83
    assert scores["mAP"]["mask@0.5"] > 72
    assert scores["at_min_score"]["F1"] > 83
    assert scores["layout_F1"]["walls_strict"] > 76


@pytest.mark.parametrize("up", ["z", "auto"])
@pytest.mark.parametrize(("factor", "remedy"), [(0.5, "auto"), (2.0, "auto"), (1 / 0.3048, "to ft")])
def test_a_wrong_scale_is_withheld_with_its_remedy(parser, rooms, factor, remedy, up):
    scene = parser.parse(rooms[0][0] * factor, up=up)
    assert not scene.objects and not scene.walls and floor_plan(scene) is None
    assert "`units`" in scene.report.why_empty and remedy in scene.report.why_empty


@pytest.mark.parametrize(("units", "metres"), [("ft", 0.3048), ("in", 0.0254), (1.7, 1.7), ("0.002", 0.002)])
def test_named_units_and_factors_give_the_same_scene(parser, rooms, units, metres):
    points, plain = rooms[0]
    scene = parser.parse(points / metres, up="z", units=units)
    assert scene.metres_per_unit == pytest.approx(metres) and agreement(plain, scene, 1 / metres) > 90


@pytest.mark.parametrize(("room", "factor"), [(0, 0.037), (1, 41.0)])
def test_a_scan_without_true_scale_is_measured_by_its_furniture(parser, rooms, room, factor):
    points, plain = rooms[room]
    scene = parser.parse(points * factor, units="auto")
    assert scene.metres_per_unit * factor == pytest.approx(1, abs=0.2)
    assert agreement(plain, scene, factor) > 70 and "judged by the furniture" in scene.report.caution


def test_auto_units_need_furniture_and_a_single_cloud(parser):
    bare = box((0, 0, 0), (5, 4, 2.6))
    assert "no furniture from which to judge" in parser.parse(bare, units="auto").report.why_empty
    with pytest.raises(InputError, match="fixed scale"):
        SceneStream(parser).update(bare, units="auto")


def test_tiles_that_are_parsed_side_by_side_get_what_they_get_alone(parser, rooms):
    tiles = [scene.points.astype(np.float32) for _, scene in rooms]
    together = [found for turn in parser.networks().in_turns(tiles) for found in turn]
    for points, found in zip(tiles, together, strict=True):
        for ours, alone in zip(found, parser.networks().view(points, 0), strict=True):
            np.testing.assert_allclose(ours.boxes[:3], alone.boxes[:3], atol=0.02)


def test_a_wrong_up_is_named(parser, rooms):
    for points, _ in rooms:
        assert "z is up, not -z" in parser.parse(points, up="-z").report.why_empty


def test_objects_are_found_without_the_ground_and_nothing_is_freed(parser, rooms):
    for points, plain in rooms:
        scene = parser.parse(points[points[:, 2] > 0.3], up="z")
        assert agreement(plain, scene) > 65 and not (floor_plan(scene).cells == FREE).any()
        assert scene.floors[0] == pytest.approx(0, abs=0.2)


def test_floating_noise_costs_no_objects(parser, rooms):
    points, plain = rooms[0]
    dust = np.random.default_rng(0).uniform(points.min(0), points.max(0), (len(points) // 10, 3))
    assert agreement(plain, parser.parse(np.concatenate([points, dust]))) > 85


def test_a_bent_floor_changes_no_object(parser, rooms):
    points, plain = rooms[1]
    bowl = 0.018 * ((points - points.mean(0))[:, :2] ** 2).sum(1)
    assert agreement(plain, parser.parse(points + np.outer(bowl, (0, 0, 1)))) > 85


@pytest.mark.parametrize("facade", [False, True])
def test_outdoors_is_withheld(parser, facade):
    parts = [box((0, 0, 0), (16, 9, 0), 400, TOP), *[box((0, 0, 0), (16, 9, 9), 300, [1, 4])] * facade]
    for x in (1, 6, 11):
        parts += [
            box((x, 3, 0.2), (x + 4.2, 4.8, 0.9), 600, OPEN_BELOW),
            box((x + 1, 3.1, 0.9), (x + 3, 4.7, 1.45), 600, OPEN_BELOW),
        ]
    scene = parser.parse(noisy(np.concatenate(parts)))
    assert not scene.objects and "outdoors" in scene.report.why_empty


def test_ordinary_maps_are_given_however_bare_or_unfinished(parser, rooms):
    clouds = [box((0, 0, 0), (11, 8, 1.2), 500, range(5)), box((0, 0, 0), (7, 6, 4.5), 500)]
    clouds += [box((0, 0, 0), (12, 10, 1.8), 300, range(3)), box((0, 0, 0), (16, 15, 13), 150)]
    for points, _ in rooms:
        clouds += [points[points[:, 2] < 1.2], points[points[:, 0] < np.median(points[:, 0])]]
    for points in clouds:
        scene = parser.parse(points, up="z")
        assert scene.floors and "units" not in scene.report.why_empty and "outdoors" not in scene.report.why_empty
