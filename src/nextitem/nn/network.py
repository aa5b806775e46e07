"""What every network shares: item vectors, scores and the four losses. A model adds its encoder."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from nextitem.data.batch import Rows
from nextitem.data.stream import NextItemStream, Step, Stream
from nextitem.data.training_data import Context, TrainingData
from nextitem.nn.attention import NEVER, looking_back
from nextitem.nn.dropout import Dropout
from nextitem.nn.losses import Rivals, log_partition, own_columns, product_type
from nextitem.nn.repeat import RepeatHead
from nextitem.nn.sampling import Sampler, commonest_neighbours
from nextitem.nn.tables import Table
from nextitem.settings import FEWEST_INDEXED, NetworkSettings

# An item with no events has an untrained vector. It ranks below the rest, but an allow-list can still ask for it.
_UNTRAINED = 1e4
_ITEMS_AT_ONCE = 65_536


class Encoded(NamedTuple):
    queries: Tensor  # [predictions, dim]
    states: Tensor  # [rows, width, dim]


class Network(nn.Module):
    """A scorer with a loss. It has no loop, optimiser or device of its own."""

    Settings: ClassVar[type[NetworkSettings]]
    every_position: ClassVar[bool] = False  # causal: one pass over a span predicts after each of its events
    reads_item_table: ClassVar[bool] = False  # and so has vectors for items with no events
    scores_diversity: ClassVar[bool] = False  # by a `score_batch(batch)`, which sees more of a request than its rows

    counts: Tensor
    catalogue: Tensor

    def __init__(self, settings: NetworkSettings, context: Context) -> None:
        super().__init__()
        self.settings = settings
        self.items = Table(context.items, settings.dim, settings.init_std)
        self.repeat_head = RepeatHead(settings.dim, settings.window) if settings.repeat_head else None
        self.input_dropout = Dropout(settings.input_dropout)
        self.item_dropout = Dropout(settings.item_dropout)
        self.register_buffer("counts", torch.zeros(context.items))

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        raise NotImplementedError

    def item_vectors(self, items: Tensor) -> Tensor:
        """The vectors that these items are scored by."""
        return self.items(items)

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        """For one history and each of these items, the network's own named reasons and their weights."""
        return [{} for _ in items]

    def prepare(self, data: TrainingData) -> None:
        """Takes counts and graphs from the events that training is about to use."""
        self.counts = torch.tensor(data.counts, device=self.counts.device)
        is_sampled, hard = self.settings.loss == "sampled", self.settings.hard_negatives
        neighbours = commonest_neighbours(data.sequences, data.items, hard) if is_sampled and hard else None
        self.sampler = Sampler(self.counts, self.settings.negatives if is_sampled else data.items, neighbours)

    @torch.no_grad()
    def grown(self, data: TrainingData) -> Self:
        """A copy for an update, whose tables have fresh rows for the new items and users. `prepare` comes next."""
        larger = type(self)(self.settings, data.context)
        for name, weights in self.named_parameters():
            larger.get_parameter(name).view(-1)[: weights.numel()] = weights.view(-1)
        return larger

    def stream(self, data: TrainingData, weights: np.ndarray | None = None) -> Stream:
        settings = self.settings
        return NextItemStream(data.sequences, settings.window, settings.batch_size, self.every_position, weights)

    @torch.no_grad()
    def freeze(self) -> None:
        """Computes, once, what scoring needs of the whole catalogue."""
        self.eval()
        everything = torch.arange(len(self.counts), device=self.counts.device)
        vectors = self.items.weight.new_empty(len(everything), self.scored(everything[:1]).shape[1])
        for items, part in zip(everything.split(_ITEMS_AT_ONCE), vectors.split(_ITEMS_AT_ONCE), strict=True):
            part.copy_(self.scored(items))
        # [dim, items] reads fastest whole. An index reads single items.
        is_indexed = len(vectors) >= FEWEST_INDEXED and self.gives_queries
        self.register_buffer("catalogue", vectors.T if is_indexed else vectors.T.contiguous(), persistent=False)

    def forward(self, items: Tensor, positions: Tensor, spans: Tensor, ends: Tensor, users: Tensor) -> Tensor:
        """[predictions, catalogue] a frozen network's own scores, before the repeat head's."""
        rows = Rows(items, positions, spans, ends, users)
        return self.catalogue_logits(self.encode(rows), rows)

    def outputs(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """What a scorer finishes: queries or else scores, then the repeat head's slots. It can be exported."""
        if self.scores_diversity:
            return (self(*inputs),)
        rows = Rows(*inputs)
        encoded = self.encode(rows)
        first = self.scaled(encoded.queries) if self.gives_queries else self.catalogue_logits(encoded, rows)
        return first, *(self.repeat_head(encoded.queries, encoded.states, rows) if self.repeat_head else ())

    @property
    def gives_queries(self) -> bool:
        return type(self).catalogue_logits is Network.catalogue_logits and not self.scores_diversity

    def doubts(self) -> Tensor:
        """[catalogue] what each item loses of its score."""
        return (self.counts == 0) * (0.0 if self.reads_item_table else _UNTRAINED)

    def loss(self, step: Step[Tensor]) -> Tensor:
        encoded = self.encode(step.rows)
        if self.settings.loss in ("softmax", "sampled"):
            return self.softmax_loss(encoded, step)
        return self.pairwise_loss(encoded, step)

    def softmax_loss(self, encoded: Encoded, step: Step[Tensor]) -> Tensor:
        negatives, corrections = self.sampler.shared()
        candidates = self.own_candidates(step)
        own = own_columns(negatives, candidates)
        if self.settings.skip_seen:
            row, _, inside = looking_back(step.rows)
            seen = torch.where(inside, own_columns(negatives, step.rows.items).index_select(0, row), len(negatives))
            own = torch.cat([own, seen], 1)
        rivals = Rivals(self.scored(negatives), corrections, own)
        of_candidates = self.own_logits(encoded, step.rows, self.scored(candidates))
        # The target is corrected as its rivals are: only then is the best fit that of the full softmax.
        correction, is_target = self.sampler.corrections[step.targets], candidates[:, 1:] == step.targets[:, None]
        correction = correction * ~is_target.any(1) if self.sampler.has_neighbours else correction
        if self.repeat_head is None:
            right = rest = of_candidates[:, 0] + correction
        else:
            repeats = self.repeat_head(encoded.queries, encoded.states, step.rows)
            is_repeat = (repeats.items == step.targets[:, None]) & (repeats.odds > 0)
            logits = of_candidates[:, 0] + correction * ~is_repeat.any(1)  # the history's items always compete
            right, rest = torch.logaddexp(logits, repeats.logit(is_repeat)), torch.logaddexp(logits, repeats.logit())
        if self.sampler.has_neighbours:
            is_rival = ~is_target & self.sampler.is_neighbour[step.rows.items.view(-1)[step.rows.ends]]
            rest = torch.cat([rest[:, None], torch.where(is_rival, of_candidates[:, 1:], NEVER)], 1).logsumexp(1)
        return self.log_partition(encoded, step, rivals, rest) - step.weights @ right

    def own_candidates(self, step: Step[Tensor]) -> Tensor:
        """[predictions, 1 + hard_negatives] each target, then the rivals that it meets whatever is sampled."""
        if not self.sampler.has_neighbours:
            return step.targets[:, None]
        return torch.cat([step.targets[:, None], self.sampler.neighbours[step.rows.items.view(-1)[step.rows.ends]]], 1)

    def pairwise_loss(self, encoded: Encoded, step: Step[Tensor]) -> Tensor:
        negatives, is_unseen = self.sampler.unseen(step.rows, step.targets, self.settings.negatives)
        logits = self.own_logits(encoded, step.rows, self.scored(torch.cat([step.targets[:, None], negatives], 1)))
        right, wrong = logits[:, 0], logits[:, 1:]
        if self.repeat_head is not None:
            repeats = self.repeat_head(encoded.queries, encoded.states, step.rows)
            is_target = repeats.items == step.targets[:, None]
            right = torch.logaddexp(right, repeats.logit(is_target))
            # Unseen negatives never oppose the head, so the history's other items stand as one more.
            wrong = torch.cat([wrong, repeats.logit(~is_target)[:, None]], 1)
            is_unseen = nn.functional.pad(is_unseen, (0, 1), value=True)
        if self.settings.loss == "bpr":
            return step.weights @ (softplus(wrong - right[:, None]) * is_unseen).mean(1)
        return step.weights @ (softplus(-right) + (softplus(wrong) * is_unseen).sum(1))

    # A network whose score is no dot product overrides these three.

    def catalogue_logits(self, encoded: Encoded, rows: Rows[Tensor]) -> Tensor:
        return self.scaled(encoded.queries) @ self.catalogue

    def own_logits(self, encoded: Encoded, rows: Rows[Tensor], vectors: Tensor) -> Tensor:
        """[predictions, n] from each prediction's own [n, dim] vectors."""
        return (self.scaled(encoded.queries)[:, None] * vectors).sum(2)

    def log_partition(self, encoded: Encoded, step: Step[Tensor], rivals: Rivals, rest: Tensor) -> Tensor:
        dtype = product_type(self.settings.precision, rest.device)
        return log_partition(self.scaled(encoded.queries), rivals, rest, step.weights, dtype)

    def scored(self, items: Tensor) -> Tensor:
        vectors = self.item_vectors(items)
        return self.item_dropout(unit(vectors) if self.settings.cosine else vectors)

    def scaled(self, queries: Tensor) -> Tensor:
        return unit(queries, self.settings.cosine) if self.settings.cosine else queries


def unit(vectors: Tensor, length: float = 1.0) -> Tensor:
    """Vectors scaled to one length. Its gradient costs a third of `normalize`'s."""
    return vectors * (length * ((vectors * vectors).sum(-1, keepdim=True) + 1e-12).rsqrt())
