"""Directional scoring, and the two ways to train it."""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.data.sequences import Sequences
from nextitem.data.stream import Stream
from nextitem.data.training_data import Context, TrainingData
from nextitem.models.sdesr.habit import HabitSplit
from nextitem.models.sdesr.interests import DemandCapsules, Mixture, SelectorAttention
from nextitem.models.sdesr.settings import DESRSettings, SDESRSettings
from nextitem.models.sdesr.stream import PrefixStep, PrefixStream, newest_gaps
from nextitem.models.sdesr.vectors import aligned, described, item_vectors
from nextitem.nn.losses import Rivals, log_partition_of, own_columns
from nextitem.nn.network import Network, unit
from nextitem.nn.tiles import tiles_of

_CALIBRATING_RUNS = 4096
_FIRST_SHARPNESS = 30.0


class Interests(NamedTuple):
    preferences: Tensor  # [predictions, k, dim]
    demands: Tensor  # [predictions, capsules, dim]

    @property
    def demand(self) -> Tensor:
        return self.demands.mean(1)


class SDESR(Network):
    Settings: ClassVar[type[SDESRSettings]] = SDESRSettings
    settings: SDESRSettings
    reads_item_table = True
    scores_diversity = True

    content: Tensor

    def __init__(self, settings: SDESRSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.items.weight.requires_grad_(False).zero_()
        self.habit = HabitSplit(settings.time_weight)
        self.long_term = Mixture(settings) if settings.long_term == "mixture" else SelectorAttention(settings)
        self.short_term = DemandCapsules(settings)
        # Scores lie within a unit or so, which is too flat for a softmax.
        self.log_sharpness = nn.Parameter(torch.tensor(_FIRST_SHARPNESS).log())
        self.register_buffer("content", torch.zeros(0, settings.dim))  # kept for updates that bring no item table
        self.has_read, self.gaps_read = False, settings.longest_run - 1

    def grown(self, data: TrainingData) -> Self:
        larger = super().grown(data)
        larger.content = nn.functional.pad(self.content, (0, 0, 0, data.items - len(self.content)))
        return larger

    @torch.no_grad()
    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        settings, fixed, device = self.settings, self.items.weight, self.counts.device
        if data.table is not None and not self.has_read:
            self.content, self.has_read = described(data.table, settings.dim).to(device), True
        vectors = item_vectors(data, self.content.cpu(), settings.dim, settings.cooccurrence, settings.popularity)
        fixed.copy_(aligned(vectors, fixed.cpu()) if fixed.any() else vectors)
        if settings.habit_split:
            sample = self._prefixes(data, _CALIBRATING_RUNS, _CALIBRATING_RUNS).epoch(np.random.default_rng(0)).step(0)
            rows, gaps = self._tensors(*sample[:2])
            run, is_event = self._newest(rows, 0, settings.longest_run)
            self.habit.calibrate(run, gaps, is_event, settings.habit_quantile)

    def stream(self, data: TrainingData, weights: np.ndarray | None = None) -> Stream:
        return self._prefixes(data, self.settings.batch_size, self.settings.prefixes, weights)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.items.weight[items]

    def interests(self, rows: Rows[Tensor], gaps: Tensor) -> Interests:
        run, is_event = self._newest(rows, 0, self.settings.longest_run)
        lengths = self.habit(run, gaps, is_event)[:, None]
        in_run = torch.arange(run.shape[1], device=run.device) < lengths
        is_whole = lengths > rows.positions.flatten()[rows.ends][:, None]
        earlier, is_earlier = self._newest(rows, torch.where(is_whole, 0, lengths), rows.items.shape[1])
        preferences = self.long_term(self.input_dropout(earlier), is_earlier)
        return Interests(preferences, self.short_term(self.input_dropout(run), in_run))

    def interests_of(self, histories: Sequences) -> Interests:
        settings = self.settings
        gaps = newest_gaps(histories, settings.longest_run - 1)
        return self.interests(*self._tensors(newest_rows(histories, settings.window), gaps))

    @torch.inference_mode()
    def preferences_and_demand(self, history: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """[k, dim] and [1, dim], of one history."""
        interests = self.interests_of(history)
        return interests.preferences[0].cpu().numpy(), interests.demand.cpu().numpy()

    def forward(
        self,
        items: Tensor,
        positions: Tensor,
        spans: Tensor,
        ends: Tensor,
        users: Tensor,
        gaps: Tensor | None = None,
        diversity: Tensor | None = None,
    ) -> Tensor:
        """`score_batch` from plain tensors, for export. NaN stands for no times, and for the default diversity."""
        gaps = self.counts.new_zeros(ends.shape[0], 0) if gaps is None else gaps
        m = self.settings.m if diversity is None else torch.where(diversity.isnan(), self.settings.m, 1 - diversity)
        return directional_scores(self.interests(Rows(items, positions, spans, ends, users), gaps), self.catalogue, m)

    def score_batch(self, batch: Batch) -> Tensor:
        m = self.settings.m if batch.diversity is None else 1 - batch.diversity
        return directional_scores(self.interests_of(batch.histories), self.catalogue, m)

    def loss(self, step: PrefixStep[Tensor]) -> Tensor:  # type: ignore[override]
        interests, settings = self.interests(step.rows, step.gaps), self.settings
        if settings.loss == "mse":
            return step.weights @ self._squared_errors(interests, step.future)
        negatives, corrections = self.sampler.shared()
        targets, vectors = step.future[:, 0].contiguous(), self.item_vectors(negatives)
        scores = directional_scores(interests, vectors.T, settings.m, self.item_vectors(targets))
        logits = scores * self.log_sharpness.exp()
        own = own_columns(negatives, targets)
        partition = log_partition_of(logits[:, :-1], Rivals(vectors, corrections, own), logits[:, -1], step.weights)
        return partition - step.weights @ logits[:, -1]

    def _squared_errors(self, interests: Interests, future: Tensor) -> Tensor:
        vectors, is_item = self.item_vectors(future), (future >= 0)[..., None]

        def error(predicted: Tensor, count: int) -> Tensor:
            mean = (vectors * is_item)[:, :count].sum(1, keepdim=True) / is_item[:, :count].sum(1, keepdim=True)
            return (predicted - mean).square().sum(2).mean(1)

        of_demand = error(interests.demand[:, None], self.settings.labels)
        of_preferences = error(interests.preferences, future.shape[1])
        return of_preferences + error(interests.demands, 1) + self.settings.alpha * of_demand

    def _newest(self, rows: Rows[Tensor], skipped: Tensor | int, count: int) -> tuple[Tensor, Tensor]:
        """[predictions, count, dim] item vectors, newest first after the skipped ones, and which of them exist."""
        ages = torch.arange(count, device=rows.ends.device) + skipped
        is_event = ages <= rows.positions.flatten()[rows.ends][:, None]
        return self.item_vectors(rows.items.flatten()[rows.ends[:, None] - ages * is_event]), is_event

    def _prefixes(self, data: TrainingData, size: int, most: int, weights: np.ndarray | None = None) -> PrefixStream:
        settings = self.settings
        horizon = max(settings.window, settings.labels) if settings.loss == "mse" else 1
        return PrefixStream(data.sequences, settings.window, horizon, settings.longest_run - 1, size, most, weights)

    def _tensors(self, rows: Rows[np.ndarray], gaps: np.ndarray) -> tuple[Rows[Tensor], Tensor]:
        *of_rows, of_gaps = (torch.from_numpy(array).to(self.counts.device) for array in (*rows, gaps))
        return Rows(*of_rows), of_gaps


class DESR(SDESR):
    """The model that SDESR builds on: preferences are a Gaussian mixture's means, and there is no attention."""

    Settings = DESRSettings


def directional_scores(
    interests: Interests, columns: Tensor, m: float | Tensor, targets: Tensor | None = None
) -> Tensor:
    """[predictions, items] (1 − m)·max_i cos(e, p_i − d) + m·(1 − ‖e − d‖² / max), for [dim, items] unit vectors.

    In training, each prediction's own target adds a last column.
    """
    demand = interests.demand
    directions = unit(interests.preferences - demand[:, None])
    vectors = torch.cat([demand[:, None], (1 - m) * directions], 1)
    products: Iterator[Tensor] = (vectors @ tile for tile in tiles_of(columns, vectors.shape[0] * vectors.shape[1]))
    if targets is not None:
        products = chain(products, [vectors @ targets[:, :, None]])
    parts = [(product[:, 0].clone(), product[:, 1:].amax(1)) for product in products]  # so that each tile is freed
    matches, angles = (torch.cat(part, 1) for part in zip(*parts, strict=True))
    # ‖e − d‖² = 1 + ‖d‖² − 2·e·d
    lengths = 1 + demand.square().sum(1, keepdim=True)
    furthest = (lengths - 2 * matches.amin(1, keepdim=True)).clamp(min=1e-12)
    return torch.addcmul(angles + m * (1 - lengths / furthest), matches, 2 * m / furthest)
