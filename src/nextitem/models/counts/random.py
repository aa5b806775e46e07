"""Chance, as a floor for other models."""

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.models.counts.model import CountModel


class Random(CountModel):
    """The history seeds the draw, so that one history always gets one list."""

    reads_item_table = True  # so that items with no events get their chance too

    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        for query, row in enumerate(scores):
            history = histories[query]
            np.random.default_rng([len(history), *history[-20:].tolist()]).random(dtype=np.float32, out=row)
