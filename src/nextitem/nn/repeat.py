"""The repeat head: a second way to score the items that are already in a history."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.nn.attention import NEVER, looking_back

_TINY = 1e-30


class Repeats(NamedTuple):
    """The slots of each prediction's row."""

    items: Tensor  # [predictions, width]
    odds: Tensor  # [predictions, width] against the best slot; 0 outside the history
    top: Tensor  # [predictions] the best slot's logit

    def logit(self, chosen: Tensor | None = None) -> Tensor:
        """[predictions] of all the slots together, or of those in a mask."""
        return ((self.odds if chosen is None else self.odds * chosen).sum(1) + _TINY).log() + self.top


class RepeatHead(nn.Module):
    """Gives each event of a history a logit. An item's odds are those of the catalogue plus those of its events.

    One softmax covers both, so that scoring an item needs no sum over the catalogue.
    """

    def __init__(self, dim: int, window: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, dim)
        self.by_distance = nn.Linear(dim, window)

    def forward(self, queries: Tensor, states: Tensor, rows: Rows[Tensor]) -> Repeats:
        count, width, dim = states.shape
        in_slots = states.new_zeros(count * width, dim).index_copy_(0, rows.ends, self.query(queries))
        matches = (in_slots.view(count, width, dim) @ states.mT).view(-1, width).index_select(0, rows.ends)
        row, distance, inside = looking_back(rows)
        logits = torch.add(self.by_distance(queries).gather(1, distance.clamp(min=0)), matches, alpha=dim**-0.5)
        top = torch.where(inside, logits.detach(), NEVER).amax(1)
        # exp is many times slower where it underflows, so slots are masked after it.
        odds = (logits - top[:, None]).clamp(-60, 1).exp() * inside.to(logits.dtype)
        return Repeats(rows.items.index_select(0, row), odds, top)
