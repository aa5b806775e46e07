"""The contract between a model and everything that uses one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context
from nextitem.errors import needing
from nextitem.models import find, import_model
from nextitem.ranking import Scored
from nextitem.storage import part_of

if TYPE_CHECKING:
    from nextitem.models.network_scorer import NetworkScorer

ONNX_GRAPH = "onnx_graph"  # the part of a network's state that marks it as exported
_EXPORT_FIRST = "Install it, or run `nextitem export` where it is installed and use the exported file."


class Scorer(ABC):
    """A row of scores depends neither on the other rows nor on which candidates were asked for."""

    scores_diversity = False  # its scores follow `batch.diversity`, so its lists need no re-ranking

    def score(self, batch: Batch, candidates: np.ndarray | None = None) -> np.ndarray:
        """float32 [queries, catalogue], or [queries, n] for candidates of shape [n] or [queries, n]."""
        scores = self.score_catalogue(batch)
        if candidates is None:
            return scores
        return np.take_along_axis(scores, np.broadcast_to(candidates, (len(batch), candidates.shape[-1])), axis=1)

    @abstractmethod
    def score_catalogue(self, batch: Batch) -> np.ndarray:
        """A new array, which the caller may change."""

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """The named arrays that, with the settings and the context, restore this scorer."""

    def build_index(self, histories: Sequences) -> None:  # noqa: B027
        """Once trained, a scorer with a large catalogue may index it, and check that on these histories."""

    def leaders(self, batch: Batch) -> Scored | None:
        """With an index, each row's best few items. All others score lower, as far as the index can tell."""
        return None

    def item_vectors(self) -> np.ndarray | None:
        """[catalogue, dim], for a model that has them."""
        return None

    def signals(self, batch: Batch, items: np.ndarray) -> list[dict[str, float]]:
        """For one history and each of these items, the model's own named reasons and their weights."""
        return [{} for _ in items]


def restore(model: str, settings: Mapping[str, Any], context: Context, state: dict[str, np.ndarray]) -> Scorer:
    if ONNX_GRAPH in state:  # before `find`, which would import the network's module, and PyTorch with it
        return restore_network(None, None, context, state)
    with needing(_EXPORT_FIRST):
        kind = find(model)
    if issubclass(kind, Scorer):
        return kind.restore(kind.Settings(**settings), context, state)
    return restore_network(kind, kind.Settings(**settings), context, state)


def restore_network(kind: Any, settings: Any, context: Context, state: dict[str, np.ndarray]) -> "NetworkScorer":
    """`kind` is the class, or its home, which an exported network never imports."""
    weights = {name: array for name, array in state.items() if not name.startswith("index/")}
    scorer: NetworkScorer
    if ONNX_GRAPH in state:
        with needing("Install nextitem with its serve extra, as in: pip install '.[serve]'"):
            from nextitem.models.onnx_scorer import OnnxScorer

        scorer = OnnxScorer(weights)
    else:
        with needing(_EXPORT_FIRST):
            from nextitem.models.torch_scorer import TorchScorer

        scorer = TorchScorer.restore(import_model(kind) if isinstance(kind, str) else kind, settings, context, weights)
    scorer.use_index(part_of(state, "index"))
    return scorer
