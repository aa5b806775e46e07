"""The network, its loss and its explanations."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextitem.data.batch import Rows
from nextitem.data.stream import NextItemStream, Step, Stream
from nextitem.data.training_data import Context, TrainingData
from nextitem.models.cgcd.items import Factoring, Fusion
from nextitem.models.cgcd.prefixes import PrefixStream
from nextitem.models.cgcd.readout import AttentionReadout, in_slots
from nextitem.models.cgcd.settings import CGCDSettings
from nextitem.nn.graphs import SessionGraphs
from nextitem.nn.independence import dependence
from nextitem.nn.losses import Rivals, rival_logits
from nextitem.nn.network import Encoded, Network
from nextitem.nn.spans import named_by_age, span_means
from nextitem.nn.tables import distinct
from nextitem.nn.transitions import TransitionGraph

# Items routed at once. Their votes are K times the size of their vectors, and should stay in a CPU's cache.
_CPU_TILE, _GPU_TILE = 1024, 65_536
_SELF_ATTENTION = 4.0


class StepItems(NamedTuple):
    """What a training step computes once, for its histories and its targets alike."""

    hidden: Tensor | None  # the transitions that this step may not see
    items: Tensor  # rising
    vectors: Tensor  # [items, dim]


class CGCD(Network):
    Settings = CGCDSettings
    settings: CGCDSettings
    vectors: Tensor  # [catalogue, dim] x̂, once frozen

    def __init__(self, settings: CGCDSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.transitions = TransitionGraph(context.items)
        self.factoring = Factoring(settings.dim, settings.factors) if settings.factors > 1 else torch.nn.Identity()
        self.fusion = Fusion(settings)
        self.readout = AttentionReadout(settings) if settings.readout == "attention" else None
        self.in_step: StepItems | None = None
        if settings.layers and (count := int(settings.factors * settings.one_way_share)):
            self._start_one_way(count)

    @torch.no_grad()
    def _start_one_way(self, factors: int) -> None:
        """Under W = I, an item is as near to what precedes it as to what follows.

        So these factors hold the successors turned at random, and each click's attention to itself turns them back.
        """
        turns = [torch.nn.init.orthogonal_(turn) for turn in self.fusion.convolutions[0, :factors]]
        if self.readout is not None:
            back, value = torch.block_diag(*turns), self.readout.value.weight.zero_()
            value[: len(back), : len(back)] = back
            for layer in (self.readout.query, self.readout.key):
                layer.weight.copy_(_SELF_ATTENTION * torch.eye(self.settings.dim))

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        self.transitions.count(data.sequences)

    def stream(self, data: TrainingData, weights: np.ndarray | None = None) -> Stream:
        """Whole sessions, so that hiding a step's edges also hides the longer paths to its targets."""
        settings = self.settings
        return PrefixStream(NextItemStream(data.sequences, settings.window, settings.batch_size, True, weights))

    @torch.no_grad()
    def freeze(self) -> None:
        everything = torch.arange(len(self.counts), device=self.counts.device)
        self.register_buffer("vectors", self._convolve(everything, None, draws=0), persistent=False)
        super().freeze()

    def _factors(self, items: Tensor) -> Tensor:
        return self.factoring(self.items(items))

    def _convolve(self, items: Tensor, hidden: Tensor | None, draws: int) -> Tensor:
        layers = self.transitions.propagate(items, self._factors, self.settings.layers, hidden, draws)
        parts = zip(*(layer.split(_CPU_TILE if items.is_cpu else _GPU_TILE) for layer in layers), strict=True)
        return torch.cat([self.fusion(part) for part in parts])

    def item_vectors(self, items: Tensor) -> Tensor:
        if self.in_step is None:
            return in_slots(self.vectors, items)
        hidden, known, vectors = self.in_step
        holds_draws = items.ndim == 1 or self.settings.loss in ("bce", "bpr")
        if holds_draws:
            known = distinct(items.flatten())[0]
            vectors = self._convolve(known, hidden, self.settings.neighbours)
        return in_slots(vectors, torch.searchsorted(known, items))

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        if self.in_step is None:
            vectors = self.item_vectors(rows.items.view(-1))
            places = torch.arange(vectors.shape[0], device=vectors.device).view(rows.items.shape)
        else:
            vectors = self.input_dropout(self.in_step.vectors)
            places = torch.searchsorted(self.in_step.items, rows.items)
        states = in_slots(vectors, places)
        weighted = states if self.readout is None else self.readout(vectors, places, states, rows)
        return Encoded(span_means(weighted, rows), states)

    def loss(self, step: Step[Tensor]) -> Tensor:
        settings, rows, hidden = self.settings, step.rows, None
        if settings.hide_own_edges:
            hidden = self.transitions.numbers_of(rows.items.view(-1)[rows.ends], step.targets)
        items = distinct(torch.cat([rows.items.view(-1), self.own_candidates(step).view(-1)]))[0]
        self.in_step = StepItems(hidden, items, self._convolve(items, hidden, settings.neighbours))
        try:
            loss = super().loss(step)
        finally:
            self.in_step = None
        if settings.factors == 1 or not settings.independence:
            return loss
        return loss + settings.independence * self._dependence(step, items)

    def _dependence(self, step: Step[Tensor], items: Tensor) -> Tensor:
        """L_dec, over a sample of the step's items or the distinct items of each history."""
        rows = step.rows
        if sample := self.settings.independence_sample:
            groups = items[None, torch.randperm(len(items), device=items.device)[:sample]]
            is_member, weights = torch.ones_like(groups, dtype=torch.bool), step.weights.new_ones(1)
        else:
            row = rows.ends // rows.items.shape[1]
            is_node = SessionGraphs.of(rows).identity.diagonal(dim1=1, dim2=2) > 0
            is_own = rows.spans[row] == torch.arange(len(row), device=row.device)[:, None]
            groups, is_member, weights = rows.items[row], is_own & is_node[row], step.weights
        factors = self._factors(groups.view(-1)).view(*groups.shape, self.settings.factors, -1)
        return weights @ dependence(factors.transpose(1, 2), is_member)

    def log_partition(self, encoded: Encoded, step: Step[Tensor], rivals: Rivals, rest: Tensor) -> Tensor:
        if not self.settings.binary_terms:
            return super().log_partition(encoded, step, rivals, rest)
        logits = rival_logits(self.scaled(encoded.queries) @ rivals.vectors.T, rivals)
        partitions = torch.logaddexp(logits.logsumexp(1), rest)
        chances = (logits - rivals.corrections - partitions[:, None]).exp().clamp(max=1 - 1e-6)
        return step.weights @ (partitions - torch.log1p(-chances) @ rivals.corrections.exp())

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        """Each factor's signed share of an item's score, and the attention that each click receives."""
        queries, states = self.encode(rows)
        parts = (queries * self.vectors[items]).unflatten(1, (self.settings.factors, -1)).sum(2)
        shares = parts / parts.abs().sum(1, keepdim=True).clamp(min=1e-12)
        attention = {} if self.readout is None else named_by_age(self.readout.attention(states[0]))
        return [{f"factor {k + 1}": share for k, share in enumerate(own)} | attention for own in shares.tolist()]
