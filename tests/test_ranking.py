import numpy as np
import pytest

from nextitem import ModelError
from nextitem.data.sequences import Sequences
from nextitem.ranking import NO_ITEM, kth_largest, top_k

NOTHING = Sequences.from_lists([[]])


@pytest.mark.parametrize("seed", range(60))
def test_matches_a_full_sort(seed):
    random = np.random.default_rng(seed)
    size, k = random.choice([1, 5, 65, 300, 5000, 30_000]), random.choice([1, 3, 20, 400])
    scores = random.normal(size=(3, size)).round(random.choice([0, 2, 6])).astype(np.float32)
    excluded = [[], random.integers(size, size=9).tolist(), np.argsort(-scores[2])[:30].tolist()]
    allowed = random.random(size) < 0.3 if seed % 3 == 0 else None
    lists = top_k(scores, k, Sequences.from_lists(excluded), allowed)
    for row, banned, items, values in zip(scores, excluded, *lists, strict=True):
        eligible = [item for item in range(size) if item not in banned and (allowed is None or allowed[item])]
        expected = sorted(eligible, key=lambda item: (-row[item], item))[:k]
        assert items.tolist() == expected + [NO_ITEM] * (len(items) - len(expected))
        assert values[: len(expected)].tolist() == row[expected].tolist()


def test_equal_scores_cannot_flatter():
    lists = top_k(np.zeros((100, 100)), 10, Sequences.from_lists([[]] * 100))
    assert np.mean([target in row for target, row in enumerate(lists.items)]) == 0.10


@pytest.mark.parametrize("place", [0, 77, 4999])
def test_nan_is_an_error(place):
    scores = np.random.default_rng(0).random((1, 5000))
    scores[0, place] = -np.nan if place else np.nan
    with pytest.raises(ModelError, match="not a number"):
        top_k(scores, 3, NOTHING)


def test_kth_largest():
    random = np.random.default_rng(0)
    for size in range(1, 40):
        values = random.integers(8, size=size).astype(np.float32)
        assert [kth_largest(values.copy(), k + 1) for k in range(size)] == sorted(values, reverse=True)
