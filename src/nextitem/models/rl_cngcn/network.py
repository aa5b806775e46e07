"""The joint ranking of items and words."""

import copy
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import softplus

from nextitem.data.batch import Rows
from nextitem.data.training_data import Context, TrainingData
from nextitem.models.bpr import BPR, InStep
from nextitem.models.rl_cngcn.settings import RLCNGCNSettings
from nextitem.models.rl_cngcn.text import TextEncoder
from nextitem.models.rl_cngcn.words import NO_WORD
from nextitem.nn.network import unit

_WORDS_NAMED = 5


class RLCNGCN(BPR):
    Settings = RLCNGCNSettings
    settings: RLCNGCNSettings
    reads_item_table = True

    def __init__(self, settings: RLCNGCNSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.text = TextEncoder(settings)
        self.has_read = False
        # An id vector starts at zero, and stays there for an item with no events.
        self.items.weight.data.zero_()

    def prepare(self, data: TrainingData) -> None:
        super().prepare(data)
        if not self.has_read:
            self.text.read(data.table, data.items)
            self.has_read = True

    def grown(self, data: TrainingData) -> Self:
        larger = super().grown(data)
        larger.text = copy.deepcopy(self.text)
        return larger

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.items(items) + self.text(items)

    def profiles(self, states: Tensor, rows: Rows[Tensor]) -> Tensor:
        if self.settings.partners == "one" and not self.training:
            return super().profiles(states, rows)
        own = self.user_vectors(rows)
        if self.training:
            own = own * (torch.rand(len(own), 1, device=own.device) >= self.settings.stranger_share)
        if self.settings.partners == "one":
            return own + states.flatten(0, 1).index_select(0, rows.ends)
        return own + self.mean_so_far(states, rows)

    def in_step(self, items: Tensor) -> InStep:
        """Each item's word z is hidden from its text, or ranking that word would be trivial."""
        bags = self.text.bags[items]
        lengths, draws = (bags != NO_WORD).sum(1), torch.rand(3, len(items), device=items.device)
        hidden = torch.where(lengths > 1, (draws[0] * lengths).long(), -1)
        has_id = (draws[1] >= self.settings.id_dropout) | (lengths == 0)
        vectors = self.items(items) * has_id[:, None] + self.text(items, hidden)
        if not self.settings.word_weight:
            return InStep(vectors)
        own = bags.gather(1, hidden.clamp(min=0)[:, None])[:, 0].clamp(min=0).long()
        other = (draws[2] * (len(self.text.edge_starts) - 1)).long()
        is_pair = (hidden >= 0) & (bags != other[:, None]).all(1)
        return InStep(vectors, (self.text.words(own) - self.text.words(other)) * is_pair[:, None])

    def word_term(self, margins: Tensor) -> tuple[Tensor | float, Tensor | float]:
        weight = self.settings.word_weight
        return (weight * margins, 0.0) if self.settings.one_sigmoid else (0.0, weight * softplus(-margins))

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        """How far each item's score falls without each of its words."""
        query, names, named = self.scaled(self.encode(rows).queries)[0], self.text.word_list(), []
        for item in items:
            words = [word for word in self.text.bags[item].tolist() if word != NO_WORD]
            hidden = torch.arange(-1, len(words), device=item.device)
            vectors = self.items(item) + self.text(item.expand(len(hidden)), hidden)
            scores = (unit(vectors) if self.settings.cosine else vectors) @ query
            falls, places = (scores[0] - scores[1:]).topk(min(_WORDS_NAMED, len(words)))
            pairs = zip(places.tolist(), falls.tolist(), strict=True)
            named.append({names[words[place]]: fall for place, fall in pairs if fall > 0})
        return named
