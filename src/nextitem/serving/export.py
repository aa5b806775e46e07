"""A model that needs no PyTorch, the requirements to run it, and item vectors."""

import copy
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np
import polars as pl
from packaging.requirements import Requirement

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.errors import InputError, ModelError
from nextitem.models.auto.scorer import Auto
from nextitem.models.network_scorer import NetworkScorer
from nextitem.models.onnx_scorer import OnnxScorer
from nextitem.models.scorer import Scorer
from nextitem.recommender import Recommender

TOLERANCE = 1e-3  # of a score, or of 1 where the score is smaller


def exported(model: Recommender) -> Recommender:
    """The same model with ONNX Runtime behind its network. One that has no network needs no change."""
    if isinstance(model.scorer, Auto):
        scorer = copy.copy(model.scorer)
        scorer.network = _converted(scorer.network, model)
        return replace(model, scorer=scorer)
    return replace(model, scorer=_converted(model.scorer, model))


def item_vectors(model: Recommender) -> pl.DataFrame:
    """A table of `item` and `vector`."""
    vectors = model.scorer.item_vectors()
    if vectors is None:
        raise InputError(f"{model.info.model} has no item vectors. Train a network, such as auto.")
    return pl.DataFrame({"item": model.catalogue.ids.values, "vector": np.ascontiguousarray(vectors)})


def slim_requirements(model: Recommender) -> list[str]:
    """What an exported model needs to recommend and serve: the package with its `serve` extra, less PyTorch."""
    declared = map(Requirement, metadata.requires("nextitem") or [])
    extras = ["serve", *["index"] * any(name.endswith("index/codes") for name in model.scorer.state())]
    needed = (one for one in declared if not one.marker or any(one.marker.evaluate({"extra": own}) for own in extras))
    return sorted(str(one).partition(";")[0] for one in needed if one.name != "torch")


def _converted(scorer: Scorer, model: Recommender) -> Any:
    if not isinstance(scorer, NetworkScorer) or isinstance(scorer, OnnxScorer):
        return scorer
    from nextitem.models.torch_scorer import TorchScorer
    from nextitem.serving.tracing import traced

    assert isinstance(scorer, TorchScorer)
    converted = OnnxScorer(traced(scorer))
    # A trace can fix a size or a branch without a word, so it is tried on other shapes than it saw.
    for batch in _trials(model, scorer.window):
        expected, found = scorer.score(batch), converted.score(batch)
        if not np.allclose(found, expected, rtol=TOLERANCE, atol=TOLERANCE):
            raise ModelError(
                f"The exported network's scores differ from the original's by {np.abs(found - expected).max():.2g}. "
                "Serve the original model file, and report this with your versions of torch and onnxruntime."
            )
    converted.use_index(scorer.index_arrays)
    return converted


def _trials(model: Recommender, window: int) -> list[Batch]:
    recent, random = model.recent, np.random.default_rng(0)
    newest = recent.take(np.arange(len(recent))[-16:])
    made_up = [random.choice(recent.items, length).tolist() for length in (1, 2, window + 1)]
    groups = [made_up, *([history] for history in made_up)]
    return [Batch(newest, diversity=0.5), *(Batch(Sequences.from_lists(group)) for group in groups)]
