"""Recipes, augmentation and the training loop, on tiny networks."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy.spatial import KDTree

from pointscene_core import SceneParser
from pointscene_core.cli.main import main
from pointscene_core.data.sample import read_sample, sample_paths, write_sample
from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError
from pointscene_core.evaluation.evaluator import evaluate
from pointscene_core.geometry.differentiable import footprint
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights
from pointscene_core.scene import LABELS
from pointscene_core.training import detection
from pointscene_core.training.augmentation import augment
from pointscene_core.training.recipe import Augmentation, Data, Source, read_recipe
from pointscene_core.training.rooms import RoomPool
from pointscene_core.training.run import PRESETS, run_training

CPU = torch.device("cpu")
RECIPES = sorted((Path(__file__).parents[2] / "config" / "training").rglob("*.yaml"))
TINY = yaml.safe_load(Path(__file__).with_name("tiny_networks.yaml").read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rooms")
    assert main(["simulate", "--out", str(folder), "--rooms", "3", "--workers", "1", "--split", "test"]) == 0
    return folder


def tiny(name, data, **changes):
    """A recipe's settings."""
    rooms = {"sources": [{"path": str(data)}], "points": 2048, "objects": 16}
    return {"network": TINY[name], "data": rooms, "batch": 2, "steps": 2} | changes


def trained(name, settings, out):
    run_training(name, read_recipe(None, settings, False), out, CPU)
    return read_weights(out, name)


def has_stepped(weights):
    """A step that is not finite is undone, running statistics and all."""
    return any(value.any() for key, value in weights.state.items() if "running_mean" in key)


def assert_same_weights(a, b):
    torch.testing.assert_close(a.state, b.state, atol=0, rtol=0)


def networks_of(path):
    return ("pq", "doctr") if path.stem == "fine_tune" else path.stem.split("_")[:1]


@pytest.mark.parametrize(
    ("path", "name"), [pytest.param(p, name, id=f"{p.stem}-{name}") for p in RECIPES for name in networks_of(p)]
)
def test_every_recipe_trains(path, name, data, tmp_path):
    recipe = read_recipe(path, {"steps": 1, "data": {"sources": [{"path": str(data)}]}}, False)
    updated(PRESETS[name][recipe.preset], recipe.network)
    if name != "shape":
        small = tiny(name, data, steps=1, network=TINY[name] | recipe.network, init=None)
        small["data"]["follow"] = 0
        run_training(name, read_recipe(path, small, False), tmp_path, CPU)
        assert has_stepped(read_weights(tmp_path, name))


