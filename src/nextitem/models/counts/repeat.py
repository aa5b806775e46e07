"""The visitor's own items, newest first."""

import numpy as np

from nextitem.data.sequences import Sequences
from nextitem.models.counts.model import CountModel


class Repeat(CountModel):
    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        owners = histories.owners
        events_ago = histories.offsets[1:][owners] - np.arange(len(owners))
        np.maximum.at(scores, (owners, histories.items), (1 / events_ago).astype(np.float32))
