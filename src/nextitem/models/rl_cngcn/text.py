"""From an item's words, and its ready-made vector if it has one, to its text vector."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from nextitem import storage
from nextitem.data.items import ItemTable
from nextitem.data.text import content_matrix, item_terms
from nextitem.errors import InputError
from nextitem.models.rl_cngcn.settings import RLCNGCNSettings
from nextitem.models.rl_cngcn.subgraphs import Lookup, by_scipy, by_search, subgraphs
from nextitem.models.rl_cngcn.words import NO_WORD, bags_of, choose_vocabulary, numbered, pmi_graph
from nextitem.nn.capsules import route, squash
from nextitem.nn.network import unit
from nextitem.nn.spectral import main_axes
from nextitem.nn.tables import Table

_CPU_SLOTS_AT_ONCE, _GPU_SLOTS_AT_ONCE = 1 << 13, 1 << 17


class TextEncoder(nn.Module):
    vocabulary: Tensor  # JSON bytes
    edge_starts: Tensor  # the word graph as compressed rows
    edge_ends: Tensor
    edge_weights: Tensor
    bags: Tensor  # [items, longest]
    weights: Tensor  # [items, longest]
    axes: Tensor  # [width of the ready-made vectors, dim]
    ready_made: Tensor  # [items, dim], or no rows

    def __init__(self, settings: RLCNGCNSettings) -> None:
        super().__init__()
        self.settings, dim = settings, settings.dim
        self.words = Table(settings.vocabulary, dim, settings.init_std)
        if settings.encoder == "gru":
            self.gru = nn.GRU(dim, dim, batch_first=True)
        else:
            self.layers = nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in range(settings.layers))
            for weights in self.layers.parameters():
                nn.init.orthogonal_(weights, gain=2**0.5)
        width = dim
        if settings.encoder == "capsule":
            width = settings.capsules * -(-dim // settings.capsules)
            self.votes = nn.Linear(dim, width, bias=False)
            nn.init.orthogonal_(self.votes.weight, gain=settings.capsules)  # routing shares each vote out
        self.project, self.project_ready_made = nn.Linear(width, dim, bias=False), nn.Linear(dim, dim, bias=False)
        self.register_buffer("vocabulary", torch.zeros(0, dtype=torch.uint8))
        for name in ("edge_starts", "edge_ends", "bags"):
            self.register_buffer(name, torch.zeros(0, dtype=torch.int32))
        for name in ("edge_weights", "weights", "axes", "ready_made"):
            self.register_buffer(name, torch.zeros(0))

    def read(self, table: ItemTable | None, items: int) -> None:
        """The first table settles the vocabulary and the graph. A later one, in an update, is read by those."""
        if table is not None:
            self._read_words(table)
            self._read_vectors(table)
        if not len(self.edge_ends) and not len(self.axes):
            lack = "and no item table was given" if table is None else "and the item table has none"
            raise InputError(
                f"rl-cngcn ranks items by their titles, texts or tags, {lack}. Pass a table of them with --items "
                "(items= in Python), naming its columns with --items-title, --items-text and --items-tags if need be."
            )
        more = (0, 0, 0, items - len(self.bags))
        self.bags, self.weights = (
            nn.functional.pad(self.bags, more, value=NO_WORD),
            nn.functional.pad(self.weights, more),
        )
        if len(self.axes):
            self.ready_made = nn.functional.pad(self.ready_made, (0, 0, 0, items - len(self.ready_made)))

    def word_list(self) -> list[str]:
        return storage.to_json(self.vocabulary.cpu().numpy())

    def forward(self, items: Tensor, hidden: Tensor | None = None) -> Tensor:
        """[items, dim]. `hidden` is, for each item, a place in its bag to leave out, or -1."""
        bags, weights = self.bags[items], self.weights[items]
        if hidden is not None:  # the words after the hidden one close up
            places = torch.arange(bags.shape[1], device=bags.device)
            places = places + ((places >= hidden[:, None]) & (hidden[:, None] >= 0))
            bags = nn.functional.pad(bags, (0, 1), value=NO_WORD).gather(1, places)
            weights = nn.functional.pad(weights, (0, 1)).gather(1, places)
        # Texts of like length go together, so that little is padding and a part stays in the cache.
        lengths, order = (bags != NO_WORD).sum(1).clamp(min=1).sort(descending=True, stable=True)
        sizes = lengths.tolist() if bags.is_cpu else [bags.shape[1]] * len(bags)
        pmi, slots = self._pmi(), _CPU_SLOTS_AT_ONCE if bags.is_cpu else _GPU_SLOTS_AT_ONCE
        parts, start = [], 0
        while start < len(sizes):
            length = sizes[start]
            rows = order[start : start + max(slots // length, 1)]
            parts.append(self._encode(bags[rows, :length], weights[rows, :length], pmi))
            start += len(rows)
        vectors = self.project(torch.cat(parts)).index_select(0, order.argsort())
        return vectors + self.project_ready_made(self.ready_made[items]) if len(self.axes) else vectors

    def _encode(self, bags: Tensor, weights: Tensor, pmi: Lookup) -> Tensor:
        settings, is_word = self.settings, bags != NO_WORD
        states = self.words(bags.clamp(min=0).long()) * settings.dim**0.5  # [texts, length, dim]
        if settings.encoder == "gru":
            is_last = is_word.cumsum(1) * is_word == is_word.sum(1, keepdim=True).clamp(min=1)
            return (self.gru(states)[0] * is_last[..., None]).sum(1)
        if self.layers:
            adjacency = subgraphs(pmi, bags)
            for layer in self.layers:
                states = layer(adjacency @ states).relu()
        if settings.encoder == "gcn":
            return (weights[:, None] @ states)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1e-12)
        votes = self.votes(squash(states) * weights[..., None]).unflatten(2, (settings.capsules, -1))
        return route(votes, settings.iterations).flatten(1)

    def _pmi(self) -> Lookup:
        return (by_scipy if self.bags.is_cpu else by_search)(self.edge_starts, self.edge_ends, self.edge_weights)

    def _read_words(self, table: ItemTable) -> None:
        settings, terms, is_first = self.settings, list(item_terms(table)), not len(self.vocabulary)
        if is_first:
            words = choose_vocabulary(terms, settings.vocabulary, settings.fewest_uses, settings.commonest)
            self._keep(vocabulary=storage.from_json(words))
        words = self.word_list()
        texts = numbered(terms, words)
        if is_first:
            graph = pmi_graph(texts, len(words), settings.word_window) if words else sparse.csr_array((1, 1))
            self._keep(edge_starts=graph.indptr, edge_ends=graph.indices, edge_weights=graph.data)
        tf_idf, columns = content_matrix(table, terms)
        column_of = {word: column for column, word in enumerate(columns)}
        bags = bags_of(texts, tf_idf[:, [column_of.get(word, 0) for word in words if columns]], settings.words)
        self._keep(bags=bags.words, weights=bags.weights)

    def _read_vectors(self, table: ItemTable) -> None:
        if table.vectors is None:
            return
        vectors = unit(torch.tensor(table.vectors))
        if not len(self.axes):
            self._keep(axes=main_axes(vectors, self.settings.dim).numpy())
        if len(self.axes) != vectors.shape[1]:
            raise InputError(
                f"The model learnt from item vectors of {len(self.axes)} numbers, and these have {vectors.shape[1]}. "
                "Make them as before, or train afresh."
            )
        self.ready_made = vectors.to(self.axes) @ self.axes

    def _keep(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            setattr(self, name, torch.tensor(array).to(self.get_buffer(name)))
