"""Ways to cut a log into what a model may see and what it is asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nextitem.data.ids import UNKNOWN
from nextitem.data.log import Log
from nextitem.data.merging import is_newer
from nextitem.data.sequences import Sequences, offsets_of
from nextitem.data.splits import MOST_CASES_A_SEQUENCE, Cases, newest_by_time, tails
from nextitem.errors import InputError, checked_count, suggest
from nextitem.recommender import Recommender

NEW_USER_TARGETS = 10
_EVENTS_AT_ONCE = 5_000_000
_EXAMPLES, _TELLING_LENGTH = 3, 3


@dataclass(frozen=True, eq=False)
class Split:
    protocol: str
    train: Log  # no trace of a test event: not its item in the catalogue, nor its user
    cases: Cases  # one a target, in the whole log's indices
    several_targets: bool  # the cases of a sequence are all answered by one list
    ranked: np.ndarray | None  # the only items that a list may hold, if not all
    notes: list[str]
    test_share: float | None = None

    @cached_property
    def list_of_case(self) -> np.ndarray:
        if self.several_targets:
            return np.unique(self.cases.owners, return_inverse=True)[1]
        return np.arange(len(self.cases))

    @cached_property
    def queries(self) -> Cases:
        """The first case of each list."""
        return self.cases[np.flatnonzero(np.diff(self.list_of_case, prepend=-1))]

    @cached_property
    def examples(self) -> np.ndarray:
        """A few evenly spaced queries to show, chosen with no regard to any model's answers."""
        lengths = self.queries.lengths
        rows = np.flatnonzero(lengths >= min(_TELLING_LENGTH, lengths.max()))
        return np.unique(rows[(2 * np.arange(_EXAMPLES) + 1) * len(rows) // (2 * _EXAMPLES)])

    def period(self) -> dict[str, Any]:
        """The sizes of both parts, and the times of the first and last test events."""
        sizes, times = {"train_events": len(self.train), "cases": len(self.cases)}, self.cases.sequences.times
        if times is None or self.protocol not in ("time", "newer"):
            return sizes
        moments = times[self.cases.stops].astype("datetime64[ns]").astype("datetime64[s]")
        return sizes | {"from": f"{moments.min()}Z", "to": f"{moments.max()}Z"}

    def queries_for(self, model: Recommender, log: Log) -> tuple[Cases, np.ndarray]:
        """The queries in a model's own indices, and that index for each item of the log."""
        item_of = model.catalogue.ids.indices(log.item_ids.as_list)
        user_of = model.users.indices(log.user_ids.as_list) if model.users and log.user_ids else None
        return self.queries.translate(item_of, user_of), item_of


def in_parts(cases: Cases) -> list[np.ndarray]:
    """Rows whose histories may be written out together. All at once, they can be far larger than the log."""
    return np.split(np.arange(len(cases)), np.flatnonzero(np.diff(np.cumsum(cases.lengths) // _EVENTS_AT_ONCE)) + 1)


class Cut(NamedTuple):
    is_hidden: np.ndarray  # [events] from training
    cases: Cases
    skipped: int = 0  # targets past the most that a sequence may have
    ranked: np.ndarray | None = None


def _given(log: Log, share: float, random: np.random.Generator) -> Cut:
    if log.is_test is None:
        raise InputError("The protocol 'given' needs a column `split` of train and test, or a test file (--test).")
    return _each_from_its_past(log.sequences, log.is_test)


def _time(log: Log, share: float, random: np.random.Generator) -> Cut:
    return _rolling(log, share, 1)[0]


def _rolling(log: Log, share: float, windows: int) -> list[Cut]:
    """Successive periods, oldest first. Each is tested after training on all that came before it."""
    if log.sequences.times is None:
        raise InputError("The protocol 'time' needs a time column. Name one with --time, or use 'leave-one-out'.")
    hidden = [newest_by_time(log.sequences, share * left) for left in range(windows, 0, -1)]
    return [
        _each_from_its_past(log.sequences, is_hidden & ~is_later)._replace(is_hidden=is_hidden)
        for is_hidden, is_later in zip(hidden, [*hidden[1:], np.zeros(len(log), bool)], strict=True)
    ]


def _leave_one_out(log: Log, share: float, random: np.random.Generator) -> Cut:
    return _each_from_its_past(log.sequences, tails(log.sequences, 1))


def _cold_items(log: Log, share: float, random: np.random.Generator) -> Cut:
    is_cold = _drawn(len(log.item_ids), share, random)
    cut = _each_from_its_past(log.sequences, is_cold[log.sequences.items])
    warm = np.where(is_cold, UNKNOWN, np.arange(len(is_cold))).astype(np.int32)
    cases = cut.cases.translate(warm, np.arange(len(log.user_ids or ()), dtype=np.int32) if log.user_ids else None)
    cases = replace(cases, targets=cut.cases.targets, repeats=np.zeros(len(cases), bool))
    return cut._replace(cases=cases[cases.lengths > 0], ranked=np.flatnonzero(is_cold))


def _random(log: Log, share: float, random: np.random.Generator) -> Cut:
    return _all_from_the_rest(log.sequences, _drawn(len(log), share, random))


def _new_users(log: Log, share: float, random: np.random.Generator) -> Cut:
    sequences = log.sequences
    people = np.arange(len(sequences))
    if sequences.users is not None:  # all the visits of a user fall on one side
        people = np.unique(np.where(sequences.users == UNKNOWN, -1 - people, sequences.users), return_inverse=True)[1]
    is_new = _drawn(int(people.max()) + 1, share, random)[people]
    is_test = tails(sequences, np.minimum(sequences.lengths // 2, NEW_USER_TARGETS) * is_new)
    return _all_from_the_rest(sequences, is_test)._replace(is_hidden=is_new[sequences.owners])


def _drawn(count: int, share: float, random: np.random.Generator) -> np.ndarray:
    return random.permutation(count) < max(round(share * count), 1)


def _each_from_its_past(sequences: Sequences, is_test: np.ndarray) -> Cut:
    cases = Cases.of(sequences, is_test)
    return Cut(is_test, cases, int(np.count_nonzero(is_test & sequences.is_target())) - len(cases))


def _all_from_the_rest(sequences: Sequences, is_test: np.ndarray) -> Cut:
    """A sequence's distinct test items are its targets, and its other events are their one history."""
    times = None if sequences.times is None else sequences.times[~is_test]
    rest = Sequences(sequences.items[~is_test], offsets_of(~is_test)[sequences.offsets], sequences.users, times)
    is_target = is_test & (rest.lengths > 0)[sequences.owners]
    if sequences.wanted is not None:
        is_target &= sequences.wanted
    pairs = sequences.owners.astype(np.int64) << 32 | sequences.items
    events = np.flatnonzero(is_target)
    events = np.sort(events[np.unique(pairs[events], return_index=True)[1]])
    owners = sequences.owners[events]
    cases = Cases(
        rest, owners, rest.offsets[owners + 1], sequences.items[events], np.isin(pairs[events], pairs[~is_test])
    )
    is_kept = np.arange(len(events)) - np.searchsorted(owners, owners) < MOST_CASES_A_SEQUENCE
    return Cut(is_test, cases[is_kept], int(np.count_nonzero(~is_kept)))


class Protocol(NamedTuple):
    cut: Callable[[Log, float, np.random.Generator], Cut]
    test_share: float | None = None  # None where the protocol has no use for one
    several_targets: bool = False


PROTOCOLS = {
    "time": Protocol(_time, 0.1),
    "given": Protocol(_given),
    "leave-one-out": Protocol(_leave_one_out),
    "cold-items": Protocol(_cold_items, 0.1),
    "random": Protocol(_random, 0.3, several_targets=True),
    "new-users": Protocol(_new_users, 0.2, several_targets=True),
    "newer": Protocol(_given),  # once the saved models have said which events they have not seen
}


def split(log: Log, protocol: str, test_share: float | None = None, seed: int = 0) -> Split:
    return splits(log, protocol, test_share, seed)[0]


def splits(
    log: Log,
    protocol: str,
    test_share: float | None = None,
    seed: int = 0,
    windows: int = 1,
    saved: Sequence[Recommender] = (),
    trains: bool = True,
) -> list[Split]:
    """One for each window. No test event is one that a `saved` model may have learnt from."""
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol {protocol!r}. {suggest(protocol, PROTOCOLS)}")
    chosen = PROTOCOLS[protocol]
    if checked_count(windows, "windows") > 1 and protocol != "time":
        raise InputError(f"Rolling windows follow time, and the protocol is {protocol!r}. Use --protocol time.")
    share = (chosen.test_share or 0.1) if test_share is None else test_share
    if not 0 < share * windows < 1:
        each = f" for each of {windows} windows" * (windows > 1)
        raise InputError(f"The test share is {share}{each}. Give a share between 0 and {1 / windows:.3g}.")
    is_unseen = np.logical_and.reduce([is_newer(model.stored, log) for model in saved]) if saved else None
    if protocol == "newer":
        log = replace(log, is_test=_checked_newer(is_unseen))
    cuts = _rolling(log, share, windows) if windows > 1 else [chosen.cut(log, share, np.random.default_rng(seed))]
    if is_unseen is not None and (seen := np.count_nonzero(cuts[0].is_hidden & ~is_unseen)):
        raise InputError(
            f"A saved model may have learnt from {seen:,} of the events that the protocol {protocol!r} tests on. "
            "Use --protocol newer, which tests only on later ones."
        )
    return [_split(log, protocol, cut, chosen.test_share and share, trains) for cut in cuts]


def _checked_newer(is_unseen: np.ndarray | None) -> np.ndarray:
    if is_unseen is None:
        raise InputError("The protocol 'newer' tests on what a saved model has not seen. Name its file with --model.")
    if not is_unseen.any():
        raise InputError("None of these events is newer than those that the saved model learnt from. Give a later log.")
    return is_unseen


def _split(log: Log, protocol: str, cut: Cut, share: float | None, trains: bool) -> Split:
    train = log.select(~cut.is_hidden)
    if not len(cut.cases) or (trains and not train.sequences.is_target().any()):
        advice = "Use a larger log or another protocol."
        if protocol == "newer" and len(cut.cases):
            advice = "To train other models beside a saved one, give a log that also holds its events."
        raise InputError(
            f"The protocol {protocol!r} leaves {len(train):,} events to train on and {cut.is_hidden.sum():,} to test, "
            f"and each part needs an event that follows another. {advice}"
        )
    notes = []
    if cut.skipped:
        notes.append(
            f"{cut.skipped:,} test events past their sequence's first {MOST_CASES_A_SEQUENCE:,} are not scored."
        )
    return Split(protocol, train, cut.cases, PROTOCOLS[protocol].several_targets, cut.ranked, notes, share)


def sampled_candidates(log: Log, part: Split, negatives: int, seed: int, is_known: np.ndarray) -> np.ndarray:
    """[lists, n] each list's targets, then distinct known items that its sequence never holds, then -1."""
    if negatives < 1:
        raise InputError(f"negatives is {negatives}. Give 1 or more, or leave it out to rank the whole catalogue.")
    pool = np.flatnonzero(is_known) if part.ranked is None else part.ranked
    random, counts = np.random.default_rng(seed), np.bincount(part.list_of_case)
    candidates = np.full((len(counts), counts.max() + min(negatives, len(pool))), -1, np.int32)
    is_own, bounds = np.zeros(len(log.item_ids), bool), offsets_of(counts)
    for row, owner in enumerate(part.queries.owners):
        own = log.sequences[owner]
        is_own[own] = True
        drawn = random.choice(pool, min(negatives + len(own), len(pool)), replace=False)
        items = np.concatenate([part.cases.targets[bounds[row] : bounds[row + 1]], drawn[~is_own[drawn]][:negatives]])
        candidates[row, : len(items)] = items
        is_own[own] = False
    return candidates
