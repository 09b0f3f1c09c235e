"""`prepare own`: clouds with label files or corrected scene.json files."""

import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from pointscene_core.cli.main import main
from pointscene_core.data.own.labels import read_labels
from pointscene_core.data.sample import read_sample, sample_paths
from pointscene_core.errors import InputError
from pointscene_core.geometry.boxes import points_in_boxes
from pointscene_core.geometry.similarity import Similarity, move_scene
from pointscene_core.geometry.walls import wall_lengths, wall_normals
from pointscene_core.io.writers.scene_json import scene_json
from pointscene_core.scene import LABELS

REAL_ROOMS = Path(__file__).parents[3] / "shared" / "scans" / "rooms"
PLAN = [[0, 0], [4, 0], [4, 3], [0, 3]]
STORED = {
    "objects": [
        {"label": "cabinet", "center": [0.3, 1.0, 0.6], "size": [0.5, 1.2, 1.2], "yaw": 0.0},
        {"label": "Pallet jack", "center": [2.5, 1.6, 0.3], "size": [1.2, 0.6, 0.6], "yaw": 0.7},
    ],
    "walls": [{"start": a, "end": b, "bottom": 0, "top": 2.5} for a, b in zip(PLAN, PLAN[1:] + PLAN[:1], strict=True)],
    "ignore": [{"center": [3.7, 2.7, 0.25], "size": [0.7, 0.7, 0.7]}],
}


def surface(center, size, yaw=0.0):
    box = trimesh.creation.box(size, trimesh.transformations.compose_matrix(angles=[0, 0, yaw], translate=center))
    return trimesh.sample.sample_surface(box, int(1200 * box.area), seed=0)[0]


@pytest.fixture(scope="module")
def points():
    objects = [surface(item["center"], item["size"], item["yaw"]) for item in STORED["objects"]]
    return np.concatenate([surface([2, 1.5, 1.25], [4, 3, 2.5]), surface([3.7, 2.7, 0.25], [0.4, 0.4, 0.5]), *objects])


@pytest.fixture
def folder(tmp_path, points):
    np.save(tmp_path / "store.npy", points)
    (tmp_path / "store.json").write_text(json.dumps(STORED), encoding="utf-8-sig")
    return tmp_path


def prepare(folder, *options):
    return main(["prepare", "own", str(folder), "--out", str(folder / "out"), *options])


def test_a_labelled_cloud_becomes_a_level_sample(folder, capsys):
    assert prepare(folder) == 0
    assert "pallet_jack is a new class" in capsys.readouterr().err
    sample = read_sample(folder / "out" / "store.room")
    assert (sample.classes, sample.labels.tolist()) == ((*LABELS, "pallet_jack"), [0, 19])
    assert not sample.has_fronts and sample.shapes is None
    np.testing.assert_allclose(sample.boxes[:, 2:6], [[0.6, 0.5, 1.2, 1.2], [0.3, 1.2, 0.6, 0.6]], atol=0.01)
    np.testing.assert_allclose(wall_lengths(sample.walls), [4, 3, 4, 3], atol=1e-3)
    assert ((wall_normals(sample.walls)[:, :2] * sample.walls[:, :2]).sum(1) < 0).all()
    assert sample.points[sample.instances >= 0, 2].min() > 0.03, "the floor is no part of an object"
    loose = sample.points[(sample.instances < 0) & (sample.points[:, 2] > 0.1) & (sample.points[:, 2] < 2.4)]
    gaps = ((loose[:, None, :2] - sample.walls[:, :2]) * wall_normals(sample.walls)[:, :2]).sum(-1).min(1)
    assert gaps.max() < 0.05, "objects are labelled or cut out, which leaves the walls"


def test_a_scene_json_in_any_frame_gives_the_same_sample(folder, points):
    move = Similarity(Rotation.from_euler("xyz", [-1.4, 0.3, 2]).as_matrix(), np.array([5e6, -300, 40]), 1000.0)
    scene = json.loads(scene_json(move_scene(read_labels(folder / "store.json").scene, move)))
    del scene["objects"][1]["id"], scene["objects"][1]["score"]  # as for a box that was added by hand
    (folder / "moved").mkdir()
    (folder / "moved" / "scene.json").write_text(json.dumps(scene))
    np.save(folder / "moved.npy", move.apply(points))
    assert prepare(folder, "--fronts") == 0
    moved, plain = map(read_sample, sample_paths(folder / "out"))
    np.testing.assert_allclose(moved.boxes[:, :6], plain.boxes[:, :6], atol=0.03)
    np.testing.assert_allclose(np.exp(1j * moved.boxes[:, 6]), np.exp(1j * plain.boxes[:, 6]), atol=0.02)
    np.testing.assert_allclose(moved.walls, plain.walls, atol=0.03)
    assert moved.has_fronts


