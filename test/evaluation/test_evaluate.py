"""`evaluate` on simulated rooms, with a detector whose answers, and mistakes, are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointscene_core.cli.main import main
from pointscene_core.data.sample import write_sample
from pointscene_core.data.shapes import write_shapes
from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError
from pointscene_core.evaluation.copies import copy_of
from pointscene_core.evaluation.evaluator import LOWEST_SCORE, evaluate
from pointscene_core.evaluation.metrics.tables import format_report
from pointscene_core.geometry.boxes import turn_about_z
from pointscene_core.models.detections import Detections
from pointscene_core.models.shape.meshing import unit_box
from pointscene_core.parser import SceneParser
from pointscene_core.prepare.level.frame import find_level
from pointscene_core.scene import LABELS


@pytest.fixture(scope="module")
def simulator():
    return Simulator()


@pytest.fixture(scope="module")
def sample(simulator):
    rooms = (simulator.room(seed) for seed in range(100))
    return next(
        r for r in rooms if 4 <= len(r.boxes) <= 9 and LABELS.index("chair") in r.labels and r.shapes.min() >= 0
    )


@pytest.fixture
def data(simulator, sample, tmp_path):
    write_sample(replace(sample, shapes=np.arange(len(sample.boxes), dtype=np.int32)), tmp_path)
    write_shapes([simulator.shapes[row] for row in sample.shapes], tmp_path)
    return tmp_path


class Oracle:
    """Answers with a sample's labels, after `spoil`. An object's shape code is its row of the library, plus one."""

    classes = LABELS

    def __init__(self, sample, spoil):
        self.sample, self.spoil = sample, spoil

    def detect(self, points):
        """The parser hands over its level frame."""
        move, truth = find_level(self.sample.points.astype(float), "z").to_level, self.sample
        boxes, walls = truth.boxes.astype(float), truth.walls.astype(float)
        boxes[:, :3], boxes[:, 6] = move.apply(boxes[:, :3]), boxes[:, 6] + np.arctan2(*move.rotation[1::-1, 0])
        for end in (0, 2):
            walls[:, end : end + 2] = move.apply(np.insert(walls[:, end : end + 2], 2, 0, axis=1))[:, :2]
        return self._answer(replace(truth, points=move.apply(truth.points), boxes=boxes, walls=walls), points)

    def detect_raw(self, points):
        return self._answer(self.sample, points)

    def _answer(self, truth, points):
        owners = truth.instances[KDTree(truth.points).query(points)[1]]
        scores, codes = 0.95 * np.eye(len(LABELS))[truth.labels], truth.shapes[:, None] + 1.0
        return self.spoil(Detections(truth.boxes.copy(), scores, truth.walls, np.ones(len(truth.walls)), owners, codes))

    def start(self, points):
        return lambda: self.detect(points)


@pytest.fixture
def report(simulator, sample, data):
    def mesher(codes, labels):
        return [simulator.shapes[int(code) - 1].mesh if code else unit_box() for code in codes[:, 0]]

    def run(spoil=lambda found: found, **options):
        parser = SceneParser(device="cpu", min_score=LOWEST_SCORE, detectors=[Oracle(sample, spoil)], mesher=mesher)
        return json.loads(json.dumps(evaluate(parser, data, 0.35, **options), allow_nan=False))

    return run


def test_the_truth_scores_full_marks(report):
    scores = report(raw=True)
    for name in ("box@0.5", "mask@0.5", "IoU@0.5", "CD@0.047", "PCR@0.5"):
        assert scores["mAP"][name] == pytest.approx(100), name
    assert scores["at_min_score"]["F1"] == scores["facing"]["right"] == scores["mesh_precision"]["IoU@0.5"] == 100
    assert scores["shape_chamfer"]["predicted"] < scores["shape_chamfer"]["filled_box"]
    assert "layout_F1" not in scores


def test_the_assembled_scene_is_scored(report, sample):
    scores = report()
    assert min(scores["mAP"][name] for name in ("box@0.25", "mask@0.25", "IoU@0.25", "CD@0.1")) > 80
    assert scores["layout_F1"]["walls_strict"] > 60
    text = format_report(scores)
    assert all(word in text for word in (*(LABELS[label] for label in sample.labels), "Layout F1", "Collisions"))


@pytest.mark.parametrize("number", range(1, 5))
def test_a_copy_has_labels_that_moved_with_its_points(sample, number):
    def offsets(room):
        """Of all points from the first wall, of an object's from its box, and the signed area of the first room."""
        (x, y), box = room.walls[0, 2:4] - room.walls[0, :2], room.boxes[0]
        local = turn_about_z(room.points[room.instances == 0] - box[:3], -box[6])
        a, b = room.room_corners[room.room_corners[:, 2] == 0, :2].T
        area = a @ np.roll(b, 1) - b @ np.roll(a, 1)
        return np.r_[np.sort((room.points[:, :2] - room.walls[0, :2]) @ (-y, x)), np.sort(local[:, 0]), area]

    copy = copy_of(sample, number)
    assert not np.allclose(copy.points[:, 2], sample.points[:, 2]) and (copy.shapes is None) == number % 2
    np.testing.assert_allclose(offsets(copy), offsets(sample), atol=1e-3)


