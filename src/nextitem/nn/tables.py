"""Embedding tables whose gradients follow the rows that a step reads, not the catalogue."""

import torch
from torch import Tensor, nn


class Table(nn.Module):
    def __init__(self, rows: int, dim: int, std: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(rows, dim).mul_(std))
        # While an optimizer sets this to a list, each lookup is a leaf kept there, and `weight` gets no gradient.
        self.lookups: list[tuple[Tensor, Tensor]] | None = None

    def forward(self, indices: Tensor) -> Tensor:
        if self.lookups is None or not torch.is_grad_enabled():
            return nn.functional.embedding(indices, self.weight)
        rows = nn.functional.embedding(indices, self.weight.detach()).requires_grad_()
        self.lookups.append((indices, rows))
        return rows


def distinct(indices: Tensor) -> tuple[Tensor, Tensor]:
    """The indices, rising, and where each stands among those. Off the CPU duplicates stay, or the host would wait."""
    if indices.is_cpu:
        return indices.unique(return_inverse=True)
    rising = indices.sort().values
    return rising, torch.searchsorted(rising, indices)
