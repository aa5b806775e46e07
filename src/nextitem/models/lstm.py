"""An LSTM over the history's item vectors."""

from typing import Any

from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context
from nextitem.models.defaults import causal_defaults
from nextitem.nn.dropout import Dropout
from nextitem.nn.network import Encoded, Network
from nextitem.nn.recurrent import Recurrent
from nextitem.settings import NetworkSettings, Statistics


class LSTMSettings(NetworkSettings):
    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        defaults = {name: value for name, value in causal_defaults(log).items() if name in cls.model_fields}
        return defaults | {"window": min(defaults["window"], 50), "learning_rate": 5e-3}


class LSTM(Network):
    Settings = LSTMSettings
    every_position = True

    def __init__(self, settings: LSTMSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.recurrent, self.dropout = Recurrent(settings.dim, settings.dim, "lstm"), Dropout(settings.dropout)
        self.project = nn.Linear(settings.dim, settings.dim)

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        states = self.recurrent(self.input_dropout(self.items(rows.items) * self.settings.dim**0.5), rows)
        return Encoded(self.project(self.dropout(states.flatten(0, 1).index_select(0, rows.ends))), states)
