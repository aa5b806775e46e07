"""A session's undirected and directed structure, read out with target attention (Hu et al., 2022).

SR-GNN and TAGNN are the same network with parts off.
"""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.data.stream import Step
from nextitem.data.training_data import Context
from nextitem.models.sessions import SESSION_PAPER, SessionNetwork, SessionSettings
from nextitem.nn.dropout import Dropout
from nextitem.nn.graphs import GatedGraphCell, SessionGraphs, sharpened, symmetrically_normalised
from nextitem.nn.losses import Rivals, log_partition_of
from nextitem.nn.network import Encoded
from nextitem.nn.spans import (
    SoftAttention,
    candidate_attention,
    named_by_age,
    newest,
    slot_ages,
    span_sums,
    spread,
)
from nextitem.nn.tiles import tiles_of
from nextitem.settings import Between, Search, Statistics


class CSGNNSettings(SessionSettings):
    search: ClassVar[Search] = {
        **SessionSettings.search,
        "layers": [1, 2, 3],
        "undirected_share": Between(0, 1),
        "edge_sharpening": Between(0, 2),
        "self_weight": Between(0, 3),
    }

    presets: ClassVar = {"paper": SESSION_PAPER | {"recency": False, "null_attention": False, "identity_start": False}}

    structure: Literal["series", "parallel", "undirected", "directed"] = Field(
        "series", description="series: the directed cell is fed with the undirected result; or side by side; or one"
    )
    layers: int = Field(1, ge=1, le=16, description="Hops of the undirected propagation, K")
    undirected_attention: bool = Field(True, description="Weigh undirected edges by their clicks, and sharpen them")
    edge_sharpening: float = Field(1.0, ge=0, description="Favour for heavy edges, α")
    self_weight: float = Field(1.0, ge=0, description="Favour for a node's own vector, β")
    directed_attention: bool = Field(True, description="Weigh directed edges by their clicks and a learned score")
    undirected_share: float = Field(0.5, ge=0, le=1, description="Weight of the undirected result in the mix, γ")
    target_attention: bool = Field(True, description="Attend over the clicks afresh for each candidate")
    null_attention: bool = Field(True, description="Let a candidate attend to nothing, by a learned logit")
    recency: bool = Field(True, description="Tell the readout how old each click is")
    identity_start: bool = Field(True, description="Start the readout as a sum of the clicks, not at random")

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        # The identity makes likeness symmetric, and a path runs one way.
        one_way = {"identity_start": False, "learning_rate": 6e-3, "table_rate": 1.5, "input_length": 4.0}
        one_way |= {"dropout": 0.15}
        # Every click of a history meets every negative, twice.
        return super().suited_to(log) | {"dim": 80, "negatives": 512} | (one_way if log.has_paths else {})


class TAGNNSettings(CSGNNSettings):
    search: ClassVar = SessionSettings.search

    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return super().suited_to(log) | {"structure": "directed", "directed_attention": False}


class SRGNNSettings(TAGNNSettings):
    @classmethod
    def suited_to(cls, log: Statistics) -> dict[str, Any]:
        return super().suited_to(log) | {"target_attention": False}


