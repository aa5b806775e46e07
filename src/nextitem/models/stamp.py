"""STAMP: the last click, times an attention over the clicks that it and their mean direct (Liu et al., 2018)."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.sessions import SessionNetwork, SessionSettings
from nextitem.nn.network import Encoded
from nextitem.nn.spans import SoftAttention, named_by_age, newest, span_means, span_sums


class STAMP(SessionNetwork):
    """The paper's sigmoid over the scores is left out: it changes no ranking, and flattens the softmax."""

    def __init__(self, settings: SessionSettings, context: Context) -> None:
        super().__init__(settings, context)
        dim = settings.dim
        self.attention = SoftAttention(2 * dim, dim)
        self.general, self.current = nn.Linear(dim, dim), nn.Linear(dim, dim)
        nn.init.ones_(self.current.bias)  # a product of two terms near zero would learn slowly

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        clicks = self.clicks(rows)
        general = self.general(span_sums(self._weights(clicks, rows) * clicks, rows))
        return Encoded(general.tanh() * self.current(newest(clicks, rows)).tanh(), clicks)

    def _weights(self, clicks: Tensor, rows: Rows[Tensor]) -> Tensor:
        return self.attention(torch.cat([newest(clicks, rows), span_means(clicks, rows)], 1), clicks, rows)

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        weights = self._weights(self.clicks(rows), rows).view(-1)
        return [named_by_age(weights) for _ in items]
