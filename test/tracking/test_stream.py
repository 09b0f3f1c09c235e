import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from places import SIDES, area, box, cells_at, noisy, with_block, within
from pointscene_core import SceneStream
from pointscene_core.assemble.floor_plan import FREE, OCCUPIED, floor_plan
from pointscene_core.geometry.boxes import object_rows, points_in_boxes
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.tracking.difference import VOXEL, strangers
from pointscene_core.tracking.parts import LINKS, linked
from rearranged import SPOTS, block_parser, changes_of, furnished, id_at, lasting_ids, row_of_rooms

ROOM = furnished()
FLOOR, FLOOR_SPOTS = row_of_rooms()


@pytest.fixture
def stream():
    return SceneStream(block_parser())


def finder(stream):
    return stream.parser.detectors[0]


def trembling(points, seed):
    return noisy(points, seed=seed)[np.random.default_rng(seed).random(len(points)) > 0.03]


def with_passer_by(points, step):
    """Something too tall to be a block, in another place at each step."""
    return np.concatenate([points, box((x := 2.2 + 0.4 * (step % 3), 1.6, 0), (x + 0.3, 1.9, 1.7), 600, SIDES)])


def is_covered(scene, points):
    return points_in_boxes(points, object_rows([*scene.objects, *scene.obstacles]), 0.06).any(0).all()


def in_the_open(scene):
    return [obstacle for obstacle in scene.obstacles if 0.2 < obstacle.center[1] < 3.8]


def seam_in_a_room(stream):
    """The x of the seam between two tiles of `FLOOR` that is nearest to the middle of its seventh room."""
    seams = stream._map.to_level.inverse().apply(np.outer(stream._tiles._grids[0].xs, (1, 0, 0)))[:, 0]
    return min(seams, key=lambda x: abs(x - 32.2))


def assert_whole(scene):
    ids = scene.ids
    assert len(set(ids)) == len(ids)
    for kind, names in LINKS.items():
        assert {n for part in getattr(scene, kind) for name in names for n in linked(getattr(part, name))} <= set(ids)
    assert set(np.unique(scene.instances)) == {0, *(item.id for item in scene.objects)}
    assert len(scene.points) == len(scene.instances) == sum(len(footing.heights) for footing in scene.footings)


@pytest.mark.parametrize("extent", [(2, 2, 8), (300, 200, 3)])
def test_strangers_are_the_points_with_no_other_near(extent):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (4000, 3)) * extent
    others = points + rng.normal(0, VOXEL, points.shape)
    gaps = KDTree(np.floor(others / VOXEL)).query(np.floor(points / VOXEL), p=np.inf)[0]
    np.testing.assert_array_equal(strangers(points, others), gaps > 1)


def test_the_first_scene_is_that_of_a_parse(stream):
    first, parsed = stream.update(FLOOR), stream.parser.parse(FLOOR, up="z")
    assert_whole(first)
    for kind in LINKS:
        assert len(getattr(first, kind)) == len(getattr(parsed, kind))
    assert len(first.rooms) == 8 and sum(opening.passable for opening in first.openings) == 7 and not first.changes
    np.testing.assert_array_equal(first.instances > 0, parsed.instances > 0)
    np.testing.assert_array_equal(floor_plan(first).cells, floor_plan(parsed).cells)


def test_a_trembling_map_is_not_parsed_again_and_nothing_moves(stream):
    first, calls = stream.update(trembling(FLOOR, 0)), finder(stream).calls
    for seed in (1, 2):
        assert_whole(scene := stream.update(trembling(FLOOR, seed)))
        assert lasting_ids(scene) == lasting_ids(first) and not scene.changes
        np.testing.assert_array_equal(object_rows(scene.objects), object_rows(first.objects))
        assert np.count_nonzero(scene.instances) == pytest.approx(np.count_nonzero(first.instances), rel=0.1)
    assert finder(stream).calls == calls


def test_where_no_point_changes_the_networks_doubts_change_nothing(stream):
    first = stream.update(ROOM)
    for step in range(6):
        finder(stream).missed, finder(stream).turn = step % 2 or None, step * np.pi / 2
        finder(stream).say(("chair", "table")[step % 2])
        assert_whole(scene := stream.update(with_passer_by(ROOM, step)))
        assert lasting_ids(scene) == lasting_ids(first) and not scene.changes
        assert {item.label for item in scene.objects} == {"cabinet"}
        np.testing.assert_array_equal(object_rows(scene.objects), object_rows(first.objects))
    assert finder(stream).calls > 6


