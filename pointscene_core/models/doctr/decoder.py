"""The disentangled Transformer decoder's query refinement module (Fig. 4, Eqs. 1-4)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pointscene_core.models.doctr.config import DoctrConfig
from pointscene_core.models.layers.attention import Attention, FeedForward, Memory
from pointscene_core.models.layers.dense import Linear


@dataclass(frozen=True, eq=False)
class Position:
    """Where queries or keys are: an encoding that is `added` [B, N, width], rotary `turns`, or both."""

    added: Tensor | None
    turns: Tensor | None

    def on(self, features: Tensor) -> Tensor:
        if self.added is None:
            return features
        return (features.unflatten(-1, (-1, self.added.shape[-1])) + self.added[..., None, :]).flatten(-2)


class Refinement(nn.Module):
    """One level's masked cross-attentions, one for each part of a query, then their shared self-attention and FFN."""

    def __init__(self, config: DoctrConfig, channels: int, rotary: bool) -> None:
        super().__init__()
        parts, whole = 1 + config.disentangled, 2 * config.width
        heads = 2 * config.heads if rotary else config.heads  # rotary heads have a fixed width
        self.project = Linear(channels, whole // parts)
        self.across = nn.ModuleList(
            Attention(whole // parts, config.heads if config.disentangled else heads, rotary=rotary)
            for _ in range(parts)
        )
        self.among = Attention(whole, heads, rotary=rotary)
        self.feed_forward = FeedForward(whole, config.hidden)

    def remember(self, features: Tensor, position: Position) -> list[Memory]:
        """Project the level's keys [B, K, channels] once, for every pass."""
        values = self.project(features)
        return [attention.remember(position.on(values), values, position.turns) for attention in self.across]  # type: ignore[operator]

    def forward(self, state: Tensor, position: Position, memories: list[Memory], allowed: Tensor) -> Tensor:
        """Refine `state` [B, Q, 2 x width] from the keys that are `allowed` [B, Q, K]."""
        parts = zip(self.across, state.chunk(len(memories), -1), memories, strict=True)
        state = torch.cat(
            [across(part, position.on(part), memory, position.turns, allowed) for across, part, memory in parts],
            -1,
        )
        queries = position.on(state)
        memory = self.among.remember(queries, state, position.turns)
        return self.feed_forward(self.among(state, queries, memory, position.turns))
