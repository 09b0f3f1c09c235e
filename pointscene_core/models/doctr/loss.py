"""DOCTR's hybrid bipartite matching (Eq. 6) and losses (Eqs. 7 and 8)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import iou_and_giou
from pointscene_core.models.doctr.network import Doctr, DoctrOutput, exact_product, site_of_point
from pointscene_core.models.doctr.queries import Seeding
from pointscene_core.models.doctr.sites import group_labels, rows_of
from pointscene_core.models.layers.batch import Batch, mean_over, take
from pointscene_core.models.layers.box_coding import cross_entropy, huber, pick
from pointscene_core.models.layers.sampling import draw
from pointscene_core.ops.assignment import assign
from pointscene_core.ops.sparse import Pyramid

MASK_SAMPLES_PER_KEY = 0.5  # masks are supervised on this many points for each key of the finest level
BACKGROUND_SHARE = 0.3
SPARE_WEIGHT = 0.2


def doctr_losses(
    network: Doctr, output: DoctrOutput, pyramid: Pyramid, batch: Batch, codes: Tensor
) -> dict[str, Tensor]:
    """`codes` [2, shapes, 2 x latent] are the shape model's targets, plain and mirrored, and NaN where it has none."""
    config, background = network.config, output.classes.shape[-1] - 1
    bce, dice = _mask_costs(output, pyramid, batch, int(MASK_SAMPLES_PER_KEY * config.keys[-1]))
    boxes = network.coder.decode(output.boxes, output.anchors)
    losses, seed_owners = {}, None
    if output.seeding is not None:
        level = config.levels[-1]
        sites = site_of_point(pyramid, level).flatten()
        owners = output.seeding.keys.of(
            group_labels(batch.instances.flatten(), sites, len(pyramid.levels[level].valid))
        )
        owners = torch.where(output.seeding.keys.valid & (pyramid.levels[level].starts.diff() > 0)[:, None], owners, -1)
        losses = _seeding_losses(network, output.seeding, owners, batch)
        seed_owners = take(owners, output.seeding.chosen)

    rows = _match(config.hybrid_matching, output.classes, boxes, bce, dice, seed_owners, batch)
    matched = rows >= 0
    weights = matched.float()
    if seed_owners is not None:  # a spare query on an object must call itself "no object", but still describes it
        rows = torch.where(matched, rows, seed_owners)
        weights = torch.where(matched, 1.0, SPARE_WEIGHT * (rows >= 0))
    truth, labels, rows = take(batch.boxes, rows), take(batch.labels, rows).clamp(min=0), rows.clamp(min=0)

    class_weights = torch.where(matched, 1.0, config.no_object_weight)
    class_loss = mean_over(cross_entropy(output.classes, torch.where(matched, labels, background)), class_weights)
    if seed_owners is not None:
        class_loss = 3 * class_loss + 0.5 * mean_over(cross_entropy(output.classes[..., :-1], labels), weights)
    iou, giou = iou_and_giou(boxes, truth)
    box_loss = network.coder.loss(output.boxes, output.anchors, truth, labels, batch.has_fronts[:, None])
    iou_loss = F.binary_cross_entropy_with_logits(output.ious, iou.detach().clamp(0, 1), reduction="none")
    shapes = take(batch.shapes, rows)
    code = rows_of(codes.flatten(0, 1), shapes + codes.shape[1] * batch.mirrored[:, None])
    has_code = (shapes >= 0) & code[..., 0].isfinite()
    if config.fit_shapes:  # the true code is in the true box's frame, so the predicted front must be that one
        same_front = (boxes[-1, ..., 6] - truth[-1, ..., 6]).cos() > 0.8
        error = (output.codes - code[-1, ..., : config.shape_latent].nan_to_num()).square().mean(-1)
        losses["shape_fit"] = mean_over(error, weights[-1] * has_code[-1] * same_front)
    masked = weights * batch.has_masks[:, None]
    return losses | {
        "class": 2 * class_loss,
        "mask": mean_over(5 * pick(bce, rows) + 2 * pick(dice, rows), masked),
        "box": mean_over(box_loss + 1 - giou, weights),
        "iou": mean_over(iou_loss, weights),
        "shape": 3 * mean_over(huber(output.shapes, code.nan_to_num(), 1.0).mean(-1), weights * has_code),
    }