def test_an_object_that_is_held_back_is_an_obstacle_until_the_evidence_suffices(stream):
    finder(stream).missed = 0
    assert len(stream.update(ROOM).objects) == 4
    finder(stream).missed = None
    scenes = [stream.update(with_passer_by(ROOM, step)) for step in range(7)]
    assert [len(scenes[0].objects), len(scenes[-1].objects)] == [4, 5]
    blocks = ROOM[within(ROOM, (0.3, 0.3, 0.1), (6.2, 3.7, 1))]
    assert all(is_covered(scene, blocks) and not scene.changes for scene in scenes)


def test_an_object_keeps_its_id_and_may_change_its_label_as_more_of_it_is_seen(stream):
    first = stream.update(ROOM[~within(ROOM, (1.1, 0.5, 0.02), (1.6, 1.5, 1))])
    finder(stream).say("chair")
    scene = stream.update(ROOM)
    assert [item.id for item in scene.objects if item.label == "chair"] == [id_at(first, SPOTS[0], 0.3)]
    assert id_at(scene, SPOTS[0], 0.03) and not scene.changes


@pytest.mark.parametrize("seconds", [0.0, np.inf])
def test_new_points_block_the_plan_the_obstacles_and_a_doorway_in_the_first_cloud(stream, seconds):
    first = stream.update(trembling(FLOOR, 0))
    (doorway,) = [o.id for o in first.openings if abs(o.corners[0, 0] - 30) < 0.2 and o.passable]
    poles = [(30.02, 1.82), (30.02, 2.17), (12.02, 2.02), (FLOOR_SPOTS[0][0] + 0.38, 0.82)]
    poles = np.concatenate([np.linspace((x, y, 0.1), (x, y, 0.3), 6) for x, y in poles])  # too few for a parse
    crates = [box((x, 1.72, 0.05), (x + 0.4, 2.12, 0.7), 1500, SIDES) for x in (2.02, 17.02, 37.02)]
    new = np.concatenate([poles, *crates])
    scene = stream.update(np.concatenate([trembling(FLOOR, 1), new]), seconds=seconds)
    assert stream.is_behind == (seconds == 0)
    assert (cells_at(scene, poles) == OCCUPIED).all() and np.mean(cells_at(scene, new) == OCCUPIED) > 0.95
    assert is_covered(scene, new)
    assert [o.id for o in scene.openings if not o.passable] == [doorway]


def test_changes_are_what_has_really_happened(stream):
    first = stream.update(ROOM)
    ids = [id_at(first, spot) for spot in SPOTS]
    assert changes_of(stream.update(furnished(SPOTS[1:]))) == {(ids[0], "vanished")}
    assert changes_of(stream.update(ROOM)) == {(ids[0], "appeared")}
    for spot in ((1.5, 1.0), (3.4, 1.2)):
        scene = stream.update(furnished([spot, *SPOTS[1:]]))
        assert changes_of(scene) == {(ids[0], "moved")} and id_at(scene, spot) == ids[0]
    scene = stream.update(points := furnished([spot, *SPOTS[1:], (0.9, 2.0)]))
    assert changes_of(scene) == {(id_at(scene, (0.9, 2.0)), "appeared")}
    assert not stream.update(points).changes


@pytest.mark.parametrize("with_bin", [False, True])
def test_a_cabinet_that_is_pushed_along_a_corridor_is_no_drift_of_the_map(stream, with_bin):
    def corridor(x, seed):
        points = with_block(box((0, 0, 0), (20, 2.4, 2.6)), (x - 0.4, 0.5, 0), (x + 0.4, 1.9, 1.15))
        return noisy(with_block(points, (8, 0.3, 0), (8.3, 0.6, 0.6)) if with_bin else points, seed=seed)

    cabinet = id_at(stream.update(corridor(10, 0)), (10, 1.2))
    assert changes_of(stream.update(corridor(10.25, 1))) == {(cabinet, "moved")}


def test_what_is_left_out_of_a_map_has_not_vanished_and_keeps_its_id(stream):
    first = stream.update(ROOM)
    part = stream.update(ROOM[ROOM[:, 0] < 4.4])
    assert len(part.objects) == 3 and len(stream.memory().objects) == 5
    again = stream.update(ROOM)
    assert lasting_ids(again) == lasting_ids(first) and not part.changes and not again.changes


