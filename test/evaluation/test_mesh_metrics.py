"""Voxel IoU, Chamfer distance, point coverage and light-field distance."""

import numpy as np
import pytest
import trimesh

from pointscene_core.evaluation.metrics.light_field import light_field, light_field_distance
from pointscene_core.evaluation.metrics.solids import VOXEL, Solid, chamfer, coverage, voxel_iou
from pointscene_core.scene import Mesh


def unit(mesh):
    return Mesh(((mesh.vertices - mesh.bounds.mean(0)) / mesh.extents).astype(np.float32), mesh.faces.astype(np.int32))


CUBE, BALL = unit(trimesh.creation.box()), unit(trimesh.creation.icosphere(3))
SEAT = unit(
    trimesh.creation.box(bounds=[[0, 0, 0], [1, 1, 0.2]]) + trimesh.creation.box(bounds=[[0, 0, 0], [0.2, 1, 1]])
)


def solid(mesh, x=0.0, size=(1, 1, 1), yaw=0.0, seed=0):
    return Solid(mesh, np.array([x, 2, 0.5, *size, yaw], float), seed)


def test_voxel_iou_approaches_the_ratio_of_volumes():
    assert voxel_iou(solid(CUBE), solid(CUBE)) == 1
    assert voxel_iou(solid(CUBE), solid(CUBE, 0.5)) == pytest.approx(1 / 3, abs=0.03)
    assert voxel_iou(solid(CUBE), solid(CUBE, 1.2)) == 0
    assert voxel_iou(solid(CUBE, size=(2, 1, 1)), solid(CUBE, size=(1, 2, 1), yaw=np.pi / 2)) == 1
    assert voxel_iou(solid(CUBE, size=(4, 4, 4)), solid(BALL, size=(4, 4, 4))) == pytest.approx(np.pi / 6, abs=0.05)
    assert voxel_iou(solid(SEAT), solid(SEAT, yaw=np.pi)) == pytest.approx(0.2 / 0.52, abs=0.05)


def test_a_sheet_is_one_voxel_thick():
    assert voxel_iou(solid(CUBE, size=(0.001, 1, 1)), solid(CUBE, 0.02, size=(0.001, 1, 1))) == 1


def test_chamfer_distance_between_concentric_balls():
    inner, outer = solid(BALL), solid(BALL, size=(1.4, 1.4, 1.4), seed=1)
    assert chamfer(inner, outer) == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("x", np.linspace(0, 1, 9))
def test_the_limit_never_changes_a_distance_within_it(x):
    first, second = solid(SEAT), solid(SEAT, x, yaw=0.1, seed=1)
    exact, quick = chamfer(first, second), chamfer(first, second, limit=0.1)
    assert quick == exact or (quick == np.inf and exact > 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_coverage_agrees_with_exact_distances(seed):
    rng = np.random.default_rng(seed)
    mesh = Mesh(
        rng.uniform(-0.5, 0.5, (9, 3)).astype(np.float32), np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [1, 1, 7]])
    )
    posed = solid(mesh, size=rng.uniform(0.3, 0.8, 3), yaw=seed)
    points = posed.to_room(rng.uniform(-0.3, 0.3, (1500, 3)))
    triangles = posed.to_room(posed.triangles)
    nearest = [trimesh.triangles.closest_point(np.tile(t[[2, 0, 1]], (1500, 1, 1)), points) for t in triangles]
    expected = (np.linalg.norm(np.array(nearest) - points, axis=-1).min(0) < VOXEL).mean()
    assert 0.02 < expected == coverage(posed, points)


def test_light_field_distance_sees_shape_and_not_pose():
    seat, moved, cube = map(light_field, (solid(SEAT), solid(SEAT, 5, (2, 2, 2), 1.0, seed=1), solid(CUBE)))
    assert light_field_distance(seat, seat) == 0
    assert light_field_distance(seat, moved) < 2500 < light_field_distance(seat, cube)
    assert light_field_distance(seat, cube) == pytest.approx(light_field_distance(cube, seat))
