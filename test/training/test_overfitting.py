"""Each `paper` preset learns one small room from a random start.

The proposals or queries, decoder layers, matcher, loss and decoding are the paper's. Widths and counts are cut and the
optimiser is brisker, so that one CPU core needs minutes.
"""

from pathlib import Path

import numpy as np
import pytest
import torch

from pointscene_core import SceneParser
from pointscene_core.data.sample import Sample, write_sample
from pointscene_core.evaluation.evaluator import LOWEST_SCORE, evaluate
from pointscene_core.geometry.boxes import object_rows, turn_about_z
from pointscene_core.geometry.overlap import box_iou
from pointscene_core.training.recipe import read_recipe
from pointscene_core.training.run import run_training

pytestmark = pytest.mark.acceptance

RECIPES = Path(__file__).parents[2] / "config" / "training"
CLASSES = ("bed", "cabinet", "chair")
STILL = {"turn_step": 360, "turn_jitter": 0, "any_turn": 0, "scale": 0, "elastic": []}  # rooms are still mirrored
BRISK = {"rate": 4e-3, "muon": True, "warm_up": 0.05}  # the papers' AdamW takes longer to learn the boxes
SPACING = 0.08  # metres


def faces(box):
    """Points on a grid over the six faces of a box."""
    ticks = [np.linspace(-size / 2, size / 2, round(size / SPACING) + 1) for size in box[3:6]]
    grid = np.stack(np.meshgrid(*ticks), -1).reshape(-1, 3)
    return turn_about_z(grid[np.isclose(np.abs(grid), box[3:6] / 2).any(1)], box[6]) + box[:3]


def furnished_room(chair_yaw):
    """3 x 2.6 m with no ceiling: a bed, a cabinet and two like chairs, each raised a little off the floor.

    Its low things lie towards +x, so `parse` does not turn it.
    """
    boxes = np.array(
        [
            [0.45, 0.65, 0.45, 1.7, 0.9, 0.5, 0],
            [-1.05, 0.7, 0.9, 0.5, 0.8, 1.4, 0],
            [0.7, -0.7, 0.55, 0.5, 0.5, 0.7, chair_yaw],
            [-0.3, -0.7, 0.55, 0.5, 0.5, 0.7, 0],
        ]
    )
    shell = faces(np.array([0, 0, 1.0, 3.0, 2.6, 2.0, 0]))
    parts = [shell[shell[:, 2] < 1.99], *map(faces, boxes)]
    points = np.concatenate(parts) + np.random.default_rng(0).normal(0, 0.002, (sum(map(len, parts)), 3))
    instances = np.repeat(np.arange(-1, len(boxes), dtype=np.int16), [len(part) for part in parts])
    corners = np.array([[-1.5, -1.3], [1.5, -1.3], [1.5, 1.3], [-1.5, 1.3]])
    walls = np.column_stack([corners, np.roll(corners, -1, 0), np.zeros(4), np.full(4, 2.0)]).astype(np.float32)
    labels = np.array([0, 1, 2, 2], np.int16)
    return Sample("room", CLASSES, points.astype(np.float32), boxes.astype(np.float32), labels, instances, walls)


def overfit(name, room, folder, **settings):
    """The scores of the network's raw output, and whether `parse` gives each object once."""
    write_sample(room, folder / "data")
    data = {"sources": [{"path": str(folder / "data")}], "points": len(room.points), "objects": len(room.boxes)}
    settings |= {"data": data, "classes": list(CLASSES), "augmentation": STILL, "checkpoint_minutes": 60}
    run_training(name, read_recipe(RECIPES / f"{name}_paper.yaml", settings, False), folder, torch.device("cpu"))
    report = evaluate(SceneParser(name, "cpu", weights=folder, min_score=LOWEST_SCORE), folder / "data", 0.5, raw=True)
    scene = SceneParser(name, "cpu", weights=folder).parse(room.points, up="z")
    ious = box_iou(room.boxes, object_rows(scene.objects))
    print(name, report["mAP"], report["at_min_score"], report.get("layout_F1"), "parsed:", ious.round(2))
    return report, len(scene.objects) == len(room.boxes) and (ious.max(1) > 0.5).all()


def test_pq_transformer(tmp_path):
    layers = [{"centres": 256 >> k, "radius": 0.4 * 1.6**k, "neighbours": 16, "widths": [48, 64]} for k in range(4)]
    network = {"points": 2048, "abstractions": layers, "propagation_width": 64, "width": 64, "heads": 2, "hidden": 128}
    network |= {"object_proposals": 32, "quad_proposals": 128, "dropout": 0}
    settings = {
        "network": network,
        "optimiser": BRISK | {"decoder_rate": 4e-3, "warm_up": 0},
        "steps": 1200,
        "batch": 4,
    }
    report, parsed = overfit("pq", furnished_room(chair_yaw=0), tmp_path, **settings)
    assert report["mAP"]["box@0.5"] > 90 and report["layout_F1"]["walls_strict"] > 85
    assert parsed


def test_doctr(tmp_path):
    network = {"unet": {"stem_width": 16, "widths": [16, 16, 32, 32, 32, 16, 16, 16], "blocks": [1] * 8}, "voxel": 0.08}
    network |= {"queries": 16, "width": 32, "heads": 2, "hidden": 128, "mask_width": 32, "keys": [50, 200, 400, 1600]}
    settings = {"network": network, "optimiser": BRISK, "steps": 1500, "batch": 1}
    report, parsed = overfit("doctr", furnished_room(chair_yaw=0.6), tmp_path, **settings)
    assert min(report["mAP"]["box@0.5"], report["mAP"]["mask@0.5"]) > 90
    assert report["at_min_score"]["F1"] > 85, "one query for each object, with no NMS"
    assert parsed
