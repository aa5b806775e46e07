from typing import Any, ClassVar, Literal

from pydantic import Field

from nextitem.models.bpr import BPRSettings
from nextitem.settings import PLAIN_TRAINING, Between, Statistics, Times


class RLCNGCNSettings(BPRSettings):
    search: ClassVar = {
        **BPRSettings.search,
        "cosine": Times(0.6, 1.5),
        "id_dropout": Between(0, 0.8),
        "word_weight": Between(0, 1),
        "decay": Between(0.7, 1),
        "capsules": [2, 4, 8],
    }

    presets: ClassVar = {
        "paper": PLAIN_TRAINING
        | {"dim": 150, "loss": "bpr", "negatives": 1, "l2": 0.025, "optimizer": "rows", "init_std": 0.02}
        | {"learning_rate": 0.005, "epochs": 100, "words": 300, "fewest_uses": 5}
        | {"partners": "one", "decay": 1.0, "stranger_share": 0.0, "one_sigmoid": True, "word_weight": 1.0}
    }

    encoder: Literal["capsule", "gcn", "gru"] = Field(
        "capsule", description="Of the text. capsule: graph convolution, then capsules; gcn: then a mean; gru"
    )
    layers: int = Field(1, ge=0, le=8, description="Graph convolutions")
    capsules: int = Field(4, ge=1, le=64, description="High capsules")
    iterations: int = Field(2, ge=1, le=10, description="Of the routing")
    vocabulary: int = Field(20_000, ge=1, description="Words that have a vector, at most: those in the most texts")
    words: int = Field(40, ge=1, le=2000, description="Distinct words read of an item: title, tags, then text")
    fewest_uses: int = Field(2, ge=1, description="A word that is used less often is dropped")
    commonest: float = Field(0.1, gt=0, le=1, description="A word in a larger share of the texts is dropped; tags stay")
    word_window: int = Field(10, ge=2, le=100, description="Words in a window of the graph's co-occurrence counts")
    partners: Literal["all", "one"] = Field(
        "all", description="Items that join the user's vector. one: a random one, and only in training"
    )
    stranger_share: float = Field(0.9, ge=0, le=1, description="Share of training targets ranked without the user")
    id_dropout: float = Field(0.6, ge=0, le=1, description="Share of a step's items that have only their text")
    word_weight: float = Field(0.1, ge=0, description="Of the two terms that rank words")
    one_sigmoid: bool = Field(False, description="Add the word terms to the item terms, under one sigmoid")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return super().suited_to(log) | {
            "loss": "sampled",
            "dim": 128,
            "epochs": 12,
            "l2": 0.0,
            "decay": 0.95,
            "cosine": 7.0,
            "learning_rate": 0.01,
            "table_rate": 0.25,
            "init_std": 0.05,
            "input_dropout": 0.2,
            "item_dropout": 0.1,
            "vocabulary": min(max(2 * log.items, 10_000), 100_000),
        }
