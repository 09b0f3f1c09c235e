"""Training, storing and using the shape model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from pointscene_core.errors import InputError
from pointscene_core.models.shape.config import PRESETS
from pointscene_core.models.shape.meshing import MAX_TRIANGLES, unit_box
from pointscene_core.models.shape.model import ShapeModel
from pointscene_core.models.shape.network import ShapeNetwork
from pointscene_core.models.shape.trees import LearnedTree
from pointscene_core.models.shape.voxels import voxelize
from pointscene_core.scene import Mesh, Shape
from pointscene_core.training.shape_batches import VoxelLibrary
from pointscene_core.training.shape_task import ShapeTask

CLASSES = ("bed", "table", "sofa")
COMPACT = replace(PRESETS["compact"], samples=512)
SMALL_PAPER = replace(
    PRESETS["paper"], planes=64, convexes=8, encoder_channels=(2, 4, 4, 4), decoder_widths=(32,), samples=256
)


def shape(label, *parts):
    boxes = [trimesh.creation.box(bounds=part) if isinstance(part, list) else part for part in parts]
    mesh = trimesh.util.concatenate(boxes)
    return Shape(label, label, Mesh(np.array(mesh.vertices, np.float32), np.array(mesh.faces, np.int32)))


LEGS = [[[x, y, -0.5], [x + 0.06, y + 0.06, 0.4]] for x in (-0.47, 0.41) for y in (-0.47, 0.41)]
SQUARE = shape("table", [[-0.5, -0.5, 0.4], [0.5, 0.5, 0.5]], *LEGS)
DISC = trimesh.creation.cylinder(0.5, segment=[[0, 0, 0.4], [0, 0, 0.5]])
ROUND = shape("table", DISC, [[-0.06, -0.06, -0.5], [0.06, 0.06, 0.4]])
BACK = [[-0.5, -0.5, -0.5], [-0.3, 0.5, 0.5]]
STRAIGHT = shape("sofa", BACK, [[-0.5, -0.5, -0.5], [0.5, 0.5, 0.0]])
CORNER = shape("sofa", BACK, [[-0.5, -0.5, -0.5], [0.05, 0.5, 0.0]], [[-0.5, 0.11, -0.5], [0.5, 0.5, 0.0]])
SHAPES = [SQUARE, STRAIGHT, ROUND, CORNER]


def new_task(config, seed=0, batch=4):
    torch.manual_seed(seed)
    return ShapeTask(config, [*SHAPES, replace(ROUND, label="clutter")], CLASSES, batch, "cpu", SHAPES)


def train(task, steps):
    optimiser = torch.optim.AdamW(task.network.parameters(), betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 1e-3 * min((step + 1) / 20, 1 - step / steps)
        task.prepare(step / steps)
        optimiser.zero_grad()
        sum(task.losses().values()).backward()
        optimiser.step()


@pytest.fixture(scope="module", params=[COMPACT, SMALL_PAPER], ids=["compact", "paper"])
def saved(request, tmp_path_factory):
    task, folder = new_task(request.param), tmp_path_factory.mktemp("weights")
    task.save(folder)
    return task, folder, ShapeModel.load(folder, "cpu")


def test_preset_sizes():
    with torch.device("meta"):
        compact, paper = ShapeNetwork(PRESETS["compact"], 19), ShapeNetwork(PRESETS["paper"], 8)
    assert sum(p.numel() for p in compact.parameters()) <= 4_000_000
    linear = [tuple(layer.weight.shape) for layer in paper.decoder if isinstance(layer, torch.nn.Linear)]
    assert linear == [(512, 136), (1024, 512), (2048, 1024), (4 * 4096, 2048)]
    assert paper.encoder[0].in_channels == 12 and paper.encoder[-1].weight.shape == (256, 256 * 4**3)


@pytest.mark.parametrize("progress", [0.0, 0.6, 1.0])
def test_every_phase_trains_both_halves_under_autocast(saved, progress):
    task = saved[0]
    task.prepare(progress)
    with torch.autocast("cpu", torch.bfloat16):
        losses = task.losses()
    assert all(loss.dtype == torch.float32 and loss.isfinite() for loss in losses.values())
    for gradient in torch.autograd.grad(losses["occupancy"], [task.vae.encoder[0].weight, task.vae.decoder[0].weight]):
        assert gradient.isfinite().all() and gradient.any()


def test_the_learned_trees_phases():
    tree = LearnedTree(replace(SMALL_PAPER, planes=2, convexes=2))
    tree.selection.data, tree.union.data = torch.tensor([[2.0, 0.0], [0.0, 0.5]]), torch.tensor([0.5, 0.25])
    planes = torch.tensor([[[1.0, 0, 0, 0], [0, 1.0, 0, 0]]])
    points, inside = torch.tensor([[[0.004, 0.002, 0], [0.2, 0.4, 0]]]), torch.tensor([[1.0, 0.0]])
    first, second, third = (
        {name: loss.item() for name, loss in tree.losses(planes, points, inside, torch.tensor(progress)).items()}
        for progress in (0.1, 0.6, 0.95)
    )
    assert first == pytest.approx({"occupancy": (0.25425**2 + 0.5**2) / 2, "tree": 2.25, "overlap": 0})
    assert second == pytest.approx({"occupancy": (0.002 + 0.8) / 2, "tree": 0, "overlap": 0})
    assert third == pytest.approx({**second, "overlap": -0.006 / 4})


def test_drawn_points_agree_with_their_grids_mirrored_or_not():
    torch.manual_seed(0)
    library = VoxelLibrary(SHAPES, CLASSES, replace(COMPACT, grid=64), "cpu")
    grids, labels, points, inside = library.draw(torch.zeros(64, dtype=torch.bool))
    x, y, z = ((points + 0.5) * 64).long().clamp(max=63).unbind(-1)
    assert (grids[torch.arange(64)[:, None], x, y, z] / 255 == inside).float().mean() > 0.999
    assert {tuple(grid[60, [4, 59], 5].tolist()) for grid in grids[labels == 2]} == {(0, 255), (255, 0), (255, 255)}


def test_the_typical_shape_is_the_common_one():
    library = VoxelLibrary([ROUND, SQUARE, SQUARE], CLASSES, COMPACT, "cpu")
    assert (library.draw(torch.ones(8, dtype=torch.bool))[0] == library.grids[1]).all()


def test_encoding(saved):
    model = saved[2]
    assert model.classes == ("table", "sofa")
    flipped = replace(CORNER, mesh=Mesh(CORNER.mesh.vertices * [1, -1, 1], CORNER.mesh.faces))
    codes = model.encode([CORNER, replace(CORNER, label="bed"), flipped])
    assert codes.shape == (3, 2 * model.latent) and np.isnan(codes[1]).all()
    assert not np.array_equal(codes[0], codes[2])
    np.testing.assert_allclose(model.encode([CORNER], mirrored=True)[0], codes[2], atol=1e-4)
    assert model.encode([]).shape == (0, 2 * model.latent)


def test_any_code_gives_an_outward_mesh_that_fills_the_box(saved):
    model = saved[2]
    codes = np.random.default_rng(0).normal(size=(12, model.latent)) * np.logspace(-2, 6, 12)[:, None]
    for mesh in model.meshes(codes, ["table", "sofa"] * 6):
        assert mesh.vertices.dtype == np.float32 and mesh.faces.dtype == np.int32 and len(mesh.faces) <= MAX_TRIANGLES
        np.testing.assert_allclose([mesh.vertices.min(0), mesh.vertices.max(0)], [[-0.5] * 3, [0.5] * 3], atol=1e-6)
        surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
        assert surface.is_winding_consistent and surface.volume > 0
        assert {*map(tuple, mesh.vertices)} <= {*map(tuple, np.concatenate(mesh.convexes))}


def test_unusable_codes_give_the_box(saved):
    model = saved[2]
    codes = np.full((3, model.latent), [[0.0], [np.nan], [np.inf]])
    for mesh in model.meshes(codes, ["bed", "table", "table"]):
        np.testing.assert_array_equal(mesh.vertices, unit_box().vertices)
    assert model.meshes(codes[:0], []) == []


def test_the_fingerprint_follows_the_weights(saved, tmp_path):
    task, folder, model = saved
    new_task(task.config, seed=1).save(tmp_path)
    assert ShapeModel.load(folder, "cpu").fingerprint == model.fingerprint
    assert ShapeModel.load(tmp_path, "cpu").fingerprint != model.fingerprint


def test_a_data_set_without_shapes_is_refused():
    with pytest.raises(InputError, match="no shapes"):
        ShapeTask(COMPACT, SHAPES, ("bed",), 4, "cpu")


@pytest.mark.acceptance
def test_a_few_shapes_are_learnt(tmp_path):
    task = new_task(COMPACT, batch=8)
    train(task, 800)
    assert task.validate()["iou"] > 80
    task.save(tmp_path)
    model = ShapeModel.load(tmp_path, "cpu")
    codes = np.concatenate([model.encode(SHAPES), model.encode([CORNER], mirrored=True)])[:, : model.latent]
    meshes = model.meshes(codes, [s.label for s in (*SHAPES, CORNER)])
    square, straight, disc, left, right = (voxelize(mesh) for mesh in meshes)
    corners = np.ix_([3, 60], [3, 60])
    assert square[corners].all() and not square[32, 32, :50].any()
    assert disc[32, 32].all() and disc[[2, 61, 32, 32], [32, 32, 2, 61], 61].all() and not disc[corners].any()
    assert [sofa[56, [8, 55], 16].tolist() for sofa in (straight, left, right)] == [[1, 1], [0, 1], [1, 0]]


def test_a_shape_gets_the_same_mesh_in_any_company(saved):
    _, _, model = saved
    codes = np.random.default_rng(0).normal(size=(70, model.latent)).astype(np.float32)
    labels = [(*model.classes, "unknown")[k % (len(model.classes) + 1)] for k in range(70)]
    together = model.meshes(codes, labels)
    for k in (0, 1, 2, 3, 63, 64, 69):
        (alone,) = model.meshes(codes[k : k + 1], labels[k : k + 1])
        assert np.array_equal(together[k].faces, alone.faces)
        np.testing.assert_allclose(together[k].vertices, alone.vertices, atol=1e-3)
