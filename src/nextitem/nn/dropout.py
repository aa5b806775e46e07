"""Dropout without drawing a random number for every element."""

from functools import lru_cache

import torch
from torch import Tensor, nn

_SPARE = 1 << 18


@lru_cache(maxsize=8)
def _pool(rate: float, size: int) -> Tensor:
    draws = torch.rand(size + _SPARE, generator=torch.Generator().manual_seed(0))
    return (draws >= rate) / (1 - rate)


class Dropout(nn.Module):
    """On a CPU, fresh masks cost more than the layers around them, so a mask is cut from a pool at a random offset."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor, residual: Tensor | None = None) -> Tensor:
        """`residual + dropout(values)`, in one pass."""
        if not self.training or self.rate == 0:
            return values if residual is None else residual + values
        if not values.is_cpu:
            dropped = nn.functional.dropout(values, self.rate)
            return dropped if residual is None else residual + dropped
        count = values.numel()
        offset = int(torch.randint(_SPARE, ()))
        mask = _pool(self.rate, 1 << max(count.bit_length(), 20))[offset : offset + count].view(values.shape)
        return values * mask if residual is None else torch.addcmul(residual, values, mask)
