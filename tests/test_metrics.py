import numpy as np
import pytest

from nextitem.metrics import estimate, gains, target_ranks


def test_known_answers():
    lists, targets = np.array([[1, 5, 2], [5, 1, 2], [-1, -1, -1], [1, -1, -1]]), np.array([5, 5, 5, -1])
    ranks = target_ranks(lists, targets)
    assert [gains("ndcg", ranks, k)[0] for k in (1, 2, 10)] == pytest.approx([0, 0.6309, 0.6309], abs=1e-4)
    assert [gains("mrr", ranks, k)[0] for k in (1, 2, 10)] == [0, 0.5, 0.5]
    for metric in ("hit", "mrr", "ndcg"):
        assert gains(metric, ranks, 10)[1:].tolist() == [1, 0, 0]


def test_intervals_cover_the_truth_when_a_sequence_is_all_hits_or_all_misses():
    random = np.random.default_rng(0)
    sequences = np.repeat(np.arange(100), 8)
    intervals = [estimate((random.random(100) < 0.3)[sequences].astype(float), sequences) for _ in range(400)]
    assert 0.92 < np.mean([low < 0.3 < high for _, low, high in intervals]) < 0.98


def test_a_few_misses_are_no_certainty():
    assert estimate(np.zeros(5), np.arange(5)).high > 0.4
