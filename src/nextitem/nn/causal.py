"""A stack of causal blocks over item and position embeddings, and the blocks themselves."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.nn.attention import NEVER, attend, causal_bias, feed_forward, normalise, passing
from nextitem.nn.dropout import Dropout
from nextitem.nn.network import Encoded, Network
from nextitem.settings import AttentionSettings


class CausalNetwork(Network):
    every_position = True

    def __init__(self, settings: AttentionSettings, context: Context, blocks: Iterable[nn.Module]) -> None:
        super().__init__(settings, context)
        self.positions = nn.Parameter(torch.randn(settings.window, settings.dim) * settings.init_std)
        self.blocks = nn.ModuleList(blocks)
        self.norm = nn.LayerNorm(settings.dim)
        # Embeddings start small for the sake of the scores; the blocks' outputs would drown them.
        self.input_scale = settings.dim**0.5

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        places = self.positions.index_select(0, rows.positions.view(-1)).view(*rows.items.shape, -1)
        states = self.input_dropout(torch.add(places, self.items(rows.items), alpha=self.input_scale))
        bias = causal_bias(rows)
        for block in self.blocks:
            states = block(states, bias, rows.positions)
        states = self.norm(states)
        return Encoded(states.flatten(0, 1).index_select(0, rows.ends), states)


class AttentionBlock(nn.Module):
    """A pre-norm transformer block whose feed-forward width is its own."""

    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim, bias=False)
        self.value, self.mix = passing(dim), passing(dim)
        self.feed_forward = feed_forward(dim, dim, dim)
        self.dropout = Dropout(dropout)

    def forward(self, states: Tensor, bias: Tensor, positions: Tensor) -> Tensor:
        inputs = normalise(states)
        attended = attend(self.query(inputs), self.key(inputs), self.value(inputs), bias, self.heads)
        states = self.dropout(self.mix(attended), states)
        return self.dropout(self.feed_forward(normalise(states)), states)


class DynamicConvolution(nn.Module):
    """A kernel for each slot, made from its query and its neighbourhood, applied to the values behind it."""

    def __init__(self, dim: int, taps: int, groups: int) -> None:
        super().__init__()
        self.taps, self.groups = taps, groups
        self.depthwise = nn.Parameter(torch.randn(taps, dim) / taps**0.5)
        self.kernel = nn.Linear(dim, taps * groups, bias=False)

    def forward(self, inputs: Tensor, queries: Tensor, values: Tensor, positions: Tensor) -> Tensor:
        shape = values.shape
        inputs, queries, values = (part.flatten(0, 1) for part in (inputs, queries, values))
        inside = positions.view(1, -1, 1) >= torch.arange(self.taps, device=positions.device).view(-1, 1, 1)
        keys = inputs * self.depthwise[0]
        for tap in range(1, self.taps):
            keys = torch.addcmul(keys, _delayed(inputs, tap) * inside[tap].to(inputs.dtype), self.depthwise[tap])
        logits = self.kernel(queries * keys).view(-1, self.taps, self.groups).transpose(0, 1)
        kernels = torch.where(inside, logits, NEVER).softmax(0)[..., None].unbind()  # each [slots, groups, 1]
        grouped = values.view(values.shape[0], self.groups, -1)
        mixed = kernels[0] * grouped
        for tap in range(1, self.taps):
            mixed = torch.addcmul(mixed, kernels[tap], _delayed(grouped, tap))
        return mixed.view(shape)


def _delayed(slots: Tensor, delay: int) -> Tensor:
    """Each slot's earlier neighbour. The caller masks those outside the span."""
    count = slots.shape[0]
    return slots.index_select(0, (torch.arange(count, device=slots.device) - delay).clamp(min=0))
