"""Items' words and tags, and which items are alike by them."""

from typing import NamedTuple

import numpy as np

from nextitem.data.training_data import TrainingData
from nextitem.jit import kernel
from nextitem.ranking import NO_ITEM, offer, sort_heap

ALIKE = 20
_MOST_COMPARISONS = 400_000_000


class Content(NamedTuple):
    """Item i's unit TF-IDF vector is `terms` and `weights` over `starts[i]:starts[i + 1]`."""

    starts: np.ndarray  # int64
    terms: np.ndarray  # int32
    weights: np.ndarray  # float32
    alike: np.ndarray  # [items, ALIKE] the most similar items that have events, then NO_ITEM; no columns without text
    likeness: np.ndarray  # [items, ALIKE] their cosines

    def padded(self, items: int) -> "Content":
        """For a catalogue that has grown by items with no text."""
        more = (0, items - len(self.alike))
        return self._replace(
            starts=np.pad(self.starts, more, "edge"),
            alike=np.pad(self.alike, (more, (0, 0)), constant_values=NO_ITEM),
            likeness=np.pad(self.likeness, (more, (0, 0))),
        )


def describe_items(data: TrainingData) -> Content:
    width = 0 if data.table is None else ALIKE
    alike, likeness = np.full((data.items, width), NO_ITEM, np.int32), np.zeros((data.items, width), np.float32)
    if data.content is None:
        return Content(
            np.zeros(data.items + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32), alike, likeness
        )
    matrix = data.content
    content = Content(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data, alike, likeness)
    # A common term is followed only to its most popular items, which bounds the work in a large catalogue.
    popular_first = np.argsort(-data.counts, kind="stable")[: np.count_nonzero(data.counts)]
    postings = matrix[popular_first].tocsc()
    depth = max(_MOST_COMPARISONS // max(matrix.nnz, 1), 50)
    _find_alike(content, postings.indptr.astype(np.int64), popular_first[postings.indices], postings.data, depth)
    return content


@kernel
def _find_alike(content: Content, starts: np.ndarray, items: np.ndarray, weights: np.ndarray, depth: int) -> None:
    size = len(content.alike)
    sums, met = np.zeros(size, np.float32), np.empty(size, np.int32)
    for item in range(size):
        count = 0
        for entry in range(content.starts[item], content.starts[item + 1]):
            term = content.terms[entry]
            for posting in range(starts[term], min(starts[term + 1], starts[term] + depth)):
                if sums[items[posting]] == 0:
                    met[count] = items[posting]
                    count += 1
                sums[items[posting]] += content.weights[entry] * weights[posting]
        alike, likeness = content.alike[item], content.likeness[item]
        for other in met[:count]:
            if other != item and sums[other] > likeness[0]:
                offer(alike, likeness, len(alike), other, sums[other])
            sums[other] = 0
        sort_heap(alike, likeness)
