"""GRU4Rec: a GRU over the clicks (Hidasi et al., 2016), scoring by the embeddings that it reads."""

from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.sessions import SessionNetwork, SessionSettings
from nextitem.nn.dropout import Dropout
from nextitem.nn.network import Encoded
from nextitem.nn.recurrent import Recurrent
from nextitem.nn.spans import newest


class GRU4Rec(SessionNetwork):
    every_position = True

    def __init__(self, settings: SessionSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.recurrent = Recurrent(settings.dim, settings.dim)
        self.dropout = Dropout(settings.dropout)
        self.output = nn.Linear(settings.dim, settings.dim, bias=False)

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        states = self.dropout(self.recurrent(self.clicks(rows), rows))
        return Encoded(self.output(newest(states, rows)), states)
