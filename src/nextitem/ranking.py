"""The only filter, tie rule and top-k.

Equal scores rank by catalogue index, which is the order in which items first appeared in the log.
"""

from typing import NamedTuple

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.errors import ModelError, checked_count
from nextitem.jit import kernel

NO_ITEM = -1
_BLOCK = 64
_MAGNITUDE, _INFINITY = 0x7FFFFFFF, 0x7F800000  # bits of a float32
_EVERY_ITEM = np.ones(0, bool)


class Lists(NamedTuple):
    items: np.ndarray  # [queries, k] int32, best first; NO_ITEM once the eligible items run out
    scores: np.ndarray  # [queries, k] float32


class Scored(NamedTuple):
    """Scores of the whole catalogue, or of some items for each query."""

    scores: np.ndarray  # [queries, catalogue] or [queries, n]; -inf keeps an item off its list
    items: np.ndarray | None = None  # [queries, n] distinct but for NO_ITEM

    def row(self, place: int) -> "Scored":
        return Scored(self.scores[place : place + 1], None if self.items is None else self.items[place : place + 1])

    def best(self, k: int, excluded: Sequences, allowed: np.ndarray | None = None) -> Lists:
        """`top_k`. Among some items, the lists always have k places."""
        if self.items is None:
            return top_k(self.scores, k, excluded, allowed)
        order = self.items.argsort(1)  # for the tie rule
        items, scores = np.take_along_axis(self.items, order, 1), np.take_along_axis(self.scores, order, 1)
        scores[items == NO_ITEM if allowed is None else (items == NO_ITEM) | ~allowed[items]] = -np.inf
        for row in np.flatnonzero(excluded.lengths).tolist():
            scores[row, np.isin(items[row], excluded[row])] = -np.inf
        found = top_k(scores, k, Sequences(excluded.items[:0], np.zeros_like(excluded.offsets)))
        lists = Lists(np.full((len(items), k), NO_ITEM, np.int32), np.full((len(items), k), -np.inf, np.float32))
        width, chosen = found.items.shape[1], np.take_along_axis(items, found.items, 1)
        lists.items[:, :width], lists.scores[:, :width] = (
            np.where(found.items == NO_ITEM, NO_ITEM, chosen),
            found.scores,
        )
        return lists


def queries_at_once(catalogue_size: int) -> int:
    """Enough rows of scores to share a pass over the item vectors, and few enough for the allocator to reuse."""
    return min(max(4_000_000 // catalogue_size, 16), 256)


def checked_k(k: object) -> int:
    return checked_count(k, "k")


def only(scores: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Scores that keep all but each row's own candidates off its list. NO_ITEM pads the candidates."""
    rows, columns = np.nonzero(candidates != NO_ITEM)
    kept = np.full_like(scores, -np.inf)
    kept[rows, candidates[rows, columns]] = scores[rows, candidates[rows, columns]]
    return kept


def top_k(scores: np.ndarray, k: int, excluded: Sequences, allowed: np.ndarray | None = None) -> Lists:
    """The best k of each row of `scores`, without that row's `excluded` items, among the `allowed` mask."""
    shape = (len(scores), min(k, scores.shape[1]))
    lists = Lists(np.full(shape, NO_ITEM, np.int32), np.zeros(shape, np.float32))
    mask = _EVERY_ITEM if allowed is None else allowed
    if not _select(np.ascontiguousarray(scores, np.float32), excluded.items, excluded.offsets, mask, _BLOCK, *lists):
        raise ModelError("The model gave a score that is not a number. Train it again, with a lower learning_rate.")
    return lists


@kernel
def _select(
    scores: np.ndarray,
    excluded: np.ndarray,
    offsets: np.ndarray,
    allowed: np.ndarray,
    block: int,  # an argument, because a loop of constant length is unrolled and then not vectorised
    best_items: np.ndarray,
    best_scores: np.ndarray,
) -> bool:
    """Fills each row's list through a heap whose root is its worst entry. False if a score is NaN."""
    size, k = scores.shape[1], best_items.shape[1]
    is_excluded, tops = np.zeros(size, np.bool_), np.empty(-(-size // block), np.float32)
    for query in range(len(scores)):
        row, items, values = scores[query], best_items[query], best_scores[query]
        for event in range(offsets[query], offsets[query + 1]):
            is_excluded[excluded[event]] = True
        for slot in range(k):
            values[slot] = -np.inf
        if not _block_tops(row.view(np.int32), block, tops.view(np.int32)):
            return False
        # Each block's best is a distinct item, so the best few of those bound the list from below.
        needed, floor = k + offsets[query + 1] - offsets[query], values[0]
        if len(allowed) == 0 and needed <= len(tops):
            floor = np.nextafter(kth_largest(tops.copy(), needed), floor)
        for number in range(len(tops)):
            if tops[number] <= floor:
                continue
            for item in range(number * block, min((number + 1) * block, size)):
                if row[item] > floor and not is_excluded[item] and (len(allowed) == 0 or allowed[item]):
                    offer(items, values, k, item, row[item])
                    floor = max(floor, values[0])
        sort_heap(items, values)
        for event in range(offsets[query], offsets[query + 1]):
            is_excluded[excluded[event]] = False
    return True


@kernel
def _block_tops(bits: np.ndarray, block: int, top_bits: np.ndarray) -> bool:
    """Each block's greatest float, found on their bits because only integers' maxima run in vector instructions.

    Flipping a negative float's other bits puts floats in the order of integers. False if one is NaN.
    """
    for number in range(len(top_bits)):
        top, widest = np.int32(-(2**31)), np.int32(0)
        for offset in range(min(block, len(bits) - number * block)):
            value = bits[np.uint64(number * block + offset)]
            top = max(top, np.int32(value ^ ((value >> 31) & _MAGNITUDE)))
            widest = max(widest, np.int32(value & _MAGNITUDE))
        if widest > _INFINITY:
            return False
        top_bits[number] = top ^ ((top >> 31) & _MAGNITUDE)
    return True


@kernel
def kth_largest(values: np.ndarray, k: int) -> np.float32:
    """Quickselect. `np.partition` does the same, and takes Numba several seconds to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if k - 1 <= right:
            high = right
        elif k - 1 >= left:
            low = left
        else:
            break
    return values[k - 1]


@kernel
def offer(items: np.ndarray, values: np.ndarray, size: int, item: int, value: float) -> None:
    """Puts an item in the place of a heap's worst."""
    slot = 0
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size and _is_worse(values[child + 1], items[child + 1], values[child], items[child]):
            child += 1
        if not _is_worse(values[child], items[child], value, item):
            break
        items[slot], values[slot] = items[child], values[child]
        slot = child
    items[slot], values[slot] = item, value


@kernel
def sort_heap(items: np.ndarray, values: np.ndarray) -> None:
    for end in range(len(items) - 1, 0, -1):
        last_item, last_value = items[end], values[end]
        items[end], values[end] = items[0], values[0]
        offer(items, values, end, last_item, last_value)


@kernel
def _is_worse(value: float, item: int, other_value: float, other_item: int) -> bool:
    return (value < other_value) | ((value == other_value) & (item > other_item))
