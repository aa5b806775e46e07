"""All that the item table says of each item, as one sparse row."""

import numpy as np
from scipy import sparse

from nextitem.data.items import ItemTable
from nextitem.data.text import content_matrix

_AXES, _KEPT = 512, 24
_ROWS_AT_ONCE = 10_000


def content_of(table: ItemTable) -> sparse.csr_array:
    """[items, terms] unit rows. Words and tags weigh as much as the ready-made vector, if there is one."""
    words = content_matrix(table)[0]
    if table.vectors is None:
        return words
    both = sparse.csr_array(sparse.hstack([words, _codes(table.vectors)], format="csr"))
    both.eliminate_zeros()
    both.data /= np.sqrt(both.power(2).sum(axis=1)).repeat(np.diff(both.indptr))
    return both


def _codes(vectors: np.ndarray) -> sparse.csr_array:
    """The fixed random axes along which each vector lies furthest. Vectors that are close share many."""
    axes = np.random.default_rng(0).standard_normal((vectors.shape[1], _AXES), np.float32)
    has_vector = vectors.any(axis=1)
    centre = vectors.sum(axis=0) / max(has_vector.sum(), 1)
    parts = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
    columns = np.concatenate([np.sort(np.argpartition((centre - part) @ axes, _KEPT)[:, :_KEPT]) for part in parts])
    weights = (has_vector / np.sqrt(_KEPT)).astype(np.float32).repeat(_KEPT)
    return sparse.csr_array((weights, columns.ravel(), np.arange(len(vectors) + 1) * _KEPT), (len(vectors), _AXES))
