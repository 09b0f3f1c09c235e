"""The post-norm blocks of both decoders, with optional rotary positions."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pointscene_core.models.layers.dense import Linear
from pointscene_core.ops.backend import infers_on_cpu, kernels

ROTARY_HEAD_WIDTH = 32
MANY_KEYS = 8192
Memory = tuple[Tensor, Tensor]


def rotary_turns(positions: Tensor) -> Tensor:
    """Unit complex numbers [B, N, 1, 16] for `positions` [B, N, 3], with wavelengths from 0.8 to 18 m.

    Queries and keys turned by these score by their relative position, whatever the room's origin.
    """
    rates = torch.logspace(-1.5, 3.0, 6, base=2.0, device=positions.device)
    angles = torch.cat([(positions[..., :2, None] * rates).flatten(-2), positions[..., 2:] * rates[1:5]], -1)
    return torch.complex(angles.cos(), angles.sin())[:, :, None]


def attend_in_runs(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """Attention of a few queries to very many keys. PyTorch's kernels give each head one block, which idles a GPU."""
    logits = (queries * queries.shape[-1] ** -0.5) @ keys.mT
    weights = (logits if bias is None else logits.add_(bias)).softmax(-1, logits.dtype)
    runs = (math.gcd(keys.shape[2], 32 if keys.is_cuda else 1), -1)
    return (weights.unflatten(-1, runs).transpose(2, 3) @ values.unflatten(2, runs)).sum(2)


def _is_slow_when_fused(keys: Tensor, training: bool) -> bool:
    """On a CPU, PyTorch's fused kernel gains nothing by bfloat16."""
    return not training and keys.shape[2] > MANY_KEYS if keys.is_cuda else keys.dtype == torch.bfloat16


def _bias(allowed: Tensor | None, memory: Memory) -> Tensor | None:
    """Finite, since PyTorch 2.4.0 on a CPU makes NaN of a query whose first keys are all at minus infinity."""
    if allowed is None:
        return None
    return torch.full_like(allowed, -3e4, dtype=memory[0].dtype).masked_fill_(allowed, 0)[:, None]


class Attention(nn.Module):
    """Multi-head attention, residual addition and LayerNorm."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0, rotary: bool = False) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width)
        for linear in (self.query, self.key, self.value, self.out):
            nn.init.xavier_uniform_(linear.weight, gain=1.0 if linear is self.out else 0.5**0.5)
            # A bias shared by queries and keys makes rotary attention start out local.
            nn.init.constant_(linear.bias, 0.7 if rotary and linear in (self.query, self.key) else 0.0)

    def remember(self, keys: Tensor, values: Tensor, turns: Tensor | None = None) -> Memory:
        """Project [B, K, width] keys and values, for any number of calls."""
        return self._split(self.key(keys), turns), self._split(self.value(values), None)

    def forward(
        self, state: Tensor, queries: Tensor, memory: Memory, turns: Tensor | None = None, allowed: Tensor | None = None
    ) -> Tensor:
        """Update `state` [B, Q, width] by what `queries` find in `memory`, among the keys `allowed` [B, Q, K]."""
        dropout = self.dropout if self.training else 0.0
        queries = self._split(self.query(queries), turns)
        if allowed is not None and infers_on_cpu(queries):
            found = kernels("attention", queries.device).attend_within(queries, *memory, allowed)
        elif self.value.packed:
            found = kernels("attention", queries.device).attend(queries, *memory)
        elif not dropout and _is_slow_when_fused(memory[0], self.training):
            found = attend_in_runs(queries, *memory, _bias(allowed, memory))
        else:
            found = F.scaled_dot_product_attention(queries, *memory, _bias(allowed, memory), dropout)
        return self.norm(state + F.dropout(self.out(found.transpose(1, 2).flatten(2)), dropout))

    def _split(self, features: Tensor, turns: Tensor | None) -> Tensor:
        heads = features.unflatten(-1, (self.heads, -1))
        if turns is not None:
            pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
            heads = torch.view_as_real(pairs * turns).flatten(-2).to(features.dtype)
        return heads.transpose(1, 2)


class FeedForward(nn.Module):
    """Two linear maps around a ReLU, residual addition and LayerNorm."""

    def __init__(self, width: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.widen, self.narrow = Linear(width, hidden), Linear(hidden, width)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width)
        for linear in (self.widen, self.narrow):
            nn.init.xavier_uniform_(linear.weight)

    def forward(self, state: Tensor) -> Tensor:
        wide = self.widen.packed(state, relu=True) if self.widen.packed else self.widen(state).relu_()
        return self.norm(state + self.dropout(self.narrow(self.dropout(wide))))
