"""Where each item occurs in a set of sequences."""

from typing import NamedTuple

import numpy as np

from nextitem.data.sequences import Sequences, offsets_of
from nextitem.jit import kernel


class Occurrences(NamedTuple):
    items: np.ndarray  # [events]
    offsets: np.ndarray  # [sequences + 1]
    owners: np.ndarray  # [events] the sequence of each
    starts: np.ndarray  # [catalogue + 1] item i's events are events[starts[i]:starts[i + 1]]
    events: np.ndarray  # [events] by item, those of the newest sequence first

    @classmethod
    def of(cls, sequences: Sequences, catalogue_size: int) -> "Occurrences":
        starts = offsets_of(np.bincount(sequences.items, minlength=catalogue_size))
        return cls(sequences.items, sequences.offsets, sequences.owners, starts, _by_item(sequences.items, starts))


@kernel
def events_around(log: Occurrences, event: int, reach: int) -> tuple[int, int]:
    """The first and the stop of the events within reach, in the same sequence."""
    owner = log.owners[event]
    return max(event - reach, log.offsets[owner]), min(event + reach + 1, log.offsets[owner + 1])


@kernel
def _by_item(items: np.ndarray, starts: np.ndarray) -> np.ndarray:
    events, cursors = np.empty(len(items), np.int32), starts[:-1].copy()
    for event in range(len(items) - 1, -1, -1):
        events[cursors[items[event]]] = event
        cursors[items[event]] += 1
    return events
