"""PQ-Transformer's losses as published (Sections III-C and III-D), with the weights of the appendix."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import footprint
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder, cross_entropy, huber
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.heads import PQOutput, Predictions, decode_walls, encode_walls
from pointscene_core.models.pq.matcher import Match, Matches, objects_of_seeds

# The authors' code has these, and the paper leaves them out.
TOTAL_WEIGHT, OBJECT_SHARE, QUAD_SHARE = 10, 0.9, 0.1
POSITIVE_OBJECT, POSITIVE_QUAD = 0.8, 0.6  # in the scores' cross-entropy; a negative weighs 1 minus this


class PaperLoss:
    """`solid` [C] marks the classes of C_pc, which never overlap a wall."""

    weight = TOTAL_WEIGHT

    def __init__(self, config: PQConfig, coder: TemplateCoder | FootprintCoder, solid: Tensor) -> None:
        self.config, self.coder, self.solid = config, coder, solid
        stage = torch.arange(config.layers + 1, device=solid.device)[:, None, None]
        self.stages = (stage == config.layers) | torch.where(stage == 0, config.proposal_loss, config.intermediate_loss)

    def __call__(self, output: PQOutput, matches: Matches, batch: Batch) -> dict[str, Tensor]:
        """The terms of Eq. 9. `batch.instances` follows the network's input."""
        losses = self._seed_losses(output, batch)
        if output.objects and matches.objects:
            losses |= self._object_losses(output.objects, matches.objects, batch)
        if output.quads and matches.quads:
            losses |= self._quad_losses(output.quads, matches.quads, batch)
        if output.objects and output.quads and matches.objects and matches.quads and self.config.physical_weight:
            eligible = (matches.objects.rows >= 0) & self.solid[take(batch.labels, matches.objects.rows)]
            losses["physical"] = self._physical_loss(output.objects, eligible, output.quads, matches.quads.rows >= 0)
        return {name: self.weight * value for name, value in losses.items()}

    def _seed_losses(self, output: PQOutput, batch: Batch) -> dict[str, Tensor]:
        """Eq. 10."""
        owners = objects_of_seeds(output, batch)
        error = (output.seeds.votes - take(batch.boxes, owners)[..., :3]).abs().sum(-1)
        return {"vote": mean_over(error, owners >= 0)}

    def _object_losses(self, objects: Predictions, match: Match, batch: Batch) -> dict[str, Tensor]:
        """Eq. 15."""
        positive, (box_loss, class_loss) = match.rows >= 0, self._box_and_class(objects, match, batch)
        score_loss = _score_loss(objects, positive, POSITIVE_OBJECT)
        return {
            "objectness": OBJECT_SHARE * 0.5 * self._stage_mean(score_loss, match.known),
            "box": OBJECT_SHARE * self._stage_mean(box_loss, positive),
            "class": OBJECT_SHARE * 0.1 * self._stage_mean(class_loss, positive),
        }

    def _quad_losses(self, quads: Predictions, match: Match, batch: Batch) -> dict[str, Tensor]:
        """Eq. 16."""
        positive = match.rows >= 0
        centre, normal, size = quad_errors(quads, encode_walls(take(batch.walls, match.rows)), threshold=1.0)
        return {
            "quadness": QUAD_SHARE * 0.5 * self._stage_mean(_score_loss(quads, positive, POSITIVE_QUAD), match.known),
            "quad": QUAD_SHARE * self._stage_mean(centre + normal + size, positive),
        }

    def _physical_loss(self, objects: Predictions, eligible: Tensor, quads: Predictions, real: Tensor) -> Tensor:
        """At the last stage: how far an `eligible` [B, K] box reaches through the `real` [B, W] quads, on average."""
        boxes = self.coder.decode(objects.geometry[-1], objects.origins)
        depth = penetration(boxes, decode_walls(quads.geometry[-1], quads.origins))
        by_room = (depth * eligible[:, :, None] * real[:, None]).sum((1, 2)) / eligible.sum(1).clamp(min=1)
        return self.config.physical_weight * by_room.mean()

    def _box_and_class(self, objects: Predictions, match: Match, batch: Batch) -> tuple[Tensor, Tensor]:
        """Both losses [S, B, Q] of each proposal."""
        boxes, labels = take(batch.boxes, match.rows), take(batch.labels, match.rows).clamp(min=0)
        box_loss = self.coder.loss(objects.geometry, objects.origins, boxes, labels, batch.has_fronts[:, None])
        return box_loss, cross_entropy(objects.classes, labels)

    def _stage_mean(self, values: Tensor, weights: Tensor) -> Tensor:
        """The mean of `values` [S, B, Q], in which stages that are switched off (Table IV) count as zero."""
        return mean_over(values * self.stages, weights)


def quad_errors(quads: Predictions, target: Tensor, threshold: float) -> tuple[Tensor, Tensor, Tensor]:
    """The losses [S, B, Q] of centre, normal and size against `target` [B, Q, 8]; smooth below `threshold` metres."""
    return (
        huber(quads.origins + quads.geometry[..., :3] - target[..., :3], threshold).sum(-1),
        1 - F.cosine_similarity(quads.geometry[..., 3:6], target[None, ..., 3:6], dim=-1),
        huber(quads.geometry[..., 6:] - target[..., 6:], threshold).sum(-1),
    )


def penetration(boxes: Tensor, walls: Tensor) -> Tensor:
    """Eq. 14: how far, summed over its corners, each of `boxes` [B, K, 7] reaches behind each of `walls` [B, W, 6].

    Corners count only within the wall's length, and boxes only if centred before the wall: those in the next room
    are no collision.
    """
    start, reach = walls[:, None, :, None, :2], (walls[..., 2:4] - walls[..., :2])[:, None, :, None]
    length = reach.norm(dim=-1).clamp(min=1e-3)
    x, y = (corners[:, :, None] - start[..., axis] for axis, corners in enumerate(footprint(boxes)))
    along = (x * reach[..., 0] + y * reach[..., 1]) / length
    before = (y * reach[..., 0] - x * reach[..., 1]) / length
    return ((-before).relu() * ((along > 0) & (along < length))).sum(-1) * (before.sum(-1) > 0)


def _score_loss(found: Predictions, positive: Tensor, weight: float) -> Tensor:
    return cross_entropy(found.scores, positive.long()) * torch.where(positive, weight, 1 - weight)
