"""K furthest neighbours: the items that the least similar visitors did not take."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from nextitem.data.sequences import Sequences
from nextitem.models.counts.model import CountModel
from nextitem.settings import Settings, Times


class KFNSettings(Settings):
    search: ClassVar = {"neighbours": Times(0.2, 10)}

    neighbours: int = Field(50, ge=1, description="Least similar sequences, of those that share an item")


class KFN(CountModel):
    Settings = KFNSettings

    @cached_property
    def taken(self) -> sparse.csr_array:
        return _item_sets(self.context.recent, self.context.items)

    @cached_property
    def takers(self) -> sparse.csr_array:
        return self.taken.T.tocsr()

    def add_evidence(self, histories: Sequences, scores: np.ndarray) -> None:
        own, sizes = _item_sets(histories, self.context.items), np.diff(self.taken.indptr)
        for query, row in enumerate(scores):
            shared = own[[query]] @ self.takers
            cosines = shared.data / np.sqrt(sizes[shared.indices])  # but for the history's own length
            furthest = shared.indices[np.lexsort((shared.indices, cosines))[: self.settings.neighbours]]
            row -= self.taken[furthest].sum(axis=0)


def _item_sets(sequences: Sequences, items: int) -> sparse.csr_array:
    ones = np.ones(len(sequences.items), np.float32)
    return sparse.csr_array((ones, (sequences.owners, sequences.items)), shape=(len(sequences), items)).minimum(1)
