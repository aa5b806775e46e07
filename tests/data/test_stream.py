from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nextitem.data.batch import newest_rows
from nextitem.data.sequences import Sequences
from nextitem.data.stream import NextItemStream


def numbered(lengths):
    """Each event is its own item, so that a target says where it came from."""
    offsets = np.cumsum([0, *lengths])
    return Sequences(np.arange(offsets[-1], dtype=np.int32), offsets)


def read(rows):
    items, positions = rows.items.ravel(), rows.positions.ravel()
    assert all(positions[end] <= end % rows.items.shape[1] for end in rows.ends)
    return [items[end - positions[end] : end + 1].tolist() for end in rows.ends]


def pairs(stream, seed=0):
    epoch = stream.epoch(np.random.default_rng(seed))
    steps = [epoch.step(number) for number in range(epoch.steps)]
    return [pair for step in steps for pair in zip(read(step.rows), step.targets.tolist(), strict=True)]


@pytest.mark.parametrize("every_position", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_each_target_is_trained_once_on_what_precedes_it(seed, every_position):
    random = np.random.default_rng(seed)
    sequences = numbered([2, *random.integers(1, 25, size=[0, 1, 100][seed % 3])])
    window = random.integers(1, 12)
    seen = pairs(NextItemStream(sequences, window, random.integers(1, 60), every_position), seed)
    assert sorted(target for _, target in seen) == np.flatnonzero(sequences.is_target()).tolist()
    for history, target in seen:
        available = min(target - sequences.offsets[sequences.owners[target]], window)
        assert history == list(range(target - len(history), target))
        assert len(history) <= available if every_position else len(history) == available


@pytest.mark.parametrize("every_position", [True, False])
def test_order_within_a_basket_is_never_a_target(every_position):
    sequences = replace(numbered([6, 2]), baskets=np.array([0, 0, 1, 1, 1, 2, 2, 2]))
    targets = Counter()
    for seed in range(20):
        for history, target in pairs(NextItemStream(sequences, 9, 4, every_position), seed):
            assert sequences.baskets[target] == sequences.baskets[history[-1]] + 1
            targets[target] += 1
    assert set(targets) == {2, 3, 4, 5}


def test_only_wanted_events_are_targets():
    sequences = replace(numbered([4, 3]), wanted=np.array([1, 0, 1, 0, 0, 0, 0], bool))
    assert pairs(NextItemStream(sequences, 9, 4, True)) == [([0, 1], 2)]


def test_a_robot_among_short_visits_adds_almost_no_padding():
    sequences = numbered([100_000, *[3] * 5000])
    epoch = NextItemStream(sequences, 200, 2000, True).epoch(np.random.default_rng(0))
    assert sum(epoch.step(number).rows.items.size for number in range(epoch.steps)) < 1.02 * 110_000


def test_a_query_is_read_through_its_window():
    histories = Sequences.from_lists([[0, 1, 2, 3, 4], [5], [6, 7]])
    assert read(newest_rows(histories, 3)) == [[2, 3, 4], [5], [6, 7]]
