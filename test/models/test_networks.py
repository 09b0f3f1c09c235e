"""The two networks: published sizes, the physical constraint, box refinement, and the shipped detectors."""

import numpy as np
import pytest
import torch

from pointscene_core.data.simulator import Simulator
from pointscene_core.errors import InputError
from pointscene_core.files import read_arrays, write_arrays
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.models.doctr.detector import DoctrDetector
from pointscene_core.models.doctr.refinement import _masked_bounds, mask_bounds, owner_bounds, refine_boxes
from pointscene_core.models.doctr.shape_fit import CELLS, occupancy
from pointscene_core.models.layers.calibration import calibrated
from pointscene_core.models.pq.config import PRESETS
from pointscene_core.models.pq.decoding import distinct_walls
from pointscene_core.models.pq.detector import PQDetector
from pointscene_core.models.pq.heads import decode_walls
from pointscene_core.models.pq.loss import penetration
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.shape.model import ShapeModel
from pointscene_core.models.weights import SHIPPED

CPU = torch.device("cpu")
WALL = torch.tensor([[[0.0, 0, 4, 0, 0, 2.5]]])  # along +x, so the room is at y > 0


def test_the_paper_preset_has_the_published_parameter_count():
    assert sum(p.numel() for p in PQTransformer(PRESETS["paper"], 18).parameters()) == 17_871_184


def test_a_quads_normal_points_to_its_left():
    geometry = torch.tensor([0.5, 0, 0.25, 0, 7, 0, 4, 2.5])
    torch.testing.assert_close(decode_walls(geometry, torch.tensor([1.5, 0, 1])), WALL[0, 0])


@pytest.mark.parametrize(
    ("x", "y", "depth"),
    [(2, 0.6, 0), (2, 0.3, 0.4), (4, 0.3, 0.2), (6, 0.3, 0), (2, -1, 0)],
    ids=["clear", "two corners through", "one corner within its length", "past its end", "in the next room"],
)
def test_penetration_sums_the_corners_behind_a_wall(x, y, depth):
    assert penetration(torch.tensor([[[x, y, 0.5, 1, 1, 1, 0]]]), WALL).item() == pytest.approx(depth)


def test_wall_nms_keeps_both_faces_of_a_partition():
    walls = np.array([[0, 0, 4, 0, 0, 2.5], [0.1, 0.01, 4, 0.01, 0, 2.5], [4, -0.02, 0, -0.02, 0, 2.5]])
    assert distinct_walls(walls, np.array([0.8, 0.9, 0.7]), 0.1).tolist() == [1, 2]


@pytest.mark.parametrize("degrees", [0, 45, 90, 135, 180, -45, -135])
def test_wall_nms_drops_a_duplicate_at_any_heading(degrees):
    angles = np.radians([degrees - 0.2, degrees + 0.2])
    reach = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    walls = np.column_stack([-reach, reach, [0, 0], [2.5, 2.5]])
    assert distinct_walls(walls, np.array([0.8, 0.9]), 0.1).tolist() == [1]


def test_a_box_takes_its_masks_bounds_only_where_they_agree():
    corners = np.array([[0.6, -1, 0], [1.5, 1, 1], [4.9, -0.2, 0], [5.1, 0.2, 1]], np.float32)
    boxes = np.array(
        [[1, 0, 0.5, 2.05, 0.95, 1, np.pi / 2], [5, 0, 0.5, 1, 1, 1, 0], [9, 0, 0, 1, 1, 1, 0]], np.float32
    )
    owners = np.array([0, 0, 1, 1], np.int16)
    bounds = owner_bounds(boxes, corners, owners)
    masks = owners == np.arange(3)[:, None]
    for find in (mask_bounds, _masked_bounds):  # the CPU's and a GPU's
        np.testing.assert_allclose(find(*map(torch.from_numpy, (boxes, corners, masks))), bounds, atol=1e-6)
    refined = refine_boxes(boxes, bounds)
    np.testing.assert_allclose(refined[0], [1.05, 0, 0.5, 2, 0.9, 1, np.pi / 2], atol=1e-5)
    np.testing.assert_array_equal(refined[1:], boxes[1:])


def test_occupancy_is_taken_in_the_boxs_own_frame():
    box = torch.tensor([[[5.0, 5, 0.5, 1.2, 2.4, 1, np.pi / 2]]])  # its front is the room's +y
    front_left_low, back_right_high, unmasked = [3.9, 5.55, 0.1], [6.1, 4.45, 0.9], [5.0, 5, 0.5]
    positions, inside = torch.tensor([[front_left_low, back_right_high, unmasked]]), torch.tensor([[[1, 1, 0]]]) > 0
    assert occupancy(box, positions, inside).view(CELLS).nonzero().tolist() == [[0, 0, 3], [5, 5, 0]]


