"""The counts that the ranker's features are read from."""

from typing import NamedTuple

import numpy as np

from nextitem.data.statistics import is_repeat
from nextitem.data.training_data import TrainingData, ages
from nextitem.models.auto.content import Content, describe_items
from nextitem.models.counts.pairs import Pairs, count_pairs
from nextitem.storage import Arrays, part_of, under

_REACH = 12
_PARTNERS = 300
_HORIZONS = (1 / 256, 1 / 64, 1 / 16, 1 / 4)  # newest shares of the log


class Counts(NamedTuple):
    pairs: Pairs  # channels: near, next, previous, later, earlier
    traits: np.ndarray  # [items, 9] events; events in each horizon; first and last age; repeats; endings
    content: Content

    @classmethod
    def of(cls, data: TrainingData, before: "Counts | None" = None) -> "Counts":
        offset = np.arange(-_REACH, _REACH + 1)
        closeness = (offset != 0) / np.maximum(np.abs(offset), 1)
        channels = [closeness**0.5, offset == 1, offset == -1, closeness * (offset > 1), closeness * (offset < -1)]
        pairs = count_pairs(data, np.stack(channels, 1), _PARTNERS, 0.25, before.pairs if before else None)
        content = before.content.padded(data.items) if before and data.table is None else describe_items(data)
        return cls(pairs, _traits(data), content)

    def arrays(self) -> Arrays:
        return {"traits": self.traits} | under("pairs", self.pairs._asdict()) | under("content", self.content._asdict())

    @classmethod
    def restore(cls, arrays: Arrays) -> "Counts":
        return cls(Pairs.among(part_of(arrays, "pairs")), arrays["traits"], Content(**part_of(arrays, "content")))


def _traits(data: TrainingData) -> np.ndarray:
    """In an update, the events at hand can be the newest part of all that were counted."""
    sequences, counts = data.sequences, data.counts
    items, total = sequences.items, counts.sum(dtype=np.float64)

    def count(chosen: np.ndarray | slice) -> np.ndarray:
        return np.bincount(items[chosen], minlength=data.items)

    at_hand, key = count(slice(None)), ages(sequences, data.by_user)
    # The share of the log that is newer. Ties share one value, so that the order of rows teaches nothing.
    age = (np.searchsorted(np.sort(key), key) / total).astype(np.float32)
    first, last = (counts > at_hand).astype(np.float32), np.ones(data.items, np.float32)
    np.maximum.at(first, items, age)
    np.minimum.at(last, items, age)
    lately = [count(age < horizon) * max(horizon * total / len(items), 1) for horizon in _HORIZONS]
    shares = [(count(events) + 1) / (at_hand + 5) for events in (is_repeat(sequences), sequences.offsets[1:] - 1)]
    return np.stack([counts, *lately, first, last, *shares], 1).astype(np.float32)
