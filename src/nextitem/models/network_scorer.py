"""A network as a scorer, whichever engine runs it.

The engine encodes histories. The product with the catalogue, which is most of the work, is NumPy's for both engines:
its BLAS takes half the time of theirs or less.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.jit import kernel
from nextitem.models.scorer import Scorer

_MOST_SLOT_PAIRS = 1 << 23
_SEEN_DOUBT = np.float32(20)


class Frozen(NamedTuple):
    """What scoring needs of a network besides its encoder."""

    window: np.ndarray
    catalogue: np.ndarray  # [dim, items]
    gives_queries: np.ndarray  # the network's first output is vectors to multiply with the catalogue, not scores
    doubted: np.ndarray  # items that have no events
    doubts: np.ndarray  # what each loses of its score
    skips_seen: np.ndarray  # it was never taught that a history's own items do not come again


class NetworkScorer(Scorer):
    def __init__(self, frozen: Frozen) -> None:
        self.frozen, self.window = frozen, int(frozen.window)

    @abstractmethod
    def outputs(self, rows: Rows[np.ndarray]) -> list[np.ndarray]:
        """As `Network.outputs` gives them."""

    def item_vectors(self) -> np.ndarray:
        return self.frozen.catalogue.T

    def run(self, rows: Rows[np.ndarray]) -> np.ndarray:
        """[predictions, catalogue] scores."""
        frozen, (first, *repeats) = self.frozen, self.outputs(rows)
        scores = first @ frozen.catalogue if frozen.gives_queries else first
        if len(frozen.doubted):
            scores[:, frozen.doubted] -= frozen.doubts
        if repeats:
            _add_repeats(scores, *repeats)
        return scores

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        histories = batch.histories
        # Attention's memory grows with the square of a row's width.
        most = max(1, _MOST_SLOT_PAIRS // min(self.window, len(histories.items)) ** 2)
        if len(histories) <= most:
            scores = self.run(newest_rows(histories, self.window))
        else:
            parts = np.array_split(np.arange(len(histories)), -(-len(histories) // most))
            scores = np.concatenate([self.run(newest_rows(histories.take(part), self.window)) for part in parts])
        if self.frozen.skips_seen:
            scores[histories.owners, histories.items] -= _SEEN_DOUBT
        return scores


@kernel
def _add_repeats(scores: np.ndarray, items: np.ndarray, odds: np.ndarray, tops: np.ndarray) -> None:
    for row in range(len(scores)):
        for slot in range(items.shape[1]):
            if odds[row, slot] != 0:
                item = items[row, slot]
                scores[row, item] = np.logaddexp(scores[row, item], np.log(odds[row, slot]) + tops[row])