class CSGNN(SessionNetwork):
    Settings: ClassVar[type[CSGNNSettings]] = CSGNNSettings
    settings: CSGNNSettings

    def __init__(self, settings: CSGNNSettings, context: Context) -> None:
        super().__init__(settings, context)
        dim = settings.dim
        if settings.structure != "undirected":
            self.cell = GatedGraphCell(dim, settings.directed_attention)
        self.ages = nn.Embedding(settings.window, dim) if settings.recency else None
        self.attention = SoftAttention(dim, dim)
        self.session = nn.Linear(2 * dim, dim, bias=False)  # M'
        self.target = nn.Linear(dim, 2 * dim, bias=False) if settings.target_attention else None  # W above M
        self.null = nn.Parameter(torch.zeros(1)) if settings.target_attention and settings.null_attention else None
        self.dropout = Dropout(settings.dropout)
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        if self.settings.identity_start:
            identity = torch.eye(self.settings.dim)
            self.session.weight.copy_(identity.repeat(1, 2))
            if self.target is not None:
                self.target.weight.copy_(identity.repeat(2, 1))
        else:
            for weights in self.parameters():
                weights.normal_(std=self.settings.init_std)
        if self.ages is not None:
            self.ages.weight.zero_()

    def encode(self, rows: Rows[Tensor]) -> Encoded:
        settings, graphs = self.settings, SessionGraphs.of(rows)
        inputs = self.clicks(rows)
        if settings.structure == "directed":
            states = self.cell(inputs, graphs)
        else:
            states = self._undirected(inputs, graphs)
            if settings.structure != "undirected":
                directed = self.cell(states if settings.structure == "series" else inputs, graphs)
                states = torch.lerp(directed, states, settings.undirected_share)
        states = self.dropout(states, None if self.ages is None else self.ages(slot_ages(rows)))
        local = newest(states, rows)
        overall = span_sums(self.attention(local, states, rows) * states, rows)
        return Encoded(self.session(torch.cat([local, overall], 1)), states)

    def _undirected(self, states: Tensor, graphs: SessionGraphs) -> Tensor:
        settings = self.settings
        if settings.undirected_attention:
            propagation = symmetrically_normalised(graphs.undirected, graphs.identity)
            propagation = sharpened(propagation, graphs.identity, settings.edge_sharpening, settings.self_weight)
        else:
            propagation = symmetrically_normalised(graphs.undirected.clamp(max=1), graphs.identity)
        for _ in range(settings.layers):
            states = propagation @ states
        return states

    # eᵀW₃[t ‖ local ‖ global] = Σ_i β_i·(eᵀM h_i) + eᵀM'[local ‖ global], so t is never built.

    def catalogue_logits(self, encoded: Encoded, rows: Rows[Tensor]) -> Tensor:
        if self.target is None:
            return super().catalogue_logits(encoded, rows)
        slots = rows.items.numel()
        # One product for all three, since a single request's time goes on reading the catalogue.
        stacked = torch.cat([*self.target(encoded.states.flatten(0, 1)).chunk(2, 1), self.scaled(encoded.queries)])
        logits = []
        for vectors in tiles_of(self.catalogue, slots):
            products = stacked @ vectors
            attended = candidate_attention(products[:slots], products[slots : 2 * slots], rows, self.null)
            logits.append(attended + products[2 * slots :])
        return torch.cat(logits, 1)

    def _projected(self, candidates: Tensor) -> list[Tensor]:
        """eᵀW and eᵀM. A training step has fewer candidates than clicks, so the matrices are applied to them."""
        assert self.target is not None
        return [candidates @ weights for weights in self.target.weight.chunk(2)]

    def own_logits(self, encoded: Encoded, rows: Rows[Tensor], vectors: Tensor) -> Tensor:
        logits = super().own_logits(encoded, rows, vectors)
        if self.target is None:
            return logits
        candidates = spread(vectors.flatten(1), rows).view(-1, *vectors.shape[1:])  # [slots, n, dim]
        keys, values = (self.target(encoded.states).view(len(candidates), 2, -1) @ candidates.mT).unbind(1)
        return logits + candidate_attention(keys, values, rows, self.null)

    def log_partition(self, encoded: Encoded, step: Step[Tensor], rivals: Rivals, rest: Tensor) -> Tensor:
        if self.target is None:
            return super().log_partition(encoded, step, rivals, rest)
        keys, values = (encoded.states @ shared.T for shared in self._projected(rivals.vectors))
        attended = candidate_attention(keys, values, step.rows, self.null)
        logits = torch.addmm(attended, self.scaled(encoded.queries), rivals.vectors.T)
        return log_partition_of(logits, rivals, rest, step.weights)

    def signals(self, rows: Rows[Tensor], items: Tensor) -> list[dict[str, float]]:
        """Each item's own attention over the clicks; without target attention, the session's."""
        encoded = self.encode(rows)
        if self.target is None:
            weights = self.attention(newest(encoded.states, rows), encoded.states, rows).view(-1)
            return [named_by_age(weights) for _ in items]
        logits = encoded.states[0] @ self._projected(self.catalogue[:, items].T)[0].T
        return [named_by_age(weights) for weights in logits.softmax(0).T]


class TAGNN(CSGNN):
    Settings = TAGNNSettings


class SRGNN(CSGNN):
    Settings = SRGNNSettings