def test_copies_are_pooled(report):
    once, twice = report(raw=True), report(raw=True, copies=2)  # the oracle knows only the first copy
    assert twice["rooms"] == 2 and twice["objects"] == {label: 2 * n for label, n in once["objects"].items()}
    assert 25 <= twice["at_min_score"]["recall"] < 100


def test_objects_turned_round_keep_their_box_but_not_their_front(report):
    scores = report(lambda found: replace(found, boxes=found.boxes + np.eye(7)[6] * np.pi), raw=True)
    assert (scores["mAP"]["box@0.5"], scores["facing"]["right"]) == (100, 0)


def test_unlikely_false_boxes_show_in_the_calibration_alone(report, sample):
    def spoil(found):
        boxes, scores = np.r_[found.boxes, found.boxes + 30 * np.eye(7)[0]], found.class_scores
        return Detections(boxes, np.r_[scores, scores / 4], found.walls, found.wall_scores)

    scores, count = report(spoil, raw=True), len(sample.boxes)
    assert scores["mAP"] == {"box@0.25": 100, "box@0.5": 100}
    assert [tuple(band.values()) for band in scores["calibration"]] == [(0.2, 0.3, count, 0), (0.9, 1, count, 100)]
    assert scores["at_best_F1"] == {"score": 0.95, "precision": 100, "recall": 100, "F1": 100}
    assert scores["layout_F1"] == {"walls_strict": 100, "walls_authors": 100}


@pytest.mark.parametrize("raw", [False, True])
def test_finding_nothing_scores_zero(report, raw):
    def nothing(found):
        return Detections(
            found.boxes[:0],
            found.class_scores[:0],
            owners=np.full_like(found.owners, -1),
            shape_codes=found.shape_codes[:0],
        )

    scores = report(nothing, raw=raw, light_fields=True, axis_aligned=True)
    assert set(scores["mAP"].values()) == {0}
    assert "not comparable" in format_report(scores)


def test_classes_that_the_weights_lack_are_named(report, sample, data):
    write_sample(replace(sample, classes=tuple(c.replace("chair", "stool") for c in LABELS), shapes=None), data)
    assert "stool" in format_report(report(raw=True))


def test_a_lost_shape_library_is_named(report, data):
    (data / "library.shapes").unlink()
    with pytest.raises(InputError, match=r"library\.shapes"):
        report()


def test_the_command_refuses_what_it_cannot_score(data, capsys):
    assert main(["evaluate", str(data), "--raw"]) == 1
    assert "--model pq" in capsys.readouterr().err
    assert main(["evaluate", str(data / "absent")]) == 1
    assert "no .room files" in capsys.readouterr().err
