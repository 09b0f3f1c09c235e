"""The compact network's losses: seeds learn their class, and a proposal's score learns how well it fits."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import iou_and_giou
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import cross_entropy, huber
from pointscene_core.models.pq.heads import PQOutput, Predictions, decode_walls, encode_walls
from pointscene_core.models.pq.loss import PaperLoss, quad_errors
from pointscene_core.models.pq.matcher import Match, objects_of_seeds, walls_under

NO_FIT_IOU, FULL_FIT_IOU = 0.1, 0.65  # a box's score should rise from 0 to 1 between these
WALL_MISS = 0.5  # metres of error at a wall's end by which its score should have fallen most of the way to 0.5
SHARP = 0.05  # metres: errors of walls count in full down to this


class GuidedLoss(PaperLoss):
    """The votes' loss and the physical constraint stay the paper's."""

    weight = 1

    def _seed_losses(self, output: PQOutput, batch: Batch) -> dict[str, Tensor]:
        owners, logits = objects_of_seeds(output, batch), output.seeds.logits
        labels = torch.where(owners >= 0, take(batch.labels, owners), len(self.solid))
        on_wall = (walls_under(output.seeds.positions, batch) >= 0).float()
        wall_loss = F.binary_cross_entropy_with_logits(logits[..., -1], on_wall, reduction="none")
        return super()._seed_losses(output, batch) | {
            "seed_class": 2 * mean_over(cross_entropy(logits[..., :-1], labels), batch.has_masks[:, None]),
            "seed_wall": mean_over(wall_loss, batch.has_walls[:, None]),
        }

    def _object_losses(self, objects: Predictions, match: Match, batch: Batch) -> dict[str, Tensor]:
        box_loss, class_loss = self._box_and_class(objects, match, batch)
        iou, giou = iou_and_giou(self.coder.decode(objects.geometry, objects.origins), take(batch.boxes, match.rows))
        fit = (match.rows >= 0) * ((iou.detach() - NO_FIT_IOU) / (FULL_FIT_IOU - NO_FIT_IOU)).clamp(0, 1)
        weights = _shared_out(match.rows)
        return {
            "objectness": 4 * self._stage_mean(_fit_score_loss(objects, fit), match.known),
            "box": self._stage_mean(box_loss + 1 - giou, weights),
            "class": 1.5 * self._stage_mean(class_loss, weights),
        }

    def _quad_losses(self, quads: Predictions, match: Match, batch: Batch) -> dict[str, Tensor]:
        walls = take(batch.walls, match.rows)
        target = encode_walls(walls)
        centre, normal, size = quad_errors(quads, target, SHARP)
        slight_turn = huber(quads.geometry[..., 3:6] - target[..., 3:6], SHARP).sum(-1)  # where the cosine is flat
        error = centre + 3 * normal + 0.5 * size + 0.5 * slight_turn
        miss = (decode_walls(quads.geometry.detach(), quads.origins.detach()) - walls)[..., :4].abs().amax(-1)
        fit = (match.rows >= 0) * (0.5 + 0.5 * (-((miss / WALL_MISS) ** 2)).exp())
        return {
            "quadness": 2 * self._stage_mean(_fit_score_loss(quads, fit), match.known),
            "quad": 0.7 * self._stage_mean(error, _shared_out(match.rows)),
        }


def _fit_score_loss(found: Predictions, fit: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(found.scores[..., 1], fit, reduction="none")


def _shared_out(rows: Tensor) -> Tensor:
    """Weights of positive proposals that keep large objects and long walls from drowning out small ones."""
    return (rows >= 0) * (rows[:, :, None] == rows[:, None]).sum(-1).float().rsqrt()
