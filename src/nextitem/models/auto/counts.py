"""The counts that the ranker's features are read from."""

from typing import NamedTuple

import numpy as np

from nextitem.data.statistics import is_repeat
from nextitem.data.training_data import TrainingData, ages
from nextitem.models.auto.content import Content, describe_items
from nextitem.models.counts.pairs import Pairs, count_pairs

_REACH = 12
_PARTNERS = 300
_HORIZONS = (1 / 256, 1 / 64, 1 / 16, 1 / 4)  # newest shares of the log


class Counts(NamedTuple):
    pairs: Pairs  # channels: near, next, previous, later, earlier
    traits: np.ndarray  # [items, 9] events; events in each horizon; first and last age; repeats; endings
    content: Content

    @classmethod
    def of(cls, data: TrainingData) -> "Counts":
        offset = np.arange(-_REACH, _REACH + 1)
        closeness = (offset != 0) / np.maximum(np.abs(offset), 1)
        channels = [closeness**0.5, offset == 1, offset == -1, closeness * (offset > 1), closeness * (offset < -1)]
        pairs = count_pairs(data, np.stack(channels, 1), _PARTNERS, damping=0.25)
        return cls(pairs, _traits(data), describe_items(data))

    def arrays(self) -> dict[str, np.ndarray]:
        pairs = {f"pairs/{name}": array for name, array in self.pairs._asdict().items()}
        content = {f"content/{name}": array for name, array in self.content._asdict().items()}
        return {"traits": self.traits, **pairs, **content}

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> "Counts":
        pairs = Pairs(*(arrays[f"pairs/{name}"] for name in Pairs._fields))
        return cls(pairs, arrays["traits"], Content(*(arrays[f"content/{name}"] for name in Content._fields)))


def _traits(data: TrainingData) -> np.ndarray:
    sequences, counts = data.sequences, data.counts
    items = sequences.items
    key = ages(sequences, data.by_user)
    # The share of the log that is newer. Ties share one value, so that the order of rows teaches nothing.
    age = (np.searchsorted(np.sort(key), key) / len(key)).astype(np.float32)
    first, last = np.zeros(data.items, np.float32), np.ones(data.items, np.float32)
    np.maximum.at(first, items, age)
    np.minimum.at(last, items, age)

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(items[chosen], minlength=data.items)

    lately = [count(age < horizon) for horizon in _HORIZONS]
    shares = [(count(events) + 1) / (counts + 5) for events in (is_repeat(sequences), sequences.offsets[1:] - 1)]
    return np.stack([counts, *lately, first, last, *shares], 1).astype(np.float32)
