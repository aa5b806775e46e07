"""NARM: a GRU's last state beside an attention over all of its states (Li et al., 2017)."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.sessions import SessionNetwork, SessionSettings
from nextitem.nn.dropout import Dropout
from nextitem.nn.network import Encoded
from nextitem.nn.recurrent import Recurrent
from nextitem.nn.spans import SoftAttention, named_by_age, newest, span_sums


class NARM(SessionNetwork):
    def __init__(self, settings: SessionSettings, context: Context) -> None:
        super().__init__(settings, context)
        dim = settings.dim
        self.recurrent = Recurrent(dim, dim)
        self.attention = SoftAttention(dim, dim)
        self.dropout = Dropout(settings.dropout)
        self.bilinear = nn.Linear(2 * dim, dim, bias=False)

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        states = self.recurrent(self.clicks(rows), rows)
        purpose = span_sums(self._weights(states, rows) * states, rows)
        return Encoded(self.bilinear(self.dropout(torch.cat([newest(states, rows), purpose], 1))), states)

    def _weights(self, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        return self.attention(newest(states, rows), states, rows)

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        weights = self._weights(self.encode(rows).states, rows).view(-1)
        return [named_by_age(weights) for _ in items]
