"""What every model's settings share: no unknown keys, presets, and defaults that follow from the log."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from nextitem.errors import InputError, suggest

FEWEST_INDEXED = 200_000  # items in a catalogue that gets an index


@dataclass(frozen=True)
class Statistics:
    """All that a default may depend on."""

    events: int
    sequences: int
    items: int
    targets: int  # events that have a history
    long_history: int  # nine in ten targets have a history no longer than this
    repeat_share: float  # of targets that are already in their history
    by_user: bool
    agreement: float = 0.0  # the chance that two moves from one item to another go to the same item

    @property
    def targets_per_item(self) -> float:
        return self.targets / self.items

    @property
    def revisits(self) -> bool:
        """Whether visitors return to items, as in a shop, or take each once, as with films."""
        return self.repeat_share >= 0.01

    @property
    def has_paths(self) -> bool:
        """Whether an item often has a usual successor, as in a playlist, so that sharp scores pay."""
        return self.agreement >= 0.04


class Between(NamedTuple):
    """Values for `tune` to try, evenly."""

    low: float
    high: float


class Times(NamedTuple):
    """Values for `tune` to try, as multiples of the log's default, evenly in their logarithm."""

    low: float
    high: float


Search = Mapping[str, Between | Times | Sequence[Any]]


class Choice(BaseModel):
    """A model and its settings, as a settings file holds them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    preset: str | None = None
    settings: dict[str, Any] = {}
    tuning: dict[str, Any] = {}  # how `tune` came to them

    @classmethod
    def of(cls, values: Any, source: object = "A model's description") -> "Choice":
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{source} is not as expected at {'.'.join(map(str, problem['loc'])) or 'its start'}: "
                f'{problem["msg"]}. Write it as {{"model": "auto", "settings": {{"dim": 128}}}}.'
            ) from None

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Choice":
        try:
            return cls.of(json.loads(Path(path).read_bytes()), path)
        except FileNotFoundError:
            raise InputError(f"There is no settings file at {path}. `nextitem tune` writes one.") from None
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not JSON: {error}. Mend it, or write it again with `nextitem tune`.") from None

    def applied(self, model: str | None, preset: str | None) -> tuple[str, str | None, dict[str, Any]]:
        """The model, preset and settings to train with, given those that were named beside the file."""
        if model not in (None, self.model):
            raise InputError(f"The settings file is for {self.model}, not {model}. Leave the model out, or tune it.")
        return self.model, preset or self.preset, self.settings


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    search: ClassVar[Search] = {}

    holdout: float = Field(0.08, ge=0, le=0.5, description="Share of the newest events held out to stop and measure")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        """Defaults that follow from the log's statistics."""
        return {}

    @classmethod
    def preset(cls, name: str, log: Statistics) -> Mapping[str, Any]:
        if name not in cls.presets:
            advice = suggest(name, cls.presets) if cls.presets else "This model has none."
            raise InputError(f"Unknown preset {name!r}. {advice}")
        return cls.presets[name]

    @classmethod
    def resolve(cls, log: Statistics, preset: str | None = None, given: Mapping[str, Any] | None = None) -> Self:
        """The log's defaults, then the preset, then what the user gave."""
        for name in given or {}:
            if name not in cls.model_fields:
                raise InputError(f"Unknown setting {name!r}. {suggest(str(name), cls.model_fields)}")
        try:
            return cls(**{**cls.suited_to(log), **(cls.preset(preset, log) if preset else {}), **(given or {})})
        except ValidationError as error:
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ")
            where = f"Setting {problem['loc'][0]}={problem['input']!r}" if problem["loc"] else "Settings"
            raise InputError(f"{where}: {message}.") from None


