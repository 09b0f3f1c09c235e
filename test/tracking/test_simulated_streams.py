"""Streams with the shipped weights, on simulated rooms that training never saw."""

from collections import Counter, defaultdict
from itertools import count, islice

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flicker import agreement, assert_steady, flicker
from places import area
from pointscene_core import SceneParser, SceneStream
from pointscene_core.data.simulator import Simulator
from pointscene_core.geometry.boxes import object_rows, points_in_boxes, turn_about_z
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.similarity import Similarity, move_scene

pytestmark = pytest.mark.acceptance


def jump(yaw, x, y):
    return Similarity(Rotation.from_euler("z", yaw).as_matrix(), np.array([x, y, 0.1]))


def without(points, item):
    """`points` once an object has been carried off, which bares the floor."""
    (box,) = object_rows([item])
    bottom = box[2] - box[5] / 2
    floor = turn_about_z(area(*-box[3:5] / 2, *box[3:5] / 2, bottom), box[6]) + np.append(box[:2], 0)
    return np.concatenate(
        [points[~points_in_boxes(points, box[None], 0.06)[0] | (points[:, 2] < bottom + 0.03)], floor]
    )


def test_hand_held_maps_that_tremble_are_steady_and_follow_a_change():
    simulator, parser, rng = Simulator(split="test"), SceneParser(), np.random.default_rng(0)
    rooms = (simulator.room(seed, "handheld") for seed in count() if not simulator.stage(seed).plan.is_tile)
    counts, agreements, delays = Counter(), [], []
    for room in islice((room.points for room in rooms if len(room.boxes) >= 6), 10):
        stream = SceneStream(parser)

        def update(points, stream=stream):
            return stream.update((points + rng.normal(0, 0.003, points.shape))[rng.random(len(points)) > 0.03])

        for share in (40, 60, 80):
            update(room[room[:, 0] < np.percentile(room[:, 0], share)])
        scenes, fresh = [update(room) for _ in range(15)][4:], parser.parse(room, up="z")
        counts.update(flicker(scenes))
        agreements.append(agreement(fresh.objects, scenes[-1].objects))
        if seat := next((item for item in fresh.objects if item.label in ("chair", "sofa")), None):
            for points, is_there in ((without(room, seat), False), (room, True)):
                found = (agreement([seat], update(points).objects) > 0 for _ in range(8))
                delays.append(next((n for n, is_found in enumerate(found, 1) if is_found == is_there), 9))
    print("agreement with a parse:", np.mean(agreements), np.round(agreements), "clouds to vanish and return:", delays)
    assert_steady(counts)
    assert np.mean(agreements) >= 90 and max(delays[::2]) <= 2 and max(delays[1::2]) <= 3


def walk(sample, stream):
    """Feed `stream` 50 growing clouds of a room, with a loop closure. Returns the ids that each true object had."""
    center, reach = sample.points[:, :2].mean(0), np.ptp(sample.points[:, :2], axis=0) / 3
    seen, ids = np.zeros(len(sample.points), bool), defaultdict(set)
    for step, angle in enumerate(np.linspace(0, 2 * np.pi, 50)):
        seen |= np.linalg.norm(sample.points[:, :2] - center - reach * [np.cos(angle), np.sin(angle)], axis=1) < 2.5
        move = jump(0.1, 0.8, -0.5) if step >= 35 else Similarity()
        scene = move_scene(stream.update(move.apply(sample.points[seen]), stamp=float(step)), move.inverse())
        overlaps = box_iou(sample.boxes, object_rows(scene.objects))
        for row in np.flatnonzero(overlaps.max(1, initial=0) > 0.25):
            if overlaps[:, best := overlaps[row].argmax()].argmax() == row:
                ids[row].add(scene.objects[best].id)
    return list(ids.values())


def test_objects_keep_one_id_over_a_walk_of_fifty_growing_clouds():

    simulator, parser = Simulator(split="test"), SceneParser()
    ids = [names for seed in range(6) for names in walk(simulator.room(seed), SceneStream(parser))]
    print(sum(len(names) == 1 for names in ids), "of", len(ids), "objects kept one id")
    assert len(ids) >= 40
    assert np.mean([len(names) == 1 for names in ids]) >= 0.95
