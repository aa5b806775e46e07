"""Item neighbours: how often two items occur near each other, in either order, over how common they are."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from nextitem.data.training_data import TrainingData
from nextitem.models.counts.pairs import PairModel, Pairs, PairSettings, count_pairs
from nextitem.settings import Between, Times
from nextitem.storage import Arrays


class ItemKNNSettings(PairSettings):
    search: ClassVar = {**PairSettings.search, "damping": Between(0, 0.7), "shrinkage": Times(0.1, 10)}

    damping: float = Field(0.3, ge=0, le=1, description="Power of a partner's count that divides; 0.5 is the cosine")
    shrinkage: float = Field(20.0, ge=0, description="Added to each count, so that rare items do not win by chance")


class ItemKNN(PairModel):
    Settings = ItemKNNSettings

    @classmethod
    def count(cls, settings: ItemKNNSettings, data: TrainingData, before: Arrays | None) -> Arrays:
        side = np.arange(1, settings.reach + 1) ** -0.5
        both_ways = np.concatenate([side[::-1], [0], side])
        earlier = Pairs.among(before) if before else None
        pairs = count_pairs(data, both_ways[:, None], settings.neighbours, settings.damping, earlier)
        return super().count(settings, data, before) | pairs._asdict()

    def divisors(self, pairs: Pairs) -> np.ndarray:
        counts, damping = self.arrays["counts"] + self.settings.shrinkage, self.settings.damping
        return counts[pairs.sources] ** (1 - damping) * counts[pairs.partners] ** damping
