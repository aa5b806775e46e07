from typing import Any, ClassVar, Literal

from pydantic import Field

from nextitem.settings import PLAIN_TRAINING, AttentionSettings, Between, Statistics, Times


class SDESRSettings(AttentionSettings):
    search: ClassVar = {
        "learning_rate": Times(0.3, 3),
        "dim": [32, 64, 128],
        "cooccurrence": Between(0.3, 1),
        "popularity": Between(0, 0.6),
        "longest_run": [4, 8, 14],
        "m": Between(0.5, 1),
    }

    presets: ClassVar = {
        "paper": PLAIN_TRAINING
        | {"loss": "mse", "cooccurrence": 0.0, "popularity": 0.0, "time_weight": 0.5, "holdout": 0.0}
        | {"window": 50, "longest_run": 14, "kernel": 7, "m": 0.9, "habit_quantile": 0.5, "epochs": 3}
    }

    loss: Literal["softmax", "sampled", "mse"] = Field(  # type: ignore[assignment]
        "sampled", description="A softmax over the scores, or the paper's squared errors"
    )
    window: int = Field(32, ge=1, le=256, description="Newest events of a history that the network reads")
    layers: Literal[1] = Field(1, description="This model has one")
    cosine: float = Field(0.0, ge=0, le=0, description="Not in this model, which has its own score")
    repeat_head: Literal[False] = Field(False, description="Not in this model")
    cooccurrence: float = Field(0.8, ge=0, le=1, description="Its share of an item's vector; the rest is tags")
    popularity: float = Field(0.3, ge=0, description="Spread of the coordinate that holds an item's log count")
    habit_split: bool = Field(True, description="End the short-term run by habit; otherwise it is the longest")
    habit_quantile: float = Field(0.9, gt=0, le=1, description="Of the training runs' habit factors: the threshold")
    time_weight: float = Field(0.0, ge=0, le=1, description="λ: weight of time gaps in the habit factor")
    longest_run: int = Field(8, ge=1, le=256, description="Events in the short-term run, at most")
    long_term: Literal["selector", "attention", "mixture"] = Field(
        "selector", description="Preferences by attention with or without the selector, or by a Gaussian mixture"
    )
    preferences: int = Field(5, ge=1, le=64, description="k")
    kernel: int = Field(7, ge=1, le=64, description="Events that a primary capsule reads")
    capsules: int = Field(4, ge=1, le=64, description="Demand capsules")
    iterations: int = Field(2, ge=1, le=10, description="Of the routing")
    demand_attention: bool = Field(True, description="Weigh the demand capsules by the newest event")
    labels: int = Field(10, ge=1, le=256, description="Next items whose mean is the demand's second target (mse)")
    alpha: float = Field(1.0, ge=0, description="Weight of that second target")
    m: float = Field(0.9, ge=0, le=1, description="Weight of distance against direction; a request's 1 − diversity")
    prefixes: int = Field(100_000, ge=1, description="Targets drawn for an epoch, at most")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return {
            "window": min(max(2 * log.long_history, 8), 32),
            "batch_size": min(max(log.targets // 100, 64), 512),
            "epochs": 6,
            "negatives": 512,
            "learning_rate": 5e-3,
            "input_dropout": 0.1,
            "dropout": 0.0,
        }


class DESRSettings(SDESRSettings):
    habit_split: bool = Field(False, description=SDESRSettings.model_fields["habit_split"].description)
    long_term: Literal["mixture"] = Field("mixture", description="Preferences by a Gaussian mixture")
    demand_attention: Literal[False] = Field(False, description="Not in this model")
