"""PQ-Transformer's losses (Section III-C and III-D)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import footprint, iou_and_giou
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import cross_entropy, huber
from pointscene_core.models.pq.network import PQOutput, PQTransformer, Proposals, decode_walls

NEAR, FAR = 0.3, 0.6  # metres from a true centre: positive within the first, negative past the second
ON_WALL = 0.15


def pq_losses(network: PQTransformer, output: PQOutput, batch: Batch, solid: Tensor) -> dict[str, Tensor]:
    """The terms of Eq. 9. `batch.instances` follows the network's input; `solid` [C] marks the classes of C_pc."""
    config = network.config
    stage = torch.arange(config.layers + 1, device=solid.device)[:, None, None]
    stages = (stage == config.layers) | torch.where(stage == 0, config.proposal_loss, config.intermediate_loss)
    owners = take(batch.instances, output.seed_rows)
    vote_error = (output.votes - take(batch.boxes, owners)[..., :3]).abs().sum(-1)
    losses = {"vote": mean_over(vote_error, owners >= 0)}
    wall_distance, nearest_wall = _nearest_wall(output.seeds, batch)
    if output.seed_logits is not None:
        labels = torch.where(owners >= 0, take(batch.labels, owners), len(solid))
        on_wall = (wall_distance < ON_WALL).float()
        wall_loss = F.binary_cross_entropy_with_logits(output.seed_logits[..., -1], on_wall, reduction="none")
        losses["seed_class"] = 2 * mean_over(
            cross_entropy(output.seed_logits[..., :-1], labels), batch.has_masks[:, None]
        )
        losses["seed_wall"] = mean_over(wall_loss, batch.has_walls[:, None])
    if objects := output.objects:
        rows, known = _nearest_centre(objects.origins, batch.boxes[..., :3], batch.labels >= 0)
        if config.guided:
            own = take(owners, objects.seeds)
            rows, known = torch.where((own >= 0) | batch.has_masks[:, None], own, rows), torch.ones_like(known)
        losses |= _object_losses(network, objects, rows, known, stages, batch)
    if quads := output.quads:
        walls, known = _nearest_centre(quads.origins, _quad_targets(batch.walls)[..., :3], batch.wall_valid)
        if config.guided:
            on_wall = take(wall_distance, quads.seeds) < ON_WALL
            walls, known = torch.where(on_wall, take(nearest_wall, quads.seeds), -1), torch.ones_like(known)
        losses |= _quad_losses(config.guided, quads, walls, known & batch.has_walls[:, None], stages, batch)
    if objects and quads and config.physical_weight:
        eligible = (rows >= 0) & solid[take(batch.labels, rows)]
        depth = penetration(
            network.coder.decode(objects.geometry[-1], objects.origins), decode_walls(quads.geometry[-1], quads.origins)
        )
        by_room = (depth * eligible[:, :, None] * (walls >= 0)[:, None]).sum((1, 2)) / eligible.sum(1).clamp(min=1)
        losses["physical"] = config.physical_weight * by_room.mean()
    return losses if config.guided else {name: 10 * value for name, value in losses.items()}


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


