"""Training steps for a model that reads a history as a set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextitem.data.sequences import Sequences, offsets_of
from nextitem.data.stream import Epoch, NextItemStream


@dataclass(frozen=True, eq=False)
class ShuffledStream:
    """Each sequence's distinct items in a new random order each epoch, so a target follows a random subset of them."""

    sequences: Sequences
    window: int
    batch_size: int
    weights: np.ndarray | None = None  # [events]

    @cached_property
    def distinct(self) -> np.ndarray:
        """The newest event of each item in each sequence; or every event, where that would leave no pair."""
        sequences = self.sequences
        pairs = sequences.owners.astype(np.int64) << 32 | sequences.items
        events = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
        return events if len(events) > len(sequences) else np.arange(len(pairs))

    def epoch(self, random: np.random.Generator) -> Epoch:
        sequences = self.sequences
        owners = sequences.owners[self.distinct]
        events = self.distinct[np.argsort(owners + random.random(len(owners)), kind="stable")]
        offsets = offsets_of(np.bincount(owners, minlength=len(sequences)))
        shuffled = Sequences(sequences.items[events], offsets, sequences.users)
        weights = None if self.weights is None else self.weights[events]
        return NextItemStream(shuffled, self.window, self.batch_size, True, weights).epoch(random)
