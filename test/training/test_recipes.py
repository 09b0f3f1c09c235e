"""What a run refuses, what it takes from its starting weights, and what it leaves alone."""

import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from pointscene_core.data.sample import write_sample
from pointscene_core.data.shapes import read_shapes, write_shapes
from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.models.doctr.backbone import SparseUNet
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.models.pq.detector import PQDetector
from pointscene_core.models.settings import updated
from pointscene_core.models.shape.model import ShapeModel
from pointscene_core.models.weights import SHIPPED, read_weights, write_weights
from pointscene_core.scene import LABELS
from pointscene_core.training.checkpoint import read_checkpoint
from pointscene_core.training.detection import PQTask
from pointscene_core.training.recipe import Data, Source, read_recipe
from pointscene_core.training.rooms import RoomPool
from pointscene_core.training.run import PRESETS, make_task, run_training

CPU = torch.device("cpu")
TINY = yaml.safe_load(Path(__file__).with_name("tiny_networks.yaml").read_text())
STILL = {"rate": 1e-12, "class_rate": 1e-12}


@pytest.fixture(scope="module")
def simulator():
    return Simulator(split="test")


@pytest.fixture(scope="module")
def room(simulator):
    return replace(simulator.room(0), shapes=None)


@pytest.fixture(scope="module")
def rooms(simulator, room, tmp_path_factory):
    """One room, and a library with one shape of each of three classes."""
    folder, shapes = tmp_path_factory.mktemp("rooms"), {shape.label: shape for shape in simulator.shapes}
    write_sample(room, folder)
    write_shapes([shapes[label] for label in ("bed", "chair", "table")], folder)
    return folder


def tiny(name, rooms, **changes):
    data = {"sources": [{"path": str(rooms)}], "points": 2048, "objects": 16}
    return {"network": TINY[name], "data": data, "steps": 2} | changes


def trained(name, settings, out):
    run_training(name, read_recipe(None, settings, False), out, CPU)
    return read_weights(out, name)


def assert_same_weights(a, b):
    torch.testing.assert_close(a.state, b.state, atol=0, rtol=0)


def shape_settings(rooms, **changes):
    return {"data": {"sources": [{"path": str(rooms)}]}, "steps": 1} | changes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stpes: 3", "unknown setting stpes"),
        ("steps: many", "steps must be int"),
        ("steps: 3\nminutes: 1", "one positive length"),
        ("steps: [", "not valid YAML"),
        ("extends: recipe.yaml", "extends itself"),
        ("steps: 3\ndata: {sources: [{share: 2}]}", "lacks path"),
        ("steps: 3", "no training data"),
    ],
)
def test_a_faulty_recipe_is_named(text, cause, tmp_path):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_recipe(tmp_path / "recipe.yaml", {}, False)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"minutes": float("nan"), "steps": None}, "minutes must be finite"),
        ({"batch": 0}, "batch must be positive"),
        ({"classes": ["chair", "chair"]}, "twice"),
        ({"classes": ["Chair"]}, "no object of the recipe's classes"),
        ({"augmentation": {"turn_step": 0}}, "360 leaves rooms unturned"),
        ({"augmentation": {"elastic": [[0, 1]]}}, "elastic must be positive"),
        ({"optimiser": {"rate": -1}}, "optimiser.rate must be finite and not negative"),
        ({"optimiser": {"clip": 0}}, "clip must be positive"),
        ({"optimiser": {"warm_up": 500}}, "warm_up must be from 0 to 1"),
        ({"optimiser": {"betas": [0.9, 1]}}, "betas"),
        ({"data": {"sources": [{"path": "rooms", "share": 0}]}}, "share must be positive"),
        ({"preset": "paper", "init": "shipped"}, "holds a compact network"),
    ],
)
def test_a_setting_that_cannot_train_is_named(settings, cause, rooms, tmp_path):
    with pytest.raises(InputError, match=cause):
        trained("pq", tiny("pq", rooms) | settings, tmp_path)


@pytest.mark.parametrize(
    ("name", "network", "cause"),
    [
        ("pq", {"heads": 0}, "heads must be positive"),
        ("pq", {"heads": 7}, "multiple of the heads"),
        ("pq", {"abstractions": []}, "four layers"),
        ("pq", {"points": 1000}, "more centres"),
        ("pq", {"quad_proposals": 2000}, "1024 seeds"),
        ("pq", {"object_proposals": 0, "quad_proposals": 0}, "needs proposals"),
        ("doctr", {"levels": [5, 3, 2, 1]}, "from 0 to 4"),
        ("doctr", {"unet": {"widths": [8]}}, "eight widths"),
        ("shape", {"tree": "oak"}, "learned or prisms"),
        ("shape", {"grid": 48}, "16, 32 or 64"),
    ],
)
def test_a_network_that_cannot_be_built_is_named(name, network, cause):
    with pytest.raises(InputError, match=cause):
        updated(PRESETS[name]["paper"], network)


