"""A network as a scorer, whichever engine runs it.

The engine encodes histories. The product with the catalogue, which is most of the work, is NumPy's for both engines:
its BLAS takes half the time of theirs or less.
"""

from abc import abstractmethod
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nextitem.data.batch import Batch, Rows, newest_rows
from nextitem.data.sequences import Sequences
from nextitem.jit import kernel
from nextitem.models.scorer import Scorer
from nextitem.progress import note
from nextitem.ranking import NO_ITEM, Scored
from nextitem.settings import FEWEST_INDEXED
from nextitem.storage import Arrays, under

if TYPE_CHECKING:
    from nextitem.models.index import Index

_MOST_SLOT_PAIRS = 1 << 23
_SEEN_DOUBT = np.float32(20)


class Frozen(NamedTuple):
    """What scoring needs of a network besides its encoder."""

    window: np.ndarray
    catalogue: np.ndarray  # [dim, items]
    gives_queries: np.ndarray  # the network's first output is vectors to multiply with the catalogue, not scores
    doubted: np.ndarray  # items that have no events
    doubts: np.ndarray  # what each loses of its score
    skips_seen: np.ndarray  # it was never taught that a history's own items do not come again


class NetworkScorer(Scorer):
    def __init__(self, frozen: Frozen) -> None:
        self.frozen, self.window = frozen, int(frozen.window)
        self.index: Index | None = None
        self.index_arrays: Arrays = {}

    @abstractmethod
    def outputs(self, rows: Rows[np.ndarray]) -> list[np.ndarray]:
        """As `Network.outputs` gives them."""

    @abstractmethod
    def weights(self) -> Arrays:
        """The state, less the index."""

    def state(self) -> Arrays:
        return self.weights() | under("index", self.index_arrays)

    def item_vectors(self) -> np.ndarray:
        return self.frozen.catalogue.T

    def build_index(self, histories: Sequences) -> None:
        if self.frozen.gives_queries and self.frozen.catalogue.shape[1] >= FEWEST_INDEXED and _has_faiss():
            from nextitem.models.index import built

            self.use_index(built(self.item_vectors(), self._encoded(histories)[0]))

    def use_index(self, arrays: Arrays) -> None:
        self.index_arrays = arrays
        if arrays and _has_faiss():
            from nextitem.models.index import Index

            self.index = Index(arrays)
            self.frozen = self.frozen._replace(catalogue=np.asfortranarray(self.frozen.catalogue))  # item after item

    def score(self, batch: Batch, candidates: np.ndarray | None = None) -> np.ndarray:
        if self.index is None or candidates is None:
            return super().score(batch, candidates)
        return self.on_demand(batch).of(np.broadcast_to(candidates, (len(batch), candidates.shape[-1])))

    def leaders(self, batch: Batch) -> Scored | None:
        return None if self.index is None else self.on_demand(batch).leaders()

    def on_demand(self, batch: Batch) -> "OnDemand":
        return OnDemand(self, batch.histories, self._encoded(batch.histories))

    def run(self, rows: Rows[np.ndarray]) -> np.ndarray:
        """[predictions, catalogue] scores."""
        return self._finished(self.outputs(rows))

    def score_catalogue(self, batch: Batch) -> np.ndarray:
        histories = batch.histories
        scores = self._finished(self._encoded(histories))
        if self.frozen.skips_seen:
            scores[histories.owners, histories.items] -= _SEEN_DOUBT
        return scores

    def _finished(self, outputs: list[np.ndarray]) -> np.ndarray:
        frozen, (first, *repeats) = self.frozen, outputs
        scores = first @ frozen.catalogue if frozen.gives_queries else first
        if len(frozen.doubted):
            scores[:, frozen.doubted] -= frozen.doubts
        if repeats:
            _add_repeats(scores, *repeats)
        return scores

    def _encoded(self, histories: Sequences) -> list[np.ndarray]:
        # Attention's memory grows with the square of a row's width.
        most = max(1, _MOST_SLOT_PAIRS // min(self.window, len(histories.items)) ** 2)
        if len(histories) <= most:
            return self.outputs(newest_rows(histories, self.window))
        parts = np.array_split(np.arange(len(histories)), -(-len(histories) // most))
        outputs = [self.outputs(newest_rows(histories.take(part), self.window)) for part in parts]
        return [_joined(arrays) for arrays in zip(*outputs, strict=True)]


class OnDemand(NamedTuple):
    """Encoded histories, which are scored only against the items that are asked for."""

    scorer: NetworkScorer
    histories: Sequences
    outputs: list[np.ndarray]

    def of(self, items: np.ndarray) -> np.ndarray:
        """[queries, n] as `score_catalogue` gives them; NO_ITEM scores -inf."""
        return self._adjusted(items, self._products(items))

    def leaders(self) -> Scored:
        """Only the repeat head raises a score, so whatever still reaches the trusted products' floor leads."""
        assert self.scorer.index is not None
        (scores, items), floor = self.proposed(self.scorer.index.depth)
        return Scored(np.where(scores >= floor, scores, np.float32(-np.inf)), items)

    def proposed(self, depth: int) -> tuple[Scored, np.ndarray]:
        """The index's best items by exact product, with the repeat head's; and [queries, 1] the lowest such product."""
        assert self.scorer.index is not None
        found = self.scorer.index.search(self.outputs[0])
        products, depth = self._products(found), min(depth, found.shape[1])
        best = np.argpartition(products, -depth, 1)[:, -depth:]
        floor, items = np.take_along_axis(products, best[:, :1], 1), np.take_along_axis(found, best, 1)
        if len(self.outputs) > 1:
            items = np.concatenate([items, np.where(self.outputs[2] > 0, self.outputs[1], NO_ITEM)], 1, dtype=np.int32)
        items.sort(1)
        items[:, 1:][items[:, 1:] == items[:, :-1]] = NO_ITEM
        return Scored(self.of(items), items), floor

    def _products(self, items: np.ndarray) -> np.ndarray:
        vectors = self.scorer.item_vectors()
        return np.stack([vectors.take(own, 0) @ query for own, query in zip(items, self.outputs[0], strict=True)])

    def _adjusted(self, items: np.ndarray, scores: np.ndarray) -> np.ndarray:
        frozen, repeats = self.scorer.frozen, self.outputs[1:]
        if len(frozen.doubted):
            places = np.searchsorted(frozen.doubted, items).clip(max=len(frozen.doubted) - 1)
            scores -= frozen.doubts[places] * (frozen.doubted[places] == items)
        if repeats:
            _add_repeats_among(scores, np.ascontiguousarray(items, np.int32), *repeats)
        for row in range(len(items) if frozen.skips_seen else 0):
            scores[row, np.isin(items[row], self.histories[row])] -= _SEEN_DOUBT
        return np.where(items == NO_ITEM, np.float32(-np.inf), scores)


def _has_faiss() -> bool:
    if not (is_there := find_spec("faiss") is not None):
        note("Every request scores all of this large catalogue. For an index, install nextitem with its index extra.")
    return is_there


def _joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """The repeat head's slots differ in number from part to part. Added ones have no odds."""
    if arrays[0].ndim == 1:
        return np.concatenate(arrays)
    width = max(array.shape[1] for array in arrays)
    return np.concatenate([np.pad(array, ((0, 0), (0, width - array.shape[1]))) for array in arrays])


@kernel
def _add_repeats(scores: np.ndarray, items: np.ndarray, odds: np.ndarray, tops: np.ndarray) -> None:
    for row in range(len(scores)):
        for slot in range(items.shape[1]):
            if odds[row, slot] != 0:
                item = items[row, slot]
                scores[row, item] = np.logaddexp(scores[row, item], np.log(odds[row, slot]) + tops[row])


@kernel
def _add_repeats_among(
    scores: np.ndarray, candidates: np.ndarray, items: np.ndarray, odds: np.ndarray, tops: np.ndarray
) -> None:
    for row in range(len(scores)):
        for slot in range(items.shape[1]):
            for column in range(candidates.shape[1] if odds[row, slot] != 0 else 0):
                if candidates[row, column] == items[row, slot]:
                    scores[row, column] = np.logaddexp(scores[row, column], np.log(odds[row, slot]) + tops[row])
