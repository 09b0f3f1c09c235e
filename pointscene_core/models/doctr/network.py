"""DOCTR (Fig. 3): a sparse U-Net, disentangled queries refined over its levels, and four heads."""

from itertools import cycle, islice

import torch
from torch import Tensor, nn

from pointscene_core.models.doctr.backbone import DEPTH, SparseUNet
from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoder import Refinement
from pointscene_core.models.doctr.heads import DoctrOutput, Heads, Stage
from pointscene_core.models.doctr.queries import Start
from pointscene_core.models.doctr.sites import KeyLevel, choose_keys, group_means, superpoint_means
from pointscene_core.models.doctr.variants import variant_of
from pointscene_core.models.layers.dense import Linear
from pointscene_core.models.layers.parts import adopt
from pointscene_core.models.layers.sampling import furnished
from pointscene_core.ops.sparse import Pyramid, build_pyramid, pool


class Doctr(nn.Module):
    def __init__(self, config: DoctrConfig, classes: int) -> None:
        super().__init__()
        self.config, self.variant = config, variant_of(config)
        self.backbone = SparseUNet(config.unet)
        widths = [self.backbone.widths[level] for level in config.levels]
        self.mask_features = Linear(self.backbone.widths[0], config.mask_width)
        self.queries = self.variant.queries(config, widths[-1], classes)
        self.refinements = nn.ModuleList(Refinement(config, width, self.queries.rotary) for width in widths)
        self.heads = adopt(self, Heads(config, classes))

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
        last = config.levels[-1]
        start = self.queries.start(maps[last], positions[last], keys[-1], mask_features, pyramid)
        masks = self._pooled(start.mask_features.detach(), pyramid)
        attended = list(zip(keys, config.levels, strict=True))
        levels = [KeyLevel(k.of(positions[level]), k.of(masks[level]), k.valid) for k, level in attended]
        stages = self._refine(start, levels, [k.of(maps[level]) for k, level in attended])

        states, mask_weights, anchors = map(torch.stack, zip(*(stages if self.training else stages[-1:]), strict=True))
        classes, boxes, ious, shapes = self.heads.predict(states)
        codes = self.heads.codes(stages[-1], boxes[-1], shapes[-1], levels[-1])
        return DoctrOutput(
            start.mask_features, mask_weights, classes, anchors, boxes, ious, shapes, codes, start.seeding
        )

    def _refine(self, start: Start, levels: list[KeyLevel], features: list[Tensor]) -> list[Stage]:
        """The queries at first and after each level of each pass (Fig. 4), given each level's keys' `features`."""
        memories = [
            refinement.remember(own, self.queries.key_position(level.positions))  # type: ignore[operator]
            for refinement, level, own in zip(self.refinements, levels, features, strict=True)
        ]
        state, stages = start.state, [self._stage(start.state, start.anchors, levels[-1])]
        for step in islice(cycle(range(len(levels))), self.config.passes * len(levels)):
            level, (_, mask_weights, anchors) = levels[step], stages[-1]
            allowed = level.attended(mask_weights, anchors, self.queries.reach(self.config.levels[step]))
            position = self.queries.query_position(anchors, levels[-1].positions)
            state = self.refinements[step](state, position, memories[step], allowed)
            stages.append(self._stage(state, anchors, levels[-1]))
        return stages

    def _stage(self, state: Tensor, anchors: Tensor, finest: KeyLevel) -> Stage:
        state = self.heads.norm(state)
        weights = self.heads.mask_weights(state)
        return Stage(state, *self.queries.follow(state, weights, anchors, finest))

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