def test_a_local_change_is_worked_on_alone_and_gives_the_scene_of_the_whole(stream, monkeypatch):
    from pointscene_core.prepare.level import building

    first, calls, sizes = stream.update(FLOOR, FLOOR / 40), finder(stream).calls, []
    split = building.split_storeys
    monkeypatch.setattr(building, "split_storeys", lambda c, *rest: sizes.append(len(c.points)) or split(c, *rest))
    changed = np.random.default_rng(0).permutation(with_block(FLOOR, (16.6, 1.8, 0), (17.2, 2.2, 0.8)))
    assert_whole(scene := stream.update(changed, changed / 40))
    assert finder(stream).calls == calls + 1 and sum(sizes) < len(FLOOR) / 2
    assert lasting_ids(scene) == lasting_ids(first) | {id_at(scene, (16.9, 2))}
    np.testing.assert_allclose(scene.colors, (scene.points * 255 / 40).clip(0), atol=1.5)
    places, parsed = area(0.11, 0.11, 39.9, 3.9), stream.parser.parse(changed, up="z")
    assert np.mean(cells_at(scene, places) != cells_at(parsed, places)) < 0.01
    assert len(scene.points) == pytest.approx(len(parsed.points), rel=0.002)


def test_a_trembling_building_is_not_levelled_again_but_a_low_plank_blocks_its_plan_at_once(stream, monkeypatch):
    from pointscene_core.prepare.level import building

    first, calls, sizes = stream.update(FLOOR), finder(stream).calls, []
    split = building.split_storeys
    monkeypatch.setattr(building, "split_storeys", lambda c, *rest: sizes.append(len(c.points)) or split(c, *rest))
    scene = stream.update(noisy(FLOOR, 0.002, seed=1))
    assert not sizes and finder(stream).calls == calls and scene.ids == first.ids
    planked, places = with_block(FLOOR, (16.5, 1.8, 0), (17.5, 2.1, 0.05)), area(16.6, 1.9, 17.4, 2.0)
    assert not (cells_at(scene, places) == OCCUPIED).any()
    assert_whole(scene := stream.update(noisy(planked, 0.002, seed=2)))
    assert (cells_at(scene, places) == OCCUPIED).all() and sum(sizes) < len(FLOOR) / 2
    assert not (cells_at(stream.update(noisy(FLOOR, 0.002, seed=3)), places) == OCCUPIED).any()


def test_a_small_hole_in_a_trembling_building_is_not_free(stream):
    voxels, hole = np.unique(np.round(FLOOR, 1), axis=0), area(16.85, 1.95, 16.95, 2.05)
    assert (cells_at(stream.update(noisy(voxels, 0.001)), hole) == FREE).all()
    opened = voxels[~within(voxels, (16.65, 1.75, -1), (17.15, 2.25, 1))]
    assert not (cells_at(stream.update(noisy(opened, 0.001, seed=1)), hole) == FREE).any()


def test_a_building_may_tremble_under_a_robot_that_climbs_nothing_and_may_change_its_colours():
    stream = SceneStream(block_parser(step_height=0.0))
    assert lasting_ids(stream.update(FLOOR)) == lasting_ids(stream.update(noisy(FLOOR, 0.002)))
    stream = SceneStream(block_parser())
    for grey in 0, 200:
        assert (stream.update(FLOOR, np.full(FLOOR.shape, grey, np.uint8)).colors == grey).all()


def test_a_thing_that_is_revealed_slowly_on_a_seam_is_found(stream):
    stream.update(FLOOR)
    x = seam_in_a_room(stream)
    block = box((x - 0.12, 1.9, 0), (x + 0.12, 2.1, 0.8), 1500, SIDES)
    for top in np.arange(0.04, 0.81, 0.04):
        scene = stream.update(np.concatenate([FLOOR, block[block[:, 2] < top]]))
    assert id_at(scene, (x, 2))


def test_a_building_that_creeps_by_less_than_a_tremble_is_followed(stream):
    first = stream.update(FLOOR)
    for step in range(1, 21):
        scene = stream.update(FLOOR + np.array([0.006 * step, 0, 0]))
    assert lasting_ids(scene) == lasting_ids(first)
    assert scene.points[:, 0].max() == pytest.approx(first.points[:, 0].max() + 0.12, abs=0.03)


def test_a_thing_comes_and_goes_wherever_it_stands_beside_a_seam(stream):
    first, costs = stream.update(FLOOR), []
    for x in seam_in_a_room(stream) + np.arange(-0.7, 0.8, 0.2):
        calls = finder(stream).calls
        scene = stream.update(with_block(FLOOR, (x - 0.2, 1.8, 0), (x + 0.2, 2.2, 0.8)))
        assert lasting_ids(scene) == lasting_ids(first) | {id_at(scene, (x, 2))} != lasting_ids(first)
        costs.append(finder(stream).calls - calls)
        while stream.refine():
            pass
        assert lasting_ids(stream.update(FLOOR)) == lasting_ids(first)
    assert costs.count(1) >= 4


