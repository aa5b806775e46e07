"""The two stages as one scorer."""

from typing import Any, Self

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context
from nextitem.models.auto.counts import Counts
from nextitem.models.auto.features import COLUMNS, NETWORK
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.auto.shortlist import Shortlister, Shortlists
from nextitem.models.network_scorer import NetworkScorer
from nextitem.models.scorer import Scorer, restore_network
from nextitem.ranking import NO_ITEM, Scored
from nextitem.storage import part_of, under


class Auto(Scorer):
    """A shortlisted item scores its log-probability on the shortlist. The rest follow, in the network's order."""

    Settings = AutoSettings
    reads_item_table = True

    def __init__(self, network: NetworkScorer, shortlister: Shortlister, ranker: dict[str, np.ndarray]) -> None:
        self.network, self.shortlister, self.ranker = network, shortlister, ranker
        counts, self.newcomers = shortlister.counts, None
        if len(counts.content.terms) and len(new := np.flatnonzero(counts.traits[:, 0] == 0)):
            from nextitem.models.auto.newcomers import Newcomers  # most models need not wait for SciPy to load

            self.newcomers = Newcomers(new, counts.content)

    @classmethod
    def restore(cls, settings: AutoSettings, context: Context, state: dict[str, np.ndarray]) -> Self:
        network = restore_network("auto.network:AutoNetwork", settings, context, part_of(state, "network"))
        shortlister = Shortlister(settings, context, Counts.restore(part_of(state, "counts")))
        return cls(network, shortlister, part_of(state, "ranker"))

    def state(self) -> dict[str, np.ndarray]:
        counts = self.shortlister.counts.arrays()
        return under("network", self.network.state()) | under("counts", counts) | under("ranker", self.ranker)

    def build_index(self, histories: Sequences) -> None:
        self.network.build_index(histories)

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        scores = self.network.score(batch)
        if not self.ranker:
            return scores
        (logits, items), shift = self._ranked(batch, scores)
        scores += shift
        if self.newcomers is not None:
            scores[:, self.newcomers.items] -= self.newcomers.penalties(batch.histories)
        is_listed = items != NO_ITEM
        scores[is_listed.nonzero()[0], items[is_listed]] = logits[is_listed]
        return scores

    def score(self, batch: Batch, candidates: np.ndarray | None = None) -> np.ndarray:
        if self.network.index is None or candidates is None:
            return super().score(batch, candidates)
        scores = self.network.score(batch, candidates)
        if not self.ranker:
            return scores
        (logits, items), shift = self._ranked(batch)
        scores += shift
        candidates = np.broadcast_to(candidates, scores.shape)
        if self.newcomers is not None:
            new = self.newcomers.items
            places = np.searchsorted(new, candidates).clip(max=len(new) - 1)
            scores -= np.take_along_axis(self.newcomers.penalties(batch.histories), places, 1) * (
                new[places] == candidates
            )
        for row, own in enumerate(candidates):
            columns = np.flatnonzero(np.isin(own, items[row]))
            scores[row, columns] = logits[row, (own[columns, None] == items[row]).argmax(1)]
        return scores

    def leaders(self, batch: Batch) -> Scored | None:
        if self.network.index is None or not self.ranker:
            return self.network.leaders(batch)
        return Scored(*self._ranked(batch)[0])

    def shortlists(self, batch: Batch, scores: np.ndarray | None = None) -> tuple[Shortlists, np.ndarray]:
        """With the network's best score for each. An index decides them even where all scores are at hand."""
        if self.network.index is None:
            scores = self.network.score(batch) if scores is None else scores
            return self.shortlister(batch, scores), scores.max(1)
        encoded = self.network.on_demand(batch)
        proposed, _ = encoded.proposed(self.shortlister.settings.shortlist + int(batch.histories.lengths.max()))
        return self.shortlister.around(batch, proposed, encoded.of), proposed.scores.max(1)

    def _ranked(
        self, batch: Batch, scores: np.ndarray | None = None
    ) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The shortlists' log-probabilities and items, and what puts the network's scores below those."""
        (items, features), top = self.shortlists(batch, scores)
        is_listed = items != NO_ITEM
        logits = np.where(is_listed, rank_logits(self.ranker, features), np.float32(-1e9))
        logits -= logits.max(1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(1, keepdims=True))
        return (logits, items), (logits.min(1, where=is_listed, initial=0) - 1 - top)[:, None]

    def item_vectors(self) -> np.ndarray | None:
        return self.network.item_vectors()

    def signals(self, batch: Batch, items: np.ndarray) -> list[dict[str, float]]:
        """How far an item's logit falls when one signal is set to that of the shortlist's median item."""
        if not self.ranker:
            return [{} for _ in items]
        listed, features = (array[0] for array in self.shortlists(batch)[0])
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
