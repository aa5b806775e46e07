"""One directed graph over the catalogue, and propagation that reads only the neighbourhood asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextitem.data.sequences import Sequences


class Hop(NamedTuple):
    """Some rows of D⁻¹(A + I), end to end."""

    neighbours: Tensor  # [entries]
    offsets: Tensor  # [nodes]
    weights: Tensor  # [entries]


class TransitionGraph(nn.Module):
    """A + I, where A counts how often each item led to each other."""

    edges: Tensor  # [edges] source · items + destination, rising
    counts: Tensor  # [edges]

    def __init__(self, items: int) -> None:
        super().__init__()
        self.items = items
        self.register_buffer("edges", torch.arange(items) * (items + 1))
        self.register_buffer("counts", torch.ones(items, dtype=torch.int64))

    def count(self, sequences: Sequences) -> None:
        targets = np.flatnonzero(sequences.is_target())
        sources = sequences.items[sequences.history_ends()[targets] - 1].astype(np.int64)
        pairs = np.append(sources * self.items + sequences.items[targets], np.arange(self.items) * (self.items + 1))
        edges, counts = np.unique(pairs, return_counts=True)
        self.edges, self.counts = (torch.tensor(array, device=self.edges.device) for array in (edges, counts))

    def counts_without(self, sources: Tensor, destinations: Tensor) -> Tensor:
        """The edges' counts, less these transitions. The identity stays."""
        pairs, times = (sources * self.items + destinations).unique(return_counts=True)
        places = torch.searchsorted(self.edges, pairs)
        own = torch.minimum(times, self.counts[places] - (pairs % (self.items + 1) == 0).long())
        return self.counts.index_add(0, places, own * (self.edges[places] == pairs), alpha=-1)

    def propagate(
        self, nodes: Tensor, features: Callable[[Tensor], Tensor], hops: int, counts: Tensor, draws: int = 0
    ) -> list[Tensor]:
        """The rows of X, PX, ... P^hops X for distinct nodes, where P = D⁻¹(A + I) and `features` gives rows of X.

        With `draws`, a row of P is estimated from so many of its edges, and a step's cost no longer follows degrees.
        """
        totals = nn.functional.pad(counts.cumsum(0), (1, 0))
        steps, places = [], torch.empty(self.items, dtype=torch.int64, device=nodes.device)
        asked = len(nodes)
        for _ in range(hops):
            hop = self._hop(nodes, totals, draws)
            is_new = torch.zeros_like(places, dtype=torch.bool).index_fill_(0, hop.neighbours, True)
            # New nodes go last, so that those asked for are the first rows at every depth.
            nodes = torch.cat([nodes, is_new.index_fill_(0, nodes, False).nonzero()[:, 0]])
            places[nodes] = torch.arange(len(nodes), device=nodes.device)
            steps.append(hop._replace(neighbours=places[hop.neighbours]))
        values = features(nodes)
        layers = [values[:asked]]
        for hop in reversed(steps):
            values = nn.functional.embedding_bag(
                hop.neighbours, values, hop.offsets, mode="sum", per_sample_weights=hop.weights
            )
            layers.append(values[:asked])
        return layers

    def _hop(self, nodes: Tensor, totals: Tensor, draws: int) -> Hop:
        device = nodes.device
        starts, stops = torch.searchsorted(self.edges, torch.stack([nodes, nodes + 1]) * self.items)
        degrees = totals[stops] - totals[starts]
        if draws:
            # Evenly spaced from a random start: an edge is drawn as nearly as can be in proportion to its count.
            comb = torch.rand(len(nodes), 1, device=device) + torch.arange(draws, device=device)
            ranks = torch.minimum((comb * (degrees[:, None] / draws)).long(), degrees[:, None] - 1)
            edges = torch.searchsorted(totals, (totals[starts, None] + ranks).view(-1), right=True) - 1
            offsets = torch.arange(len(nodes), device=device) * draws
            weights = torch.full(edges.shape, 1 / draws, device=device)
        else:
            owners = torch.repeat_interleave(stops - starts)
            offsets = (stops - starts).cumsum(0) - (stops - starts)
            edges = torch.arange(len(owners), device=device) + (starts - offsets)[owners]
            weights = (totals[edges + 1] - totals[edges]) / degrees[owners]
        return Hop(self.edges[edges] % self.items, offsets, weights)
