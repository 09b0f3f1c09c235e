"""Where DOCTR's queries start, and how they and their keys are told their positions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoder import Position
from pointscene_core.models.doctr.sites import KeyLevel, Keys, rows_of
from pointscene_core.models.layers.attention import rotary_turns
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.dense import Linear, two_layers
from pointscene_core.models.layers.sampling import spread_over
from pointscene_core.ops.sparse import Pyramid

VOTE_CHANNELS = 5
QUERY_GAP = 0.27  # metres between seeded queries, from which more would only repeat them
NEAR_SITES = 1.5  # a seeded query always attends to keys within this many of the level's voxels from its anchor


@dataclass(frozen=True, eq=False)
class Seeding:
    """What each of K `keys` takes its own object to be: raw `classes` [B, K, C + 1] and `boxes` [B, K, G] about its
    position in `origins` [B, K, 3]. Queries were seeded from the keys `chosen` [B, Q].
    """

    keys: Keys
    origins: Tensor
    classes: Tensor
    boxes: Tensor
    chosen: Tensor


@dataclass(frozen=True, eq=False)
class Start:
    """The queries' first `state` [B, Q, 2 x width] and `anchors` [B, Q, 3], and the finest sites' `mask_features`."""

    state: Tensor
    anchors: Tensor
    mask_features: Tensor
    seeding: Seeding | None = None


class SampledQueries(nn.Module):
    """Mask3D's: zero features at farthest-point samples, which stay their anchors, with random Fourier positions."""

    rotary = False
    frequencies: Tensor

    def __init__(self, config: DoctrConfig, channels: int, classes: int) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("frequencies", torch.randn(3, config.width // 2))
        self.embed = nn.Sequential(two_layers(config.width, config.width, config.width), nn.ReLU())

    def start(self, features: Tensor, positions: Tensor, keys: Keys, mask_features: Tensor, pyramid: Pyramid) -> Start:
        """From the `features` [n, C], `positions` [n, 3] and `keys` of the last level that a pass attends to."""
        origins = keys.of(positions)
        anchors = take(origins, spread_over(origins, keys.valid.float(), self.config.queries))
        return Start(anchors.new_zeros(*anchors.shape[:2], 2 * self.config.width), anchors, mask_features)

    def follow(self, state: Tensor, mask_weights: Tensor, anchors: Tensor, keys: KeyLevel) -> tuple[Tensor, Tensor]:
        """A stage's whole mask weights and its anchors, given the mask head's weights."""
        return mask_weights, anchors

    def reach(self, level: int) -> float:
        """How far from its anchor, in metres, a query attends to a level's keys whatever its mask says."""
        return 0.0

    def key_position(self, positions: Tensor) -> Position:
        return Position(self._encode(positions, positions), None)

    def query_position(self, anchors: Tensor, key_positions: Tensor) -> Position:
        return Position(self.embed(self._encode(anchors, key_positions)), None)

    def _encode(self, positions: Tensor, bounding: Tensor) -> Tensor:
        low, high = bounding.amin(1, keepdim=True), bounding.amax(1, keepdim=True)
        angles = (math.tau * (positions - low) / (high - low).clamp(min=1e-3))[..., None].mul(self.frequencies).sum(-2)
        return torch.cat([angles.sin(), angles.cos()], -1)


class SeededQueries(nn.Module):
    """Every site votes for its object's class and box, and queries start from sites that lie on objects.

    A query's mask logits fall with the squared distance from a site's vote to the query's anchor, and the anchor moves
    to the mean vote within the mask. So two like chairs side by side need no features that tell them apart.
    """

    rotary = True

    def __init__(self, config: DoctrConfig, channels: int, classes: int) -> None:
        super().__init__()
        self.config = config
        self.trunk = nn.Sequential(Linear(channels, config.width), nn.ReLU(inplace=True))
        self.classify = Linear(config.width, classes + 1)
        self.box = Linear(config.width, sum(FootprintCoder.parts))
        self.begin = nn.Sequential(Linear(config.width, 2 * config.width), nn.LayerNorm(2 * config.width))
        self.rank = nn.Parameter(0.3 * torch.randn(config.queries, config.width))  # lets twins agree which one stays
        self.tightness = Linear(2 * config.width, 1)

    def start(self, features: Tensor, positions: Tensor, keys: Keys, mask_features: Tensor, pyramid: Pyramid) -> Start:
        """The sites' votes join their mask features."""
        hidden = self.trunk(features)
        boxes = self.box(hidden).float()
        votes = positions + boxes[:, :3].detach()
        hidden, origins, key_votes = keys.of(hidden), keys.of(positions), keys.of(votes)
        classes = self.classify(hidden).float()
        chances = (1 - classes.softmax(-1)[..., -1]) * keys.valid
        chosen = spread_over(torch.lerp(origins, key_votes, 0.7), chances, self.config.queries, QUERY_GAP)
        seeding = Seeding(keys, origins, classes, keys.of(boxes), chosen)
        for level in reversed(pyramid.levels[: self.config.levels[-1]]):
            votes = rows_of(votes, level.parent)
        mask_features = torch.cat([mask_features, self._vote_features(votes)], 1)
        return Start(self.begin(take(hidden, chosen)), take(key_votes, chosen), mask_features, seeding)

    def follow(self, state: Tensor, mask_weights: Tensor, anchors: Tensor, keys: KeyLevel) -> tuple[Tensor, Tensor]:
        weights = torch.cat([mask_weights, self._anchor_weights(state, anchors)], -1)
        sums = keys.sums_inside(weights, VOTE_CHANNELS)
        return weights, (sums[..., :3] + anchors) / (sums[..., -1:] + 1)

    def reach(self, level: int) -> float:
        """Coarse sites can dilute a thin object's mask to nothing."""
        return NEAR_SITES * self.config.voxel * 2**level

    def key_position(self, positions: Tensor) -> Position:
        return Position(None, rotary_turns(positions))

    def query_position(self, anchors: Tensor, key_positions: Tensor) -> Position:
        return Position(self.rank[None, : anchors.shape[1]], rotary_turns(anchors))

    @staticmethod
    def _vote_features(votes: Tensor) -> Tensor:
        """[n, VOTE_CHANNELS], whose product with `_anchor_weights` is 2 - tightness x |vote - anchor|^2."""
        return torch.cat([votes, votes.square().sum(-1, keepdim=True), torch.ones_like(votes[:, :1])], -1)

    def _anchor_weights(self, state: Tensor, anchors: Tensor) -> Tensor:
        tightness = 40 * (self.tightness(state).float() - 2).sigmoid()
        return torch.cat([2 * tightness * anchors, -tightness, 2 - tightness * anchors.square().sum(-1, True)], -1)
