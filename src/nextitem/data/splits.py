"""Which events are held out, and the cases that they give."""

from dataclasses import dataclass, replace

import numpy as np

from nextitem.data.ids import UNKNOWN
from nextitem.data.sequences import Sequences, offsets_of
from nextitem.data.statistics import is_repeat

# Each case reads its whole history, so a robot's cases would cost the square of its length, and drown everyone else's.
MOST_CASES_A_SEQUENCE = 1000


@dataclass(frozen=True, eq=False)
class Cases:
    """Histories, as spans of shared arrays, each with the item that came next."""

    sequences: Sequences
    owners: np.ndarray  # [cases] the sequence
    stops: np.ndarray  # [cases] the event before which the history ends
    targets: np.ndarray  # [cases] UNKNOWN for an item that the model lacks
    repeats: np.ndarray  # [cases] whether the target is in the history

    @classmethod
    def of(cls, sequences: Sequences, held_out: np.ndarray) -> "Cases":
        """One case for each held-out event that has a history."""
        events = np.flatnonzero(held_out & sequences.is_target())
        owners = sequences.owners[events]
        events = events[np.arange(len(events)) - np.searchsorted(owners, owners) < MOST_CASES_A_SEQUENCE]
        return cls(
            sequences,
            sequences.owners[events],
            sequences.history_ends()[events],
            sequences.items[events],
            is_repeat(sequences)[events],
        )

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Cases":
        return Cases(
            self.sequences, self.owners[chosen], self.stops[chosen], self.targets[chosen], self.repeats[chosen]
        )

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.sequences.offsets[self.owners]

    def histories(self) -> Sequences:
        return self.sequences.spans(self.owners, self.sequences.offsets[self.owners], self.stops)

    def sample(self, most: int) -> "Cases":
        """A fixed random subset, in order."""
        if len(self) <= most:
            return self
        return self[np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))]

    def translate(self, item_of: np.ndarray, user_of: np.ndarray | None) -> "Cases":
        """The cases in a model's own indices. Unknown items leave the histories; an unknown target stays, as a miss."""
        items = item_of[self.sequences.items]
        known = items != UNKNOWN
        moved = offsets_of(known)
        users = self.sequences.users
        if users is not None:
            users = None if user_of is None else np.where(users == UNKNOWN, UNKNOWN, user_of[users])
        times = None if self.sequences.times is None else self.sequences.times[known]
        sequences = Sequences(items[known], moved[self.sequences.offsets], users, times)
        return replace(self, sequences=sequences, stops=moved[self.stops], targets=item_of[self.targets])


def tails(sequences: Sequences, counts: np.ndarray | int) -> np.ndarray:
    """[events] the last `counts` targets of each sequence, in whole baskets, with whatever follows them."""
    is_target = sequences.is_target()
    targets_before = offsets_of(is_target)
    owners = sequences.owners
    targets_from_here = targets_before[sequences.offsets[1:]][owners] - targets_before[:-1]
    chosen = np.flatnonzero(is_target & (targets_from_here <= np.broadcast_to(counts, len(sequences))[owners]))
    cuts = sequences.offsets[1:].copy()
    np.minimum.at(cuts, owners[chosen], sequences.history_ends()[chosen])
    return np.arange(len(owners)) >= cuts[owners]


def newest_by_time(sequences: Sequences, share: float) -> np.ndarray:
    """[events] those after one cut in time that leaves about this share of the targets. A basket is not cut."""
    assert sequences.times is not None
    times = sequences.times[sequences.history_ends()]
    target_times = times[sequences.is_target()]
    if not len(target_times):
        return np.zeros(len(times), bool)
    cut = np.quantile(target_times, 1 - share, method="lower")
    # With coarse times the cut can fall on the last one.
    return times > cut if (target_times > cut).any() else times >= cut


def newest(sequences: Sequences, share: float, by_user: bool, most: int) -> np.ndarray:
    """[events] the newest, to validate on: about `share` of the targets, and about `most` at most."""
    is_target = sequences.is_target()
    targets = np.diff(offsets_of(is_target)[sequences.offsets])
    total = int(targets.sum())
    share = min(share, most / max(total, 1))
    if not by_user and len(sequences) > 1 and targets.max() < total / 2:
        targets_after = total - np.cumsum(targets)
        return np.repeat(targets_after < share * total, sequences.lengths)
    counts = np.maximum(np.round(share * targets), targets > 1).astype(np.int64)
    last_active = np.arange(len(sequences)) if sequences.times is None else sequences.times[sequences.offsets[1:] - 1]
    latest_first = np.argsort(last_active, kind="stable")[::-1]
    counts[latest_first[np.cumsum(counts[latest_first]) > most + counts.max()]] = 0
    return tails(sequences, counts)
