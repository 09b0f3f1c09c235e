"""From the last stage's queries to detections: first on the device, with static shapes, then on the host."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from pointscene_core.geometry.overlap import leaders
from pointscene_core.models.detections import Detections
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.refinement import mask_bounds, owner_bounds, refine_boxes
from pointscene_core.models.doctr.sites import rows_of
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.calibration import calibrated
from pointscene_core.models.layers.dense import exact_product
from pointscene_core.ops.backend import infers_on_cpu, kernels

FAINTEST = 0.005  # a chance below this counts as none
SURE_LOGIT = 4.0  # masks that are surer of a point than this compete for it by their queries' scores alone
SAME_OBJECT_IOU = 0.4  # of the boxes of queries that describe one object
GOOD_IOU = 0.7  # a merged object's score is lowered where its IoU score is under this


@dataclass(frozen=True, eq=False)
class Queries:
    """One tile's Q queries: `boxes` [Q, 7], class `chances` [Q, C], `ious` [Q], and the `codes` and `log_variances`
    [Q, D] of their shapes. Their masks' logits are the products of the finest sites' `mask_features` [n, M] with their
    `mask_weights` [Q, M]. `sites` [N] are each point's, or -1.
    """

    boxes: Tensor
    chances: Tensor
    ious: Tensor
    codes: Tensor
    log_variances: Tensor
    mask_features: Tensor
    mask_weights: Tensor
    sites: Tensor

    @staticmethod
    def of(output: DoctrOutput, sites: Tensor, middle: Tensor) -> "Queries":
        """`middle` [1, 1, 3] undoes the centring."""
        return Queries(
            boxes=FootprintCoder().decode(output.boxes[-1], output.anchors[-1] + middle)[0],
            chances=output.classes[-1, 0].softmax(-1)[:, :-1],
            ious=output.ious[-1, 0].sigmoid(),
            codes=output.codes[0],
            log_variances=output.shapes[-1, 0].chunk(2, -1)[1],
            mask_features=output.mask_features,
            mask_weights=output.mask_weights[-1, 0],
            sites=sites,
        )

    def masks(self) -> Tensor:
        """Eq. 5: [Q, N] bool."""
        logits = exact_product(self.mask_features, self.mask_weights.T)
        return (rows_of(logits > 0, self.sites) & (self.sites >= 0)[:, None]).T.contiguous()

    def owners(self, scores: Tensor) -> Tensor:
        """For each point, the query [N] int16 with the best claim among those whose mask holds it, or -1."""
        features, weights = self.mask_features, self.mask_weights
        if infers_on_cpu(scores):
            claim, best = kernels("masks", scores.device).best_claims(features, weights, scores, SURE_LOGIT)
        else:
            claim, best = exact_product(features, weights.T).clamp_(max=SURE_LOGIT).mul_(scores).max(1)
        owners = torch.where(claim > FAINTEST, best, -1)
        return torch.where(self.sites >= 0, rows_of(owners, self.sites), -1).short()


class Decoding(Protocol):
    """`points` [N, 3] are the tile's. On the device they may be padded, and so may the results for each point."""

    def on_device(self, queries: Queries, points: Tensor) -> tuple[Tensor, ...]: ...

    def on_host(self, points: np.ndarray, *results: np.ndarray) -> Detections: ...


class EveryQuery:
    """The paper's: each query is a detection, with no NMS. Its score is its class's chance times its IoU score.

    Boxes are refined by the queries' own masks. The points' `owners` and the mean shape codes are for a scene, which
    needs each point once, and the same mesh every time.
    """

    def __init__(self, config: DoctrConfig) -> None:
        self.refine = config.refine_boxes

    def on_device(self, queries: Queries, points: Tensor) -> tuple[Tensor, ...]:
        scores, bounds = queries.chances * queries.ious[:, None], mask_bounds(queries.boxes, points, queries.masks())
        return queries.boxes, scores, bounds, queries.codes, queries.owners(scores.sum(1))

    def on_host(self, points: np.ndarray, *results: np.ndarray) -> Detections:
        boxes, scores, bounds, codes, owners = results
        boxes = refine_boxes(boxes, bounds.astype(np.float64)) if self.refine else boxes
        order = _best_first(scores)
        owners = np.append(np.argsort(order), -1).astype(np.int16).take(owners[: len(points)])
        return Detections(boxes[order], scores[order], owners=owners, shape_codes=codes[order])


class RawQueries(EveryQuery):
    """All that the paper scores: every query with its whole mask, and a shape code drawn from its distribution."""

    def on_device(self, queries: Queries, points: Tensor) -> tuple[Tensor, ...]:
        masks = queries.masks()
        return *super().on_device(queries, points), masks, (queries.log_variances / 2).exp()

    def on_host(self, points: np.ndarray, *results: np.ndarray) -> Detections:
        *common, masks, deviations = results
        _, scores, _, codes, _ = common
        codes = codes + deviations * np.random.default_rng(0).standard_normal(codes.shape, np.float32)  # scores repeat
        order = _best_first(scores)
        return replace(super().on_host(points, *common), masks=masks[order], shape_codes=codes[order])


class MergedQueries:
    """Queries are matched one to one, so those that describe one object share its chance: this adds them up."""

    def __init__(self, config: DoctrConfig) -> None:
        self.refine = config.refine_boxes

    def on_device(self, queries: Queries, points: Tensor) -> tuple[Tensor, ...]:
        return queries.boxes, queries.chances, queries.ious, queries.codes, queries.owners(queries.chances.sum(1))

    def on_host(self, points: np.ndarray, *results: np.ndarray) -> Detections:
        boxes, chances, ious, codes, owners = results
        live = np.flatnonzero(chances.sum(1) > FAINTEST)
        live = live[_best_first(chances[live])]
        leader = leaders(boxes[live], np.zeros(len(live)), SAME_OBJECT_IOU)
        kept, group = np.unique(leader, return_inverse=True)
        class_scores = np.zeros((len(kept), chances.shape[1]), np.float32)
        np.add.at(class_scores, group, chances[live])
        class_scores /= np.maximum(class_scores.sum(1, keepdims=True), 1)
        class_scores = calibrated(class_scores * np.clip(ious[live[kept], None] / GOOD_IOU, 0, 1))
        order = _best_first(class_scores)
        row_of_query = np.full(len(boxes) + 1, -1, np.int16)  # the last entry serves points without an owner
        row_of_query[live] = np.argsort(order)[group]
        owners, kept = row_of_query.take(owners[: len(points)]), live[kept[order]]
        found = refine_boxes(boxes[kept], owner_bounds(boxes[kept], points, owners)) if self.refine else boxes[kept]
        return Detections(found, class_scores[order], owners=owners, shape_codes=codes[kept])


def _best_first(class_scores: np.ndarray) -> np.ndarray:
    return np.argsort(-class_scores.sum(1), kind="stable")