def with_odds(folder, name, odds):
    arrays, header = read_arrays(SHIPPED / f"{name}.safetensors", f"{name} weights", 1)
    header["notes"]["odds"] = odds
    write_arrays(folder / f"{name}.safetensors", f"{name} weights", 1, arrays, header)
    return {"pq": PQDetector, "doctr": DoctrDetector}[name](folder, CPU)


@pytest.mark.parametrize("name", ["pq", "doctr"])
def test_noted_odds_change_scores_and_no_class(tmp_path, name, furnished_points):
    plain, favouring = (with_odds(tmp_path, name, odds) for odds in ({}, {"cabinet": 3, "unknown": 2}))
    old, new = (detector.detect(furnished_points).class_scores for detector in (plain, favouring))
    factors = np.where(old.argmax(1) == plain.classes.index("cabinet"), 3, 1)
    assert set(factors) == {1, 3} and np.array_equal(new.argmax(1), old.argmax(1))
    np.testing.assert_allclose(new.sum(1) * (1 - old.sum(1)), factors * old.sum(1) * (1 - new.sum(1)), atol=1e-5)
    with pytest.raises(InputError, match="odds"):
        with_odds(tmp_path, name, {"chair": -1})


def test_weights_with_damaged_values_are_refused(tmp_path):
    whole = (SHIPPED / "pq.safetensors").read_bytes()
    (tmp_path / "pq.safetensors").write_bytes(whole[:-4096] + bytes(4096))
    with pytest.raises(InputError, match="checksum"):
        PQDetector(tmp_path, CPU)


@pytest.fixture(scope="module")
def room():
    return Simulator(split="test").room(3)


@pytest.fixture(scope="module", params=[PQDetector, DoctrDetector])
def detector(request):
    return request.param(SHIPPED, CPU)


def assert_same_objects(found, expected):
    sure = expected.boxes[expected.class_scores.sum(1) > 0.6]
    assert len(sure) and np.mean(box_iou(sure, found.boxes).max(1) > 0.6) > 0.8


def test_a_detector_finds_a_simulated_rooms_objects_every_time_alike(detector, room):
    found = detector.detect(room.points)
    assert np.mean(box_iou(room.boxes, found.boxes[found.class_scores.sum(1) > 0.2]).max(1) > 0.25) > 0.6
    np.testing.assert_array_equal(detector.detect(room.points).boxes, found.boxes)


def test_the_reference_back_end_finds_the_same(detector, room):
    assert_same_objects(type(detector)(SHIPPED, CPU, "reference").detect(room.points), detector.detect(room.points))


@pytest.mark.parametrize("points", [np.empty((0, 3)), [[1, 1, 1]], [[0, 0, 0], [1, 1, 0]]])
def test_a_detector_copes_with_next_to_no_points(detector, points):
    for find in (detector.detect, detector.detect_raw):
        found = find(np.array(points, np.float32))
        assert np.isfinite(found.boxes).all() and np.isfinite(found.class_scores).all()


def test_raw_pq_scores_are_not_calibrated(room, tmp_path):
    detector = with_odds(tmp_path, "pq", {})
    raw, found = (find(room.points).class_scores for find in (detector.detect_raw, detector.detect))
    assert not np.allclose(raw, found)
    np.testing.assert_allclose(calibrated(raw), found, rtol=1e-5)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_replayed_graphs_find_what_the_cpu_finds(detector, room):
    on_gpu = type(detector)(SHIPPED, torch.device("cuda"))
    on_gpu.detect(np.concatenate([room.points, room.points + np.float32([9, 0, 0])]))  # must leave nothing behind
    assert_same_objects(on_gpu.detect(room.points), detector.detect(room.points))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_the_replayed_shape_decoder_draws_what_the_cpu_draws():
    on_cpu, on_gpu = ShapeModel.load(SHIPPED, "cpu"), ShapeModel.load(SHIPPED, "cuda", graph=True)
    for count in (70, 3):
        codes = np.random.default_rng(count).normal(size=(count, on_cpu.latent)).astype(np.float32)
        labels = [on_cpu.classes[k % len(on_cpu.classes)] for k in range(count)]
        pairs = zip(on_cpu.meshes(codes, labels), on_gpu.meshes(codes, labels), strict=True)
        assert np.median([np.abs(a.vertices.mean(0) - b.vertices.mean(0)).max() for a, b in pairs]) < 0.005
