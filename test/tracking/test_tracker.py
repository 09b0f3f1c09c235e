from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.boxes import facing_like, object_rows, yaw_quaternions
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.geometry.walls import wall_rows, walls_from_rows
from pointscene_core.scene import Mesh, Obstacle, Opening, Room, Scene, SceneObject
from pointscene_core.tracking.tracker import BRIDGED_MISSES, Tracker

LABELS = ["chair"] * 5 + ["table", "sofa", "door"]
BOXES = np.array(
    [[1 + 0.55 * k, 1, 0.45, 0.5, 0.5, 0.9, 1.6] for k in range(5)]
    + [[2, 1.6, 0.37, 2.8, 0.9, 0.74, 0], [5, 3.4, 0.4, 0.9, 2, 0.8, -1.6], [0, 3, 1, 0.1, 0.9, 2, 0]]
)
CORNERS = np.array([[0.0, 0], [6.5, 0], [6.5, 4], [0, 4]])
SURVEY = Similarity(Rotation.from_rotvec([-1.4, 0.1, 0.3]).as_matrix(), np.array([5e7, 4e8, 30]), 100.0)


def scene_of(boxes=BOXES, labels=LABELS, rng=None, missed=(), removed=()):
    """A room with ten points in each box. With `rng`, its poses are noisy and its ids shuffled."""
    noise = 0.0 if rng is None else 0.02
    rng = rng or np.random.default_rng(0)
    ids = (rng.permutation(len(boxes) + 1) + 5).tolist()
    points = np.repeat(boxes[:, :3], 10, axis=0)
    instances = np.repeat([0 if k in missed else ids[k] for k in range(len(boxes))], 10).astype(np.int32)
    there = ~np.isin(np.arange(len(points)) // 10, removed)
    boxes, corners = boxes + rng.normal(0, noise, boxes.shape), CORNERS + rng.normal(0, noise / 2, CORNERS.shape)
    objects = []
    for k, (box, turn, label) in enumerate(zip(boxes, yaw_quaternions(boxes[:, 6]), labels, strict=True)):
        mesh = Mesh((box[None, 3:6] / 2).astype(np.float32), np.full((1, 3), len(label), np.int32))
        if k not in (*missed, *removed):
            objects.append(
                SceneObject(ids[k], label, 0.8, box[:3], box[3:6], turn, mesh, 4 if label == "door" else None)
            )
    walls = walls_from_rows(np.column_stack([corners, np.roll(corners, -1, 0), [[0, 2.5]] * 4]), np.ones(4))
    floor = np.insert(corners, 2, 0, axis=1)
    room = Room(ids[-1], 0, floor, floor + np.array([0, 0, 2.5]), (1, 2, 3, 4))
    return Scene(tuple(objects), walls, (room,), floors=(0.0,), points=points[there], instances=instances[there])


def ids_of(scene):
    return [thing.id for thing in (*scene.objects, *scene.walls, *scene.rooms)]


def jump(yaw, x, y, tilt=0.0):
    return Similarity(Rotation.from_euler("zx", [yaw, tilt]).as_matrix(), np.array([x, y, 0.1]))


@pytest.mark.parametrize("frame", [Similarity(), SURVEY])
def test_ids_last_and_every_reference_follows_them(frame):
    tracker, rng = Tracker(), np.random.default_rng(1)
    scenes = [tracker.update(move_scene(scene_of(rng=rng), frame)) for _ in range(6)]
    assert len(set(ids_of(scenes[0]))) == 13
    for scene in scenes:
        assert ids_of(scene) == ids_of(scenes[0])
        np.testing.assert_array_equal(scene.instances, np.repeat(ids_of(scene)[:8], 10))
        assert scene.objects[7].wall == scene.walls[3].id
        assert scene.rooms[0].walls == tuple(wall.id for wall in scene.walls)
        np.testing.assert_allclose(scene.rooms[0].floor, [wall.corners[1] for wall in scene.walls], atol=1e-4, rtol=0)
        for item in scene.objects:
            np.testing.assert_allclose(item.mesh.vertices[0], item.size / 2, rtol=1e-5)
        assert box_iou(object_rows(move_scene(scene, frame.inverse()).objects), BOXES).diagonal()[:7].min() > 0.7


def test_poses_are_steadier_than_the_detections():
    tracker, rng = Tracker(), np.random.default_rng(2)
    raw = [scene_of(rng=rng) for _ in range(30)]
    tracked = [tracker.update(scene) for scene in raw]
    for rows in (lambda scene: object_rows(scene.objects)[:, 3:], lambda scene: wall_rows(scene.walls)[:, :4]):
        before, after = (np.diff([rows(scene) for scene in scenes], axis=0).std() for scenes in (raw, tracked))
        assert after < 0.7 * before


@pytest.mark.parametrize("move", [jump(0, 0.55, 0), jump(0.2, 1.5, -2, 0.02), jump(2.5, 40, 7), jump(0.03, 0.1, 0.1)])
@pytest.mark.parametrize("frame", [Similarity(), SURVEY])
def test_ids_and_poses_follow_a_loop_closure(move, frame):
    tracker, rng = Tracker(), np.random.default_rng(3)
    before = [tracker.update(move_scene(scene_of(rng=rng), frame)) for _ in range(3)][-1]
    jumped = move_scene(move_scene(scene_of(rng=rng), move), frame)
    after = tracker.update(jumped)
    assert ids_of(after) == ids_of(before)
    lag = [np.linalg.norm(a.center - b.center) for a, b in zip(after.objects, jumped.objects, strict=True)]
    assert max(lag) * after.metres_per_unit < 0.08


def test_a_loop_closure_may_move_only_a_part_of_the_map():
    far = BOXES + np.eye(7)[0] * 20
    tracker = Tracker()
    before = tracker.update(scene_of(np.vstack([BOXES, far]), LABELS * 2))
    after = tracker.update(scene_of(np.vstack([BOXES, far + np.eye(7)[1] * 2]), LABELS * 2))
    assert ids_of(after) == ids_of(before)


def test_an_object_keeps_its_id_as_more_of_it_is_seen_and_when_it_is_pushed():
    tracker, boxes = Tracker(), BOXES.copy()
    boxes[6, [0, 4]] = 4.3, 0.6
    boxes[0, 1] -= 0.7
    first, second = tracker.update(scene_of(boxes)), tracker.update(scene_of())
    assert ids_of(first) == ids_of(second)
    np.testing.assert_allclose(object_rows(second.objects), BOXES, atol=0.02)


def test_one_odd_label_or_front_is_outvoted_and_a_lasting_one_wins():
    tracker, boxes = Tracker(), BOXES.copy()
    boxes[6] = facing_like(boxes[6], 0.0)
    odd = scene_of(boxes, [*LABELS[:5], "desk", *LABELS[6:]])
    before = [tracker.update(scene_of()) for _ in range(4)][-1]
    scenes = [tracker.update(odd) for _ in range(4)]
    for scene, label, rows in ((scenes[0], "table", BOXES), (scenes[-1], "desk", boxes)):
        assert ids_of(scene) == ids_of(before)
        assert (scene.objects[5].label, scene.objects[5].mesh.faces[0, 0]) == (label, len(label))
        np.testing.assert_allclose(object_rows(scene.objects), rows, atol=1e-6)


def test_a_brief_miss_is_bridged_and_a_long_one_keeps_the_id():
    tracker = Tracker()
    before = [tracker.update(scene_of()) for _ in range(2)][-1]
    for _ in range(BRIDGED_MISSES):
        scene = tracker.update(replace(scene_of(missed=[6]), walls=scene_of().walls[1:], rooms=()))
        assert sorted(ids_of(scene)) == sorted(ids_of(before)[:-1])
        np.testing.assert_array_equal(scene.instances, before.instances)
    assert before.objects[6].id not in ids_of(tracker.update(scene_of(missed=[6])))
    assert ids_of(tracker.update(scene_of())) == ids_of(before)


def test_an_object_whose_points_are_gone_goes_at_once():
    tracker = Tracker()
    expected = ids_of([tracker.update(scene_of()) for _ in range(3)][-1])
    del expected[2]
    assert ids_of(tracker.update(scene_of(removed=[2]))) == expected


def test_ids_are_not_reused_after_a_reset():
    tracker = Tracker()
    assert ids_of(tracker.update(Scene())) == []
    before = tracker.update(scene_of())
    tracker.reset()
    assert min(ids_of(tracker.update(scene_of()))) > max(ids_of(before))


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


@pytest.mark.acceptance
def test_objects_keep_one_id_over_a_walk_of_fifty_growing_clouds():
    from pointscene_core.data.simulator import Simulator
    from pointscene_core.parser import SceneParser
    from pointscene_core.stream import SceneStream

    simulator, parser = Simulator(split="test"), SceneParser()
    ids = [names for seed in range(6) for names in walk(simulator.room(seed), SceneStream(parser))]
    print(sum(len(names) == 1 for names in ids), "of", len(ids), "objects kept one id")
    assert len(ids) >= 40
    assert np.mean([len(names) == 1 for names in ids]) >= 0.95


def test_openings_obstacles_and_rooms_without_walls_keep_their_ids_and_references():
    tracker, rng, scenes = Tracker(), np.random.default_rng(4), []
    for move in (Similarity(), Similarity(), jump(0.2, 1.5, -2)):
        scene = scene_of(rng=rng)
        room, (chair, *others, door) = scene.rooms[0], scene.objects
        scene = replace(
            scene,
            objects=(replace(chair, room=room.id, on=others[4].id, surfaces=(room.floor,)), *others, door),
            walls=(replace(scene.walls[0], back=3), *scene.walls[1:]),
            rooms=(replace(room, walls=(), kind="office"),),
            openings=(Opening(30, "doorway", 1.0, scene.walls[3].corners, (4,), (room.id,), True, door.id),),
            obstacles=(Obstacle(31, np.array([3, 3, 0.2]), np.full(3, 0.4), np.eye(4)[3], room.id),),
        )
        scenes.append(tracker.update(move_scene(scene, move)))
    for scene in scenes:
        (room,), (opening,), (obstacle,), chair = scene.rooms, scene.openings, scene.obstacles, scene.objects[0]
        assert scene.ids == scenes[0].ids
        assert (chair.room, chair.on, len(chair.surfaces)) == (room.id, scene.objects[5].id, 1)
        assert (opening.walls, opening.rooms, opening.object) == ((scene.walls[3].id,), (room.id,), scene.objects[7].id)
        assert (room.kind, obstacle.room, scene.walls[0].back) == ("office", room.id, scene.walls[2].id)