def _mask_costs(output: DoctrOutput, pyramid: Pyramid, batch: Batch, samples: int) -> tuple[Tensor, Tensor]:
    """Binary cross-entropy and Dice loss [S, B, Q, K] of every query against every true mask, on sampled points."""
    chances = (pyramid.site_of_point >= 0) * torch.where(batch.instances >= 0, 1.0, BACKGROUND_SHARE)
    drawn = draw(torch.rand_like(chances), chances, samples)
    features = rows_of(output.mask_features, take(pyramid.site_of_point, drawn))
    objects = torch.arange(batch.labels.shape[1], device=drawn.device)
    truth = (take(batch.instances, drawn)[..., None] == objects).float()
    weights = output.mask_weights.transpose(0, 1).flatten(1, 2)
    logits = exact_product(weights, features.mT)
    on_objects = exact_product(weights, exact_product(features.mT, truth))  # the sum of the logits within each mask
    bce = (F.softplus(logits).sum(-1, keepdim=True) - on_objects) / samples
    inside = logits.sigmoid()
    dice = 1 - (2 * exact_product(inside, truth) + 1) / (inside.sum(-1, keepdim=True) + truth.sum(1, keepdim=True) + 1)
    stages = (len(output.mask_weights), -1)
    return bce.unflatten(1, stages).transpose(0, 1), dice.unflatten(1, stages).transpose(0, 1)


@torch.no_grad()
def _match(
    hybrid: bool, classes: Tensor, boxes: Tensor, bce: Tensor, dice: Tensor, seed_owners: Tensor | None, batch: Batch
) -> Tensor:
    """Each query's row [S, B, Q] of the true boxes, or -1. Every stage is matched on its own."""
    stages, rooms, queries, objects = dice.shape
    rows = torch.arange(objects, device=dice.device)
    has_masks = batch.has_masks[:, None, None]
    cost = -2 * classes.softmax(-1).gather(-1, batch.labels.clamp(min=0)[:, None].expand(dice.shape))
    if hybrid:
        cost += 5 * dice * has_masks - 2 * iou_and_giou(boxes[..., None, :], batch.boxes[:, None])[1]
    else:
        cost += (5 * bce + 2 * dice) * has_masks
    if seed_owners is not None:
        cost += seed_owners[..., None] != rows
    counts = (batch.labels >= 0).sum(1).repeat(stages)
    chosen = assign(cost.flatten(0, 1).mT.contiguous(), counts).view(stages, rooms, objects)
    slots = chosen.new_full((stages, rooms, queries + 1), -1)
    return slots.scatter_(-1, torch.where(chosen >= 0, chosen, queries), rows.expand_as(chosen))[..., :-1]


def _seeding_losses(network: Doctr, seeding: Seeding, owners: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Each key's class and box against those of its object, `owners` [B, K]."""
    labels = torch.where(owners >= 0, take(batch.labels, owners), seeding.classes.shape[-1] - 1)
    sizes = owners.new_zeros(len(owners), batch.labels.shape[1] + 1).scatter_add_(
        1, owners + 1, torch.ones_like(owners)
    )
    weights = (owners >= 0) * take(sizes, owners + 1).float().rsqrt()  # large objects must not drown out small ones
    box_loss = network.coder.loss(
        seeding.boxes, seeding.origins, take(batch.boxes, owners), labels, batch.has_fronts[:, None]
    )
    known = seeding.keys.valid & batch.has_masks[:, None]
    return {
        "site_class": 2 * mean_over(cross_entropy(seeding.classes, labels), known * (0.7 + 4 * weights)),
        "site_box": mean_over(box_loss, weights),
    }
