"""One directed graph over the catalogue, and propagation that reads only the neighbourhood asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextitem.data.sequences import Sequences, offsets_of
from nextitem.nn.tables import distinct

_BEYOND_ALL = 2**62


class Hop(NamedTuple):
    """Some rows of D⁻¹(A + I), end to end."""

    neighbours: Tensor  # [entries]
    offsets: Tensor  # [nodes]
    weights: Tensor  # [entries]


class TransitionGraph(nn.Module):
    """A + I, where A counts how often each item led to each other.

    Every counted transition has a number, edge after edge. A step hides some by their numbers, and copies nothing.
    """

    edges: Tensor  # [edges] source · items + destination, rising
    firsts: Tensor  # [edges + 1] the number of each edge's first transition

    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = items
        self.register_buffer("edges", torch.arange(items) * (items + 1))
        self.register_buffer("firsts", torch.arange(items + 1))

    def count(self, sequences: Sequences) -> None:
        targets = np.flatnonzero(sequences.is_target())
        sources = sequences.items[sequences.history_ends()[targets] - 1].astype(np.int64)
        pairs = np.append(sources * self.items + sequences.items[targets], np.arange(self.items) * (self.items + 1))
        edges, counts = np.unique(pairs, return_counts=True)
        self.edges, self.firsts = (torch.tensor(one, device=self.edges.device) for one in (edges, offsets_of(counts)))

    def numbers_of(self, sources: Tensor, destinations: Tensor) -> Tensor:
        """Rising. A transition that was never counted gets a number beyond all, and so the identity always stays."""
        pairs = (sources * self.items + destinations).sort().values
        places = torch.searchsorted(self.edges, pairs)
        numbers = self.firsts[places] + torch.arange(len(pairs), device=pairs.device) - torch.searchsorted(pairs, pairs)
        stops = self.firsts[places + 1] - (pairs % (self.items + 1) == 0).long()
        return torch.where((self.edges[places] == pairs) & (numbers < stops), numbers, _BEYOND_ALL).sort().values

    def propagate(
        self, nodes: Tensor, features: Callable[[Tensor], Tensor], hops: int, hidden: Tensor | None, draws: int = 0
    ) -> list[Tensor]:
        """The nodes' rows of X, PX, ... P^hops X, where P = D⁻¹(A + I) and `features` gives rows of X.

        With `draws`, a row of P is estimated from so many of its edges, and a step's cost no longer follows degrees.
        """
        hidden = nodes[:0] if hidden is None else hidden
        steps, asked = [], torch.arange(len(nodes), device=nodes.device)
        for _ in range(hops):
            hop, count = self._hop(nodes, hidden, draws), len(nodes)
            nodes, places = distinct(torch.cat([nodes, hop.neighbours]))
            steps.append((hop._replace(neighbours=places[count:]), asked))
            asked = places[asked]
        values = features(nodes)
        layers = [values.index_select(0, asked)]
        for hop, asked in reversed(steps):
            values = nn.functional.embedding_bag(
                hop.neighbours, values, hop.offsets, mode="sum", per_sample_weights=hop.weights
            )
            layers.append(values.index_select(0, asked))
        return layers

    def _hop(self, nodes: Tensor, hidden: Tensor, draws: int) -> Hop:
        def shown_before(edges: Tensor) -> Tensor:
            return self.firsts[edges] - torch.searchsorted(hidden, self.firsts[edges])

        device = nodes.device
        starts, stops = torch.searchsorted(self.edges, torch.stack([nodes, nodes + 1]) * self.items)
        before = shown_before(starts)
        degrees = shown_before(stops) - before
        if draws:
            # Evenly spaced from a random start: an edge is drawn as nearly as can be in proportion to its count.
            comb = torch.rand(len(nodes), 1, device=device) + torch.arange(draws, device=device)
            ranks = torch.minimum((comb * (degrees[:, None] / draws)).long(), degrees[:, None] - 1)
            ranks = (before[:, None] + ranks).view(-1)
            skipped = torch.searchsorted(hidden - torch.arange(len(hidden), device=device), ranks, right=True)
            edges = torch.searchsorted(self.firsts, ranks + skipped, right=True) - 1
            offsets = torch.arange(len(nodes), device=device) * draws
            weights = torch.full(edges.shape, 1 / draws, device=device)
        else:
            owners = torch.repeat_interleave(stops - starts)
            offsets = (stops - starts).cumsum(0) - (stops - starts)
            edges = torch.arange(len(owners), device=device) + (starts - offsets)[owners]
            weights = (shown_before(edges + 1) - shown_before(edges)) / degrees[owners]
        return Hop(self.edges[edges] % self.items, offsets, weights)
