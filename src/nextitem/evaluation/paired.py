"""Whether one model beats another: a bootstrap over whole sequences, with the same draws for every model."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 4000
FEWEST_SEQUENCES = 20  # among fewer, resampling understates chance
_MOST_GROUPS = 4000  # independent sequences may be pooled, and then the cost stops following their number
_RESAMPLES_AT_ONCE = 250


class Difference(NamedTuple):
    mean: float
    low: float | None
    high: float | None
    p: float | None  # two-sided


def resampled_means(values: np.ndarray, sequences: np.ndarray) -> np.ndarray | None:
    """[columns, RESAMPLES] from [columns, cases] values. None where there are too few sequences."""
    distinct, owners = np.unique(sequences, return_inverse=True)
    if len(distinct) < FEWEST_SEQUENCES:
        return None
    random, count = np.random.default_rng(0), min(len(distinct), _MOST_GROUPS)
    groups = random.permutation(len(distinct))[owners] % count
    sums, sizes = np.stack([np.bincount(groups, row, count) for row in values]), np.bincount(groups)
    means = []
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn = random.integers(count, size=(_RESAMPLES_AT_ONCE, count))
        times = np.stack([np.bincount(row, minlength=count) for row in drawn], 1).astype(np.float64)
        means.append(sums @ times / (sizes @ times))
    return np.concatenate(means, 1)


def difference(mean: float, resampled: np.ndarray | None) -> Difference:
    """With a 95% interval, from its value in each resample."""
    if resampled is None:
        return Difference(mean, None, None, None)
    resampled = resampled.round(12)  # equal models differ by rounding alone
    beyond = min(np.count_nonzero(resampled <= 0), np.count_nonzero(resampled >= 0))
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Difference(mean, low, high, min(2 * (int(beyond) + 1) / (len(resampled) + 1), 1.0))
