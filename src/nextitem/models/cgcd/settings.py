"""CGCD's settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from nextitem.models.sessions import SESSION_PAPER, session_defaults
from nextitem.settings import AttentionSettings, Statistics, Times

_TRUSTED_GRAPH = 200_000  # targets. Leaning on the edges lost on a log of 50,000, and gained on one of 370,000


class CGCDSettings(AttentionSettings):
    search: ClassVar = {**AttentionSettings.search, "factors": [2, 4, 8], "independence": Times(0.1, 10)}

    presets: ClassVar = {
        "paper": SESSION_PAPER
        | {"factors": 4, "heads": 4, "neighbours": 0, "independence_sample": 0, "binary_terms": True}
        | {"hide_own_edges": True, "one_way_share": 0.0}
    }

    layers: int = Field(1, ge=0, le=8, description="Graph convolutions, L")
    factors: int = Field(4, ge=1, description="Factors and capsules, K; 1 is a plain graph convolution with neither")
    routing: int = Field(3, ge=1, le=16, description="Iterations of dynamic routing")
    neighbours: int = Field(4, ge=0, description="Edges drawn for a node in each hop while training; 0 takes them all")
    hide_own_edges: bool = Field(True, description="Take a training step's own transitions out of the graph")
    one_way_share: float = Field(
        0.0, ge=0, le=1, description="Share of the factors that start by telling an item's successors from the item"
    )
    readout: Literal["attention", "mean"] = Field("attention", description="How clicks become a session's vector")
    independence: float = Field(0.01, ge=0, description="Weight of the factors' distance correlation, ξ")
    independence_sample: int = Field(
        64, ge=0, description="Items of a step that it is measured over; 0 measures it within each history"
    )
    binary_terms: bool = Field(False, description="Add -log(1 - ŷ) for every wrong item to a softmax loss")

    @model_validator(mode="after")
    def _factors_divide_dim(self) -> Self:
        if self.dim % self.factors:
            raise ValueError(f"dim ({self.dim}) must be a multiple of factors ({self.factors})")
        return self

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        # Larger steps share more of the items' vectors, and a pass costs less than a session graph's.
        shared = session_defaults(log)
        own = {"batch_size": min(max(log.targets // 100, 64), 2048), "epochs": shared["epochs"] + 3}
        # The graph holds the paths already, so fewer passes and less noise serve.
        on_paths = {"epochs": 4, "hard_negatives": 16, "input_dropout": 0.12, "dropout": 0.0, "learning_rate": 2e-3}
        on_paths |= {"table_rate": 5.0}
        if log.targets >= _TRUSTED_GRAPH:
            on_paths |= {"hide_own_edges": False, "one_way_share": 0.5, "neighbours": 8}
            on_paths |= {"input_dropout": 0.05, "item_dropout": 0.0}
        return shared | own | (on_paths if log.has_paths else {"cosine": 15.0})

    @classmethod
    def preset(cls, name: str, log: Statistics) -> Mapping[str, Any]:
        # The paper has two layers for its shop's sessions, and three for its longer listening sessions.
        return {**super().preset(name, log), "layers": 3 if log.long_history > 10 else 2}
