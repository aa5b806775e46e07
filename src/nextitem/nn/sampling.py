"""Negatives."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.sequences import Sequences

_CLOSENESS = {1: 1.0, 2: 0.5, -1: 0.5, 3: 0.25, -2: 0.25}  # by how many events later


class Sampler(nn.Module):
    """Draws only items that have events. A draw's cost does not grow with the catalogue."""

    logged: Tensor
    bounds: Tensor
    corrections: Tensor  # [items] minus the log of the chance of being among the shared draws
    neighbours: Tensor  # [items, n] the item itself first, and again where it has too few
    is_neighbour: Tensor  # [items, n] false for those fillers

    def __init__(self, counts: Tensor, shared: int, neighbours: np.ndarray | None = None) -> None:
        super().__init__()
        self.has_neighbours = neighbours is not None
        if neighbours is not None:
            near = torch.from_numpy(neighbours).to(counts.device)
            self.register_buffer("neighbours", torch.where(near < 0, near[:, :1], near), persistent=False)
            self.register_buffer("is_neighbour", near >= 0, persistent=False)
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


def commonest_neighbours(sequences: Sequences, items: int, count: int) -> np.ndarray:
    """[items, count] each item itself, then those that most often stand near it, then -1."""
    near, owners = sparse.csr_array((items, items), dtype=np.float32), sequences.owners
    for later, closeness in _CLOSENESS.items():
        ends = [sequences.items[: -abs(later)], sequences.items[abs(later) :]][:: np.sign(later)]
        is_pair = (owners[: -abs(later)] == owners[abs(later) :]) & (ends[0] != ends[1])
        weights = np.full(np.count_nonzero(is_pair), closeness, np.float32)
        near = near + sparse.csr_array((weights, (ends[0][is_pair], ends[1][is_pair])), near.shape)
    sources = np.repeat(np.arange(items), np.diff(near.indptr))
    partners, places = near.indices[np.lexsort((-near.data, sources))], np.arange(near.nnz) - near.indptr[sources] + 1
    neighbours = np.full((items, count), -1)
    neighbours[:, 0] = np.arange(items)
    neighbours[sources[places < count], places[places < count]] = partners[places < count]
    return neighbours
