"""SASRec: causal self-attention over the history (Kang and McAuley, 2018)."""

from typing import Any

from nextitem.data.training_data import Context
from nextitem.models.defaults import causal_defaults
from nextitem.nn.causal import AttentionBlock, CausalNetwork
from nextitem.settings import AttentionSettings, Statistics


class SASRecSettings(AttentionSettings):
    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return causal_defaults(log)


class SASRec(CausalNetwork):
    Settings = SASRecSettings

    def __init__(self, settings: SASRecSettings, context: Context) -> None:
        blocks = [AttentionBlock(settings.dim, settings.heads, settings.dropout) for _ in range(settings.layers)]
        super().__init__(settings, context, blocks)
