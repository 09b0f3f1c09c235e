import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointscene_core.geometry.boxes import (
    UNIT_CORNERS,
    box_bounds,
    box_corners,
    facing_like,
    object_rows,
    points_in_boxes,
    yaw_quaternions,
)
from pointscene_core.geometry.overlap import box_iou, suppress
from pointscene_core.geometry.pairs import near_pairs, near_pairs_between
from pointscene_core.geometry.similarity import Similarity, move_scene, upright_rotation
from pointscene_core.geometry.walls import wall_crossings, wall_rows, walls_from_rows
from pointscene_core.scene import Mesh, Room, Scene, SceneObject


def random_boxes(count, seed=0):
    return np.random.default_rng(seed).uniform([-1, -1, 0, 0.2, 0.2, 0.2, -4], [1, 1, 1, 2, 2, 2, 4], (count, 7))


def test_iou_agrees_with_polygon_clipping():
    shapely = pytest.importorskip("shapely")
    boxes = random_boxes(40)
    corners = box_corners(boxes)
    plans = shapely.polygons(corners[:, :4, :2])
    heights = np.minimum.outer(corners[:, 4, 2], corners[:, 4, 2]) - np.maximum.outer(*[corners[:, 0, 2]] * 2)
    shared = shapely.area(shapely.intersection(plans[:, None].copy(), plans)) * heights.clip(0)
    volumes = boxes[:, 3:6].prod(1)
    np.testing.assert_allclose(box_iou(boxes, boxes), shared / (volumes[:, None] + volumes - shared), atol=1e-9)


def test_a_box_is_the_same_from_any_side_and_anywhere():
    boxes = random_boxes(50) + np.array([5e5, 4e6, 0, 0, 0, 0, 0])
    yaw = np.random.default_rng(1).uniform(-7, 7, 50)
    turned = facing_like(boxes, yaw)
    assert np.abs(turned[:, 6] - yaw).max() <= np.pi / 4
    np.testing.assert_allclose(box_iou(boxes, turned).diagonal(), 1, atol=1e-9)


def test_flat_touching_and_absent_boxes_overlap_nothing():
    cube = np.array([[0, 0, 0, 1, 1, 1, 0]], np.float32)
    others = np.array([[0, 0, 0, 0, 0, 0, 0], [1, 0, 0, 1, 1, 1, 0], [0, 0, 1, 1, 1, 1, 0]])
    assert not box_iou(cube, others).any()
    assert box_iou(cube, others[:0]).shape == (1, 0)
    assert suppress(others[:0], np.empty(0), np.empty(0), 0.25).shape == (0,)


def test_suppression_removes_exactly_what_a_better_box_of_its_group_covers():
    boxes, rng = random_boxes(80), np.random.default_rng(2)
    scores, groups = rng.random(80), rng.integers(0, 3, 80)
    kept = suppress(boxes, scores, groups, 0.2)
    assert (np.diff(scores[kept]) < 0).all()
    covers = (box_iou(boxes[kept], boxes) > 0.2) & (groups[kept, None] == groups) & (scores[kept, None] > scores)
    assert set(np.flatnonzero(~covers.any(0))) == set(kept)


def test_corners_bound_their_box():
    boxes = random_boxes(10)
    corners = box_corners(boxes)
    np.testing.assert_allclose(box_bounds(boxes), np.hstack([corners.min(1)[:, :2], corners.max(1)[:, :2]]))
    for box, own in zip(boxes, corners, strict=True):
        assert points_in_boxes(own, box[None], 1e-6).all()
        assert not points_in_boxes(own, box[None], -1e-6).any()


@pytest.mark.parametrize("side", [0.05, 2.0])
def test_near_pairs_are_those_of_a_full_comparison(side):
    low = np.random.default_rng(3).random((100, 2))
    bounds = np.hstack([low, low + side])
    overlap = (bounds[:, None, :2] <= bounds[:, 2:]).all(2) & (bounds[:, None, 2:] >= bounds[:, :2]).all(2)
    assert sorted(zip(*near_pairs(bounds), strict=True)) == list(zip(*np.triu(overlap, 1).nonzero(), strict=True))
    between = near_pairs_between(bounds[:30], bounds[30:])
    assert sorted(zip(*between, strict=True)) == list(zip(*overlap[:30, 30:].nonzero(), strict=True))


def test_wall_corners_run_anticlockwise_from_the_bottom_left_seen_from_the_room():
    rows = np.array([[0.0, 0, 4, 0, 0, 2.5]])
    (wall,) = walls_from_rows(rows, np.ones(1))
    np.testing.assert_allclose(wall.normal, [0, 1, 0])
    np.testing.assert_allclose(wall.corners, [[4, 0, 0], [0, 0, 0], [0, 0, 2.5], [4, 0, 2.5]])
    np.testing.assert_allclose(wall_rows([wall]), rows)


def test_walls_cross_unless_parallel():
    on_first, on_second = wall_crossings(np.array([[0.0, 0, 1, 0]]), np.array([[3.0, -2, 3, -1], [0, 1, 5, 1]]))
    np.testing.assert_allclose([on_first, on_second], [[3, np.nan], [2, np.nan]])


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 0, -1), (0, 1, 0), (0.6, 0, 0.8)])
def test_upright_rotation_takes_up_to_z(up):
    np.testing.assert_allclose(upright_rotation(np.array(up, float)) @ up, [0, 0, 1], atol=1e-12)


def test_a_moved_scene_keeps_its_shape_and_comes_back():
    box = random_boxes(1)
    mesh = Mesh(np.eye(3, dtype=np.float32), np.array([[0, 1, 2]], np.int32))
    item = SceneObject(1, "chair", 0.9, box[0, :3], box[0, 3:6], yaw_quaternions(box[:, 6])[0], mesh)
    walls = walls_from_rows(np.array([[0.0, 0, 4, 0, 0, 2.5]]), np.ones(1), 2)
    floor = np.array([[0.0, 0, 0], [4, 0, 0], [0, 3, 0]])
    scene = Scene((item,), walls, (Room(3, 0, floor, floor + np.eye(3)[2], (2,)),), floors=(0.0,), points=floor)
    move = Similarity(Rotation.from_rotvec([1.0, -0.4, 2.0]).as_matrix(), np.array([5e5, 4e6, 30]), 100.0)

    moved = move_scene(scene, move)
    item = moved.objects[0]
    corners = Rotation.from_quat(item.rotation).apply(UNIT_CORNERS * item.size) + item.center
    np.testing.assert_allclose(corners, move.apply(box_corners(box)[0]), atol=1e-6, rtol=0)
    np.testing.assert_allclose(moved.objects[0].mesh.vertices, 100 * mesh.vertices)
    np.testing.assert_allclose(moved.rooms[0].floor @ moved.up, moved.floors[0], atol=1e-6, rtol=0)
    assert moved.metres_per_unit == 0.01
    back = move_scene(moved, move.inverse())
    assert box_iou(object_rows(back.objects), box)[0, 0] == pytest.approx(1)
    np.testing.assert_allclose(wall_rows(back.walls), wall_rows(walls), atol=1e-8)
