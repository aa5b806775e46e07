"""How often one item occurs near another, weighted by distance, and scores from such counts."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from nextitem.data.sequences import Sequences, offsets_of
from nextitem.data.training_data import TrainingData
from nextitem.jit import kernel
from nextitem.models.counts.model import CountModel
from nextitem.models.counts.occurrences import Occurrences, events_around
from nextitem.settings import Between, Search, Settings, Times


class Pairs(NamedTuple):
    """Item i's partners are `partners[starts[i]:starts[i + 1]]`, strongest first."""

    starts: np.ndarray  # [catalogue + 1]
    partners: np.ndarray  # [pairs] int32
    weights: np.ndarray  # [pairs, channels] float32

    @classmethod
    def among(cls, arrays: dict[str, np.ndarray]) -> "Pairs":
        return cls(*(arrays[name] for name in cls._fields))

    @property
    def sources(self) -> np.ndarray:
        """[pairs] the item whose partner each is."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def count_pairs(
    data: TrainingData, profiles: np.ndarray, keep: int, damping: float = 0.0, before: Pairs | None = None
) -> Pairs:
    """Sums `profiles[reach + distance]`, a weight for each channel, over the events within reach of each item's own.

    An item keeps the partners that are strongest by channel 0 over their own count to the power of `damping`.
    In an update, the pairs that have a new event are added to those from `before`.
    """
    occurrences = Occurrences.of(data.sequences, data.items)
    discounts = np.maximum(data.counts, 1) ** np.float32(-damping)
    is_new = np.ones(len(data.sequences.items), bool) if data.is_new is None else data.is_new
    before = before or Pairs(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros((0, profiles.shape[1]), np.float32))
    before = before._replace(starts=np.pad(before.starts, (0, data.items + 1 - len(before.starts)), "edge"))
    profiles = np.ascontiguousarray(profiles, np.float32)
    sizes, partners, weights = _count(occurrences, is_new, before, profiles, keep, discounts)
    return Pairs(offsets_of(sizes), partners, weights)


@kernel
def _count(
    log: Occurrences, is_new: np.ndarray, before: Pairs, profiles: np.ndarray, keep: int, discounts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, reach, channels = len(discounts), len(profiles) // 2, profiles.shape[1]
    room = 0
    for item in range(size):
        kept = before.starts[item + 1] - before.starts[item]
        room += min(keep, kept + (log.starts[item + 1] - log.starts[item]) * 2 * reach)
    partners, weights = np.empty(room, np.int32), np.empty((room, channels), np.float32)
    sizes, filled = np.zeros(size, np.int64), 0
    sums, met, strengths = np.zeros((size, channels), np.float32), np.empty(size, np.int32), np.empty(size, np.float32)
    for item in range(size):
        count = 0
        for pair in range(before.starts[item], before.starts[item + 1]):
            met[count] = before.partners[pair]
            for channel in range(channels):
                sums[met[count], channel] = before.weights[pair, channel]
            count += 1
        for event in log.events[log.starts[item] : log.starts[item + 1]]:
            for other in range(*events_around(log, event, reach)):
                distance, partner = reach + other - event, log.items[other]
                if profiles[distance, 0] > 0 and (is_new[event] or is_new[other]):
                    if sums[partner, 0] == 0:
                        met[count] = partner
                        count += 1
                    for channel in range(channels):
                        sums[partner, channel] += profiles[distance, channel]
        for place in range(count):
            strengths[place] = -sums[met[place], 0] * discounts[met[place]]
        for place in np.argsort(strengths[:count], kind="mergesort")[:keep]:
            partners[filled] = met[place]
            for channel in range(channels):
                weights[filled, channel] = sums[met[place], channel]
            filled += 1
        sizes[item] = min(keep, count)
        for partner in met[:count]:
            for channel in range(channels):
                sums[partner, channel] = 0
    return sizes, partners[:filled], weights[:filled]


class PairSettings(Settings):
    search: ClassVar[Search] = {"reach": Times(0.1, 4), "neighbours": Times(0.25, 4), "decay": Between(0, 1)}

    reach: int = Field(10, ge=1, le=1000, description="Most events between two items that are counted as a pair")
    neighbours: int = Field(200, ge=1, description="Partners kept for each item")
    window: int = Field(20, ge=1, description="Newest events of a history that count")
    decay: float = Field(0.6, ge=0, le=1, description="Weight of a history's event, as a share of the next one's")


class PairModel(CountModel):
    """Scores an item by its weight as a partner of the history's newest items."""

    @abstractmethod
    def divisors(self, pairs: Pairs) -> np.ndarray:
        """[pairs] what turns a count into a weight. The state keeps the counts, which an update can add to."""

    @cached_property
    def weighted(self) -> Pairs:
        pairs = Pairs.among(self.arrays)
        return pairs._replace(weights=pairs.weights / self.divisors(pairs).astype(np.float32)[:, None])

    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        settings = self.settings
        _add_partners(self.weighted, histories.items, histories.offsets, settings.window, settings.decay, scores)


@kernel
def _add_partners(
    pairs: Pairs, items: np.ndarray, offsets: np.ndarray, window: int, decay: float, scores: np.ndarray
) -> None:
    for query in range(len(scores)):
        weight = 1.0
        for event in range(offsets[query + 1] - 1, max(offsets[query], offsets[query + 1] - window) - 1, -1):
            for pair in range(pairs.starts[items[event]], pairs.starts[items[event] + 1]):
                scores[query, pairs.partners[pair]] += weight * pairs.weights[pair, 0]
            weight *= decay
