"""PQ-Transformer (Fig. 2): two sets of proposals, refined by one decoder."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.models.layers.attention import Attention, FeedForward, rotary_turns
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder
from pointscene_core.models.layers.dense import Dense, Linear, dense_stack
from pointscene_core.models.layers.sampling import spread_over
from pointscene_core.models.pq.backbone import Backbone, SetAbstraction, Voting
from pointscene_core.models.pq.config import Abstraction, PQConfig
from pointscene_core.ops.points import farthest_points

QUAD_CHANNELS = 8  # centre offset 3, normal 3, width, height


@dataclass(frozen=True, eq=False)
class Proposals:
    """Q objects or quads at S stages: the proposals' own, then one for each decoder layer.

    `seeds` [B, Q] are the seeds they came from and `origins` [B, Q, 3] where they started. `scores` [S, B, Q, 2],
    `geometry` [S, B, Q, G] and, for objects, `classes` [S, B, Q, C] are raw. Geometry starts with the centre's offset.
    """

    seeds: Tensor
    origins: Tensor
    scores: Tensor
    geometry: Tensor
    classes: Tensor


@dataclass(frozen=True, eq=False)
class PQOutput:
    """`seed_rows` [B, M] index the points; `seeds` and `votes` are [B, M, 3].

    A guided network adds `seed_logits` [B, M, C + 2]: the classes, background, and apart from those, lying on a wall.
    """

    seed_rows: Tensor
    seeds: Tensor
    votes: Tensor
    seed_logits: Tensor | None
    objects: Proposals | None
    quads: Proposals | None


class Head(nn.Module):
    """One stage's predictions for objects or, without classes, for quads."""

    def __init__(self, width: int, geometry: int, classes: int) -> None:
        super().__init__()
        self.trunk = dense_stack([width] * 3, bias=True)
        self.score, self.geometry = Linear(width, 2), Linear(width, geometry)
        self.classify = Linear(width, classes) if classes else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.trunk(features)
        classes = hidden[..., :0] if self.classify is None else self.classify(hidden)
        return self.score(hidden), self.geometry(hidden), classes


class DecoderLayer(nn.Module):
    """Eqs. 1-6, with the previous stage's centres fed back as positions."""

    def __init__(self, config: PQConfig) -> None:
        super().__init__()
        width, self.rotary = config.width, config.rotary
        self.query_position, self.key_position = (
            nn.Sequential(Dense(3, width, bias=True), Linear(width, width)) for _ in range(2)
        )
        self.among, self.across = (Attention(width, config.heads, config.dropout, config.rotary) for _ in range(2))
        self.feed_forward = FeedForward(width, config.hidden, config.dropout)

    def forward(self, state: Tensor, centres: Tensor, keys: Tensor, seeds: Tensor, seed_turns: Tensor | None) -> Tensor:
        position, turns = self.query_position(centres), rotary_turns(centres) if self.rotary else None
        queries, keys = state + position, keys + self.key_position(seeds)
        state = self.among(state, queries, self.among.remember(queries, queries, turns), turns)
        state = self.across(state, state + position, self.across.remember(keys, keys, seed_turns), turns)
        return self.feed_forward(state)


