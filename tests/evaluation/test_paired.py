import numpy as np
import pytest

from nextitem.evaluation.exposure import exposure
from nextitem.evaluation.paired import difference, resampled_means


def p_of(leads, sequences):
    return difference(leads.mean(), resampled_means(leads[None], sequences)[0])


def test_equal_models_seldom_differ_though_a_sequences_cases_agree():
    random, sequences = np.random.default_rng(0), np.repeat(np.arange(40), 30)
    false_alarms = [p_of(random.normal(size=40)[sequences], sequences).p < 0.05 for _ in range(40)]
    assert np.mean(false_alarms) <= 0.15  # resampling cases would give about 0.7


@pytest.mark.parametrize("count", [300, 12_000])
def test_the_interval_is_that_of_a_plain_bootstrap(count):
    random = np.random.default_rng(1)
    sequences = np.repeat(np.arange(count), random.integers(1, 6, count))
    leads = random.normal(0.3, 1, count)[sequences] + random.normal(size=len(sequences))
    sums, sizes = np.bincount(sequences, leads), np.bincount(sequences)
    plain = [
        sums[drawn].sum() / sizes[drawn].sum() for drawn in (random.integers(count, size=count) for _ in range(2000))
    ]
    found, (low, high) = p_of(leads, sequences), np.quantile(plain, [0.025, 0.975])
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.06 * (high - low)) and found.p < 0.01


def test_no_difference_and_too_few_sequences():
    assert p_of(np.zeros(50), np.arange(50)) == (0, 0, 0, 1)
    assert resampled_means(np.ones((1, 50)), np.arange(50) % 5) is None


def test_exposure_hand_worked():
    lists, popularity = np.array([[0, 1], [0, 2], [0, -1]]), np.array([6, 2, 1, 1])
    found = exposure(lists, [2], 4, popularity, [["x"], ["x"], ["x", "y"], []])
    shown = np.array([3, 1, 1, 0])
    gini = np.abs(shown[:, None] - shown).mean() / (2 * shown.mean())
    expected = {"coverage@2": 0.75, "gini@2": gini, "tail@2": 0.4, "variety@2": 1 - (1 + 0.5**0.5) / 2}
    assert found == pytest.approx(expected)