def _object_losses(
    network: PQTransformer, objects: Proposals, rows: Tensor, known: Tensor, stages: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """Eq. 15, given each proposal's row of the true boxes, or -1."""
    boxes, labels, positive = take(batch.boxes, rows), take(batch.labels, rows).clamp(min=0), rows >= 0
    box_loss = network.coder.loss(objects.geometry, objects.origins, boxes, labels, batch.has_fronts[:, None])
    class_loss = cross_entropy(objects.classes, labels)
    if not network.config.guided:
        return {
            "objectness": 0.9 * 0.5 * _stage_mean(_weighted_score_loss(objects, positive, 0.8), known, stages),
            "box": 0.9 * _stage_mean(box_loss, positive, stages),
            "class": 0.9 * 0.1 * _stage_mean(class_loss, positive, stages),
        }
    iou, giou = iou_and_giou(network.coder.decode(objects.geometry, objects.origins), boxes)
    fit = positive * ((iou.detach() - 0.1) / 0.55).clamp(0, 1)
    weights = _shared_out(rows)
    return {
        "objectness": 4 * _stage_mean(_fit_score_loss(objects, fit), known, stages),
        "box": _stage_mean(box_loss + 1 - giou, weights, stages),
        "class": 1.5 * _stage_mean(class_loss, weights, stages),
    }


def _quad_losses(
    guided: bool, quads: Proposals, rows: Tensor, known: Tensor, stages: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """Eq. 16, given each proposal's row of the true walls, or -1."""
    walls, positive = take(batch.walls, rows), rows >= 0
    target, threshold = _quad_targets(walls), 0.05 if guided else 1.0
    error = (
        huber(quads.origins + quads.geometry[..., :3], target[..., :3], threshold).sum(-1)
        + (3 if guided else 1) * (1 - F.cosine_similarity(quads.geometry[..., 3:6], target[None, ..., 3:6], dim=-1))
        + (0.5 if guided else 1) * huber(quads.geometry[..., 6:], target[..., 6:], threshold).sum(-1)
    )
    if not guided:
        return {
            "quadness": 0.1 * 0.5 * _stage_mean(_weighted_score_loss(quads, positive, 0.6), known, stages),
            "quad": 0.1 * _stage_mean(error, positive, stages),
        }
    error = error + 0.5 * huber(quads.geometry[..., 3:6], target[..., 3:6], threshold).sum(-1)  # sharp near zero
    miss = (decode_walls(quads.geometry.detach(), quads.origins.detach()) - walls)[..., :4].abs().amax(-1)
    fit = positive * (0.5 + 0.5 * (-((miss / 0.5) ** 2)).exp())
    return {
        "quadness": 2 * _stage_mean(_fit_score_loss(quads, fit), known, stages),
        "quad": 0.7 * _stage_mean(error, _shared_out(rows), stages),
    }


def _stage_mean(values: Tensor, weights: Tensor, stages: Tensor) -> Tensor:
    """The mean of `values` [S, B, Q], in which stages that are switched off count as zero."""
    return mean_over(values * stages, weights)


def _weighted_score_loss(found: Proposals, positive: Tensor, weight: float) -> Tensor:
    return cross_entropy(found.scores, positive.long()) * torch.where(positive, weight, 1 - weight)


def _fit_score_loss(found: Proposals, fit: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(found.scores[..., 1], fit, reduction="none")


def _shared_out(rows: Tensor) -> Tensor:
    """Weights of positive proposals that keep large objects and long walls from drowning out small ones."""
    return (rows >= 0) * (rows[:, :, None] == rows[:, None]).sum(-1).float().rsqrt()


def _quad_targets(walls: Tensor) -> Tensor:
    """Wall rows [..., 6] as centre, unit normal, width and height."""
    reach = walls[..., 2:4] - walls[..., :2]
    width, height = reach.norm(dim=-1, keepdim=True), walls[..., 5:] - walls[..., 4:5]
    normal = torch.cat([-reach[..., 1:], reach[..., :1], torch.zeros_like(width)], -1) / width.clamp(min=1e-3)
    return torch.cat([walls[..., :2] + reach / 2, walls[..., 4:5] + height / 2, normal, width, height], -1)


def _nearest_centre(origins: Tensor, centres: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """The paper's assignment: each proposal's row or -1, and whether it is clearly one or the other."""
    distances = (origins.detach()[:, :, None] - centres[:, None]).norm(dim=-1)
    distance, rows = distances.masked_fill(~valid[:, None], torch.inf).min(-1)
    return torch.where(distance < NEAR, rows, -1), (distance < NEAR) | (distance > FAR)


def _nearest_wall(points: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """The distance [B, M] from each point to the nearest true wall, and that wall's row."""
    walls = batch.walls[:, None]
    reach, offset = walls[..., 2:4] - walls[..., :2], points[:, :, None, :2] - walls[..., :2]
    share = ((offset * reach).sum(-1) / reach.square().sum(-1).clamp(min=1e-6)).clamp(0, 1)
    height = points[:, :, None, 2]
    beyond = height - height.clamp(walls[..., 4], walls[..., 5])
    distances = torch.hypot((offset - share[..., None] * reach).norm(dim=-1), beyond)
    distance, rows = distances.masked_fill(~batch.wall_valid[:, None], torch.inf).min(-1)
    return distance, rows