class PQTransformer(nn.Module):
    def __init__(self, config: PQConfig, classes: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.coder = TemplateCoder(classes, config.heading_bins) if config.templates else FootprintCoder()
        self.backbone = Backbone(config)
        self.voting = Voting(width)
        self.aggregation = SetAbstraction(Abstraction(config.object_proposals, 0.3, 16, (width,) * 3), width, False)
        if config.guided:
            self.seed_trunk, self.seed_classify = Dense(width, width), Linear(width, classes + 2)
        self.project_keys, self.project_objects, self.project_quads = (Linear(width, width) for _ in range(3))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.layers))
        stages = range(config.layers + 1)
        self.object_heads = nn.ModuleList(Head(width, sum(self.coder.parts), classes) for _ in stages)
        self.quad_heads = nn.ModuleList(Head(width, QUAD_CHANNELS, 0) for _ in stages)

    def forward(self, points: Tensor) -> PQOutput:
        """`points` [B, N, 3]: level, centred and in random order."""
        config = self.config
        seed_rows, features = self.backbone(points)
        seeds = take(points, seed_rows)
        votes, vote_features = self.voting(seeds, features)
        logits = self.seed_classify(self.seed_trunk(features)).float() if config.guided else None

        starts: dict[str, tuple[Tensor, Tensor, Tensor]] = {}
        if config.object_proposals:
            starts["objects"] = self._propose_objects(votes, vote_features, logits)
        if config.quad_proposals:
            starts["quads"] = (
                starts["objects"] if config.shared_proposals else self._propose_quads(seeds, features, logits)
            )
        found = self._refine(starts, seeds, features)
        return PQOutput(seed_rows, seeds, votes, logits, found.get("objects"), found.get("quads"))

    def _propose_objects(self, votes: Tensor, features: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        count = self.config.object_proposals
        if logits is None:
            chosen = farthest_points(votes.detach(), count)
        else:
            chosen = spread_over(votes, 1 - logits[..., :-1].softmax(-1)[..., -1], count)
        origins = take(votes, chosen)
        pooled = self.aggregation(votes, features, origins)
        if logits is not None:  # a guided proposal answers for its own seed's object, which pooling alone can blur
            pooled = pooled + take(features, chosen) * features.shape[-1] ** 0.5
        return chosen, origins, pooled

    def _propose_quads(self, seeds: Tensor, features: Tensor, logits: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        count = self.config.quad_proposals
        if logits is None:
            chosen = torch.arange(count, device=seeds.device).expand(len(seeds), -1)
        else:  # spread over the floor plan more than over height, so that short walls get proposals too
            flattened = torch.cat([seeds[..., :2], 0.15 * seeds[..., 2:]], -1)
            chosen = spread_over(flattened, logits[..., -1].sigmoid(), count)
        return chosen, take(seeds, chosen), take(features, chosen)

    def _refine(
        self, starts: dict[str, tuple[Tensor, Tensor, Tensor]], seeds: Tensor, features: Tensor
    ) -> dict[str, Proposals]:
        """Run the decoder over the (seeds, origins, features) of objects and quads, with both heads at every stage."""
        heads = {"objects": self.object_heads, "quads": self.quad_heads}
        project = {"objects": self.project_objects, "quads": self.project_quads}
        stages = {kind: [heads[kind][0](start[2])] for kind, start in starts.items()}
        queried = list(starts)[: 1 if self.config.shared_proposals else 2]
        state = torch.cat([project[kind](starts[kind][2]) for kind in queried], 1)
        keys, seed_turns = self.project_keys(features), rotary_turns(seeds) if self.config.rotary else None
        for stage, layer in enumerate(self.decoder, 1):
            centres = torch.cat([starts[kind][1] + stages[kind][-1][1][..., :3] for kind in queried], 1).detach()
            state = layer(state, centres, keys, seeds, seed_turns)
            for kind, (chosen, _, _) in starts.items():
                own = state[:, : chosen.shape[1]] if kind == "objects" else state[:, -chosen.shape[1] :]
                stages[kind].append(heads[kind][stage](own))
        return {
            kind: Proposals(chosen, origins, *(torch.stack(part).float() for part in zip(*stages[kind], strict=True)))
            for kind, (chosen, origins, _) in starts.items()
        }


def decode_walls(geometry: Tensor, origins: Tensor) -> Tensor:
    """Quads' raw `geometry` [..., 8] as wall rows [..., 6]."""
    centre, size = origins + geometry[..., :3], geometry[..., 6:].clamp(min=0.01)
    normal = nn.functional.normalize(geometry[..., 3:5], dim=-1)
    reach = torch.stack([normal[..., 1], -normal[..., 0]], -1) * size[..., :1] / 2
    plan, height = centre[..., :2], centre[..., 2:]
    return torch.cat([plan - reach, plan + reach, height - size[..., 1:] / 2, height + size[..., 1:] / 2], -1)
