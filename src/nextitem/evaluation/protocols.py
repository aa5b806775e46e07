"""Ways to cut a log into what a model may see and what it is asked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nextitem.data.log import Log
from nextitem.data.splits import MOST_CASES_A_SEQUENCE, Cases, newest_by_time, tails
from nextitem.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class Split:
    protocol: str
    train: Log  # no trace of a test event: not its item in the catalogue, nor its user
    cases: Cases  # in the whole log's indices
    notes: list[str]


def _given(log: Log, share: float) -> np.ndarray:
    if log.is_test is None:
        raise InputError("The protocol 'given' needs a column `split` of train and test, or a test file (--test).")
    return log.is_test


def _time(log: Log, share: float) -> np.ndarray:
    if log.sequences.times is None:
        raise InputError("The protocol 'time' needs a time column. Name one with --time, or use 'leave-one-out'.")
    return newest_by_time(log.sequences, share)


def _leave_one_out(log: Log, share: float) -> np.ndarray:
    return tails(log.sequences, 1)


PROTOCOLS: dict[str, Callable[[Log, float], np.ndarray]] = {
    "time": _time,
    "given": _given,
    "leave-one-out": _leave_one_out,
}


def split(log: Log, protocol: str, test_share: float) -> Split:
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol {protocol!r}. {suggest(protocol, PROTOCOLS)}")
    if not 0 < test_share < 1:
        raise InputError(f"The test share is {test_share}. Give a share between 0 and 1.")
    is_test = PROTOCOLS[protocol](log, test_share)
    cases, train = Cases.of(log.sequences, is_test), log.select(~is_test)
    if not len(cases) or not train.sequences.is_target().any():
        raise InputError(
            f"The protocol {protocol!r} leaves {len(train):,} events to train on and {is_test.sum():,} to test, and "
            "each part needs an event that follows another. Use a larger log or another protocol."
        )
    notes = []
    if skipped := np.count_nonzero(is_test & log.sequences.is_target()) - len(cases):
        notes.append(f"{skipped:,} test events past their sequence's first {MOST_CASES_A_SEQUENCE:,} are not scored.")
    return Split(protocol, train, cases, notes)


def sampled_candidates(log: Log, part: Split, negatives: int, seed: int) -> np.ndarray:
    """[cases, 1 + negatives] each target, then distinct training items that its sequence never holds, or -1."""
    if negatives < 1:
        raise InputError(f"negatives is {negatives}. Give 1 or more, or leave it out to rank the whole catalogue.")
    pool, cases = log.item_ids.indices(part.train.item_ids.as_list), part.cases
    random = np.random.default_rng(seed)
    candidates = np.full((len(cases), 1 + min(negatives, len(pool))), -1, np.int32)
    candidates[:, 0] = cases.targets
    is_own = np.zeros(len(log.item_ids), bool)
    for case, owner in enumerate(cases.owners):
        own = log.sequences[owner]
        is_own[own] = True
        drawn = random.choice(pool, min(negatives + len(own), len(pool)), replace=False)
        drawn = drawn[~is_own[drawn]][:negatives]
        candidates[case, 1 : 1 + len(drawn)] = drawn
        is_own[own] = False
    return candidates
