"""What item vectors give every model that has them: an item's neighbours, and more diverse lists."""

import numbers

import numpy as np

from nextitem.errors import InputError
from nextitem.jit import kernel
from nextitem.ranking import NO_ITEM, Lists

POOL = 100  # the best items, among which a diverse list is chosen. It is fixed, so a shorter list stays a prefix


def directions(vectors: np.ndarray) -> np.ndarray:
    """[catalogue, dim] unit vectors, less what all items share. An item whose vector is zero keeps it."""
    has_vector = vectors.any(axis=1, keepdims=True)
    centred = (vectors - vectors.sum(axis=0) / max(has_vector.sum(), 1)) * has_vector
    return np.ascontiguousarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12), np.float32)


def cosines(vectors: np.ndarray, item: int) -> np.ndarray:
    """[catalogue] with one item. An item that has no vector is nobody's neighbour."""
    products = vectors @ vectors[item]
    zeros = np.flatnonzero(products == 0)
    products[zeros[~vectors[zeros].any(axis=1)]] = -np.inf
    return products


def checked_diversity(diversity: object) -> float:
    if isinstance(diversity, bool) or not isinstance(diversity, numbers.Real) or not 0 <= float(diversity) <= 1:
        raise InputError(f"diversity is {diversity!r}. Give a number from 0 (none) to 1.")
    return float(diversity)


def diversified(lists: Lists, k: int, vectors: np.ndarray, diversity: float) -> Lists:
    """The first k of each list, once its best `POOL` are reordered by maximal marginal relevance.

    Relevance comes from the rank, because the scales of models' scores have nothing in common.
    """
    places = np.tile(np.arange(lists.items.shape[1]), (len(lists.items), 1))
    relevance = 1 - np.log(np.arange(1, POOL + 1)) / np.log(POOL)
    _reorder(lists.items, vectors, (1 - diversity) * relevance, diversity, k, places)
    return Lists(*(np.take_along_axis(part, places[:, :k], axis=1) for part in lists))


@kernel
def _reorder(
    items: np.ndarray, vectors: np.ndarray, relevance: np.ndarray, diversity: float, k: int, places: np.ndarray
) -> None:
    for query in range(len(items)):
        pool = items[query, :POOL]
        size = len(pool[pool != NO_ITEM])
        likeness = np.full(size, -1.0)  # to the nearest item on the list so far; infinite once on it
        for slot in range(min(k, size)):
            best = np.argmax(np.where(likeness < np.inf, relevance[:size] - diversity * likeness, -np.inf))
            places[query, slot], likeness[best] = best, np.inf
            for other in range(size):
                cosine = 0.0
                for axis in range(vectors.shape[1]):
                    cosine += vectors[pool[best], axis] * vectors[pool[other], axis]
                likeness[other] = max(likeness[other], cosine)
