"""Where the object and quad queries start (Section III-B)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.dense import Dense, Linear
from pointscene_core.models.layers.sampling import spread_over
from pointscene_core.models.pq.backbone import SetAbstraction, Voting
from pointscene_core.models.pq.config import Abstraction, PQConfig
from pointscene_core.ops.points import farthest_points

CLUSTER_RADIUS, CLUSTER_VOTES = 0.3, 16  # metres, and how many votes within them make a proposal: VoteNet's
OBJECT_GAP, QUAD_GAP = 0.12, 0.3  # metres between proposals, from which more would only repeat them
HEIGHT_SHARE = 0.15  # quads spread over the floor plan more than over height, so that short walls get proposals too


@dataclass(frozen=True, eq=False)
class Seeds:
    """The backbone's M points: `rows` [B, M] of the input, `positions` [B, M, 3] and `features` [B, M, width].

    Each casts one of `votes` [B, M, 3], with `vote_features`. `logits` [B, M, C + 2] are the classes, background and,
    apart from those, lying on a wall; [B, M, 0] if seeds are not classified.
    """

    rows: Tensor
    positions: Tensor
    features: Tensor
    votes: Tensor
    vote_features: Tensor
    logits: Tensor


@dataclass(frozen=True, eq=False)
class Proposals:
    """Q queries: the `seeds` [B, Q] that they come from, their `origins` [B, Q, 3] and `features` [B, Q, width]."""

    seeds: Tensor
    origins: Tensor
    features: Tensor


class SampledProposer:
    """The paper's: clusters about the farthest votes for objects, and the farthest seeds for quads."""

    def __init__(self, config: PQConfig, classes: int) -> None:
        self.config, width = config, config.width
        self.voting = Voting(width)
        clusters = Abstraction(config.object_proposals, CLUSTER_RADIUS, CLUSTER_VOTES, (width,) * 3)
        self.aggregation = SetAbstraction(clusters, width, heights=False)

    def seeds(self, rows: Tensor, positions: Tensor, features: Tensor) -> Seeds:
        votes, vote_features = self.voting(positions, features)
        return Seeds(rows, positions, features, votes, vote_features, self._logits(features))

    def objects(self, seeds: Seeds) -> Proposals:
        return self._clusters(seeds, farthest_points(seeds.votes.detach(), self.config.object_proposals))

    def quads(self, seeds: Seeds) -> Proposals:
        first = torch.arange(self.config.quad_proposals, device=seeds.rows.device)  # seeds are in farthest-point order
        return self._as_they_are(seeds, first.expand(len(seeds.rows), -1))

    def _logits(self, features: Tensor) -> Tensor:
        return features[..., :0]

    def _clusters(self, seeds: Seeds, chosen: Tensor) -> Proposals:
        origins = take(seeds.votes, chosen)
        return Proposals(chosen, origins, self.aggregation(seeds.votes, seeds.vote_features, origins))

    @staticmethod
    def _as_they_are(seeds: Seeds, chosen: Tensor) -> Proposals:
        return Proposals(chosen, take(seeds.positions, chosen), take(seeds.features, chosen))


class GuidedProposer(SampledProposer):
    """Classifies the seeds, and proposes from those that are likely to lie on an object or a wall."""

    def __init__(self, config: PQConfig, classes: int) -> None:
        super().__init__(config, classes)
        self.seed_trunk, self.seed_classify = Dense(config.width, config.width), Linear(config.width, classes + 2)

    def objects(self, seeds: Seeds) -> Proposals:
        """A proposal answers for its own seed's object, which pooling alone can blur: so the seed's features join."""
        on_object = 1 - seeds.logits[..., :-1].softmax(-1)[..., -1]
        pooled = self._clusters(seeds, spread_over(seeds.votes, on_object, self.config.object_proposals, OBJECT_GAP))
        own = take(seeds.vote_features, pooled.seeds) * self.config.width**0.5
        return Proposals(pooled.seeds, pooled.origins, pooled.features + own)

    def quads(self, seeds: Seeds) -> Proposals:
        flattened = torch.cat([seeds.positions[..., :2], HEIGHT_SHARE * seeds.positions[..., 2:]], -1)
        on_wall = seeds.logits[..., -1].sigmoid()
        return self._as_they_are(seeds, spread_over(flattened, on_wall, self.config.quad_proposals, QUAD_GAP))

    def _logits(self, features: Tensor) -> Tensor:
        return self.seed_classify(self.seed_trunk(features)).float()
