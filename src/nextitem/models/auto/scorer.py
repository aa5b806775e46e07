"""The two stages as one scorer."""

from typing import Any, Self

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.training_data import Context
from nextitem.models.auto.counts import Counts
from nextitem.models.auto.features import COLUMNS, NETWORK
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.auto.shortlist import Shortlister
from nextitem.models.scorer import Scorer, restore_network
from nextitem.ranking import NO_ITEM
from nextitem.storage import part_of, under


class Auto(Scorer):
    """A shortlisted item scores its log-probability on the shortlist. The rest follow, in the network's order."""

    Settings = AutoSettings
    reads_item_table = True

    def __init__(self, network: Scorer, shortlister: Shortlister, ranker: dict[str, np.ndarray]) -> None:
        self.network, self.shortlister, self.ranker = network, shortlister, ranker

    @classmethod
    def restore(cls, settings: AutoSettings, context: Context, state: dict[str, np.ndarray]) -> Self:
        network = restore_network("auto.network:AutoNetwork", settings, context, part_of(state, "network"))
        shortlister = Shortlister(settings, context, Counts.restore(part_of(state, "counts")))
        return cls(network, shortlister, part_of(state, "ranker"))

    def state(self) -> dict[str, np.ndarray]:
        counts = self.shortlister.counts.arrays()
        return under("network", self.network.state()) | under("counts", counts) | under("ranker", self.ranker)

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        scores = self.network.score(batch)
        if not self.ranker:
            return scores
        items, features = self.shortlister(batch, scores)
        is_listed = items != NO_ITEM
        logits = np.where(is_listed, rank_logits(self.ranker, features), np.float32(-1e9))
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        lowest = logits.min(1, where=is_listed, initial=0)
        scores += (lowest - 1 - scores.max(1))[:, None]
        scores[is_listed.nonzero()[0], items[is_listed]] = logits[is_listed]
        return scores

    def item_vectors(self) -> np.ndarray | None:
        return self.network.item_vectors()

    def signals(self, batch: Batch, items: np.ndarray) -> list[dict[str, float]]:
        """How far an item's logit falls when one signal is set to that of the shortlist's median item."""
        if not self.ranker:
            return [{} for _ in items]
        listed, features = (array[0] for array in self.shortlister(batch, self.network.score(batch)))
        typical, logits = np.median(features[listed != NO_ITEM], axis=0), rank_logits(self.ranker, features)
        effects = {}
        for signal in ("network", *self.shortlister.settings.signals):
            muted = features.copy()
            muted[:, COLUMNS[signal]] = typical[COLUMNS[signal]]
            effects[signal] = logits - rank_logits(self.ranker, muted)
        slots = {item: slot for slot, item in enumerate(listed.tolist())}
        return [
            {
                signal: float(effect[slots[item]])
                for signal, effect in effects.items()
                if abs(effect[slots[item]]) > 1e-4
            }
            if item in slots
            else {}
            for item in items.tolist()
        ]


def rank_logits(ranker: dict[str, Any], features: Any) -> Any:
    """The ranker, for NumPy arrays and for tensors alike: a correction to the network's log-probability."""
    hidden = features  # NumPy multiplies list by list, each too small for its BLAS to start threads beside PyTorch's
    for layer in range(len(ranker) // 2):
        hidden = (hidden.clip(min=0) if layer else hidden) @ ranker[f"weight{layer}"]
        hidden += ranker[f"bias{layer}"]
    return features[..., NETWORK] + hidden[..., 0]
