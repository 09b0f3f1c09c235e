"""PQ-Transformer (Fig. 2): two sets of proposals, refined by one decoder."""

import torch
from torch import Tensor, nn

from pointscene_core.models.layers.attention import rotary_turns
from pointscene_core.models.layers.batch import take
from pointscene_core.models.layers.box_coding import FootprintCoder, TemplateCoder
from pointscene_core.models.layers.dense import Linear
from pointscene_core.models.layers.parts import adopt
from pointscene_core.models.pq.backbone import Backbone
from pointscene_core.models.pq.config import PQConfig
from pointscene_core.models.pq.decoder import DecoderLayer
from pointscene_core.models.pq.heads import QUAD_CHANNELS, Head, PQOutput, Predictions
from pointscene_core.models.pq.proposals import Proposals, Seeds
from pointscene_core.models.pq.variants import variant_of


class PQTransformer(nn.Module):
    def __init__(self, config: PQConfig, classes: int) -> None:
        super().__init__()
        self.config, self.variant, width = config, variant_of(config), config.width
        self.coder = TemplateCoder(classes, config.heading_bins) if config.templates else FootprintCoder()
        self.backbone = Backbone(config)
        self.proposer = adopt(self, self.variant.proposer(config, classes))
        self.project_keys, self.project_objects, self.project_quads = (Linear(width, width) for _ in range(3))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.layers))
        stages = range(config.layers + 1)
        self.object_heads = nn.ModuleList(Head(width, sum(self.coder.parts), classes) for _ in stages)
        self.quad_heads = nn.ModuleList(Head(width, QUAD_CHANNELS, 0) for _ in stages)

    def forward(self, points: Tensor) -> PQOutput:
        """`points` [B, N, 3]: level, centred and in random order."""
        config = self.config
        rows, features = self.backbone(points)
        seeds = self.proposer.seeds(rows, take(points, rows), features)
        proposals = {}
        if config.object_proposals:
            proposals["objects"] = self.proposer.objects(seeds)
        if config.quad_proposals:
            proposals["quads"] = proposals["objects"] if config.shared_proposals else self.proposer.quads(seeds)
        found = self._refine(proposals, seeds)
        return PQOutput(seeds, found.get("objects"), found.get("quads"))

    def _refine(self, proposals: dict[str, Proposals], seeds: Seeds) -> dict[str, Predictions]:
        """Run the decoder over the proposals for objects and quads, with both heads at every stage."""
        heads = {"objects": self.object_heads, "quads": self.quad_heads}
        project = {"objects": self.project_objects, "quads": self.project_quads}
        stages = {kind: [heads[kind][0](own.features)] for kind, own in proposals.items()}
        queried = list(proposals)[: 1 if self.config.shared_proposals else 2]
        state = torch.cat([project[kind](proposals[kind].features) for kind in queried], 1)
        keys = self.project_keys(seeds.features)
        seed_turns = rotary_turns(seeds.positions) if self.config.rotary else None
        for stage, layer in enumerate(self.decoder, 1):
            centres = torch.cat([proposals[kind].origins + stages[kind][-1][1][..., :3] for kind in queried], 1)
            state = layer(state, centres.detach(), keys, seeds.positions, seed_turns)
            for kind, own in proposals.items():
                count = own.seeds.shape[1]
                stages[kind].append(heads[kind][stage](state[:, :count] if kind == "objects" else state[:, -count:]))
        stacked = {kind: [torch.stack(part).float() for part in zip(*own, strict=True)] for kind, own in stages.items()}
        return {kind: Predictions(own.seeds, own.origins, *stacked[kind]) for kind, own in proposals.items()}
