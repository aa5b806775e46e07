"""Training steps, cut afresh each epoch from the flat event arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol

import numpy as np

from nextitem.data.batch import Array, Rows, lay_out, place
from nextitem.data.sequences import Sequences, expand_spans


class Step(NamedTuple, Generic[Array]):
    rows: Rows[Array]
    targets: Array  # [predictions] int64
    weights: Array  # [predictions] float32, summing to 1


class Epoch(NamedTuple):
    """Steps by number, so that a run can resume, and workers can share them out."""

    steps: int
    step: Callable[[int], tuple]


class Stream(Protocol):
    def epoch(self, random: np.random.Generator) -> Epoch: ...


@dataclass(frozen=True, eq=False)
class NextItemStream:
    """Each target once an epoch, however long its sequence is."""

    sequences: Sequences
    window: int
    batch_size: int
    every_position: bool  # a causal network predicts after each event of a span; others only after the last
    weights: np.ndarray | None = None  # [events] the weight of each as a target

    def epoch(self, random: np.random.Generator) -> Epoch:
        sequences = self.sequences
        if self.every_position:
            target_after = self._targets_after(random)
            owners, starts, lengths = self._windows(random)
        else:
            span_targets = np.flatnonzero(sequences.is_target())
            owners, stops = sequences.owners[span_targets], sequences.history_ends()[span_targets]
            lengths = np.minimum(stops - sequences.offsets[owners], self.window)
            starts = stops - lengths
        targets = np.count_nonzero(target_after >= 0) if self.every_position else len(starts)

        width = int(lengths.max())
        order = random.permutation(len(starts))
        slots = place(lengths[order], width)
        # Packing leaves the longest spans for last, so rows are shuffled again.
        row_count = int(slots.max()) // width + 1
        slots = random.permutation(row_count)[slots // width] * width + slots % width
        by_slot = np.argsort(slots)
        order, slots = order[by_slot], slots[by_slot]
        steps = min(row_count, -(-int(targets) // self.batch_size))
        first_slots = np.arange(steps + 1) * row_count // steps * width
        bounds = np.searchsorted(slots, first_slots)

        def step(number: int) -> Step[np.ndarray]:
            chosen = order[bounds[number] : bounds[number + 1]]
            own_slots = slots[bounds[number] : bounds[number + 1]] - first_slots[number]
            events, positions, spans = lay_out(starts[chosen], lengths[chosen], own_slots, width)
            if self.every_position:
                following = np.where(spans >= 0, target_after[events], -1).ravel()
                ends = np.flatnonzero(following >= 0)
                target_events = following[ends]
            else:
                ends, target_events = own_slots + lengths[chosen] - 1, span_targets[chosen]
            users = np.full(len(ends), -1)
            if sequences.users is not None:
                users[:] = sequences.users[owners[chosen[spans.ravel()[ends]]]]
            weights = np.ones(len(ends), np.float32) if self.weights is None else self.weights[target_events]
            rows = Rows(sequences.items[events].astype(np.int64), positions, spans, ends, users)
            return Step(rows, sequences.items[target_events].astype(np.int64), weights / weights.sum())

        return Epoch(steps, step)

    def _targets_after(self, random: np.random.Generator) -> np.ndarray:
        """[events] the event to predict after each, or -1. After a basket's item it is any item of the next basket."""
        sequences = self.sequences
        count = len(sequences.items)
        following = np.arange(1, count + 1)
        if sequences.baskets is not None:
            bounds = np.append(np.unique(sequences.history_ends()), [count, count + 1])
            basket = np.searchsorted(bounds, following - 1, side="right")
            following = random.integers(bounds[basket], bounds[basket + 1])
        return np.where(np.append(sequences.is_target(), False)[following], following, -1)

    def _windows(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Spans that cover each event with a successor once. Long sequences are cut at new places each epoch."""
        inputs = np.maximum(self.sequences.lengths - 1, 0)
        shifts = np.where(inputs > self.window, random.integers(self.window, size=len(inputs)), 0)
        pieces = -(-(inputs + shifts) // self.window)
        owners = np.repeat(np.arange(len(inputs)), pieces)
        cuts = expand_spans(np.zeros_like(pieces), pieces) * self.window - shifts[owners]
        firsts = np.maximum(cuts, 0)
        return owners, self.sequences.offsets[owners] + firsts, np.minimum(cuts + self.window, inputs[owners]) - firsts
