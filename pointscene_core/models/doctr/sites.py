"""Between a batch's points, the pyramid's flat rows, and the decoder's padded keys."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pointscene_core.models.layers.dense import exact_product
from pointscene_core.ops.backend import infers_on_cpu, kernels
from pointscene_core.ops.sparse import Level, Pyramid

MAX_SUPERPOINTS = 8192  # in a room


@dataclass(frozen=True, eq=False)
class Keys:
    """K sites of one level for each room: their `rows` [B, K] in the level, and which are `valid` [B, K]."""

    rows: Tensor
    valid: Tensor

    def of(self, features: Tensor) -> Tensor:
        """The level's `features` [n, ...] as [B, K, ...]."""
        return rows_of(features, self.rows)


@dataclass(frozen=True, eq=False)
class KeyLevel:
    """What the decoder sees of one level's keys: `positions` [B, K, 3], mask features `masks` [B, K, M], `valid`."""

    positions: Tensor
    masks: Tensor
    valid: Tensor

    def logits(self, weights: Tensor) -> Tensor:
        """Those [B, Q, K] of the masks of `weights` [B, Q, M], without a gradient."""
        return exact_product(weights.detach(), self._by_channel)

    def attended(self, weights: Tensor, anchors: Tensor, reach: float) -> Tensor:
        """The keys [B, Q, K] within each query's mask (Eq. 2) or within `reach` of its anchor; all, if none is."""
        logits, valid = self.logits(weights), self.valid[:, None]
        if infers_on_cpu(logits):
            return kernels("masks", logits.device).attended(logits, self.valid, anchors, self.positions, reach)
        allowed = (logits >= 0) | (torch.cdist(anchors, self.positions) < reach) if reach else logits >= 0
        return valid & (allowed | ~(allowed & valid).any(-1, keepdim=True))

    def sums_inside(self, weights: Tensor, channels: int) -> Tensor:
        """The sums [B, Q, channels] of the last mask features over the keys within each query's mask."""
        logits, values = self.logits(weights), self._by_channel[:, -channels:].mT * self.valid[..., None]
        if infers_on_cpu(logits):
            return kernels("masks", logits.device).sums_inside(logits, values)
        runs = (math.gcd(logits.shape[2], 16 if logits.is_cuda else 1), -1)  # one long product would leave a GPU idle
        return exact_product(logits.gt_(0).unflatten(2, runs).transpose(1, 2), values.unflatten(1, runs)).sum(1)

    @cached_property
    def _by_channel(self) -> Tensor:
        return self.masks.mT.contiguous()


def rows_of(features: Tensor, rows: Tensor) -> Tensor:
    """`features[rows]`, with a backward pass that needs no sort. A negative row gives row 0."""
    return features.index_select(0, rows.clamp(min=0).flatten()).view(*rows.shape, *features.shape[1:])


def site_of_point(pyramid: Pyramid, level: int) -> Tensor:
    """Each point's row [B, N] in a level, or -1."""
    rows = pyramid.site_of_point
    for finer in pyramid.levels[:level]:
        rows = torch.where(rows >= 0, rows_of(finer.parent, rows), -1)
    return rows


def choose_keys(level: Level, limit: int | None, jitter: bool) -> Keys:
    """Each room's sites or, past `limit`, one from each of that many equal runs, which spreads them evenly in space."""
    size = min(limit or len(level.valid), len(level.valid))
    starts, counts = level.starts[:-1, None], level.starts.diff()[:, None]
    slots = torch.arange(size, device=counts.device)
    within = torch.rand(len(counts), size, device=counts.device) if jitter else 0.5
    picks = torch.where(counts > size, ((slots + within) * (counts / size)).long(), slots)
    rows = (starts + picks.minimum(counts - 1)).clamp(0, len(level.valid) - 1)
    return Keys(rows, slots < counts.clamp(min=1))  # attention over no keys at all would give NaN


def group_means(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """The mean [count, C] of `values` [n, C] in each of their `groups` [n]; -1 is no group."""
    weighted = torch.cat([values, torch.ones_like(values[:, :1])], 1) * (groups >= 0)[:, None]
    spread = torch.where(groups >= 0, groups, torch.arange(len(groups), device=groups.device) % count)
    sums = weighted.new_zeros(count, weighted.shape[1]).index_add(0, spread, weighted)
    return sums[:, :-1] / sums[:, -1:].clamp(min=1)


def group_labels(labels: Tensor, groups: Tensor, count: int) -> Tensor:
    """The highest of the `labels` [n] in each group, so that any object prevails over the background, -1."""
    spread = torch.where(groups >= 0, groups, torch.arange(len(groups), device=groups.device) % count)
    return labels.new_full((count,), -1).scatter_reduce_(0, spread, torch.where(groups >= 0, labels, -1), "amax")


def superpoint_means(features: Tensor, segments: Tensor, site_of_point: Tensor) -> Tensor:
    """Give each site's `features` [n, C] the mean over its superpoint. `segments` and `site_of_point` are [B, N]."""
    rooms = torch.arange(len(segments), device=segments.device)[:, None]
    unique = (segments % MAX_SUPERPOINTS + MAX_SUPERPOINTS * rooms).flatten()
    of_site = group_labels(unique, site_of_point.flatten(), len(features))
    return rows_of(group_means(features, of_site, MAX_SUPERPOINTS * len(segments)), of_site)