def test_an_extended_recipe_keeps_its_ablation_and_gives_up_its_length(tmp_path):
    (tmp_path / "base.yaml").write_text("epochs: 9\nnetwork: {layers: 0}\ndata: {sources: [{path: rooms}]}")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\nsteps: 5\nnetwork: {dropout: 0}")
    recipe = read_recipe(tmp_path / "mine.yaml", {}, False)
    assert (recipe.steps, recipe.epochs, recipe.network) == (5, None, {"layers": 0, "dropout": 0})


def test_weights_without_a_checkpoint_are_never_replaced(rooms, tmp_path):
    before = trained("pq", tiny("pq", rooms), tmp_path)
    (tmp_path / "pq.checkpoint").unlink()
    with pytest.raises(InputError, match="already exists"):
        trained("pq", tiny("pq", rooms, init=str(tmp_path)), tmp_path)
    assert_same_weights(read_weights(tmp_path, "pq"), before)


def test_a_run_does_not_go_on_with_renamed_classes(room, tmp_path):
    write_sample(room, tmp_path / "rooms")
    trained("pq", tiny("pq", tmp_path / "rooms"), tmp_path)
    write_sample(replace(room, classes=room.classes[::-1]), tmp_path / "rooms")
    with pytest.raises(InputError, match="other classes"):
        trained("pq", tiny("pq", tmp_path / "rooms", steps=3), tmp_path)


def test_the_classes_are_those_of_every_room(room, tmp_path):
    write_sample(replace(room, name="a"), tmp_path)
    write_sample(replace(room, name="b", classes=(*room.classes, "cone")), tmp_path)
    task, _ = make_task("pq", read_recipe(None, tiny("pq", tmp_path), False), tmp_path, CPU)
    assert task.classes == (*room.classes, "cone")


def test_masks_of_hundreds_of_objects_keep_their_rows(room, tmp_path):
    rows = np.arange(300, dtype=np.int16)
    many = {"boxes": np.ones((300, 7), np.float32), "labels": 0 * rows, "instances": rows}
    write_sample(replace(room, points=room.points[:300], **many), tmp_path)
    pool = RoomPool(Data((Source(str(tmp_path)),), points=300, thin=False, objects=300), LABELS, [0], False, CPU)
    assert pool.batch(torch.tensor([0])).instances[0].tolist() == rows.tolist()


@pytest.mark.parametrize(("balance", "odds"), [(0, 1), (0.5, 2), (1, 4)])
def test_rooms_with_a_rare_class_are_drawn_more_often_within_their_source(room, tmp_path, balance, odds):
    for folder, name, labels in ("a", "0", [0, 1]), ("a", "1", [0, 0]), ("a", "2", [0, 0]), ("b", "3", [0, 0]):
        own = {"boxes": room.boxes[:2], "labels": np.int16(labels), "instances": None, "shapes": None}
        write_sample(replace(room, name=name, **own), tmp_path / folder)
    data = Data((Source(str(tmp_path / "a"), 3), Source(str(tmp_path / "b"))), points=300, balance=balance)
    chances = RoomPool(data, LABELS, [0, 0], False, CPU).chances.tolist()
    assert chances == pytest.approx([*(3 * np.array([odds, 1, 1]) / (odds + 2)), 1])


def test_heads_that_the_data_cannot_teach_put_out_nothing_random(room, tmp_path):
    write_sample(replace(room, walls=None), tmp_path / "rooms")
    for name in TINY:
        trained(name, tiny(name, tmp_path / "rooms"), tmp_path)
    assert not len(PQDetector(tmp_path, CPU).detect(room.points).walls)
    codes = DoctrDetector(tmp_path, CPU).detect(room.points).shape_codes
    assert len(codes) and not codes.any()


def test_doctr_and_its_shape_model_stay_together(rooms, tmp_path):
    own, other = tmp_path / "own", tmp_path / "other"
    shape = trained("shape", shape_settings(rooms), own)
    start = trained("doctr", tiny("doctr", rooms), own)
    assert_same_weights(trained("shape", shape_settings(rooms), own), shape)  # the same command again is harmless
    with pytest.raises(InputError, match="would be useless"):
        trained("shape", shape_settings(rooms, steps=2), own)

    trained("shape", shape_settings(rooms, seed=1), other)
    with pytest.raises(InputError, match="would be replaced"):
        trained("doctr", tiny("doctr", rooms, shape_model="shipped"), other)
    tuned = trained("doctr", tiny("doctr", rooms, init=str(own), optimiser=STILL), other)
    head = "shape_head.2.weight"
    assert start.state[head].any() and not tuned.state[head].any()

    (own / "shape.safetensors").write_bytes((other / "shape.safetensors").read_bytes())
    with pytest.raises(InputError, match="another shape model"):
        trained("doctr", tiny("doctr", rooms, steps=3), own)


