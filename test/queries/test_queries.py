from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from flat import BEDROOM, BIN, CHAIR, DISPLAY, DOORWAY, FRAMES, KITCHEN, TABLE, flat, thing
from pointscene_core import InputError, approach_poses, read_scene, route, save_scene
from pointscene_core.assemble.floor_plan import FREE, floor_plan
from pointscene_core.geometry.similarity import move_scene
from pointscene_core.queries.approach import REACH
from pointscene_core.scene import Opening, Room, Scene


@pytest.fixture(scope="module")
def scene():
    return flat()


def clearances(plan, places):
    """The metres from each of `places` [n, 2] on a plan to the nearest edge of a cell that is not free."""
    middles = (np.argwhere(plan.cells != FREE)[:, ::-1] + 0.5) * plan.resolution + plan.corner[:2]
    gaps = (np.abs(middles - place) - plan.resolution / 2 for place in places)
    return np.array([np.linalg.norm(gap.clip(0), axis=1).min() for gap in gaps])


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(("target", "radius"), [(TABLE, 0.3), (BIN, 0.5), (DISPLAY, 0.17)])
def test_poses_are_free_on_the_ground_and_face_the_object(scene, frame, target, radius):
    moved = move_scene(scene, FRAMES[frame])
    plan, poses = floor_plan(moved), approach_poses(moved, target, radius)
    positions = np.array([pose.position for pose in poses])
    assert len(poses) > 2
    assert clearances(plan, (positions @ plan.turn.T)[:, :2] * moved.metres_per_unit).min() >= radius
    level = FRAMES[frame].inverse().apply(positions)
    assert level[:, 2] == pytest.approx(0, abs=1e-4)
    for place, pose in zip(level, poses, strict=True):
        axes = FRAMES[frame].rotation.T @ Rotation.from_quat(pose.rotation).as_matrix()
        towards = (scene.objects[target - 1].center - place) * (1, 1, 0)
        assert pytest.approx(np.array([towards / np.linalg.norm(towards), [0, 0, 1]]), abs=1e-6) == axes[:, [0, 2]].T


@pytest.mark.parametrize("radius", [0.6, 0.8, 0.9, 1.0])
def test_a_pose_is_found_exactly_where_a_search_of_every_cell_finds_one(scene, radius):
    places = np.mgrid[0.025:4:0.025, 0.025:4:0.025].reshape(2, -1).T
    places = places[(places.min(1) > radius) & (places.max(1) < 4 - radius + 0.2)]
    gaps = np.linalg.norm((np.abs(places - 2) - (0.6, 0.4)).clip(0), axis=1) - radius
    exists = (clearances(floor_plan(scene), places[(gaps > -0.05) & (gaps <= REACH)]) > radius + 1e-6).any()
    assert bool(approach_poses(scene, TABLE, radius)) == exists == (radius < 0.9)


def test_no_pose_is_behind_a_wall(scene):
    assert all(pose.position[0] > 4.2 for pose in approach_poses(scene, BIN, 0.1))
    sunk_into_the_wall = thing(5, "picture", (4.02, 3, 1.5), (0.03, 0.6, 0.5), yaw=np.pi)
    poses = approach_poses(replace(scene, objects=(sunk_into_the_wall,)), 5)
    assert poses and all(pose.position[0] < 4 for pose in poses)


def test_a_door_is_approached_from_both_rooms(scene):
    door = thing(5, "door", (4.05, 3, 1), (0.1, 0.9, 2), wall=12)
    assert {pose.position[0] > 4.1 for pose in approach_poses(replace(scene, objects=(door,)), 5)} == {True, False}


def test_the_best_pose_is_close_before_the_front_and_not_across_a_chair(scene):
    cabinet = thing(5, "cabinet", (6, 3, 0.5), (0.5, 1.0, 1.0), yaw=np.pi)
    best = approach_poses(replace(scene, objects=(cabinet,)), 5)[0]
    assert best.position == pytest.approx([5.25, 3, 0], abs=0.03) and best.gap == pytest.approx(0.2, abs=0.03)
    assert approach_poses(scene, TABLE)[0].position[1] > 1.8


def test_a_box_that_was_added_by_hand_is_in_the_way(scene):
    added = replace(scene, objects=(*scene.objects, thing(5, "sofa", (2, 3.2, 0.4), (3.6, 1.2, 0.8))))
    assert max(pose.position[1] for pose in approach_poses(scene, TABLE)) > 2.6
    assert max(pose.position[1] for pose in approach_poses(added, TABLE)) < 2.3


def test_an_upper_storey_is_used_for_what_is_on_it(scene):
    upstairs = thing(5, "picture", (0.02, 2, 4.9), (0.03, 0.6, 0.5))
    points, instances = np.vstack([scene.points, scene.points + np.array([0, 0, 3])]), np.tile(scene.instances, 2)
    house = replace(scene, points=points, instances=instances, footings=scene.footings * 2, floors=(0.0, 3.0))
    house = replace(house, objects=(*scene.objects, upstairs))
    assert {round(pose.position[2], 3) for pose in approach_poses(house, 5)} == {3}
    assert {round(pose.position[2], 3) for pose in approach_poses(house, CHAIR)} == {0}


def test_a_saved_folder_answers_alike(scene, tmp_path):
    save_scene(scene, tmp_path)
    read = read_scene(tmp_path)
    assert approach_poses(read, TABLE)[0].position == pytest.approx(approach_poses(scene, TABLE)[0].position)
    assert route(read, BEDROOM, KITCHEN) == [DOORWAY]


def test_an_object_far_from_any_floor_has_no_pose(scene):
    assert approach_poses(replace(scene, objects=(thing(5, "sofa", (50, -30, 0.4), (1, 1, 0.8)),)), 5) == []


def test_questions_that_have_no_answer_are_refused(scene):
    with pytest.raises(InputError, match="no object 21"):
        approach_poses(scene, KITCHEN)
    with pytest.raises(InputError, match="no room 1"):
        route(scene, KITCHEN, TABLE)
    with pytest.raises(InputError, match="no floor plan"):
        approach_poses(replace(scene, footings=()), TABLE)
    for radius in (-1, np.nan, 30):
        with pytest.raises(InputError, match="radius"):
            approach_poses(scene, TABLE, radius)


def test_a_route_is_the_shortest_way_through_passable_doorways():
    def spot(x, y):
        return np.tile([float(x), y, 0], (4, 1))

    rooms = tuple(Room(id, 0, spot(4 * id, 0), spot(4 * id, 0), ()) for id in (1, 2, 3, 4))
    openings = (
        Opening(11, "doorway", 1, spot(8, 30), (), (1, 3), True),  # one doorway, but a long way round
        Opening(12, "doorway", 1, spot(6, 0), (), (2, 1), True),
        Opening(13, "doorway", 1, spot(10, 0), (), (2, 3), True),
        Opening(14, "doorway", 1, spot(14, 0), (), (3, 4), False),
        Opening(15, "window", 1, spot(14, 1), (), (3, 4), True),
        Opening(16, "doorway", 1, spot(2, 0), (), (1,), True),
    )
    scene = Scene(rooms=rooms, openings=openings)
    assert [route(scene, *ends) for ends in ((1, 3), (3, 1), (2, 2), (1, 4))] == [[12, 13], [13, 12], [], None]
    assert route(replace(scene, openings=openings[:2]), 2, 3) == [12, 11]
