"""The settings of `auto`."""

from typing import Any, ClassVar, Literal, get_args

from pydantic import Field

from nextitem.models.defaults import DENSE, causal_defaults
from nextitem.settings import AttentionSettings, Between, Statistics

Signal = Literal["history", "pairs", "neighbours", "popularity", "content"]


class AutoSettings(AttentionSettings):
    search: ClassVar = {**AttentionSettings.search, "layers": [1, 2], "taps": [0, 3], "emphasis": Between(1, 4)}

    taps: int = Field(0, ge=0, le=64, description="Width of a dynamic convolution beside the attention; 0: none")
    ranker: bool = Field(True, description="Reorder the network's shortlist with the ranker")
    shortlist: int = Field(128, ge=8, le=2048, description="Items that the ranker reorders")
    count_candidates: bool = Field(True, description="Let counts fill up to half of the shortlist")
    signals: tuple[Signal, ...] = Field(get_args(Signal), description="What the ranker reads besides the network")
    ranker_dim: int = Field(48, ge=2, le=1024, description="Width of the ranker's first hidden layer")
    ranker_epochs: int = Field(8, ge=1, description="The ranker's passes over the held-out cases, at most")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return causal_defaults(log) | {
            # The ranker learns from the held-out events, so a small log gives up more of them.
            "holdout": min(max(10_000 / log.targets, 0.08), 0.25),
            # In a long history, attention alone is slow to learn that the last few events matter most.
            "taps": 3 if not log.revisits and log.targets_per_item >= DENSE else 0,
        }
