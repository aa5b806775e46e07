"""What the count models share."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context, TrainingData
from nextitem.models.scorer import Scorer
from nextitem.settings import Settings
from nextitem.storage import Arrays

# Too faint to outweigh any evidence, so that popularity only orders the items that have none.
_FAINTEST = 1e-20


class CountModel(Scorer):
    Settings: ClassVar[type[Settings]] = Settings
    reads_item_table: ClassVar[bool] = False

    def __init__(self, settings: Any, context: Context, state: Arrays) -> None:
        self.settings, self.context, self.arrays = settings, context, state
        self.background = state["counts"] * np.float32(_FAINTEST)

    @classmethod
    def fit(cls, settings: Any, data: TrainingData, before: Arrays | None = None) -> Self:
        """In an update, `before` is the state that the new events are added to."""
        return cls(settings, data.context, cls.count(settings, data, before))

    @classmethod
    def restore(cls, settings: Any, context: Context, state: Arrays) -> Self:
        return cls(settings, context, state)

    @classmethod
    def count(cls, settings: Any, data: TrainingData, before: Arrays | None) -> Arrays:
        return {"counts": data.counts}

    @abstractmethod
    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        """Adds to [queries, catalogue] scores in place."""

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        scores = np.tile(self.background, (len(batch), 1))
        self.add_evidence(batch.histories, scores)
        return scores

    def state(self) -> Arrays:
        return self.arrays
