"""What a model is fitted on, and what it is restored with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nextitem.data.sequences import Sequences

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from nextitem.data.items import ItemTable

MOST_RECENT_EVENTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Context:
    """The parts of a model file that every scorer may lean on."""

    items: int
    users: int
    by_user: bool
    recent: Sequences  # a bounded buffer of the newest events


@dataclass(frozen=True, eq=False)
class TrainingData:
    sequences: Sequences
    items: int  # the catalogue's size; some of its items may have no events
    users: int = 0
    by_user: bool = False
    table: "ItemTable | None" = None  # in catalogue order
    content: "csr_array | None" = None  # [items, terms] the table's words and tags, as unit TF-IDF rows
    # In an update, `sequences` is the model's buffer with the new events merged in.
    is_new: np.ndarray | None = None  # [events]
    counts_before: np.ndarray | None = None  # [items] every earlier event, whether the buffer still has it or not

    @cached_property
    def counts(self) -> np.ndarray:
        """[items] events of each."""
        items = self.sequences.items if self.is_new is None else self.sequences.items[self.is_new]
        counts = np.bincount(items, minlength=self.items).astype(np.float32)
        return counts if self.counts_before is None else counts + self.counts_before

    @cached_property
    def is_recent(self) -> np.ndarray:
        """[events] whether the model keeps an event. Users' histories without times each keep their tail."""
        sequences = self.sequences
        count = len(sequences.items)
        if count <= MOST_RECENT_EVENTS:
            return np.ones(count, bool)
        recent = np.zeros(count, bool)
        recent[np.argsort(ages(sequences, self.by_user), kind="stable")[:MOST_RECENT_EVENTS]] = True
        return recent

    @cached_property
    def context(self) -> Context:
        return Context(self.items, self.users, self.by_user, self.sequences.select(self.is_recent)[0])

    def without(self, events: np.ndarray) -> "TrainingData":
        """The same catalogue and users, less some events."""
        is_new = None if self.is_new is None else self.is_new[~events]
        return replace(self, sequences=self.sequences.select(~events)[0], is_new=is_new)


def ages(sequences: Sequences, by_user: bool) -> np.ndarray:
    """[events] a key that grows from the newest event to the oldest."""
    if sequences.times is not None:
        return -sequences.times
    events = np.arange(len(sequences.items))
    return np.repeat(sequences.offsets[1:], sequences.lengths) - events if by_user else -events
