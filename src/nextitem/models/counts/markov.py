"""Sequential rules (Ludewig and Jannach, 2018): b after a counts 1 / distance, as a share of all that followed a."""

import numpy as np

from nextitem.data.training_data import TrainingData
from nextitem.models.counts.pairs import PairModel, Pairs, PairSettings, count_pairs
from nextitem.storage import Arrays


class Markov(PairModel):
    Settings = PairSettings

    @classmethod
    def count(cls, settings: PairSettings, data: TrainingData, before: Arrays | None) -> Arrays:
        forwards = np.append(np.zeros(settings.reach + 1), 1 / np.arange(1, settings.reach + 1))
        earlier = Pairs.among(before) if before else None
        pairs = count_pairs(data, forwards[:, None], settings.neighbours, 0.0, earlier)
        return super().count(settings, data, before) | pairs._asdict()

    def divisors(self, pairs: Pairs) -> np.ndarray:
        return np.bincount(pairs.sources, pairs.weights[:, 0])[pairs.sources]
