"""DOCTR (Fig. 3): a sparse U-Net, disentangled queries refined over its levels, and four heads."""

import math
from dataclasses import dataclass
from itertools import cycle, islice

import torch
from torch import Tensor, nn

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoder import Refinement
from pointscene_core.models.doctr.queries import VOTE_CHANNELS, SampledQueries, SeededQueries, Seeding
from pointscene_core.models.doctr.shape_fit import ShapeFit, occupancy
from pointscene_core.models.doctr.sites import choose_keys, group_means, rows_of, superpoint_means
from pointscene_core.models.doctr.unet import DEPTH, SparseUNet
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.dense import Linear, two_layers
from pointscene_core.models.layers.sampling import furnished
from pointscene_core.ops.sparse import Pyramid, build_pyramid, pool


@dataclass(frozen=True, eq=False)
class DoctrOutput:
    """Q queries at S stages: all of them in training, else the last.

    A mask's logits are the products of `mask_weights` [S, B, Q, M] with the finest sites' `mask_features` [n, M].
    `classes` [S, B, Q, C + 1], `boxes` [S, B, Q, G] about `anchors` [S, B, Q, 3], and `ious` [S, B, Q] are raw.
    `shapes` [S, B, Q, 2 x latent] holds means, then log-variances; `codes` [B, Q, latent] are the ones to decode.
    """

    mask_features: Tensor
    mask_weights: Tensor
    classes: Tensor
    anchors: Tensor
    boxes: Tensor
    ious: Tensor
    shapes: Tensor
    codes: Tensor
    seeding: Seeding | None


