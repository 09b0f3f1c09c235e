"""Voxelising, clipping and the choice of convexes."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull, HalfspaceIntersection

from pointscene_core.errors import InputError
from pointscene_core.models.shape.clipping import clip_convexes
from pointscene_core.models.shape.config import PRESETS
from pointscene_core.models.shape.meshing import MAX_TRIANGLES, ConvexMesher, unit_box
from pointscene_core.models.shape.voxels import encoder_grids, training_cells, voxelize
from pointscene_core.scene import Mesh, Shape

CUBE = unit_box()


def box_planes(low, high):
    return np.block([[np.eye(3), -np.array(high)[:, None]], [-np.eye(3), np.array(low)[:, None]]])


def box_mesh(*boxes):
    vertices = [(CUBE.vertices + 0.5) * np.subtract(high, low) + low for low, high in boxes]
    return Mesh(np.concatenate(vertices), np.concatenate([CUBE.faces + 8 * k for k in range(len(boxes))]))


def mesh_of(*convexes):
    owners = np.repeat(np.arange(len(convexes)), [len(planes) for planes in convexes])
    return ConvexMesher(owners == np.arange(len(convexes))[:, None])(np.concatenate(convexes))


def clipped(planes):
    vertices, triangles, offsets = clip_convexes(planes, np.arange(len(planes)), np.array([0, len(planes)]))
    return trimesh.Trimesh(vertices[: offsets[1, 0]], triangles[: offsets[1, 1]], process=False)


def random_planes(rng, count, near, far):
    normals = rng.normal(size=(count, 3))
    return np.c_[normals / np.linalg.norm(normals, axis=1, keepdims=True), -rng.uniform(near, far, count)]


@pytest.mark.parametrize("degenerate", [False, True])
def test_clipping_agrees_with_qhull(degenerate):
    rng = np.random.default_rng(0)
    for _ in range(100):
        planes = random_planes(rng, rng.integers(1, 60), 0.1, 0.7)
        if degenerate:  # repeated planes, and planes through vertices and edges
            planes = np.c_[rng.integers(-1, 2, (len(planes), 3)), -0.25 * rng.integers(1, 4, len(planes))]
            planes = planes[planes[:, :3].any(1)]
        corners = HalfspaceIntersection(np.r_[planes, box_planes([-0.5] * 3, [0.5] * 3)], np.zeros(3)).intersections
        mesh = clipped(planes)
        assert mesh.is_watertight and mesh.is_winding_consistent
        assert mesh.volume == pytest.approx(ConvexHull(corners, qhull_options="QJ").volume, abs=1e-6)


TOP = (-0.5, -0.5, 0.4), (0.5, 0.5, 0.5)
STEM = (-0.03, -0.03, -0.5), (0.03, 0.03, 0.4)


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(((0.1, 0.1, 0.1), (0.0, 0.3, 0.3)), id="empty"),
        pytest.param(((-0.2, -0.2, 0.395), (0.2, 0.2, 0.48)), id="covered"),
        pytest.param(TOP, id="repeated"),
        pytest.param(((0.3, 0.3, -0.1), (0.4, 0.4, 0.0)), id="crumb"),
        pytest.param(((0.3, -0.5, -0.5), (0.303, 0.5, 0.4)), id="sliver"),
    ],
)
def test_useless_convexes_are_dropped(extra):
    mesh = mesh_of(*(box_planes(*box) for box in (extra, TOP, STEM)))
    assert sorted(ConvexHull(convex).volume for convex in mesh.convexes) == pytest.approx(
        [0.06**2 * 0.9, 0.1], rel=1e-4
    )


def test_a_small_attached_part_stays():
    knob = (0.3, 0.3, 0.3), (0.4, 0.4, 0.4)
    assert len(mesh_of(*(box_planes(*box) for box in (knob, TOP, STEM))).convexes) == 3


def test_only_hidden_faces_are_left_out():
    assert len(mesh_of(box_planes(*TOP), box_planes(*STEM)).faces) == 22
    flush = box_planes((-0.5, -0.5, -0.5), (0.2, 0.5, 0.5)), box_planes((-0.2, -0.5, -0.5), (0.5, 0.5, 0.5))
    assert len(mesh_of(*flush).faces) == 20
    rng = np.random.default_rng(2)
    convexes = [random_planes(rng, 20, 0.15, 0.2) for _ in range(12)]
    for planes in convexes:
        planes[:, 3] -= planes[:, :3] @ rng.uniform(-0.2, 0.2, 3)
    mesh = mesh_of(*convexes)
    hulls = [ConvexHull(convex) for convex in mesh.convexes]
    assert len(mesh.faces) < 0.85 * sum(len(hull.simplices) for hull in hulls)
    skin = np.concatenate([hull.points[hull.simplices].mean(1) for hull in hulls])
    depths = np.min([(skin @ hull.equations[:, :3].T + hull.equations[:, 3]).max(1) for hull in hulls], 0)
    _, gaps, _ = trimesh.proximity.closest_point_naive(trimesh.Trimesh(mesh.vertices, mesh.faces), skin[depths > -1e-5])
    assert gaps.max() < 0.01


def test_nothing_left_gives_the_box():
    np.testing.assert_array_equal(mesh_of(box_planes([0.1] * 3, [0.0] * 3)).vertices, CUBE.vertices)


def test_many_convexes_stay_within_the_budget_and_fill_the_box():
    rng = np.random.default_rng(1)
    convexes = [random_planes(rng, 40, 0.15, 0.16) for _ in range(60)]
    for planes in convexes:
        planes[:, 3] -= planes[:, :3] @ rng.uniform(-0.2, 0.2, 3)
    mesh = mesh_of(*convexes)
    assert MAX_TRIANGLES - 200 < sum(2 * len(convex) - 4 for convex in mesh.convexes) <= MAX_TRIANGLES
    np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], [[-0.5] * 3, [0.5] * 3], atol=1e-6)


def test_a_sphere_is_solid():
    sphere = trimesh.creation.icosphere(3, 0.5)
    solid = voxelize(Mesh(np.array(sphere.vertices), np.array(sphere.faces)))
    radius = np.linalg.norm((np.indices(solid.shape) + 0.5) / 64 - 0.5, axis=0)
    assert solid[radius < 0.49].all() and not solid[radius > 0.515].any()


def test_a_box_without_an_underside_is_solid_and_one_without_a_lid_is_hollow():
    heights = CUBE.vertices[CUBE.faces][..., 2].mean(1)
    assert voxelize(Mesh(CUBE.vertices, CUBE.faces[heights > -0.5])).all()
    assert not voxelize(Mesh(CUBE.vertices, CUBE.faces[heights < 0.5]))[1:-1, 1:-1, 1:].any()


def test_a_leg_thinner_than_a_voxel_survives_and_draws_samples():
    table = Shape("table", "table", box_mesh(TOP, ((0.301, 0.301, -0.5), (0.303, 0.303, 0.4))))
    solid = voxelize(table.mesh)
    assert solid[51, 51].all() and solid[..., :57].sum() == 57
    cells = training_cells([table], PRESETS["compact"])[1][0]
    assert (solid.ravel()[cells] & (cells % 64 < 57)).mean() > 4 * 57 / solid.size


def test_the_papers_samples_are_half_inside():
    table = Shape("table", "table", box_mesh(TOP, STEM))
    cells = training_cells([table], PRESETS["paper"])[1][0]
    assert voxelize(table.mesh).ravel()[cells].mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("scale", [100.0, np.nan])
def test_a_shape_outside_the_box_is_refused(scale):
    with pytest.raises(InputError, match="wardrobe-7"):
        encoder_grids([Shape("wardrobe-7", "cabinet", Mesh(CUBE.vertices * scale, CUBE.faces))], PRESETS["compact"])
