"""The only filter, tie rule and top-k.

Equal scores rank by catalogue index, which is the order in which items first appeared in the log.
"""

from typing import NamedTuple

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.errors import InputError, ModelError
from nextitem.jit import kernel

NO_ITEM = -1
_BLOCK = 32
_EVERY_ITEM = np.ones(0, bool)


class Lists(NamedTuple):
    items: np.ndarray  # [queries, k] int32, best first; NO_ITEM once the eligible items run out
    scores: np.ndarray  # [queries, k] float32


def queries_at_once(catalogue_size: int) -> int:
    """Enough rows of scores to share a pass over the item vectors, and few enough for the allocator to reuse."""
    return min(max(4_000_000 // catalogue_size, 16), 256)


def checked_k(k: object) -> int:
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k!r}. Give a whole number, 1 or more.")
    return int(k)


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
    if not _select(np.ascontiguousarray(scores, np.float32), excluded.items, excluded.offsets, mask, *lists):
        raise ModelError("The model gave a score that is not a number. Train it again, with a lower learning_rate.")
    return lists


@kernel
def _select(
    scores: np.ndarray,
    excluded: np.ndarray,
    offsets: np.ndarray,
    allowed: np.ndarray,
    best_items: np.ndarray,
    best_scores: np.ndarray,
) -> bool:
    """Fills each row's list through a heap whose root is its worst entry. False if a score is NaN."""
    size, k = scores.shape[1], best_items.shape[1]
    is_excluded = np.zeros(size, np.bool_)
    for query in range(len(scores)):
        row, items, values = scores[query], best_items[query], best_scores[query]
        for event in range(offsets[query], offsets[query + 1]):
            is_excluded[excluded[event]] = True
        for slot in range(k):
            values[slot] = -np.inf
        floor = values[0]
        if len(allowed) == 0:
            floor = _surely_reached(row, k + offsets[query + 1] - offsets[query])
        for start in range(0, size, _BLOCK):
            if start + _BLOCK <= size:
                # Most blocks hold nothing above the floor. Unsigned indices let this run in vector instructions.
                is_below = True
                for offset in range(_BLOCK):
                    is_below &= row[np.uint64(start + offset)] <= floor
                if is_below:
                    continue
            for item in range(start, min(start + _BLOCK, size)):
                if row[item] <= floor:
                    continue
                if np.isnan(row[item]):
                    return False
                if not is_excluded[item] and (len(allowed) == 0 or allowed[item]):
                    offer(items, values, k, item, row[item])
                    floor = max(floor, values[0])
        sort_heap(items, values)
        for event in range(offsets[query], offsets[query + 1]):
            is_excluded[excluded[event]] = False
    return True


@kernel
def _surely_reached(row: np.ndarray, count: int) -> np.float32:
    """A score that at least `count` items exceed, and few more: it spares the heap most of its work.

    Items are dealt into lanes. Each lane's best is a distinct item, so the best `count` of those are a bound.
    """
    lanes = max(4 * count, 64)
    if 4 * lanes > len(row):
        return np.float32(-np.inf)
    tops = np.full(lanes, -np.inf, np.float32)
    for start in range(0, len(row) - lanes + 1, lanes):
        for lane in range(lanes):
            score = row[np.uint64(start + lane)]
            tops[lane] = score if score > tops[lane] else tops[lane]
    return np.nextafter(kth_largest(tops, count), np.float32(-np.inf))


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