def exact_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` in full precision, whatever autocast says: mask logits hold differences of squared coordinates."""
    with torch.autocast(a.device.type, enabled=False):
        return a.float() @ b.float()


def site_of_point(pyramid: Pyramid, level: int) -> Tensor:
    """Each point's row [B, N] in a level, or -1."""
    rows = pyramid.site_of_point
    for finer in pyramid.levels[:level]:
        rows = torch.where(rows >= 0, rows_of(finer.parent, rows), -1)
    return rows


class Doctr(nn.Module):
    def __init__(self, config: DoctrConfig, classes: int) -> None:
        super().__init__()
        self.config, self.coder = config, FootprintCoder()
        self.backbone = SparseUNet(config.unet)
        widths, part = self.backbone.widths, config.width * (2 - config.disentangled)
        self.mask_features = Linear(widths[0], config.mask_width)
        self.queries = (
            SeededQueries(config, widths[config.levels[-1]], classes) if config.seeded else SampledQueries(config)
        )
        self.refinements = nn.ModuleList(Refinement(config, widths[level]) for level in config.levels)
        self.norm = nn.LayerNorm(2 * config.width)
        self.mask_head, self.classify = two_layers(part, part, config.mask_width), Linear(part, classes + 1)
        self.box_head = two_layers(part, 2 * config.width, sum(self.coder.parts) + 1)
        self.shape_head = two_layers(part, 2 * config.width, 2 * config.shape_latent)
        self.shape_fit = ShapeFit(2 * config.width, config.shape_latent) if config.fit_shapes else None
        self.part = part

    def voxelise(self, points: Tensor, valid: Tensor, capacities: tuple[int, ...] | None = None) -> Pyramid:
        """The pyramid of `points` [B, N, 3], level and centred. With `capacities`, every shape is static."""
        config = self.config
        valid = valid & furnished(points) if config.furnished_only else valid
        return build_pyramid(self._shifted(points), valid, config.voxel, DEPTH, capacities, config.unet.stem_kernel)

    def forward(self, points: Tensor, pyramid: Pyramid, segments: Tensor | None = None) -> DoctrOutput:
        """`segments` [B, N] are the points' superpoints, if masks are to follow those."""
        config, sites = self.config, pyramid.levels[0]
        centroids = group_means(points.flatten(0, 1), pyramid.site_of_point.flatten(), len(sites.valid))
        maps = self.backbone(self._input_features(centroids, sites.coords), pyramid)
        mask_features = self.mask_features(maps[0]).float()
        if segments is not None:
            mask_features = superpoint_means(mask_features, segments, pyramid.site_of_point)

        everything = config.all_keys_at_test and not self.training
        keys = [
            choose_keys(pyramid.levels[level], None if everything else limit, self.training)
            for level, limit in zip(config.levels, config.keys, strict=True)
        ]
        positions = self._pooled(centroids, pyramid)
        key_positions = [k.of(positions[level]) for k, level in zip(keys, config.levels, strict=True)]
        seeding, finest = None, config.levels[-1]
        if isinstance(self.queries, SeededQueries):
            votes, state, anchors, seeding = self.queries.seed(maps[finest], positions[finest], keys[-1])
            for level in reversed(pyramid.levels[:finest]):
                votes = rows_of(votes, level.parent)
            mask_features = torch.cat([mask_features, self.queries.vote_features(votes)], 1)
        else:
            state, anchors = self.queries.start(key_positions[-1], keys[-1].valid)
        pooled = self._pooled(mask_features.detach(), pyramid)
        key_masks = [k.of(pooled[level]) for k, level in zip(keys, config.levels, strict=True)]
        memories = [
            refinement.remember(k.of(maps[level]), self.queries.key_position(where))  # type: ignore[operator]
            for refinement, k, level, where in zip(self.refinements, keys, config.levels, key_positions, strict=True)
        ]

        stages = [self._stage(state, anchors, key_masks[-1], keys[-1].valid)]
        for step in islice(cycle(range(len(keys))), config.passes * len(keys)):
            _, mask_weights, anchors = stages[-1]
            allowed = exact_product(mask_weights.detach(), key_masks[step].mT) >= 0  # Eq. 2
            if config.seeded:  # coarse sites can dilute a thin object's mask to nothing
                allowed |= torch.cdist(anchors, key_positions[step]) < 1.5 * config.voxel * 2 ** config.levels[step]
            valid = keys[step].valid[:, None]
            allowed = valid & (allowed | ~(allowed & valid).any(-1, keepdim=True))
            position = self.queries.query_position(anchors, key_positions[-1])
            state = self.refinements[step](state, position, memories[step], allowed)
            stages.append(self._stage(state, anchors, key_masks[-1], keys[-1].valid))

        states, mask_weights, anchors = map(torch.stack, zip(*(stages if self.training else stages[-1:]), strict=True))
        semantic, geometric = states[..., : self.part], states[..., -self.part :]
        boxes, classes = self.box_head(geometric).float(), self.classify(semantic).float()
        shapes = self.shape_head(geometric).float()
        codes = shapes[-1, ..., : config.shape_latent]
        if self.shape_fit is not None:
            inside = (exact_product(mask_weights[-1].detach(), key_masks[-1].mT) > 0) & keys[-1].valid[:, None]
            cells = occupancy(self.coder.decode(boxes[-1, ..., :-1].detach(), anchors[-1]), key_positions[-1], inside)
            codes = codes.detach() + self.shape_fit(states[-1].detach(), cells)
        return DoctrOutput(
            mask_features, mask_weights, classes, anchors, boxes[..., :-1], boxes[..., -1], shapes, codes, seeding
        )

    def _stage(self, state: Tensor, anchors: Tensor, key_masks: Tensor, valid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The state as the heads read it, its mask weights (Eq. 5), and the anchors that follow from the masks."""
        state = self.norm(state)
        weights = self.mask_head(state[..., : self.part]).float()
        if isinstance(self.queries, SeededQueries):
            weights = torch.cat([weights, self.queries.anchor_weights(state, anchors)], -1)
            runs = (math.gcd(valid.shape[1], 16), -1)  # one long product for each query would leave a GPU idle
            key_masks = (key_masks * valid[..., None]).unflatten(1, runs)
            inside = exact_product(weights.detach()[:, None], key_masks.mT).gt_(0)
            sums = exact_product(inside, key_masks[..., -VOTE_CHANNELS:]).sum(1)
            anchors = (sums[..., :3] + anchors) / (sums[..., -1:] + 1)
        return state, weights, anchors

    def _input_features(self, centroids: Tensor, coords: Tensor) -> Tensor:
        """Coordinates or, with more channels, only what does not depend on where the room's origin is."""
        if self.config.unet.in_channels == 3:
            return centroids
        within = 3 * (self._shifted(centroids) / self.config.voxel - coords - 0.5)
        height = centroids[:, 2:]
        return torch.cat([within, torch.ones_like(height), height - 1, *((k * height).cos() for k in (2, 4, 8))], 1)

    def _shifted(self, points: Tensor) -> Tensor:
        """A mapper's voxel centres tend to land on our voxels' borders, where rounding would punch holes."""
        return points + self.config.voxel / 4

    def _pooled(self, features: Tensor, pyramid: Pyramid) -> list[Tensor]:
        levels = [features]
        for level in range(max(self.config.levels)):
            levels.append(pool(levels[-1], pyramid, level))
        return levels