@pytest.mark.parametrize("seed", range(4))
def test_augmentation_keeps_points_in_their_boxes_and_rooms_on_the_left(seed, data):
    torch.manual_seed(seed)
    before = RoomPool(Data((Source(str(data)),)), LABELS, [0], False, CPU).batch(torch.arange(3))
    after = augment(before, Augmentation(any_turn=0.5, scale=0, tilt=0))

    def in_box_frames(batch):
        boxes = batch.boxes[torch.arange(3)[:, None], batch.instances]
        offset = batch.points - boxes[..., :3]
        turned = torch.complex(offset[..., 0], offset[..., 1]) * torch.exp(-1j * boxes[..., 6])
        left = torch.where(batch.mirrored[:, None], -turned.imag, turned.imag)
        return torch.stack([turned.real, left, offset[..., 2]], -1)[batch.instances >= 0]

    def sides(batch):
        x, y = (corners.mean(-1)[:, :, None] for corners in footprint(batch.boxes))
        x0, y0, x1, y1 = batch.walls[:, None, :, :4].unbind(-1)
        return (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)

    torch.testing.assert_close(in_box_frames(after), in_box_frames(before), atol=1e-4, rtol=0)
    torch.testing.assert_close(sides(after), sides(before), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", TINY)
def test_empty_and_partly_labelled_rooms_train(name, data, tmp_path):
    room = read_sample(sample_paths(data)[0])
    bare = replace(room, name="bare", instances=None, walls=None, shapes=None, has_fronts=False)
    unfurnished = replace(bare, name="unfurnished", boxes=room.boxes[:0], labels=room.labels[:0])
    void = replace(unfurnished, name="void", points=room.points[:0])
    for sample in (bare, replace(unfurnished, walls=room.walls), void):
        write_sample(sample, tmp_path / "rooms")
    assert has_stepped(trained(name, tiny(name, tmp_path / "rooms", batch=6, steps=3), tmp_path))


def test_a_step_that_is_not_finite_changes_nothing(data, tmp_path, monkeypatch):
    sound = trained("pq", tiny("pq", data), tmp_path)
    spoilt = lambda batch, how: replace(batch, points=batch.points * torch.tensor([1, 1, np.inf]))  # noqa: E731
    monkeypatch.setattr(detection, "augment", spoilt)
    after = trained("pq", tiny("pq", data, steps=4), tmp_path)
    for weights in (sound, after):
        for key in [key for key in weights.state if "num_batches" in key]:
            del weights.state[key]
    assert_same_weights(after, sound)


def command(name, settings, out):
    out.mkdir()
    (out / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return ["-m", "pointscene_core", "train", name, str(out / "recipe.yaml"), "--out", str(out), "--device", "cpu"]


@pytest.mark.parametrize("name", TINY)
def test_a_killed_run_ends_where_an_unbroken_one_does(name, data, tmp_path):
    settings, out = tiny(name, data, steps=12, checkpoint_minutes=0), tmp_path / "killed"
    with subprocess.Popen([sys.executable, *command(name, settings, out)]) as process:
        while not (out / f"{name}.checkpoint").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode < 0
    assert_same_weights(trained(name, settings, out), trained(name, settings, tmp_path / "unbroken"))


def test_a_second_run_may_share_the_folder_but_not_the_files(data, tmp_path):
    out = tmp_path / "shared"
    with subprocess.Popen([sys.executable, *command("doctr", tiny("doctr", data, steps=10**6), out)]) as first:
        try:
            while not (out / "tensorboard").exists() and first.poll() is None:
                time.sleep(0.01)
            first.send_signal(signal.SIGSTOP)
            for name, settings in {"doctr": tiny("doctr", data), "shape": tiny("doctr", data, network={})}.items():
                with pytest.raises(InputError, match=f"another run is writing {name} weights"):
                    trained(name, settings, out)
            assert has_stepped(trained("pq", tiny("pq", data), out))
        finally:
            first.kill()
    assert has_stepped(trained("doctr", tiny("doctr", data), out))
    assert not list(out.glob(".*"))


def test_a_checkpoint_of_another_recipe_is_refused(data, tmp_path):
    trained("pq", tiny("pq", data), tmp_path)
    with pytest.raises(InputError, match="another batch"):
        trained("pq", tiny("pq", data, batch=3), tmp_path)


def test_two_processes_train_one_network(data, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    words = command("pq", tiny("pq", data), tmp_path / "two")
    subprocess.run([*launch, *words], check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    two, one = read_weights(tmp_path / "two", "pq"), trained("pq", tiny("pq", data), tmp_path / "one")
    difference = (two.state["project_keys.weight"] - one.state["project_keys.weight"]).abs().max()
    assert 0 < difference < 0.02  # the same start, moved by the gradients of other rooms as well


@pytest.mark.parametrize("name", TINY)
def test_fine_tuning_keeps_the_outputs_of_known_classes(name, data, tmp_path):
    start = trained(name, tiny(name, data), tmp_path / "start")
    still = {"rate": 1e-9, "class_rate": 1e-9}
    settings = tiny(name, data, init=str(tmp_path / "start"), classes=["piano", "chair"], optimiser=still)
    tuned = trained(name, settings | {"network": {}}, tmp_path / "tuned")
    key = {"pq": "object_heads.2.classify.weight", "doctr": "classify.weight"}[name]
    assert tuned.classes == ("piano", "chair")
    torch.testing.assert_close(tuned.state[key][1], start.state[key][LABELS.index("chair")])


@pytest.mark.acceptance
def test_the_physical_constraint_cuts_collisions(tmp_path):
    for split, rooms in (("train", "60"), ("test", "30")):
        assert main(["simulate", "--out", str(tmp_path / split), "--rooms", rooms, "--split", split]) == 0
    collisions, scores = [], []
    for weight in (0.0, PRESETS["pq"]["paper"].physical_weight):
        rooms = {"sources": [{"path": str(tmp_path / "train")}]}
        trained(
            "pq",
            {"init": "shipped", "steps": 60, "data": rooms, "network": {"physical_weight": weight}},
            out := tmp_path / str(weight),
        )
        report = evaluate(SceneParser("pq", "cpu", weights=out), tmp_path / "test", 0.5, raw=True)
        collisions.append(report["collisions"])
        scores.append(report["at_min_score"]["F1"])
    print(f"without and with the constraint: {collisions} collisions, object F1 {scores}")
    assert collisions[1] < 0.7 * collisions[0]
    assert scores[1] > scores[0] - 5  # not by finding less


def room_with_cones(simulator, seed):
    """A room's points, and its labels in the form that `prepare own` reads, with two traffic cones on its floor."""
    room, rng = simulator.room(seed, "handheld"), np.random.default_rng(seed)
    objects = [
        {"label": room.classes[label], "center": box[:3].tolist(), "size": box[3:6].tolist(), "yaw": float(box[6])}
        for label, box in zip(room.labels, room.boxes, strict=True)
    ]
    points = room.points
    for _ in range(2):
        floor, standing = points[np.abs(points[:, 2]) < 0.03], points[(points[:, 2] > 0.1) & (points[:, 2] < 1.5)]
        clearance = KDTree(standing[:, :2]).query(floor[:, :2])[0]
        x, y, _ = floor[rng.choice(np.flatnonzero(clearance >= min(0.4, np.quantile(clearance, 0.9))))].tolist()
        height, out, angle = rng.uniform(0.6, 0.8), np.sqrt(rng.random(800)), rng.uniform(0, 2 * np.pi, 800)
        cone = np.column_stack([x + 0.2 * out * np.cos(angle), y + 0.2 * out * np.sin(angle), height * (1 - out)])
        points = np.concatenate([points, cone + rng.normal(0, 0.004, cone.shape)])
        objects.append({"label": "cone", "center": [x, y, height / 2], "size": [0.4, 0.4, height]})
    return points, objects


@pytest.mark.acceptance
def test_fine_tuning_on_ten_rooms_finds_a_new_class_in_an_eleventh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulator = Simulator(split="test")
    for seed in range(11):
        points, objects = room_with_cones(simulator, seed)
        folder = Path("scans" if seed < 10 else "new")
        folder.mkdir(exist_ok=True)
        np.save(folder / f"room{seed}.npy", points)
        (folder / f"room{seed}.json").write_text(json.dumps({"objects": objects}))
    assert main(["prepare", "own", "scans", "--out", "own"]) == 0
    assert main(["simulate", "--out", "simulated", "--rooms", "20"]) == 0
    for name in ("pq", "doctr"):
        words = ["--init", "shipped", "--data", "own", "simulated", "--steps", "120", "--out", "weights"]
        assert main(["train", name, *words]) == 0

    scene = SceneParser(weights="weights").parse(points)
    cones = [item for item in scene.objects if item.label == "cone"]
    print(f"cones scored {[round(cone.score, 2) for cone in cones]}")
    assert len(cones) == 2 and all(len(cone.mesh.faces) == 12 for cone in cones)
    found = [
        any(
            item.label == true["label"] and np.linalg.norm(item.center - true["center"]) < 0.3 for item in scene.objects
        )
        for true in objects
    ]
    assert all(found[-2:]) and np.mean(found[:-2]) > 0.5  # the old classes are not forgotten
