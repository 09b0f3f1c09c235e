"""DOCTR's losses as published (Eqs. 7 and 8): plain sums, each term a mean over stages and matched queries."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import iou_and_giou
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.matcher import Comparison, Match
from pointscene_core.models.doctr.sites import rows_of
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import FootprintCoder, cross_entropy, huber, pick

HUBER_THRESHOLD = 1.0  # the paper gives none; this is PyTorch's default, and DIMR's for shapes
SAME_FRONT_COSINE = 0.8  # 37 degrees


class PaperLoss:
    """`codes` [2, shapes, 2 x latent] are the shape model's targets, plain and mirrored, and NaN where it has none."""

    def __init__(self, config: DoctrConfig, codes: Tensor) -> None:
        self.config, self.codes, self.coder = config, codes, FootprintCoder()

    def __call__(self, output: DoctrOutput, pairs: Comparison, match: Match, batch: Batch) -> dict[str, Tensor]:
        truth, rows = take(batch.boxes, match.rows), match.rows.clamp(min=0)
        labels = torch.where(match.won, take(batch.labels, rows), output.classes.shape[-1] - 1)
        class_weights = torch.where(match.won, 1.0, self.config.no_object_weight)
        masked = match.weights * batch.has_masks[:, None]
        iou, giou = iou_and_giou(pairs.boxes, truth)
        iou_loss = F.binary_cross_entropy_with_logits(output.ious, iou.detach().clamp(0, 1), reduction="none")
        return {
            "class": mean_over(cross_entropy(output.classes, labels), class_weights),
            "mask": mean_over(pick(pairs.bce, rows), masked),
            "dice": mean_over(pick(pairs.dice, rows), masked),
            "box": mean_over(self._box_loss(output, truth, batch), match.weights),
            "giou": mean_over(1 - giou, match.weights),
            "iou": mean_over(iou_loss, match.weights),  # the paper has this score, and no loss for it
        } | self._shape_losses(output, pairs.boxes, truth, match, batch)

    def _box_loss(self, output: DoctrOutput, truth: Tensor, batch: Batch) -> Tensor:
        """Centre, size and angle, for each query [S, B, Q]."""
        centre, size, heading, turn = self.coder.errors(output.boxes, output.anchors, truth, batch.has_fronts[:, None])
        return sum((huber(error, HUBER_THRESHOLD).sum(-1) for error in (centre, size, turn)), heading)

    def _shape_losses(
        self, output: DoctrOutput, boxes: Tensor, truth: Tensor, match: Match, batch: Batch
    ) -> dict[str, Tensor]:
        shapes = take(batch.shapes, match.rows)
        code = rows_of(self.codes.flatten(0, 1), shapes + self.codes.shape[1] * batch.mirrored[:, None])
        weights, code = match.weights * ((shapes >= 0) & code[..., 0].isfinite()), code.nan_to_num()
        losses = {"shape": mean_over(huber(output.shapes - code, HUBER_THRESHOLD).mean(-1), weights)}
        if self.config.fit_shapes:  # the true code is in the true box's frame, so the predicted front must be that one
            same_front = (boxes[-1, ..., 6] - truth[-1, ..., 6]).cos() > SAME_FRONT_COSINE
            error = (output.codes - code[-1, ..., : self.config.shape_latent]).square().mean(-1)
            losses["shape_fit"] = mean_over(error, weights[-1] * same_front)
        return losses
