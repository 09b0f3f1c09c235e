"""A trained DOCTR: points in, masks, boxes and shape codes out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pointscene_core.models.detections import Detections
from pointscene_core.models.doctr.backbone import DEPTH
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoding import Decoding, Queries, RawQueries
from pointscene_core.models.doctr.network import Doctr
from pointscene_core.models.layers.calibration import ClassOdds
from pointscene_core.models.layers.runner import Runner, centred
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights
from pointscene_core.prepare.thinning import POINT_SPACING


class DoctrDetector:
    def __init__(self, folder: Path, device: torch.device, ops: str = "auto", graphs: bool = True) -> None:
        weights = read_weights(folder, "doctr")
        self.classes, self.config = weights.classes, updated(DoctrConfig(), weights.config, str(weights.path))
        self.shape_model: str = weights.notes.get("shape_model", "")
        self.network = Doctr(self.config, len(self.classes))
        weights.load_into(self.network)
        self._decoding, self._odds = self.network.variant.decoding(self.config), ClassOdds(weights)
        step = partial(self._step, self._decoding)
        self._runner = Runner(self.network, step, device, ops, graphs and not self.config.superpoints)

    def detect(self, points: np.ndarray) -> Detections:
        return self.start(points)()

    def detect_raw(self, points: np.ndarray) -> Detections:
        raw = RawQueries(self.config)
        results = self._runner.run(points, partial(self._step, raw)) if len(points) else []
        if not results:
            return replace(self._nothing(points), masks=np.empty((0, len(points)), bool))
        return raw.on_host(points, *results[:-1])

    def start(self, points: np.ndarray) -> Callable[[], Detections]:
        collect = self._runner.start(points) if len(points) else list

        def finish() -> Detections:
            results, spare = collect(), 1
            while results and results[-1]:  # a level overflowed
                spare *= 2
                results = self._runner.start(points, spare)()
            return self._odds(self._decoding.on_host(points, *results[:-1])) if results else self._nothing(points)

        return finish

    def _step(self, decoding: Decoding, tile: Tensor, valid: Tensor, static: bool) -> tuple[Tensor, ...]:
        """The decoding's results, then whether a level overflowed. There are none if no point has a site."""
        points, middle = centred(tile, valid)
        capacities = self._capacities(points.shape[1]) if static else None
        pyramid = self.network.voxelise(points, valid, capacities)
        if not len(pyramid.levels[0].valid):
            return ()
        output = self.network(points, pyramid, self._superpoints(points) if self.config.superpoints else None)
        overflowed = torch.stack([level.valid[-1] for level in pyramid.levels]).any() & static
        return *decoding.on_device(Queries.of(output, pyramid.site_of_point[0], middle), tile[0]), overflowed

    def _nothing(self, points: np.ndarray) -> Detections:
        boxes, class_scores = np.empty((0, 7), np.float32), np.empty((0, len(self.classes)), np.float32)
        codes = np.empty((0, self.config.shape_latent), np.float32)
        return Detections(boxes, class_scores, owners=np.full(len(points), -1, np.int16), shape_codes=codes)

    def _capacities(self, points: int) -> tuple[int, ...]:
        """Rows of each level in a graph: ample for a scan, whose sites thin out with their size a little slower than
        a plane's. A tile that needs more takes the next larger graph."""
        shares = (min(1.0, (POINT_SPACING / (self.config.voxel * 2**level)) ** 1.4) for level in range(DEPTH))
        return tuple(int(share * points) // 128 * 128 + 128 for share in shares)

    @staticmethod
    def _superpoints(points: Tensor) -> Tensor:
        from pointscene_core.models.doctr.superpoints import (
            superpoints,  # brings in SciPy, which the compact preset can skip
        )

        return torch.from_numpy(superpoints(points[0].cpu().numpy())).to(points.device).long()[None]
