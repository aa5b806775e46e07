"""The items with the most events."""

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.models.counts.model import CountModel


class Popular(CountModel):
    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        scores[:] = self.arrays["counts"]
