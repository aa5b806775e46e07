"""The registry of models. A model's module is imported when it is first asked for."""

from importlib import import_module
from typing import Any, NamedTuple

from nextitem.errors import InputError, suggest

DEFAULT_MODEL = "auto"
BASELINES = ("popular", "repeat", "markov", "sessionknn")


class Entry(NamedTuple):
    home: str  # module:class
    summary: str


MODELS = {
    "auto": Entry("auto.scorer:Auto", "A causal network's shortlist, reordered by a ranker that also reads counts"),
    "dconvsa": Entry("dconvsa:DConvSA", "Dynamic convolution beside self-attention (Zheng and Chen)"),
    "sasrec": Entry("sasrec:SASRec", "Causal self-attention (Kang and McAuley, 2018)"),
    "popular": Entry("counts.popular:Popular", "The items with the most events"),
    "repeat": Entry("counts.repeat:Repeat", "The visitor's own items, newest first"),
    "markov": Entry("counts.markov:Markov", "Sequential rules: what followed the latest items"),
    "itemknn": Entry("counts.itemknn:ItemKNN", "Items that occur near the latest items, by cosine"),
    "sessionknn": Entry("counts.sessionknn:SessionKNN", "What similar recent sessions held (STAN)"),
}


def find(name: str) -> Any:
    """The class of a model: a `Network`, or a `Scorer` that can be restored."""
    if name not in MODELS:
        raise InputError(f"Unknown model {name!r}. {suggest(str(name), MODELS)}")
    return import_model(MODELS[name].home)


def import_model(home: str) -> Any:
    module, _, attribute = home.partition(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
