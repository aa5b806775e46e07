"""Negatives."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows


class Sampler(nn.Module):
    """Draws only items that have events. A draw's cost does not grow with the catalogue."""

    logged: Tensor
    bounds: Tensor
    corrections: Tensor  # [items] minus the log of the chance of being among the shared draws

    def __init__(self, counts: Tensor, shared: int) -> None:
        super().__init__()
        logged = counts.nonzero()[:, 0]
        self.count = min(shared, len(logged))
        chances = inclusion_chances(counts[logged].double().sqrt(), self.count)
        self.register_buffer("logged", logged, persistent=False)
        self.register_buffer("bounds", chances.cumsum(0)[:-1], persistent=False)
        corrections = torch.zeros_like(counts).index_copy_(0, logged, -chances.log().float())
        self.register_buffer("corrections", corrections, persistent=False)

    def shared(self) -> tuple[Tensor, Tensor]:
        """Distinct items in rising order, in proportion to √count, and the log-Q correction of each.

        A comb with teeth one apart falls on the chances laid end to end. None exceeds one, so none is hit twice.
        """
        device = self.bounds.device
        offset = torch.empty((), dtype=torch.float64, device=device).uniform_(1e-6, 1 - 1e-6)
        drawn = torch.searchsorted(self.bounds, offset + torch.arange(self.count, device=device, dtype=torch.float64))
        return self.logged[drawn], self.corrections[self.logged[drawn]]

    def unseen(self, rows: Rows[Tensor], targets: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """[predictions, count] uniform draws, and which of them are neither the target nor in its span."""
        drawn = self.logged[torch.randint(len(self.logged), (len(targets), count), device=targets.device)]
        row = rows.ends // rows.items.shape[1]
        own = torch.where(rows.spans[row] == rows.spans.view(-1)[rows.ends, None], rows.items[row], -1)
        return drawn, (drawn != targets[:, None]) & (drawn[:, :, None] != own[:, None, :]).all(2)


def inclusion_chances(weights: Tensor, count: int) -> Tensor:
    """Chances in proportion to the weights, capped at one, that sum to `count`."""
    heaviest_first = weights.sort(descending=True).values
    rest = heaviest_first.flip(0).cumsum(0).flip(0)[:count]
    # With the first i items capped, the others share count - i. The right i is the one that gives the largest scale.
    scale = ((count - torch.arange(count, device=weights.device)) / rest).max()
    return (weights * scale).clamp(max=1)
