"""BPR: a vector for each user and item, learnt by ranking a user's items above others (Rendle et al., 2009)."""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import softplus

from nextitem.data.batch import Rows
from nextitem.data.shuffled import ShuffledStream
from nextitem.data.stream import Step, Stream
from nextitem.data.training_data import Context, TrainingData
from nextitem.nn.attention import causal_bias
from nextitem.nn.losses import Rivals, own_columns
from nextitem.nn.network import Encoded, Network, unit
from nextitem.nn.tables import Table, distinct
from nextitem.settings import NetworkSettings, Search, Statistics, Times


class BPRSettings(NetworkSettings):
    search: ClassVar[Search] = {
        "learning_rate": Times(0.3, 3),
        "epochs": Times(0.5, 2),
        "dim": [64, 128, 256],
        "l2": Times(0.2, 4),
    }

    repeat_head: Literal[False] = Field(False, description="Not in this model, which reads a history as a set")
    decay: float = Field(1.0, gt=0, le=1, description="Weight of a history's event, as a share of the next one's")
    l2: float = Field(0.0, ge=0, description="Penalty on the squared length of each example's vectors")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return {
            "loss": "bpr",
            "dim": 128,
            "window": min(max(2 * log.long_history, 20), 200),
            "batch_size": min(max(log.targets // 20, 64), 8192),
            "epochs": min(max(15_000_000 // log.targets, 10), 100),
            "learning_rate": 0.005,
            "table_rate": 4.0,
            "l2": 0.06,
            "input_dropout": 0.0,
        }


class InStep(NamedTuple):
    """What a step knows of each of its distinct items."""

    vectors: Tensor  # [items, dim]
    words: Tensor | None = None  # [items, dim] Θ_z − Θ_z', for a model that also ranks words


class BPR(Network):
    """A stranger's vector is the mean of their items' vectors, in training too."""

    Settings: ClassVar[type[BPRSettings]] = BPRSettings
    settings: BPRSettings

    def __init__(self, settings: BPRSettings, context: Context) -> None:
        super().__init__(settings, context)
        # From zero, so that a user who has had no target is served as a stranger.
        self.users = Table(context.users, settings.dim, std=0) if context.users else None

    def stream(self, data: TrainingData, weights: np.ndarray | None = None) -> Stream:
        return ShuffledStream(data.sequences, self.settings.window, self.settings.batch_size, weights)

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        states = self.catalogue.T[rows.items]  # `index_select` would first copy a catalogue that is a transposed view
        return Encoded(self.profiles(states, rows), states)

    def profiles(self, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        """[predictions, dim] from the [rows, width, dim] vectors of the histories' items."""
        own = self.user_vectors(rows)
        is_known = rows.users[:, None] >= 0 if self.training else own.abs().sum(1, keepdim=True) > 0
        return torch.where(is_known, own, self.mean_so_far(states, rows))

    def mean_so_far(self, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        """[predictions, dim] the mean of each prediction's history."""
        shares = (causal_bias(rows)[:, 0] - math.log(self.settings.decay) * rows.positions[:, None]).softmax(-1)
        return (shares @ states).flatten(0, 1).index_select(0, rows.ends)

    def user_vectors(self, rows: Rows[Tensor]) -> Tensor:
        """Zero for a stranger."""
        is_known = (rows.users >= 0)[:, None].to(self.counts.dtype)
        return 0 * is_known if self.users is None else self.users(rows.users.clamp(min=0)) * is_known

    def in_step(self, items: Tensor) -> InStep:
        return InStep(self.item_vectors(items))

    def word_term(self, margins: Tensor) -> tuple[Tensor | float, Tensor | float]:
        """From each prediction's word margin: what joins its item margin, and a loss of its own."""
        return 0.0, 0.0

    def loss(self, step: Step[Tensor]) -> Tensor:
        """The four losses of `Network`, but each distinct item's vector is computed once a step."""
        rows, targets, weights = step
        settings, is_pairwise = self.settings, self.settings.loss in ("bpr", "bce")
        if is_pairwise:
            negatives, is_unseen = self.sampler.unseen(rows, targets, settings.negatives)
        else:
            negatives, corrections = self.sampler.shared()
        groups = [rows.items, targets, negatives]
        items, places = distinct(torch.cat([group.flatten() for group in groups]))
        vectors, words = self.in_step(items)
        scored = unit(vectors) if settings.cosine else vectors
        parts = scored.index_select(0, places).split([group.numel() for group in groups])
        states, positives, rivals = (part.view(*group.shape, -1) for part, group in zip(parts, groups, strict=True))
        positives, rivals = self.item_dropout(positives), self.item_dropout(rivals)

        profiles = self.profiles(self.input_dropout(states), rows)
        queries = self.scaled(profiles)
        right = (queries * positives).sum(1)
        losses: Tensor | float = 0.0
        if words is not None:
            joint, losses = self.word_term((queries * words.index_select(0, places[rows.ends])).sum(1))
            right = right + joint
        if settings.l2:
            lengths = profiles.square().sum(1) + positives.square().sum(1) + rivals.square().sum(-1).mean(-1)
            losses = losses + settings.l2 / 2 * lengths
        if not is_pairwise:
            own, right = own_columns(negatives, targets), right + self.sampler.corrections[targets]
            partition = self.log_partition(Encoded(profiles, states), step, Rivals(rivals, corrections, own), right)
            return partition + weights @ (losses - right)
        wrong = (queries[:, None] * rivals).sum(2)
        if settings.loss == "bpr":
            return weights @ (losses + (softplus(wrong - right[:, None]) * is_unseen).mean(1))
        return weights @ (losses + softplus(-right) + (softplus(wrong) * is_unseen).sum(1))
