"""Fixed item vectors: close for items that share tags, or that occur near each other."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nextitem.data.items import ItemTable
from nextitem.data.text import TAG_MARK, content_matrix
from nextitem.data.training_data import TrainingData
from nextitem.errors import InputError
from nextitem.models.counts.pairs import count_pairs
from nextitem.nn.network import unit
from nextitem.nn.spectral import embedded

_REACH, _PARTNERS = 5, 1000


def described(table: ItemTable, dim: int) -> Tensor:
    """[items, dim] unit vectors from the item-tag graph and ready-made vectors; zero for an item with neither.

    Where no item has a tag, words stand in for tags.
    """
    content, terms = content_matrix(table)
    tags = [column for column, term in enumerate(terms) if term.startswith(TAG_MARK)]
    vectors = (
        unit(embedded(content[:, tags].sign() if tags else content, dim)) if terms else torch.zeros(len(table), dim)
    )
    if table.vectors is None:
        return vectors
    return unit(embedded(torch.cat([vectors, unit(torch.tensor(table.vectors))], 1), dim))


def item_vectors(
    data: TrainingData, content: Tensor | None, dim: int, cooccurrence: float, popularity: float
) -> Tensor:
    """[items, dim] from `described` vectors, and from the events as far as the two weights ask."""
    if content is None or not content.any():
        if not cooccurrence:
            raise InputError(
                "With cooccurrence 0, as in the paper preset, item vectors come from tags alone, and there are none. "
                "Pass a table with --items (items= in Python), naming its tags with --items-tags if need be."
            )
        content, cooccurrence = torch.zeros(data.items, 1), 1.0
    vectors = content
    if cooccurrence:
        near = _cooccurrence(data, dim)
        is_placed = near.any(1)
        # An item with no partners goes where its content predicts, by ridge regression.
        known = content[is_placed]
        slopes = torch.linalg.solve(known.T @ known + torch.eye(known.shape[1]), known.T @ near[is_placed])
        near = torch.where(is_placed[:, None], near, content @ slopes)
        vectors = torch.cat([cooccurrence**0.5 * near, (1 - cooccurrence) ** 0.5 * content], 1)
    if not popularity:
        return unit(embedded(vectors, dim))
    counts = torch.from_numpy(data.counts).log1p()
    spread = (counts - counts.mean()) / counts.std(correction=0).clamp(min=1e-6)
    return unit(torch.cat([unit(embedded(vectors, dim - 1)), popularity * spread[:, None]], 1))


def aligned(vectors: Tensor, earlier: Tensor) -> Tensor:
    """The vectors, turned as a whole to lie nearest to earlier ones, which a network has learnt to read."""
    left, _, right = torch.linalg.svd(vectors.T @ earlier)
    return vectors @ left @ right


def _cooccurrence(data: TrainingData, dim: int) -> Tensor:
    """Unit vectors from how often items occur within a few events of each other, in either order."""
    side = 1 / np.arange(1, _REACH + 1)
    pairs = count_pairs(data, np.concatenate([side[::-1], [0], side])[:, None], _PARTNERS, 0.5)
    counts = sparse.csr_array((pairs.weights[:, 0], pairs.partners, pairs.starts), shape=(data.items,) * 2).tocoo()
    totals = np.maximum(counts.sum(axis=1), 1e-6)
    counts.data = np.log1p(counts.data * totals.sum() / (totals[counts.row] * totals[counts.col]))
    # Rows of one length, or the popular items' long rows would take every axis.
    counts.data /= np.sqrt(np.bincount(counts.row, counts.data**2))[counts.row]
    vectors = embedded(counts.tocsr(), dim)
    return unit(vectors / vectors.norm(dim=0).clamp(min=1e-6).sqrt())
