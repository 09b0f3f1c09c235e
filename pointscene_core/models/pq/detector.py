"""A trained PQ-Transformer: points in, boxes and walls out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pointscene_core.geometry.overlap import suppress
from pointscene_core.models.detections import Detections
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.calibration import calibrated
from pointscene_core.models.layers.runner import Runner, centred
from pointscene_core.models.layers.sampling import draw, furnished
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.network import PQTransformer, decode_walls
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights

NMS_IOU = 0.25
WALL_THICKNESS = 0.1  # metres, for NMS (Appendix A-2)
NOISE_PERIOD = 262_144


def draw_input(config: PQConfig, points: Tensor, valid: Tensor, noise: Tensor) -> Tensor:
    """The rows [B, config.points] of `points` [B, N, 3] that the network is given."""
    return draw(noise, valid * torch.where(furnished(points), 1.0, config.floor_weight), config.points)


class PQDetector:
    def __init__(self, folder: Path, device: torch.device, ops: str = "auto", graphs: bool = True) -> None:
        weights = read_weights(folder, "pq")
        self.classes, self.config = weights.classes, updated(PQConfig(), weights.config, str(weights.path))
        self.network = PQTransformer(self.config, len(self.classes))
        weights.load_into(self.network)
        self._noise = torch.from_numpy(np.random.RandomState(0).random(NOISE_PERIOD)).float().to(device)
        self._runner = Runner(self.network, self._step, device, ops, graphs)

    def detect(self, points: np.ndarray) -> Detections:
        return self.start(points)()

    def start(self, points: np.ndarray) -> Callable[[], Detections]:
        if not len(points):
            return lambda: Detections(np.empty((0, 7), np.float32), np.empty((0, len(self.classes)), np.float32))
        collect = self._runner.start(points)
        return lambda: self._decode(*collect())

    def _step(self, points: Tensor, valid: Tensor, static: bool) -> tuple[Tensor, ...]:
        points, middle = centred(points, valid)
        count = points.shape[1]
        noise = self._noise[:count].repeat(count // NOISE_PERIOD + 1)[None, :count]  # the same cloud, the same result
        output = self.network(take(points, draw_input(self.config, points, valid, noise)))
        boxes, class_scores = points.new_empty(0, 7), points.new_empty(0, len(self.classes))
        walls, wall_scores = points.new_empty(0, 6), points.new_empty(0)
        if objects := output.objects:
            boxes = self.network.coder.decode(objects.geometry[-1], objects.origins + middle)[0]
            class_scores = objects.scores[-1, 0, :, 1:].sigmoid() * objects.classes[-1, 0].softmax(-1)
        if quads := output.quads:
            walls = decode_walls(quads.geometry[-1], quads.origins + middle)[0]
            wall_scores = quads.scores[-1, 0, :, 1].sigmoid()
        return boxes, class_scores, walls, wall_scores

    def _decode(self, *results: np.ndarray) -> Detections:
        boxes, class_scores, walls, wall_scores = results
        boxes[:, 3:6] = np.maximum(boxes[:, 3:6], 0.01)
        class_scores = calibrated(class_scores) if self.config.guided else class_scores
        objects = suppress(boxes, class_scores.sum(1), class_scores.argmax(1), NMS_IOU)
        quads = distinct_walls(walls, wall_scores, WALL_THICKNESS)
        return Detections(boxes[objects], class_scores[objects], walls[quads], wall_scores[quads])


def distinct_walls(walls: np.ndarray, scores: np.ndarray, thickness: float) -> np.ndarray:
    """The rows that survive NMS as flat cuboids, best first. The two faces of a partition leave each other alone."""
    reach = walls[:, 2:4] - walls[:, :2]
    yaw, height = np.arctan2(reach[:, 1], reach[:, 0]), walls[:, 5] - walls[:, 4]
    size = np.column_stack([np.hypot(*reach.T), np.full_like(height, thickness), height])
    cuboids = np.column_stack([walls[:, :2] + reach / 2, walls[:, 4] + height / 2, size, yaw])
    return suppress(cuboids, scores, np.rint(yaw * 2 / np.pi).astype(np.int64) % 4, NMS_IOU)
