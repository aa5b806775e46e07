"""A network as a scorer, whichever engine runs it."""

from abc import abstractmethod

import numpy as np

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.models.scorer import Scorer

_MOST_SLOT_PAIRS = 1 << 23


class NetworkScorer(Scorer):
    def __init__(self, window: int) -> None:
        self.window = window

    @abstractmethod
    def run(self, rows: Rows[np.ndarray]) -> np.ndarray:
        """[predictions, catalogue] scores."""

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        histories = batch.histories
        # Attention's memory grows with the square of a row's width.
        most = max(1, _MOST_SLOT_PAIRS // min(self.window, int(histories.lengths.max())) ** 2)
        if len(histories) <= most:
            return self.run(newest_rows(histories, self.window))
        parts = np.array_split(np.arange(len(histories)), -(-len(histories) // most))
        return np.concatenate([self.run(newest_rows(histories.take(part), self.window)) for part in parts])
