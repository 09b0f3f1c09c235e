"""DOCTR's hybrid bipartite matching (Eq. 6): which query learns which true object. Each stage is matched apart."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from pointscene_core.geometry.differentiable import iou_and_giou
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.heads import DoctrOutput
from pointscene_core.models.doctr.queries import Seeding
from pointscene_core.models.doctr.sites import group_labels, rows_of, site_of_point
from pointscene_core.models.layers.batch import Batch, take
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.dense import exact_product
from pointscene_core.models.layers.sampling import draw
from pointscene_core.ops.assignment import assign
from pointscene_core.ops.sparse import Pyramid

DICE_COST, GIOU_COST, CLASS_COST = 5, 2, 2  # Eq. 6
PLAIN_BCE_COST, PLAIN_DICE_COST = 5, 2  # Mask3D's, which stand in without hybrid matching (Table 3)
MASK_SAMPLES_PER_KEY = 0.5  # masks are compared on this many points for each key of the finest level
BACKGROUND_SHARE = 0.3  # how readily a point of no object is drawn for that
SPARE_WEIGHT = 0.2  # of a query that starts on an object which another query won


@dataclass(frozen=True, eq=False)
class Comparison:
    """Q queries at S stages beside K true objects: decoded `boxes` [S, B, Q, 7], masks' `bce`, `dice` [S, B, Q, K]."""

    boxes: Tensor
    bce: Tensor
    dice: Tensor


@dataclass(frozen=True, eq=False)
class Match:
    """Which queries [S, B, Q] `won` an object, the `rows` of the true boxes that they learn or -1, and how much.

    `key_owners` [B, K] are the objects that the seeding's keys lie on, if queries are seeded.
    """

    won: Tensor
    rows: Tensor
    weights: Tensor
    key_owners: Tensor | None = None


def compare(config: DoctrConfig, output: DoctrOutput, pyramid: Pyramid, batch: Batch) -> Comparison:
    """Every query against every true object, for both the matcher and the loss."""
    chances = (pyramid.site_of_point >= 0) * torch.where(batch.instances >= 0, 1.0, BACKGROUND_SHARE)
    drawn = draw(torch.rand_like(chances), chances, int(MASK_SAMPLES_PER_KEY * config.keys[-1]))
    features = rows_of(output.mask_features, take(pyramid.site_of_point, drawn))
    objects = torch.arange(batch.labels.shape[1], device=drawn.device)
    truth = (take(batch.instances, drawn)[..., None] == objects).float()
    losses = mask_losses(output.mask_weights.transpose(0, 1).flatten(1, 2), features, truth)
    bce, dice = (loss.unflatten(1, (len(output.mask_weights), -1)).transpose(0, 1) for loss in losses)
    return Comparison(FootprintCoder().decode(output.boxes, output.anchors), bce, dice)


def mask_losses(weights: Tensor, features: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Binary cross-entropy and Dice loss [B, Q, K] of the masks of `weights` [B, Q, M] against `truth` [B, N, K].

    `features` [B, N, M] are the points' mask features. Dice adds 1 above and below, so that empty masks agree.
    """
    logits = exact_product(weights, features.mT)
    on_objects = exact_product(weights, exact_product(features.mT, truth))  # the sum of the logits within each mask
    bce = (F.softplus(logits).sum(-1, keepdim=True) - on_objects) / truth.shape[1]
    inside = logits.sigmoid()
    dice = 1 - (2 * exact_product(inside, truth) + 1) / (inside.sum(-1, keepdim=True) + truth.sum(1, keepdim=True) + 1)
    return bce, dice


@torch.no_grad()
def matching_costs(hybrid: bool, classes: Tensor, pairs: Comparison, batch: Batch) -> Tensor:
    """Eq. 6, [S, B, Q, K], less a constant. As in DETR, the cost of a class is minus its chance."""
    has_masks = batch.has_masks[:, None, None]
    cost = -CLASS_COST * classes.softmax(-1).gather(-1, batch.labels.clamp(min=0)[:, None].expand(pairs.dice.shape))
    if not hybrid:
        return cost + (PLAIN_BCE_COST * pairs.bce + PLAIN_DICE_COST * pairs.dice) * has_masks
    giou = iou_and_giou(pairs.boxes[..., None, :], batch.boxes[:, None])[1]
    return cost + (DICE_COST * pairs.dice * has_masks - GIOU_COST * giou)


def match_one_to_one(
    config: DoctrConfig, output: DoctrOutput, pairs: Comparison, pyramid: Pyramid, batch: Batch
) -> Match:
    """The paper's: each object gets one query, and the other queries learn only that they are no object."""
    rows = _cheapest(matching_costs(config.hybrid_matching, output.classes, pairs, batch), batch)
    return Match(rows >= 0, rows, (rows >= 0).float())


def match_with_spares(
    config: DoctrConfig, output: DoctrOutput, pairs: Comparison, pyramid: Pyramid, batch: Batch
) -> Match:
    """An object prefers a query that started on it. A spare one must call itself no object, but still describes it."""
    assert output.seeding is not None
    key_owners = _key_owners(output.seeding, pyramid, config.levels[-1], batch)
    seed_owners = take(key_owners, output.seeding.chosen)
    elsewhere = seed_owners[..., None] != torch.arange(batch.labels.shape[1], device=seed_owners.device)
    rows = _cheapest(matching_costs(config.hybrid_matching, output.classes, pairs, batch) + elsewhere, batch)
    won = rows >= 0
    rows = torch.where(won, rows, seed_owners)
    return Match(won, rows, torch.where(won, 1.0, SPARE_WEIGHT * (rows >= 0)), key_owners)


def _cheapest(cost: Tensor, batch: Batch) -> Tensor:
    """Each query's row [S, B, Q] of the true boxes, or -1, at the least total `cost` [S, B, Q, K]."""
    stages, rooms, queries, objects = cost.shape
    rows = torch.arange(objects, device=cost.device)
    counts = (batch.labels >= 0).sum(1).repeat(stages)
    chosen = assign(cost.flatten(0, 1).mT.contiguous(), counts).view(stages, rooms, objects)
    slots = chosen.new_full((stages, rooms, queries + 1), -1)
    return slots.scatter_(-1, torch.where(chosen >= 0, chosen, queries), rows.expand_as(chosen))[..., :-1]


def _key_owners(seeding: Seeding, pyramid: Pyramid, level: int, batch: Batch) -> Tensor:
    sites = pyramid.levels[level]
    owners = group_labels(batch.instances.flatten(), site_of_point(pyramid, level).flatten(), len(sites.valid))
    return torch.where(seeding.keys.valid & (sites.starts.diff() > 0)[:, None], seeding.keys.of(owners), -1)
