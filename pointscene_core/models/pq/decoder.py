"""The Transformer decoder's layer (Section III-B)."""

from torch import Tensor, nn

from pointscene_core.models.layers.attention import Attention, FeedForward, rotary_turns
from pointscene_core.models.layers.dense import Dense, Linear
from pointscene_core.models.pq.config import PQConfig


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
