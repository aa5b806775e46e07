"""Event sequences as flat arrays with offsets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain

import numpy as np


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def expand_spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Every index of every span, span after span."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence `s` is `items[offsets[s]:offsets[s + 1]]`, oldest event first.

    A log's sequences stand oldest first too. A batch of histories to score has the same form.
    """

    items: np.ndarray  # [events] int32 catalogue indices
    offsets: np.ndarray  # [sequences + 1] int64
    users: np.ndarray | None = None  # [sequences] int32 user indices, -1 for a stranger
    times: np.ndarray | None = None  # [events] int64 nanoseconds since 1970, UTC
    wanted: np.ndarray | None = None  # [events] bool: of a type to predict. None: all are
    baskets: np.ndarray | None = None  # [events] int64: neighbours with one value have no order among them

    @classmethod
    def from_lists(cls, histories: Iterable[Sequence[int]], users: np.ndarray | None = None) -> "Sequences":
        rows = list(histories)
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        return cls(np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1]), offsets, users)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, sequence: int) -> np.ndarray:
        return self.items[self.offsets[sequence] : self.offsets[sequence + 1]]

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> np.ndarray:
        """[events] the sequence of each event."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def history_ends(self) -> np.ndarray:
        """[events] where what precedes each event ends: at the event itself, or at the start of its basket."""
        ends = np.arange(len(self.items))
        if self.baskets is None:
            return ends
        opens = np.diff(self.baskets, prepend=self.baskets[:1]) != 0
        opens[self.offsets[:-1][self.lengths > 0]] = True
        return np.maximum.accumulate(np.where(opens, ends, 0))

    def is_target(self) -> np.ndarray:
        """[events] whether an event is one to predict, and has a history to be predicted from."""
        has_history = self.history_ends() > np.repeat(self.offsets[:-1], self.lengths)
        return has_history if self.wanted is None else has_history & self.wanted

    def select(self, keep: np.ndarray) -> tuple["Sequences", np.ndarray]:
        """The events of a mask, and the indices of the sequences that still have any."""
        lengths = np.diff(offsets_of(keep)[self.offsets])
        survivors = np.flatnonzero(lengths)
        return self._gather(keep, survivors, lengths[survivors]), survivors

    def spans(self, sequences: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> "Sequences":
        """Events `starts[i]:stops[i]`, which lie in `sequences[i]`, as sequence i."""
        return self._gather(expand_spans(starts, stops - starts), sequences, stops - starts)

    def take(self, sequences: np.ndarray) -> "Sequences":
        return self.spans(sequences, self.offsets[sequences], self.offsets[sequences + 1])

    def arrays(self) -> dict[str, np.ndarray]:
        """The fields that are present, as the constructor takes them."""
        return {field.name: array for field in fields(self) if (array := getattr(self, field.name)) is not None}

    def _gather(self, events: np.ndarray, sequences: np.ndarray, lengths: np.ndarray) -> "Sequences":
        picked = {
            name: array[sequences if name == "users" else events]
            for name, array in self.arrays().items()
            if name != "offsets"
        }
        return Sequences(offsets=offsets_of(lengths), **picked)
