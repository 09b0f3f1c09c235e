"""A trained PQ-Transformer: points in, boxes and walls out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pointscene_core.models.detections import Detections
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.calibration import ClassOdds
from pointscene_core.models.layers.runner import Runner, centred
from pointscene_core.models.layers.sampling import draw, furnished
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.decoding import scored_proposals, suppressed
from pointscene_core.models.pq.network import PQTransformer
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights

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
        self._odds = ClassOdds(weights)
        self._noise = torch.from_numpy(np.random.RandomState(0).random(NOISE_PERIOD)).float().to(device)
        self._runner = Runner(self.network, self._step, device, ops, graphs)

    def detect(self, points: np.ndarray) -> Detections:
        return self.start(points)()

    def detect_raw(self, points: np.ndarray) -> Detections:
        return self._start(points, suppressed)()

    def start(self, points: np.ndarray) -> Callable[[], Detections]:
        return self._start(points, lambda *results: self._odds(self.network.variant.decode(*results)))

    def _start(self, points: np.ndarray, decode: Callable[..., Detections]) -> Callable[[], Detections]:
        if not len(points):
            return lambda: Detections(np.empty((0, 7), np.float32), np.empty((0, len(self.classes)), np.float32))
        collect = self._runner.start(points)
        return lambda: decode(*collect())

    def _step(self, points: Tensor, valid: Tensor, static: bool) -> tuple[Tensor, ...]:
        points, middle = centred(points, valid)
        count = points.shape[1]
        noise = self._noise[:count].repeat(count // NOISE_PERIOD + 1)[None, :count]  # the same cloud, the same result
        output = self.network(take(points, draw_input(self.config, points, valid, noise)))
        return scored_proposals(output, self.network.coder, len(self.classes), middle)
