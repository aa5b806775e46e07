"""The order among items that have no events."""

import numpy as np
from scipy import sparse

from nextitem.data.sequences import Sequences
from nextitem.jit import kernel
from nextitem.models.auto.content import Content
from nextitem.models.auto.features import EVENTS_READ

_WEIGHT, _DECAY = 12.0, 0.7


class Newcomers:
    """A borrowed vector is a mean of twenty, and blurs the words that tie an item to the visitor's own."""

    def __init__(self, items: np.ndarray, content: Content) -> None:
        self.items, self.content = items, content
        by_term = sparse.csr_array((content.weights, content.terms, content.starts))[items].tocsc()
        self.postings = by_term.indptr.astype(np.int64), by_term.indices.astype(np.int32), by_term.data

    def penalties(self, histories: Sequences) -> np.ndarray:
        """[queries, newcomers] for being less like the history than the likest is. So none gains on a proven item."""
        cosines = np.zeros((len(histories), len(self.items)), np.float32)
        _add_cosines(histories.items, histories.offsets, self.content, *self.postings, cosines)
        return _WEIGHT * (cosines.max(1, keepdims=True) - cosines)


@kernel
def _add_cosines(
    items: np.ndarray,
    offsets: np.ndarray,
    content: Content,
    starts: np.ndarray,
    holders: np.ndarray,
    weights: np.ndarray,
    cosines: np.ndarray,
) -> None:
    for query in range(len(cosines)):
        read = min(offsets[query + 1] - offsets[query], EVENTS_READ)
        for ago in range(read):
            item, share = items[offsets[query + 1] - 1 - ago], _DECAY**ago * (1 - _DECAY) / (1 - _DECAY**read)
            for entry in range(content.starts[item], content.starts[item + 1]):
                for posting in range(starts[content.terms[entry]], starts[content.terms[entry] + 1]):
                    cosines[query, holders[posting]] += share * content.weights[entry] * weights[posting]
