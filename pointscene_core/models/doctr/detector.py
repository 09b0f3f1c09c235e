"""A trained DOCTR: points in, masks, boxes and shape codes out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pointscene_core.geometry.overlap import leaders
from pointscene_core.models.detections import Detections
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.network import Doctr, exact_product
from pointscene_core.models.doctr.refinement import refine_boxes
from pointscene_core.models.doctr.sites import rows_of
from pointscene_core.models.doctr.unet import DEPTH
from pointscene_core.models.layers.calibration import calibrated
from pointscene_core.models.layers.runner import Runner, centred
from pointscene_core.models.settings import updated
from pointscene_core.models.weights import read_weights
from pointscene_core.prepare.thinning import POINT_SPACING

SAME_OBJECT_IOU = 0.4
FAINTEST = 0.005
SURE_LOGIT = 4.0


class DoctrDetector:
    def __init__(self, folder: Path, device: torch.device, ops: str = "auto", graphs: bool = True) -> None:
        weights = read_weights(folder, "doctr")
        self.classes, self.config = weights.classes, updated(DoctrConfig(), weights.config, str(weights.path))
        self.shape_model: str = weights.notes.get("shape_model", "")
        self.network = Doctr(self.config, len(self.classes))
        weights.load_into(self.network)
        self._runner = Runner(self.network, self._step, device, ops, graphs and not self.config.superpoints)

    def detect(self, points: np.ndarray) -> Detections:
        return self.start(points)()

    def start(self, points: np.ndarray) -> Callable[[], Detections]:
        collect = self._runner.start(points) if len(points) else list

        def finish() -> Detections:
            results, spare = collect(), 1
            while results and results[-1]:  # a level overflowed
                spare *= 2
                results = self._runner.start(points, spare)()
            if not results:
                boxes, class_scores = np.empty((0, 7), np.float32), np.empty((0, len(self.classes)), np.float32)
                codes = np.empty((0, self.config.shape_latent), np.float32)
                return Detections(boxes, class_scores, owners=np.full(len(points), -1, np.int16), shape_codes=codes)
            return self._decode(points, *results[:-1])

        return finish

    def _step(self, points: Tensor, valid: Tensor, static: bool) -> tuple[Tensor, ...]:
        points, middle = centred(points, valid)
        capacities = self._capacities(points.shape[1]) if static else None
        pyramid = self.network.voxelise(points, valid, capacities)
        if not len(pyramid.levels[0].valid):
            return ()
        output = self.network(points, pyramid, self._superpoints(points) if self.config.superpoints else None)
        chances = output.classes[0, 0].softmax(-1)[:, :-1]
        logits = exact_product(output.mask_features, output.mask_weights[0, 0].T)
        claim, owners = logits.clamp_(max=SURE_LOGIT).mul_(chances.sum(1)).max(1)  # of those that pass Eq. 5
        sites = pyramid.site_of_point[0]
        owners = torch.where(sites >= 0, rows_of(torch.where(claim > FAINTEST, owners, -1), sites), -1).short()
        boxes = self.network.coder.decode(output.boxes[0], output.anchors[0] + middle)[0]
        overflowed = torch.stack([level.valid[-1] for level in pyramid.levels]).any() & static
        return boxes, chances, output.ious[0, 0].sigmoid(), output.codes[0], owners, overflowed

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

    def _decode(self, points: np.ndarray, *results: np.ndarray) -> Detections:
        """Queries are matched one to one, so those that describe one object share its chance: add them up."""
        boxes, chances, ious, codes, owners = results
        live = np.flatnonzero(chances.sum(1) > FAINTEST)
        live = live[np.argsort(-chances[live].sum(1), kind="stable")]
        leader = leaders(boxes[live], np.zeros(len(live)), SAME_OBJECT_IOU)
        kept, group = np.unique(leader, return_inverse=True)
        class_scores = np.zeros((len(kept), chances.shape[1]), np.float32)
        np.add.at(class_scores, group, chances[live])
        class_scores /= np.maximum(class_scores.sum(1, keepdims=True), 1)
        class_scores = calibrated(class_scores * np.clip(ious[live[kept], None] / 0.7, 0, 1))
        order = np.argsort(-class_scores.sum(1), kind="stable")
        row_of_query = np.full(len(boxes) + 1, -1, np.int16)  # the last entry serves points without an owner
        row_of_query[live] = np.argsort(order)[group]
        owners, kept = row_of_query.take(owners[: len(points)]), live[kept[order]]
        found = refine_boxes(boxes[kept], points, owners) if self.config.refine_boxes else boxes[kept]
        return Detections(found, class_scores[order], owners=owners, shape_codes=codes[kept])
