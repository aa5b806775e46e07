"""The figures of a log that defaults follow from."""

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.jit import kernel
from nextitem.settings import Statistics

_MOST_MOVES = 2_000_000


def is_repeat(sequences: Sequences) -> np.ndarray:
    """[events] whether an event's item is already in its history."""
    size = int(sequences.items.max(initial=0)) + 1
    return _first_occurrences(sequences.items, sequences.offsets, size) < sequences.history_ends()


@kernel
def _first_occurrences(items: np.ndarray, offsets: np.ndarray, size: int) -> np.ndarray:
    first = np.empty(len(items), np.int64)
    first_of_item = np.full(size, -1, np.int64)
    for sequence in range(len(offsets) - 1):
        for event in range(offsets[sequence], offsets[sequence + 1]):
            if first_of_item[items[event]] < offsets[sequence]:
                first_of_item[items[event]] = event
            first[event] = first_of_item[items[event]]
    return first


def describe(sequences: Sequences, by_user: bool) -> Statistics:
    targets = sequences.is_target()
    history_lengths = (sequences.history_ends() - np.repeat(sequences.offsets[:-1], sequences.lengths))[targets]
    count = len(history_lengths)
    return Statistics(
        events=len(sequences.items),
        sequences=len(sequences),
        items=int(np.count_nonzero(np.bincount(sequences.items))),
        targets=count,
        long_history=int(np.quantile(history_lengths, 0.9)) if count else 0,
        repeat_share=float(is_repeat(sequences)[targets].mean()) if count else 0.0,
        by_user=by_user,
        agreement=_agreement(sequences, targets),
    )


def _agreement(sequences: Sequences, is_target: np.ndarray) -> float:
    events = np.flatnonzero(is_target)[-_MOST_MOVES:]
    sources, targets = sequences.items[events - 1].astype(np.int64), sequences.items[events]
    moves, counts = np.unique((sources << 32 | targets)[sources != targets], return_counts=True)
    others = np.bincount(moves >> 32, counts)[moves >> 32] - 1
    return float((counts * (counts - 1) / np.maximum(others, 1)).sum() / max(counts.sum(), 1))