def test_storeys_become_samples_of_their_own(folder, points):
    np.save(folder / "store.npy", np.r_[points, points + np.array([0, 0, 2.8])])
    upstairs = STORED["objects"][0] | {"center": [0.3, 1.0, 3.4]}
    (folder / "store.json").write_text(json.dumps({"objects": [*STORED["objects"], upstairs]}))
    assert prepare(folder) == 0
    lower, upper = map(read_sample, sample_paths(folder / "out"))
    np.testing.assert_allclose(upper.boxes, lower.boxes[:1], atol=0.03)
    assert upper.walls is None


def test_a_class_list_turns_other_labels_into_background(folder, capsys):
    assert prepare(folder, "--classes", "pallet_jack", "cabinets") == 0
    assert "did you mean cabinets?" in capsys.readouterr().err
    sample = read_sample(folder / "out" / "store.room")
    assert (sample.classes, sample.labels.tolist()) == (("pallet_jack", "cabinets"), [0])


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("objects", {"yaw": 45}, "entry 2 of objects: yaw must be in radians"),
        ("objects", {"Yaw": 0.7}, 'entry 2 of objects: the key "Yaw" is unknown: write "yaw"'),
        ("objects", {"yaw": 10**400}, "entry 2 of objects"),
        ("objects", {"size": [1, 0, 1]}, "size must be positive"),
        ("objects", {"center": [1, 2]}, "center must be 3 numbers"),
        ("objects", {"center": [1, 2, None]}, "center must be 3 numbers"),
        ("objects", {"label": 7}, "label must be a name"),
        ("objects", {"center": [2, 1.5, 1.7]}, "object 2 (pallet_jack) holds no points"),
        ("objects", STORED["objects"][0], "are the same box"),
        ("walls", {"start": [4, 3], "end": [4, 0]}, "wall 2 faces away"),
        ("walls", {"start": [9, 0], "end": [9, 3]}, "wall 2 has no points"),
        ("walls", {"top": 0}, "no length or no height"),
    ],
)
def test_the_check_names_what_is_wrong(folder, capsys, key, change, message):
    stored = deepcopy(STORED)
    stored[key][1] |= change
    (folder / "store.json").write_text(json.dumps(stored))
    assert prepare(folder) == 1
    errors = capsys.readouterr().err
    assert message in errors and "store.json" in errors
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("key", "slip"),
    [("yaw", slip) for slip in ("Yaw", "yaw ", "ywa", "yaws", "yaw_deg")]
    + [("walls", "Walls"), ("walls", "wall"), ("center", "centre"), ("objects", "Objects"), ("top", "TOP")],
)
def test_a_near_miss_of_a_key_is_refused(tmp_path, key, slip):
    (tmp_path / "a.json").write_text(json.dumps(STORED).replace(f'"{key}"', f'"{slip}"'))
    with pytest.raises(InputError, match=f'"{slip}" is unknown: write "{key}"'):
        read_labels(tmp_path / "a.json")


def test_keys_of_the_users_own_are_allowed(tmp_path):
    own = {"note": "", "labels": [], "label_source": "me", "location": "hall", "raw": 1, "wall": 2, "room": 1, "on": 3}
    objects = [{"label": "bed", "center": [0, 0, 0], "size": [1, 1, 1]} | own]
    stored = {"objects": objects, "annotator": "me", "rooms": [], "obstacles": [], "openings": [], "walls_done": False}
    (tmp_path / "a.json").write_text(json.dumps(stored))
    assert [item.label for item in read_labels(tmp_path / "a.json").scene.objects] == ["bed"]


def test_files_that_do_not_pair_up_are_named_and_the_rest_is_written(folder, points, capsys):
    for name in ("cut", "shifted", "unlabelled"):
        np.save(folder / f"{name}.npy", points + 50)
    for name in ("shifted", "orphan", "damaged"):
        (folder / f"{name}.json").write_text(json.dumps(STORED))
    (folder / "cut.json").write_text(json.dumps(STORED)[:-1])
    (folder / "damaged.ply").write_text("ply")
    assert prepare(folder) == 1
    errors = capsys.readouterr().err
    for message in (
        "cut.json: Expecting",
        "frame and units",
        "unlabelled.npy has no",
        "orphan.json has no",
        "damaged.ply",
    ):
        assert message in errors
    assert [path.stem for path in sample_paths(folder / "out")] == ["store"]


def test_checking_writes_nothing(folder):
    assert prepare(folder, "--check") == 0
    assert not (folder / "out").exists()


@pytest.mark.acceptance
@pytest.mark.skipif(not REAL_ROOMS.exists(), reason="the real rooms are not beside this checkout")
def test_the_real_rooms_pass_the_check(tmp_path):
    assert main(["prepare", "own", str(REAL_ROOMS), "--out", str(tmp_path)]) == 0
    samples = [read_sample(path) for path in sample_paths(tmp_path)]
    assert len(samples) == len(list(REAL_ROOMS.glob("*.json")))
    assert all(points_in_boxes(sample.points, sample.boxes).sum(1).min() > 50 for sample in samples)
