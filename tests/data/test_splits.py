from dataclasses import replace

import numpy as np
import pytest

from nextitem.data.sequences import Sequences
from nextitem.data.splits import MOST_CASES_A_SEQUENCE, Cases, newest, newest_by_time, tails
from tests.logs import random_sequences


def timed_baskets(seed):
    sequences, random = random_sequences(seed, count=40), np.random.default_rng(seed)
    baskets = np.cumsum(random.random(len(sequences.items)) < 0.6) + sequences.owners
    times = baskets - baskets[sequences.offsets[:-1]][sequences.owners] + sequences.owners
    return replace(sequences, baskets=baskets, times=times)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "hold_out",
    [
        lambda sequences: tails(sequences, 1),
        lambda sequences: newest_by_time(sequences, 0.2),
        lambda sequences: newest(sequences, 0.2, True, 1000),
        lambda sequences: newest(sequences, 0.2, False, 1000),
    ],
)
def test_what_is_held_out_ends_its_sequence_and_splits_no_basket(hold_out, seed):
    sequences = timed_baskets(seed)
    held = hold_out(sequences)
    assert 0 < held.sum() < len(held)
    assert not set(sequences.baskets[held]) & set(sequences.baskets[~held])
    assert not (held[:-1] & ~held[1:] & (np.diff(sequences.owners) == 0)).any()


@pytest.mark.parametrize("seed", range(10))
def test_cases_match_a_plain_reading(seed):
    sequences = timed_baskets(seed)
    expected = []
    for owner in range(len(sequences)):
        events = range(*sequences.offsets[owner : owner + 2])
        for event in events:
            history = [
                sequences.items[other] for other in events if sequences.baskets[other] < sequences.baskets[event]
            ]
            if history:
                expected.append((history, sequences.items[event], sequences.items[event] in history))
    cases = Cases.of(sequences, np.ones(len(sequences.items), bool))
    histories = [cases.histories()[case].tolist() for case in range(len(cases))]
    assert list(zip(histories, cases.targets, cases.repeats, strict=True)) == expected


def test_the_cut_in_time_is_global():
    sequences = timed_baskets(0)
    held = newest_by_time(sequences, 0.2)
    assert sequences.times[held].min() > sequences.times[~held].max()


def test_unknown_items_leave_histories_but_not_targets():
    cases = Cases.of(Sequences.from_lists([[0, 1, 2]]), np.ones(3, bool)).translate(np.array([5, -1, 6]), None)
    assert (cases.histories().items.tolist(), cases.targets.tolist()) == ([5, 5], [-1, 6])


def test_a_robot_gives_a_bounded_number_of_cases():
    sequences = Sequences.from_lists([[0] * 5000, [0, 1]])
    assert len(Cases.of(sequences, np.ones(5002, bool))) == MOST_CASES_A_SEQUENCE + 1
