"""Quality of ranked lists, with intervals that respect whole sequences."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MISSED = np.inf
METRICS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "hit": np.ones_like,
    "mrr": np.reciprocal,
    "ndcg": lambda ranks: 1 / np.log2(ranks + 1),
}


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


def target_ranks(lists: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """[cases] the rank, from 1, of each target in its list, or MISSED."""
    found = (lists == targets[:, None]) & (lists >= 0)
    return np.where(found, np.arange(1, lists.shape[1] + 1), MISSED).min(axis=1, initial=MISSED)


def gains(metric: str, ranks: np.ndarray, k: int) -> np.ndarray:
    """[cases] a metric at k for each case."""
    return np.where(ranks <= k, METRICS[metric](ranks), 0.0)


def list_gains(ranks: np.ndarray, lists: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """[lists] each metric at k, where a list has several targets. `lists` numbers the list of each rank, from 0."""
    targets = np.bincount(lists)
    first = np.full(len(targets), MISSED)
    np.minimum.at(first, lists, ranks)
    perfect = gains("ndcg", np.arange(1.0, targets.max() + 1), k).cumsum()[targets - 1]
    return {
        "hit": gains("hit", first, k),
        "recall": np.bincount(lists, ranks <= k) / targets,
        "mrr": gains("mrr", first, k),
        "ndcg": (np.bincount(lists, gains("ndcg", ranks, k)) / perfect).clip(max=1),
    }


def estimate(values: np.ndarray, sequences: np.ndarray) -> Estimate:
    """The mean of values in [0, 1], with a 95% interval.

    Cases from one sequence are not independent, so the variance is taken over sequences. The interval is Wilson's at
    the sample size that this variance implies, which keeps it honest for few cases and for means near 0 or 1.
    """
    mean = float(values.mean())
    residuals = np.bincount(sequences, values - mean)
    count = int(np.count_nonzero(np.bincount(sequences)))
    variance = float(residuals @ residuals) / len(values) ** 2 * count / max(count - 1, 1)
    size = mean * (1 - mean) / variance if variance > 1e-18 else count
    spread = 1.96**2 / size
    centre = (mean + spread / 2) / (1 + spread)
    half = float(np.sqrt(spread * mean * (1 - mean) + spread**2 / 4)) / (1 + spread)
    return Estimate(mean, min(max(centre - half, 0.0), mean), max(min(centre + half, 1.0), mean))
