"""Products with the catalogue in pieces, for models that hold several numbers an item before they have its score."""

import torch
from torch import Tensor

# Rows × items held at once: few enough to stay in a CPU's cache.
_CPU_TILE, _GPU_TILE = 1 << 18, 1 << 25
_EXPORTED_TILES = 8


def tiles_of(catalogue: Tensor, rows: int) -> tuple[Tensor, ...]:
    """The [dim, items] catalogue, cut for products with so many rows."""
    if torch.compiler.is_exporting():  # the number of rows is not yet known
        return catalogue.split(-(-catalogue.shape[1] // _EXPORTED_TILES), 1)
    return catalogue.split(max(256, (_CPU_TILE if catalogue.is_cpu else _GPU_TILE) // rows // 64 * 64), 1)
