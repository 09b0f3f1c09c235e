"""`pointscene teach`: on tiny networks, and as an acceptance check on the shipped ones."""

import json
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from taught_rooms import write_workshops

from pointscene_core import SceneParser
from pointscene_core.cli.main import INTERRUPTED, main
from pointscene_core.data.sample import Sample
from pointscene_core.geometry.boxes import points_in_boxes
from pointscene_core.models.doctr.network import Doctr
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights, write_weights
from pointscene_core.scene import LABELS
from pointscene_core.training.detection import DoctrTask
from pointscene_core.training.run import PRESETS
from pointscene_core.training.teaching.lessons import SimulatorWithout, tiles
from pointscene_core.training.teaching.pasting import cut_out, paste

TINY = yaml.safe_load(Path(__file__).with_name("tiny_networks.yaml").read_text())
TAUGHT, HELD_OUT, SIMULATED = "Your rooms that it trained on", "Your rooms that it did not", "Simulated rooms"


@pytest.fixture(scope="module")
def workshops(tmp_path_factory):
    write_workshops(folder := tmp_path_factory.mktemp("scans"), 2)
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    for name, kind in (("pq", PQTransformer), ("doctr", Doctr)):
        config = updated(PRESETS[name]["compact"], TINY[name])
        write_weights(folder, name, kind(config, len(LABELS)), config, LABELS, {"odds": {"door": 2}})
    return folder


def teach(scans, out, *flags):
    return main(["teach", str(scans), "--out", str(out), "--device", "cpu", *map(str, flags)])


def row(printed, title, name):
    """Objects; found, false and F1, each before and after."""
    line = next(line for line in printed[printed.index(title) :].splitlines() if line.startswith(f"  {name} "))
    return [float(number) for number in re.findall(r"[\d.]+", line)]


def test_teaching_adds_classes_and_leaves_the_backbones_and_old_class_rows(workshops, tiny, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert teach(workshops, tmp_path, "--init", tiny, "--steps", 2, "--hold-out", "room1") == 0
    printed = capsys.readouterr().out
    assert row(printed, TAUGHT, "pallet_jack")[:2] == row(printed, HELD_OUT, "pallet_jack")[:2] == [1, 0]
    assert row(printed, SIMULATED, "all old classes")[0] > 0
    assert SceneParser(weights=tmp_path).classes == (*LABELS, "pallet_jack", "plant")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    for name, layer in (("pq", "object_heads.2.classify.weight"), ("doctr", "classify.weight")):
        old, new = (read_weights(folder, name).state for folder in (tiny, tmp_path))
        assert read_weights(tmp_path, name).notes["odds"] == {"door": 2}
        changed = [key for key in old if not torch.equal(old[key], new[key])]
        assert any("feed_forward" in key for key in changed)
        assert not any(key.startswith("backbone.") for key in changed)
        assert torch.equal(old[layer][: len(LABELS)], new[layer][: len(LABELS)])
        assert (new[layer][len(LABELS)] - old[layer][: len(LABELS)].mean(0)).abs().max() > 1e-3  # where it started


def test_ctrl_c_in_the_second_network_leaves_nothing(workshops, tiny, tmp_path, monkeypatch):
    def press(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(DoctrTask, "losses", press)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert teach(workshops, tmp_path / "out", "--init", tiny, "--steps", 1) == INTERRUPTED
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_weights_are_never_replaced(workshops, tiny, capsys):
    assert teach(workshops, tiny) == 1
    assert "already exists: choose another --out" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hold-out", "attic"], "names attic"),
        (["--hold-out", "room0", "room1"], "no scan"),
        (["--steps", 0], "posit"),
    ],
)
def test_wrong_flags_are_refused(workshops, tmp_path, capsys, flags, message):
    assert teach(workshops, tmp_path, *flags) == 1
    assert message in capsys.readouterr().err


