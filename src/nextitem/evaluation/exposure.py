"""What lists show, whether or not they hit: how much of the catalogue, how evenly, and how varied each one is."""

from typing import Any

import numpy as np
from scipy import sparse

from nextitem.data.sequences import Sequences
from nextitem.ranking import NO_ITEM

_MOST_LISTS_COMPARED = 20_000
_HEAD = 0.5  # the most popular items that together have this share of the events


def exposure(
    lists: np.ndarray, ks: list[int], eligible: int, popularity: np.ndarray, tags: list[list[str]] | None
) -> dict[str, float]:
    """By names such as coverage@10. `eligible` counts the items that a list may hold."""
    is_tail, vectors = popularity < least_among(popularity, _HEAD), _tag_vectors(tags) if tags and any(tags) else None
    figures: dict[str, Any] = {}
    for k in ks:
        shown = np.bincount(lists[:, :k][lists[:, :k] != NO_ITEM], minlength=len(popularity))
        total, most_first = max(shown.sum(), 1), np.sort(shown)[::-1][:eligible]
        figures[f"coverage@{k}"] = np.count_nonzero(shown) / eligible
        figures[f"gini@{k}"] = most_first @ (eligible - 1 - 2 * np.arange(len(most_first))) / (eligible * total)
        figures[f"tail@{k}"] = shown[is_tail].sum() / total
        if vectors is not None and k > 1:
            figures[f"variety@{k}"] = _variety(lists[:: len(lists) // _MOST_LISTS_COMPARED + 1, :k], vectors)
    return {name: float(value) for name, value in figures.items()}


def least_among(counts: np.ndarray, share: float) -> float:
    """The count of the last of the most popular items that together have this share of the events."""
    most_first = np.sort(counts)[::-1].astype(np.float64)
    return most_first[np.searchsorted(most_first.cumsum(), share * most_first.sum())]


def _tag_vectors(tags: list[list[str]]) -> sparse.csr_array:
    """[items, tags] rows of length one, or zero."""
    numbers: dict[str, int] = {}
    held = Sequences.from_lists([numbers.setdefault(tag, len(numbers)) for tag in set(own)] for own in tags)
    return sparse.csr_array((held.lengths[held.owners] ** -0.5, held.items, held.offsets))


def _variety(lists: np.ndarray, vectors: sparse.csr_array) -> float:
    """One less the mean cosine over the pairs of tagged items that share a list."""
    rows, places = np.nonzero((lists != NO_ITEM) & (np.diff(vectors.indptr) > 0)[lists])
    holds = sparse.csr_array((np.ones(len(rows)), (rows, lists[rows, places])), (len(lists), vectors.shape[0]))
    sizes = np.bincount(rows)
    # The squared length of a sum of unit vectors is their number, plus the cosine of every ordered pair.
    cosines, pairs = np.square((holds @ vectors).data).sum() - len(rows), sizes @ (sizes - 1)
    return 1 - cosines / pairs if pairs else 0.0
