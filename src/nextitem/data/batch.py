"""What a scorer is asked, and the packed rows that a network reads."""

from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from nextitem.data.sequences import Sequences, offsets_of
from nextitem.jit import kernel

ExcludeSeen = bool | Literal["last"]
Array = TypeVar("Array")


@dataclass(frozen=True, eq=False)
class Batch:
    """Whole histories, none of them empty, and no target."""

    histories: Sequences
    exclude_seen: ExcludeSeen = False  # a two-stage scorer keeps these off its shortlist
    diversity: float | None = None  # for a scorer that has its own notion of it

    def __len__(self) -> int:
        return len(self.histories)

    def seen(self) -> Sequences:
        """The items that each list must leave out."""
        histories = self.histories
        if self.exclude_seen is True:
            return histories
        if self.exclude_seen is False:
            return Sequences(histories.items[:0], np.zeros_like(histories.offsets))
        counts = np.minimum(histories.lengths, 1)
        return Sequences(histories.items[histories.offsets[1:][counts > 0] - 1], offsets_of(counts))


class Rows(NamedTuple, Generic[Array]):
    """Spans of events side by side in rows of one width, so that almost nothing is padding. All int64.

    No span crosses a row's end. A padding slot is a span of its own that nothing reads.
    """

    items: Array  # [rows, width]
    positions: Array  # [rows, width] place in its own span, from 0
    spans: Array  # [rows, width] which span a slot belongs to; -1 for padding
    ends: Array  # [predictions] flat slots after which the next item is predicted
    users: Array  # [predictions] -1 for a stranger


def newest_rows(histories: Sequences, window: int) -> Rows[np.ndarray]:
    """The newest events of each history, with one prediction a history."""
    lengths = np.minimum(histories.lengths, window)
    width = int(lengths.max())
    slots = place(lengths, width)
    events, positions, spans = lay_out(histories.offsets[1:] - lengths, lengths, slots, width)
    users = np.full(len(lengths), -1) if histories.users is None else histories.users.astype(np.int64)
    return Rows(histories.items[events].astype(np.int64), positions, spans, slots + lengths - 1, users)


@kernel
def place(lengths: np.ndarray, width: int) -> np.ndarray:
    """The first flat slot of each span. Spans go in order; a gap at a row's end takes the longest span that fits."""
    first_of_length = np.full(width + 1, -1, np.int64)
    next_of_same_length = np.empty(len(lengths), np.int64)
    for span in range(len(lengths) - 1, -1, -1):
        next_of_same_length[span] = first_of_length[lengths[span]]
        first_of_length[lengths[span]] = span
    slots = np.full(len(lengths), -1, np.int64)
    cursor, waiting = 0, 0
    while waiting < len(lengths):
        room = width - cursor % width
        length = min(lengths[waiting], room)
        while length > 0 and first_of_length[length] < 0:
            length -= 1
        if length == 0:
            cursor += room
            continue
        span = first_of_length[length]
        first_of_length[length] = next_of_same_length[span]
        slots[span] = cursor
        cursor += length
        while waiting < len(lengths) and slots[waiting] >= 0:
            waiting += 1
    return slots


@kernel
def lay_out(
    starts: np.ndarray, lengths: np.ndarray, slots: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[rows, width] each slot's event, its position and its span."""
    size = (slots.max() // width + 1) * width
    events, positions, spans = np.zeros(size, np.int64), np.zeros(size, np.int64), np.full(size, -1, np.int64)
    for span in range(len(starts)):
        for position in range(lengths[span]):
            events[slots[span] + position] = starts[span] + position
            positions[slots[span] + position] = position
            spans[slots[span] + position] = span
    return events.reshape(-1, width), positions.reshape(-1, width), spans.reshape(-1, width)
