"""What the session-graph networks share with the baselines that they are compared with."""

from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from nextitem.data.batch import Rows
from nextitem.nn.network import Network, unit
from nextitem.settings import PLAIN_TRAINING, NetworkSettings, Statistics

# The protocol of SR-GNN (Wu et al., 2019), which the session papers after it keep.
SESSION_PAPER: dict[str, Any] = PLAIN_TRAINING | {
    "dim": 100,
    "window": 20,
    "loss": "softmax",
    "batch_size": 100,
    "weight_decay": 1e-5,
    "schedule": "step",
    "epochs": 6,  # by then the rate has fallen a hundredfold
    "holdout": 0.0,  # held-out events would be taken in at that rate
}


def session_defaults(log: Statistics) -> dict[str, Any]:
    # Paths reward sharp scores. They are also learnt by heart within a few passes, so the rate falls for longer.
    on_paths = {"cosine": 16.0, "hard_negatives": 12, "input_dropout": 0.2, "item_dropout": 0.05}
    on_paths |= {"epochs": 6, "closing_share": 0.6, "emphasis": 3.0}
    return {
        "dim": 96,
        "window": 16,  # a target costs as much as its history is long
        "batch_size": min(max(log.targets // 200, 64), 1024),
        "negatives": 1024,
        "cosine": 13.0,
        "repeat_head": log.revisits,
        "input_dropout": 0.25,
        "dropout": 0.1,
        "item_dropout": 0.15,
        "learning_rate": 3e-3,
        "init_std": 0.1,
        "table_rate": 3.0,
        "epochs": min(max(6_000_000 // max(log.targets, 1), 6), 10),
    } | (on_paths if log.has_paths else {})


class SessionSettings(NetworkSettings):
    presets: ClassVar = {"paper": SESSION_PAPER}

    input_length: float = Field(2.0, gt=0, description="With cosine scores, the length of a click's vector")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return session_defaults(log)


class SessionNetwork(Network):
    Settings: ClassVar[type[SessionSettings]] = SessionSettings
    settings: SessionSettings

    def clicks(self, rows: Rows[Tensor]) -> Tensor:
        """[rows, width, dim]. Cosine scores leave an embedding's length free to drift, so it is fixed here too."""
        vectors = self.items(rows.items)
        return self.input_dropout(unit(vectors, self.settings.input_length) if self.settings.cosine else vectors)
