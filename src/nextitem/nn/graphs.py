"""Session graphs, built for a whole batch of packed rows at once, and the layers that run on them.

A matrix is [rows, width, width], and joins no two spans. Every slot holds the row of its item's node, so an item that
was clicked twice has the same state in both slots. Only a node's first slot has a column, so it is counted once.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows
from nextitem.nn.attention import NEVER
from nextitem.nn.spans import same_span


class SessionGraphs(NamedTuple):
    identity: Tensor
    outgoing: Tensor  # clicks from the row's item to the column's
    incoming: Tensor

    @classmethod
    def of(cls, rows: Rows[Tensor]) -> "SessionGraphs":
        same_node = (same_span(rows) & (rows.items[:, :, None] == rows.items[:, None, :])).float()
        is_first = (same_node.tril().sum(2) == 1).float()[:, None, :]
        successors = nn.functional.pad(same_node * (rows.positions > 0).float()[:, :, None], (0, 0, 0, 1))[:, 1:]
        clicks = same_node @ successors
        return cls(same_node * is_first, clicks * is_first, clicks.mT * is_first)

    @property
    def undirected(self) -> Tensor:
        """Clicks in either direction. One from an item to itself counts once."""
        return self.outgoing + self.incoming * (1 - self.identity)


def symmetrically_normalised(adjacency: Tensor, identity: Tensor) -> Tensor:
    """S = D̃^-½ (A + I) D̃^-½."""
    looped = adjacency + identity
    scales = looped.sum(2, keepdim=True).rsqrt()
    return looped * scales * scales.mT


def sharpened(propagation: Tensor, identity: Tensor, edges: float, own: float) -> Tensor:
    """Ŝ = S + α·S⊙S + β·I, with each row rescaled to the sum that it has in S."""
    sharp = propagation + edges * propagation * propagation + own * identity
    return sharp * (propagation.sum(2, keepdim=True) / sharp.sum(2, keepdim=True))


def neighbour_weights(clicks: Tensor, scores: Tensor | None) -> Tensor:
    """A softmax over a node's neighbours of log(clicks) + score; without scores, 1 / degree."""
    is_edge = clicks.clamp(max=1)
    if scores is None:
        return is_edge / is_edge.sum(2, keepdim=True).clamp(min=1)
    return (scores + (clicks.clamp(min=1).log() + (1 - is_edge) * NEVER)).softmax(2) * is_edge


class GatedGraphCell(nn.Module):
    """a = [A_in(HW_in + b) ‖ A_out(HW_out + c)], then a GRU cell with input a and state H."""

    def __init__(self, dim: int, attends: bool) -> None:
        super().__init__()
        self.incoming, self.outgoing = nn.Linear(dim, dim), nn.Linear(dim, dim)
        self.pair = nn.Linear(dim, dim, bias=False) if attends else None
        self.gates = nn.GRUCell(2 * dim, dim)

    def forward(self, states: Tensor, graphs: SessionGraphs) -> Tensor:
        forwards = backwards = None
        if self.pair is not None:
            forwards = self.pair(states) @ states.mT / states.shape[2] ** 0.5
            backwards = forwards.mT
        arriving = neighbour_weights(graphs.incoming, backwards) @ self.incoming(states)
        leaving = neighbour_weights(graphs.outgoing, forwards) @ self.outgoing(states)
        return self.gates(torch.cat([arriving, leaving], 2).flatten(0, 1), states.flatten(0, 1)).view(states.shape)