def test_a_wrong_label_stops_it(workshops, tmp_path, capsys):
    labels = shutil.copytree(workshops, tmp_path / "labels")
    stored = json.loads((labels / "room0.json").read_text())
    stored["objects"][0]["center"][0] += 50
    (labels / "room0.json").write_text(json.dumps(stored))
    assert teach(workshops, tmp_path / "out", "--labels", labels) == 1
    assert "holds no points" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def plain_room():
    """4 m square with one wall, at y = 0: a table, a box on it, a box on the floor and a box on the wall."""
    random = np.random.default_rng(0)
    boxes = np.array(
        [
            [2, 2, 0.35, 2, 1, 0.7, 0],
            [1.3, 2, 0.8, 0.3, 0.2, 0.2, 0],
            [3.5, 3.5, 0.15, 0.5, 0.4, 0.3, 0],
            [1, 0.1, 1.5, 0.4, 0.2, 0.3, 0],
        ],
        np.float32,
    )
    shell = [random.random((3000, 3)) * extent for extent in ((4, 4, 0), (4, 0, 2.5))]
    things = [box[:3] + random.uniform(-0.5, 0.5, (300, 3)) * box[3:6] for box in boxes]
    owners = np.repeat(np.arange(-1, 4, dtype=np.int16), [6000, 300, 300, 300, 300])
    walls, points = np.array([[0, 0, 4, 0, 0, 2.5]], np.float32), np.concatenate(shell + things, dtype=np.float32)
    return Sample("plain", ("table", "kettle", "crate", "alarm"), points, boxes, np.arange(4), owners, walls)


@pytest.mark.parametrize(("original", "bottom"), [(1, 0.7), (2, 0.0), (3, 1.35)])
def test_a_pasted_object_stands_or_hangs_as_it_did(original, bottom):
    room = plain_room()
    filled = paste(room, [cut_out(room, original)] * 3, np.random.default_rng(0))
    assert filled.labels[4:].tolist() == [original] * 3
    for number, box in enumerate(filled.boxes[4:], 4):
        assert box[2] - box[5] / 2 == pytest.approx(bottom, abs=1e-5)
        assert points_in_boxes(filled.points[filled.instances == number], box[None], 0.05).all()
        assert not points_in_boxes(filled.points[filled.instances == -1], box[None]).any()
        if original == 3:
            assert box[1] == pytest.approx(box[4] / 2, abs=1e-5)


def test_a_large_scan_is_cut_into_tiles_whose_masks_fit_their_boxes():
    room, shifts = plain_room(), [np.float32([4 * step, 0, 0, 0, 0, 0, 0]) for step in range(6)]
    hall = replace(
        room,
        points=np.concatenate([room.points + shift[:3] for shift in shifts]),
        boxes=np.concatenate([room.boxes + shift for shift in shifts]),
        labels=np.tile(room.labels, 6),
        instances=np.concatenate([np.where(room.instances < 0, -1, room.instances + 4 * step) for step in range(6)]),
    )
    parts = list(tiles(hall))
    assert len(parts) > 1 and len({tuple(box) for part in parts for box in part.boxes}) == 24
    for part in parts:
        for number, box in enumerate(part.boxes):
            assert points_in_boxes(part.points[part.instances == number], box[None], 1e-4).all()


def test_simulated_rooms_lack_the_clutter_that_is_being_taught(simulator):
    usual, without = (
        {item.thing.piece.kind for seed in range(10) for item in maker.stage(seed).items}
        for maker in (simulator, SimulatorWithout(["potted_plant", "office_chair"]))
    )
    assert usual - without == {"plant", "small_plant"}


@pytest.mark.acceptance
def test_three_rooms_teach_new_things_and_the_old_ones_stay_known(tmp_path, capsys):
    write_workshops(tmp_path / "scans", 15)
    assert teach(tmp_path / "scans", tmp_path / "out", "--hold-out", *(f"room{n}" for n in range(3, 15))) == 0
    printed = capsys.readouterr().out
    print(printed)  # the table in docs/teaching.md
    assert row(printed, HELD_OUT, "pallet_jack")[-1] >= 80
    assert row(printed, HELD_OUT, "plant")[2] > 0
    before, after = row(printed, HELD_OUT, "trash_bin")[-2:]
    assert after > before + 15
    before, after = row(printed, SIMULATED, "all old classes")[-2:]
    assert after > before - 2
    assert "pallet_jack" in {
        item.label
        for item in SceneParser(weights=tmp_path / "out").parse(np.load(tmp_path / "scans/room3.npy")).objects
    }
