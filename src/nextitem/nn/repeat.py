"""The repeat head: a second way to score the items that are already in a history."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.nn.attention import NEVER


class RepeatHead(nn.Module):
    """Gives each event of a history a logit. An item's odds are those of the catalogue plus those of its events.

    One softmax covers both, so that scoring an item needs no sum over the catalogue.
    """

    def __init__(self, dim: int, window: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, dim)
        self.by_distance = nn.Linear(dim, window)

    def forward(self, queries: Tensor, states: Tensor, rows: Rows[Tensor]) -> tuple[Tensor, Tensor]:
        """[predictions, width] the logits of the slots in each prediction's row, and the items there."""
        count, width, dim = states.shape
        in_slots = states.new_zeros(count * width, dim).index_copy(0, rows.ends, self.query(queries) / dim**0.5)
        matches = (in_slots.view(count, width, dim) @ states.mT).view(-1, width).index_select(0, rows.ends)
        row = rows.ends // width
        distance = (rows.ends - row * width)[:, None] - torch.arange(width, device=row.device)
        inside = (distance >= 0) & (distance <= rows.positions.view(-1).index_select(0, rows.ends)[:, None])
        logits = matches + self.by_distance(queries).gather(1, distance.clamp(min=0))
        return torch.where(inside, logits, NEVER), rows.items.index_select(0, row)


def with_repeats(scores: Tensor, logits: Tensor, items: Tensor) -> Tensor:
    """Folds the head's logits into [predictions, catalogue] scores, in place."""
    # Odds are summed against the row's greatest logit; the floor keeps padding off the slow path of exp.
    top = logits.amax(1, keepdim=True)
    odds = (logits - top).clamp(min=-80).exp() * (logits > NEVER / 2).to(logits.dtype)
    own = ((items[:, :, None] == items[:, None, :]).to(odds.dtype) @ odds[:, :, None])[:, :, 0]
    return scores.scatter_(1, items, torch.logaddexp(scores.gather(1, items), own.log() + top))
