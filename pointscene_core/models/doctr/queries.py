"""Where DOCTR's queries start, and how they and their keys are told their positions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.doctr.decoder import Position
from pointscene_core.models.doctr.sites import Keys
from pointscene_core.models.layers.attention import rotary_turns
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.box_coding import FootprintCoder
from pointscene_core.models.layers.dense import Linear, two_layers
from pointscene_core.models.layers.sampling import spread_over

VOTE_CHANNELS = 5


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


class SampledQueries(nn.Module):
    """Mask3D's: zero features at farthest-point samples, with random Fourier positions."""

    frequencies: Tensor

    def __init__(self, config: DoctrConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("frequencies", torch.randn(3, config.width // 2))
        self.embed = nn.Sequential(two_layers(config.width, config.width, config.width), nn.ReLU())

    def start(self, positions: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """The queries' state [B, Q, 2 x width] and anchors [B, Q, 3], from the finest keys' `positions`."""
        anchors = take(positions, spread_over(positions, valid.float(), self.config.queries))
        return anchors.new_zeros(*anchors.shape[:2], 2 * self.config.width), anchors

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

    def __init__(self, config: DoctrConfig, channels: int, classes: int) -> None:
        super().__init__()
        self.config = config
        self.trunk = nn.Sequential(Linear(channels, config.width), nn.ReLU(inplace=True))
        self.classify = Linear(config.width, classes + 1)
        self.box = Linear(config.width, sum(FootprintCoder.parts))
        self.begin = nn.Sequential(Linear(config.width, 2 * config.width), nn.LayerNorm(2 * config.width))
        self.rank = nn.Parameter(0.3 * torch.randn(config.queries, config.width))  # lets twins agree which one stays
        self.tightness = Linear(2 * config.width, 1)

    def seed(self, features: Tensor, positions: Tensor, keys: Keys) -> tuple[Tensor, Tensor, Tensor, Seeding]:
        """From one level's `features` [n, C] and `positions` [n, 3]: its votes [n, 3], state, anchors and seeding."""
        hidden = self.trunk(features)
        boxes = self.box(hidden).float()
        votes = positions + boxes[:, :3].detach()
        hidden, origins, key_votes = keys.of(hidden), keys.of(positions), keys.of(votes)
        classes = self.classify(hidden).float()
        chances = (1 - classes.softmax(-1)[..., -1]) * keys.valid
        chosen = spread_over(torch.lerp(origins, key_votes, 0.7), chances, self.config.queries)
        seeding = Seeding(keys, origins, classes, keys.of(boxes), chosen)
        return votes, self.begin(take(hidden, chosen)), take(key_votes, chosen), seeding

    def key_position(self, positions: Tensor) -> Position:
        return Position(None, rotary_turns(positions))

    def query_position(self, anchors: Tensor, key_positions: Tensor) -> Position:
        return Position(self.rank[None], rotary_turns(anchors))

    @staticmethod
    def vote_features(votes: Tensor) -> Tensor:
        """[n, VOTE_CHANNELS], whose product with `anchor_weights` is 2 - tightness x |vote - anchor|^2."""
        return torch.cat([votes, votes.square().sum(-1, keepdim=True), torch.ones_like(votes[:, :1])], -1)

    def anchor_weights(self, state: Tensor, anchors: Tensor) -> Tensor:
        tightness = 40 * (self.tightness(state).float() - 2).sigmoid()
        return torch.cat([2 * tightness * anchors, -tightness, 2 - tightness * anchors.square().sum(-1, True)], -1)
