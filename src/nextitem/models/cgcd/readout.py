"""From the clicks' item vectors to a session's vector."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.nn.attention import NEVER, attend
from nextitem.nn.dropout import Dropout
from nextitem.nn.spans import same_span, slot_ages
from nextitem.settings import AttentionSettings


class AttentionReadout(nn.Module):
    """θ_t = (attention(x̂)_t + x̂_t) ⊙ tanh(W₁[x̂_t ‖ p_t] + b), with positions counted from the newest click."""

    def __init__(self, settings: AttentionSettings) -> None:
        super().__init__()
        dim, self.heads = settings.dim, settings.heads
        self.query, self.key, self.value, self.item_gate = (nn.Linear(dim, dim, bias=False) for _ in range(4))
        self.positions = nn.Parameter(torch.randn(settings.window, dim) * settings.init_std)
        self.position_gate = nn.Linear(dim, dim)
        nn.init.constant_(self.position_gate.bias, 0.5)  # open, or a session would not resemble its own items
        self.dropout = Dropout(settings.dropout)

    def forward(self, vectors: Tensor, places: Tensor, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        """[rows, width, dim]. `states` is `vectors[places]`; an item is projected once, however many slots hold it."""
        queries, keys, values, gates = (
            in_slots(layer(vectors), places) for layer in (self.query, self.key, self.value, self.item_gate)
        )
        attended = attend(queries, keys, values, torch.where(same_span(rows), 0.0, NEVER)[:, None], self.heads)
        gates = gates + in_slots(self.position_gate(self.positions), slot_ages(rows))
        return self.dropout(attended, states) * gates.tanh()

    def attention(self, clicks: Tensor) -> Tensor:
        """[clicks] the attention that each of one history's [clicks, dim] receives, over all clicks and heads."""
        queries, keys = (
            layer(clicks).unflatten(1, (self.heads, -1)).transpose(0, 1) for layer in (self.query, self.key)
        )
        return (queries @ keys.mT / keys.shape[2] ** 0.5).softmax(2).mean((0, 1))


def in_slots(vectors: Tensor, places: Tensor) -> Tensor:
    """`vectors[places]`, with a faster gradient."""
    return vectors.index_select(0, places.reshape(-1)).view(*places.shape, -1)
