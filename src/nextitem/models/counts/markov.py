"""Sequential rules (Ludewig and Jannach, 2018): b after a counts 1 / distance, as a share of all that followed a."""

import numpy as np

from nextitem.data.training_data import TrainingData
from nextitem.models.counts.pairs import PairModel, PairSettings, count_pairs


class Markov(PairModel):
    Settings = PairSettings

    @classmethod
    def count(cls, settings: PairSettings, data: TrainingData) -> dict[str, np.ndarray]:
        forwards = np.append(np.zeros(settings.reach + 1), 1 / np.arange(1, settings.reach + 1))
        pairs = count_pairs(data, forwards[:, None], settings.neighbours)
        sources = np.repeat(np.arange(data.items), np.diff(pairs.starts))
        pairs.weights[:, 0] /= np.bincount(sources, pairs.weights[:, 0])[sources]
        return super().count(settings, data) | pairs._asdict()
