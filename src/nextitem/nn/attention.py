"""Attention inside the spans of packed rows."""

import torch
from torch import Tensor, nn

from nextitem.data.batch import Rows

# Finite, so that a row with nothing to attend to gives zero gradients, not NaN.
NEVER = -1e9


def causal_bias(rows: Rows[Tensor]) -> Tensor:
    """[rows, 1, width, width] 0 where a slot may look: at itself, and backwards within its own span."""
    slots = torch.arange(rows.items.shape[1], device=rows.items.device)
    distance = slots[:, None] - slots
    reach = torch.where(distance >= 0, distance, distance.shape[0])
    return torch.where(reach <= rows.positions[:, None, :, None], 0.0, NEVER)


def looking_back(rows: Rows[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Each prediction's row; [predictions, width] how far each slot lies before it; and which are of its history."""
    width = rows.items.shape[1]
    row = rows.ends // width
    distance = (rows.ends - row * width)[:, None] - torch.arange(width, device=row.device)
    return row, distance, (distance >= 0) & (distance <= rows.positions.view(-1).index_select(0, rows.ends)[:, None])


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, heads: int) -> Tensor:
    """Multi-head attention over [rows, width, dim]."""
    rows, width, dim = queries.shape
    split = [part.view(rows, width, heads, dim // heads).transpose(1, 2) for part in (queries, keys, values)]
    mixed = nn.functional.scaled_dot_product_attention(split[0], split[1], split[2], bias)
    return mixed.transpose(1, 2).reshape(rows, width, dim)


def normalise(values: Tensor) -> Tensor:
    """Layer norm with no gain or bias: the linear layer that follows supplies both."""
    return nn.functional.layer_norm(values, values.shape[-1:])


def feed_forward(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """It starts silent, so that it does not drown the residual."""
    last = nn.Linear(hidden, outputs)
    for weights in last.parameters():
        nn.init.zeros_(weights)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), last)


def passing(dim: int) -> nn.Linear:
    """A projection that starts as the identity. Attention then starts as a mean of the history's item vectors,
    which is already a good query against those same vectors."""
    layer = nn.Linear(dim, dim, bias=False)
    nn.init.eye_(layer.weight)
    return layer