def test_a_shape_model_keeps_the_shapes_of_known_classes(rooms, tmp_path):
    trained("shape", shape_settings(rooms, init="shipped", classes=["table", "bed"], optimiser=STILL), tmp_path)
    models = [ShapeModel.load(folder, CPU) for folder in (tmp_path, SHIPPED)]
    codes = [model.encode(read_shapes(rooms)[::2]) for model in models]
    np.testing.assert_allclose(*codes, atol=1e-3)
    meshes = [model.meshes(np.zeros((1, model.latent)), ["table"])[0].vertices for model in models]
    np.testing.assert_allclose(*meshes, atol=1e-3)


def test_size_templates_follow_their_classes(rooms, tmp_path):
    start = trained("pq", tiny("pq", rooms, preset="paper"), tmp_path / "start")
    classes = ["piano", *LABELS[::-1]]
    settings = tiny("pq", rooms, init=str(tmp_path / "start"), classes=classes, optimiser=STILL)
    tuned = trained("pq", settings, tmp_path / "tuned")
    torch.testing.assert_close(tuned.state["coder.templates"][1:], start.state["coder.templates"].flip(0))
    before, after = (weights.state["object_heads.2.geometry.weight"] for weights in (start, tuned))
    torch.testing.assert_close(after[:5], before[:5])  # centre and heading
    torch.testing.assert_close(after[-3:], before[5 + len(LABELS) :][:3])  # the first class's residuals, now the last's


def test_a_backbone_alone_starts_doctr_at_the_recipes_own_rates(rooms, tmp_path):
    config = updated(PRESETS["doctr"]["paper"], TINY["doctr"])
    write_weights(tmp_path, "doctr", torch.nn.ModuleDict({"backbone": SparseUNet(config.unet)}), config, (), {})
    with pytest.raises(InputError, match="backbone alone"):
        DoctrDetector(tmp_path, CPU)
    settings = tiny("doctr", rooms, preset="paper", init=str(tmp_path), optimiser={"rate": 1e-12})
    tuned, key = trained("doctr", settings, tmp_path / "out"), "backbone.conv0p1s1.kernel"
    torch.testing.assert_close(tuned.state[key], read_weights(tmp_path, "doctr").state[key])
    assert read_checkpoint(tmp_path / "out" / "doctr.checkpoint")[1].optimiser.class_rate is None


def test_starting_weights_say_what_they_leave_untrained(rooms, tmp_path, capsys):
    trained("pq", tiny("pq", rooms), tmp_path)
    trained("pq", tiny("pq", rooms, init=str(tmp_path), classes=["piano", *LABELS]), tmp_path / "whole")
    assert "untrained" not in capsys.readouterr().err
    trained("pq", tiny("pq", rooms, init=str(tmp_path), network={"layers": 3}), tmp_path / "deeper")
    assert "start untrained: in decoder, object_heads, quad_heads\n" in capsys.readouterr().err


def test_ctrl_c_saves_the_step_that_it_fell_in(rooms, tmp_path, monkeypatch):
    settings, prepare = tiny("pq", rooms, steps=4), PQTask.prepare

    def interrupted(task, progress):
        if progress == 0.25:
            signal.raise_signal(signal.SIGINT)
        prepare(task, progress)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PQTask, "prepare", interrupted)
        trained("pq", settings, tmp_path)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert read_checkpoint(tmp_path / "pq.checkpoint")[2].steps == 2
    assert_same_weights(trained("pq", settings, tmp_path), trained("pq", settings, tmp_path / "unbroken"))


def test_damaged_files_are_named_and_spoil_nothing(rooms, tmp_path):
    sound = trained("pq", tiny("pq", rooms), tmp_path)
    arrays, header = read_arrays(path := tmp_path / "pq.checkpoint", "a checkpoint", 1)
    for changed, stored in ((arrays, {}), (arrays | {"project_keys.bias": np.full(32, np.nan, np.float32)}, header)):
        write_arrays(path, "a checkpoint", 1, changed, stored)
        with pytest.raises(InputError, match=r"pq\.checkpoint"):
            trained("pq", tiny("pq", rooms, steps=3), tmp_path)
    assert_same_weights(read_weights(tmp_path, "pq"), sound)
    write_arrays(sound.path, "pq weights", 1, {}, {})
    with pytest.raises(InputError, match="header lacks config"):
        read_weights(tmp_path, "pq")
