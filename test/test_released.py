"""What release 0.1.0 wrote opens whole, and means what it meant. released/write_0_1_0.py made the files."""

import json
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch

from pointscene_core import SceneParser, read_scene
from pointscene_core.data.furniture.pack import read_pack
from pointscene_core.data.sample import read_sample, sample_paths
from pointscene_core.data.shapes import read_shapes
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.models.pq.detector import PQDetector
from pointscene_core.models.shape.model import ShapeModel
from pointscene_core.models.weights import read_weights
from pointscene_core.training.checkpoint import read_checkpoint, resume
from pointscene_core.training.optimiser import Stepper
from pointscene_core.training.recipe import read_recipe
from pointscene_core.training.run import make_task, run_training

CPU = torch.device("cpu")
STEPS = 150  # at which the runs ended
presets = pytest.mark.parametrize("preset", ["paper", "compact"])


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def points():
    return read_sample(Path("data/full.room")).points


def expected(name):
    return json.loads(Path("expected", f"{name}.json").read_text())


def assert_holds(value, then, tolerance=1e-6):
    """All that was there then is in `value`, which may have gained fields since."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(value[key], then[key], tolerance)
    elif isinstance(then, list) and any(isinstance(item, dict | str) for item in then):
        for pair in zip(value, then, strict=True):
            assert_holds(*pair, tolerance)
    elif then is None or isinstance(then, str):
        assert value == then
    else:
        np.testing.assert_allclose(np.ravel(value), np.ravel(then), atol=tolerance, rtol=0)


def test_a_scene_file():
    scene = read_scene("scene.json")
    assert scene.objects and scene.walls and scene.rooms
    assert_holds(asdict(scene), expected("scene"))


def test_a_data_set():
    samples, shapes = map(read_sample, sample_paths(Path("data"))), read_shapes(Path("data"))
    assert_holds({"samples": map(asdict, samples), "shapes": map(asdict, shapes)}, expected("data"))


def test_a_furniture_pack():
    assert_holds(map(asdict, read_pack(Path("furniture.pack"))), expected("furniture"))


@presets
def test_pq_weights_find_the_same(preset, points):
    found = PQDetector(Path(preset), CPU, "reference").detect(points)
    assert len(found.boxes) and len(found.walls)
    assert_holds(asdict(found), expected(f"{preset}_pq"), 1e-3)


@presets
def test_doctr_weights_give_the_same_queries(preset, points):
    found, then = DoctrDetector(Path(preset), CPU, "reference").detect_raw(points), expected(f"{preset}_doctr_queries")
    scores = np.array(then["chances"]) * np.array(then["ious"])[:, None]
    rows = np.abs(found.boxes[:, None] - then["boxes"]).sum(-1).argmin(0)
    assert sorted(rows) == list(range(len(found.boxes)))
    assert_holds(found.class_scores[rows], scores, 1e-3)
    kept = np.abs(found.boxes[rows] - then["boxes"]).max(1) < 1e-3
    assert kept.mean() > 0.8, "all but the few that their masks refined"


def test_compact_doctr_weights_find_the_same(points):
    found, then = DoctrDetector(Path("compact"), CPU, "reference").detect(points), expected("compact_doctr")
    assert len(set(found.owners)) > 2 and np.mean(found.owners == then.pop("owners")) > 0.995
    assert_holds(asdict(found), then, 1e-3)


@presets
def test_shape_weights_give_the_same_codes_and_meshes(preset):
    model, shapes = ShapeModel.load(Path(preset), CPU), read_shapes(Path("data"))
    codes = model.encode(shapes)
    meshes = model.meshes(codes[:, : model.latent], [shape.label for shape in shapes])
    middles = [mesh.vertices.mean(0) for mesh in meshes]
    assert_holds({"codes": codes, "middles": middles}, expected(f"{preset}_shape"), 1e-3)


@presets
def test_a_folder_of_weights_parses(preset, points):
    scene = SceneParser(device="cpu", weights=preset, min_score=0.01).parse(points, up="z")
    assert scene.objects and all(item.mesh is not None for item in scene.objects)


@presets
@pytest.mark.parametrize("name", ["pq", "doctr", "shape"])
def test_a_checkpoint_gives_each_parameter_its_own_state_and_goes_on(preset, name):
    out, recipe = Path(preset), read_recipe(Path(f"{preset}_{name}.yaml"), {"steps": STEPS + 2}, on_gpu=False)
    checkpoint, network = out / f"{name}.checkpoint", make_task(name, recipe, out, CPU)[0].network
    stepper = Stepper(network, recipe.optimiser)
    assert resume(checkpoint, recipe, network.state_dict() | stepper.state()).steps == STEPS
    moments = {parameter: state["exp_avg"] for parameter, state in stepper.adam.state.items()}
    moments |= {p: stepper.momenta[key][row] for key, group in stepper.matrices.items() for row, p in enumerate(group)}
    sizes = {key: moments[parameter].abs().sum().item() for key, parameter in network.named_parameters()}
    assert sizes == pytest.approx(expected(f"{preset}_{name}_moments"), rel=1e-4)

    if name == "shape":
        (out / "doctr.safetensors").unlink()  # which would be useless beside a changed shape model
    before = read_weights(out, name).state
    run_training(name, recipe, out, CPU)
    after = read_weights(out, name).state
    assert read_checkpoint(checkpoint)[2].steps == STEPS + 2
    moved = max((after[key] - before[key]).abs().max() for key in before if key.endswith("weight"))
    assert 0 < moved < 0.05