def test_a_map_that_grows_room_by_room_ends_as_a_parse_of_it(stream):
    for end in np.arange(4.0, 42, 2.3):
        assert_whole(scene := stream.update(FLOOR[FLOOR[:, 0] < end]))
        assert not scene.changes
    parsed = stream.parser.parse(FLOOR, up="z")
    for kind in ("objects", "rooms", "openings"):
        assert len(getattr(scene, kind)) == len(getattr(parsed, kind)), kind
    assert len(scene.walls) == pytest.approx(len(parsed.walls), abs=2)  # one may span a doorway, or end at it
    assert all(item.room for item in scene.objects)


def test_tiles_near_the_robot_come_first_and_the_rest_follow(stream):
    scene = stream.update(FLOOR, near=(38, 2, 0), seconds=0)
    assert scene.objects and min(item.center[0] for item in scene.objects) > 28
    while stream.is_behind:
        before, scene = scene, stream.refine(near=(38, 2, 0))
        assert {item.id for item in before.objects} <= {item.id for item in scene.objects} and not scene.changes
    assert_whole(scene)
    assert all(id_at(scene, spot) for spot in FLOOR_SPOTS) and len(scene.rooms) == 8 and not in_the_open(scene)


def test_an_idle_stream_refines_once_to_the_answer_of_high_quality(stream):
    points = ROOM.copy()
    first, calls = stream.update(points), finder(stream).calls
    points[:] = 0  # the caller's own
    assert stream.refine(stop=lambda: True) is None
    refined, high = stream.refine(), block_parser(quality="high")
    assert finder(stream).calls == calls + 3 and stream.refine() is None
    assert lasting_ids(refined) == lasting_ids(first)
    for scene in (refined, high.parse(ROOM, up="z")):
        assert len(scene.objects) == 5 and all(id_at(scene, spot, 0.03) for spot in SPOTS)
    assert high.detectors[0].calls == calls + 3


def test_a_changed_minimum_score_applies_without_the_networks(stream):
    finder(stream).say("cabinet", 0.6)
    first, calls = stream.update(ROOM), finder(stream).calls
    stream.parser.min_score = 0.7
    assert not (scene := stream.update(ROOM)).objects and len(scene.obstacles) >= 5
    stream.parser.min_score = 0.5
    assert lasting_ids(stream.update(ROOM)) == lasting_ids(first) and finder(stream).calls == calls


def motion(yaw, x, y, z=0.0, tilt=0.0):
    return Similarity(Rotation.from_euler("zx", [yaw, tilt]).as_matrix(), np.array([x, y, z]))


@pytest.mark.parametrize(
    ("move", "is_carried"),
    [
        (motion(0, 0.04, 0), True),
        (motion(0.004, 0.1, -0.15, 0.1), True),
        (motion(0, 0, 0.05, 0, 0.02), True),
        (motion(0.2, 1.5, -2, 0.1, 0.02), False),
        (motion(0, 5, 0), False),
        (motion(2.5, 40, 7), False),
    ],
)
def test_ids_and_poses_follow_a_loop_closure(stream, move, is_carried):
    first, calls = stream.update(FLOOR), finder(stream).calls
    assert_whole(scene := move_scene(stream.update(move.apply(FLOOR)), move.inverse()))
    assert [id_at(scene, spot, 0.04) for spot in FLOOR_SPOTS] == [id_at(first, spot) for spot in FLOOR_SPOTS]
    assert lasting_ids(scene) == lasting_ids(first) and not scene.changes and not in_the_open(scene)
    assert max(abs(item.center[2] - 0.4) for item in scene.objects) < 0.03
    assert finder(stream).calls == calls or not is_carried


def test_a_loop_closure_may_move_only_a_part_of_the_map(stream):
    far = furnished(SPOTS[1:]) + np.array([20, 0, 0])
    first = stream.update(np.concatenate([ROOM, far]))
    scene = stream.update(np.concatenate([ROOM, far + np.array([0, 2, 0])]))
    assert lasting_ids(scene) == lasting_ids(first) and not scene.changes


def test_rooms_keep_their_ids_when_the_map_gains_a_storey_under_them(stream):
    upper = ROOM + np.array([0, 0, 2.9])
    (room,) = stream.update(upper).rooms
    scene = stream.update(np.concatenate([upper, furnished(SPOTS[:2], 4.5)]))
    assert {(each.id == room.id, each.storey) for each in scene.rooms} == {(True, 1), (False, 0)} and not scene.changes


def test_stamps_that_stall_or_step_back_a_little_keep_the_ids(stream):
    ids = [lasting_ids(stream.update(ROOM, stamp=stamp)) for stamp in (10.0, 10.0, 9.2, 8.5)]
    assert ids[0] == ids[1] == ids[2] and min(ids[3]) > max(ids[0])
