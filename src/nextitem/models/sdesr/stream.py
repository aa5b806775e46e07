"""Training steps of prefixes, each with the items that follow it."""

from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from nextitem.data.batch import Array, Rows, newest_rows
from nextitem.data.sequences import Sequences
from nextitem.data.stream import Epoch


class PrefixStep(NamedTuple, Generic[Array]):
    rows: Rows[Array]
    gaps: Array  # [predictions, n] see `newest_gaps`
    future: Array  # [predictions, horizon] the target, then the items after it, then -1
    weights: Array  # [predictions] summing to 1


def newest_gaps(histories: Sequences, count: int) -> np.ndarray:
    """[histories, count] log(1 + seconds) between neighbouring events, newest first. Without times, no columns."""
    if histories.times is None:
        return np.zeros((len(histories), 0), np.float32)
    events = np.maximum(histories.offsets[1:, None] - 1 - np.arange(count + 1), histories.offsets[:-1, None])
    return np.log1p(np.abs(np.diff(histories.times[events])) / 1e9).astype(np.float32)


@dataclass(frozen=True, eq=False)
class PrefixStream:
    """A prefix costs a whole pass of the network, so an epoch of a long log is a sample of them."""

    sequences: Sequences
    window: int
    horizon: int
    gaps: int
    batch_size: int
    most: int
    weights: np.ndarray | None = None  # [events]

    def epoch(self, random: np.random.Generator) -> Epoch:
        sequences = self.sequences
        targets = random.permutation(np.flatnonzero(sequences.is_target()))[: self.most]
        owners, stops = sequences.owners[targets], sequences.history_ends()[targets]
        starts = np.maximum(sequences.offsets[owners], stops - self.window)
        parts = np.array_split(np.arange(len(targets)), -(-len(targets) // self.batch_size))

        def step(number: int) -> PrefixStep[np.ndarray]:
            part = parts[number]
            histories = sequences.spans(owners[part], starts[part], stops[part])
            events = targets[part, None] + np.arange(self.horizon)
            is_inside = events < sequences.offsets[owners[part] + 1, None]
            future = np.where(is_inside, sequences.items.take(events, mode="clip"), -1).astype(np.int64)
            weights = np.ones(len(part), np.float32) if self.weights is None else self.weights[targets[part]]
            rows = newest_rows(histories, self.window)
            return PrefixStep(rows, newest_gaps(histories, self.gaps), future, weights / weights.sum())

        return Epoch(len(parts), step)