class LoopSettings(Settings):
    """The gradient loop's settings."""

    epochs: int = Field(10, ge=1, description="Passes over the log, at most")
    batch_size: int = Field(2048, ge=1, description="Targets in a step")
    learning_rate: float = Field(3e-3, gt=0, description="Adam's peak rate")
    table_rate: float = Field(1.0, gt=0, description="Rate of the embedding tables, as a multiple of learning_rate")
    table_memory: float = Field(0.98, gt=0, lt=1, description="Adam's second decay for the embedding tables")
    table_floor: float = Field(0.0, ge=0, description="Share of a typical row's second moment that each row's gets")
    schedule: Literal["anneal", "constant", "step"] = Field(
        "anneal", description="anneal: warm up, hold, then fall to zero; step: a tenth every 3 epochs"
    )
    closing_share: float = Field(0.3, gt=0, lt=1, description="Share of the passes that take in the held-out events")
    emphasis: float = Field(2.0, gt=0, description="Weight of the held-out events in those passes")
    optimizer: Literal["rows", "adam"] = Field(
        "rows", description="rows: a step updates only the embeddings that it touched; adam: plain Adam"
    )
    weight_decay: float = Field(0.0, ge=0, description="Decoupled with the rows optimizer; an L2 penalty with adam")
    averaging: bool = Field(True, description="Validate and go on from a running mean of the weights")
    patience: int = Field(3, ge=1, description="Validations without a new best before stopping")


class NetworkSettings(LoopSettings):
    """What every network has."""

    search: ClassVar[Search] = {
        "learning_rate": Times(0.3, 3),
        "table_rate": Times(0.3, 3),
        "epochs": Times(0.5, 2),
        "dim": [32, 64, 96, 128],
        "dropout": Between(0, 0.6),
        "input_dropout": Between(0, 0.6),
        "item_dropout": Between(0, 0.3),
        "cosine": Times(0.7, 1.5),
        "hard_negatives": [0, 8],
        "weight_decay": Times(0.2, 5),
    }

    dim: int = Field(64, ge=1, le=4096, description="Width of an item's vector")
    window: int = Field(50, ge=1, le=4096, description="Newest events of a history that the network reads")
    loss: Literal["softmax", "sampled", "bce", "bpr"] = Field("sampled", description="Training loss")
    negatives: int = Field(1024, ge=1, description="Negatives: shared by a step (sampled), or a target (bce, bpr)")
    hard_negatives: int = Field(
        0, ge=0, le=256, description="With the sampled loss: the last item and its commonest neighbours always compete"
    )
    precision: Literal["fp32", "bf16"] = Field(
        "bf16", description="Of the softmax's products in training; fp32 is used where the hardware has no bf16"
    )
    cosine: float = Field(0.0, ge=0, description="Score by cosine times this; 0 scores by dot product")
    repeat_head: bool = Field(False, description="Add an attention over the history's own items")
    skip_seen: bool = Field(False, description="Leave the history's own items out of the training softmax")
    dropout: float = Field(0.2, ge=0, lt=1, description="Dropout inside the network")
    input_dropout: float = Field(0.2, ge=0, lt=1, description="Dropout on the history's item vectors")
    item_dropout: float = Field(0.0, ge=0, lt=1, description="Dropout on the scored item vectors")
    init_std: float = Field(0.02, gt=0, description="Standard deviation of the first embeddings")

    @model_validator(mode="before")
    @classmethod
    def _few_negatives_for_pairwise_losses(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"negatives": 4, **values} if values.get("loss") in ("bce", "bpr") else values


class AttentionSettings(NetworkSettings):
    search: ClassVar[Search] = {**NetworkSettings.search, "layers": [1, 2, 3], "heads": [1, 2, 4]}

    layers: int = Field(2, ge=1, le=64, description="Blocks")
    heads: int = Field(2, ge=1, description="Attention heads")

    @model_validator(mode="after")
    def _heads_divide_dim(self) -> Self:
        if self.dim % self.heads:
            raise ValueError(f"dim ({self.dim}) must be a multiple of heads ({self.heads})")
        return self


# What the papers' presets share: Adam at a constant rate, N(0, 0.1), and none of our extras.
PLAIN_TRAINING: dict[str, Any] = {
    "optimizer": "adam",
    "schedule": "constant",
    "learning_rate": 1e-3,
    "table_rate": 1.0,
    "averaging": False,
    "init_std": 0.1,
    "precision": "fp32",
    "cosine": 0.0,
    "repeat_head": False,
    "skip_seen": False,
    "hard_negatives": 0,
    "dropout": 0.0,
    "input_dropout": 0.0,
    "item_dropout": 0.0,
}
