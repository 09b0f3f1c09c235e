"""Which true object or wall each proposal learns. One assignment, by where proposals start, serves every stage."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointscene_core.models.layers.batch import Batch, take
from pointscene_core.models.pq.heads import PQOutput, encode_walls

NEAR, FAR = 0.3, 0.6  # metres from a true centre: positive within the first, negative past the second
ON_WALL = 0.15  # metres from a true wall within which a seed lies on it


@dataclass(frozen=True, eq=False)
class Match:
    """Each proposal's row [B, Q] of the true boxes or walls, or -1; and whether that is `known` [B, Q] or ignored."""

    rows: Tensor
    known: Tensor


@dataclass(frozen=True, eq=False)
class Matches:
    objects: Match | None
    quads: Match | None


def match_by_centre(output: PQOutput, batch: Batch) -> Matches:
    """The paper's assignment: the nearest true centre, if it is near."""
    objects = quads = None
    if output.objects:
        objects = _nearest_centre(output.objects.origins, batch.boxes[..., :3], batch.labels >= 0)
    if output.quads:
        nearest = _nearest_centre(output.quads.origins, encode_walls(batch.walls)[..., :3], batch.wall_valid)
        quads = Match(nearest.rows, nearest.known & batch.has_walls[:, None])
    return Matches(objects, quads)


def match_by_surface(output: PQOutput, batch: Batch) -> Matches:
    """The object or wall that a proposal's seed lies on. In a room without masks, objects go by their centres."""
    objects = quads = None
    if output.objects:
        nearest = _nearest_centre(output.objects.origins, batch.boxes[..., :3], batch.labels >= 0)
        own = take(objects_of_seeds(output, batch), output.objects.seeds)
        rows = torch.where((own >= 0) | batch.has_masks[:, None], own, nearest.rows)
        objects = Match(rows, torch.ones_like(nearest.known))
    if output.quads:
        rows = walls_under(take(output.seeds.positions, output.quads.seeds), batch)
        quads = Match(rows, batch.has_walls[:, None].expand_as(rows))
    return Matches(objects, quads)


def objects_of_seeds(output: PQOutput, batch: Batch) -> Tensor:
    """Each seed's row [B, M] of the true boxes, or -1. `batch.instances` follows the network's input."""
    return take(batch.instances, output.seeds.rows)


def walls_under(points: Tensor, batch: Batch) -> Tensor:
    """The row [B, M] of the true wall that each of `points` [B, M, 3] lies on, or -1."""
    walls = batch.walls[:, None]
    reach, offset = walls[..., 2:4] - walls[..., :2], points[:, :, None, :2] - walls[..., :2]
    share = ((offset * reach).sum(-1) / reach.square().sum(-1).clamp(min=1e-6)).clamp(0, 1)
    height = points[:, :, None, 2]
    beyond = height - height.clamp(walls[..., 4], walls[..., 5])
    distances = torch.hypot((offset - share[..., None] * reach).norm(dim=-1), beyond)
    distance, rows = distances.masked_fill(~batch.wall_valid[:, None], torch.inf).min(-1)
    return torch.where(distance < ON_WALL, rows, -1)


def _nearest_centre(origins: Tensor, centres: Tensor, valid: Tensor) -> Match:
    distances = (origins.detach()[:, :, None] - centres[:, None]).norm(dim=-1)
    distance, rows = distances.masked_fill(~valid[:, None], torch.inf).min(-1)
    return Match(torch.where(distance < NEAR, rows, -1), (distance < NEAR) | (distance > FAR))
