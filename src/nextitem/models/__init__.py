"""The registry of models. A model's module is imported when it is first asked for."""

import re
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from nextitem.errors import InputError, suggest
from nextitem.models import plugins

Kind = TypeVar("Kind", bound=type)
DEFAULT_MODEL = "auto"
BASELINES = ("popular", "repeat", "markov", "sessionknn")


class Entry(NamedTuple):
    home: str  # module:class
    summary: str


MODELS = {
    "auto": Entry("auto.scorer:Auto", "A causal network's shortlist, reordered by a ranker that also reads counts"),
    "dconvsa": Entry("dconvsa:DConvSA", "Dynamic convolution beside self-attention (Zheng and Chen)"),
    "sasrec": Entry("sasrec:SASRec", "Causal self-attention (Kang and McAuley, 2018)"),
    "rl-cngcn": Entry("rl_cngcn.network:RLCNGCN", "Item text through a word graph and capsules (Zhou et al.)"),
    "sdesr": Entry("sdesr.network:SDESR", "Items along the direction from a demand to preferences (Hu, 2021)"),
    "desr": Entry("sdesr.network:DESR", "SDESR's forerunner: Gaussian-mixture preferences, and no attention"),
    "lstm": Entry("lstm:LSTM", "An LSTM over the history"),
    "bpr": Entry("bpr:BPR", "Matrix factorisation by pairwise ranking (Rendle et al., 2009)"),
    "kfn": Entry("counts.kfn:KFN", "Furthest neighbours: what the least similar visitors did not take"),
    "random": Entry("counts.random:Random", "Chance"),
    "cgcd": Entry("cgcd.model:CGCD", "Capsule graph convolution with disentangled factors (Tao et al., 2023)"),
    "csgnn": Entry("csgnn:CSGNN", "A session's undirected and directed graphs, with target attention (Hu et al.)"),
    "srgnn": Entry("csgnn:SRGNN", "A gated graph network over the session (Wu et al., 2019)"),
    "tagnn": Entry("csgnn:TAGNN", "SR-GNN with attention for each candidate (Yu et al., 2020)"),
    "gru4rec": Entry("gru4rec:GRU4Rec", "A GRU over the clicks (Hidasi et al., 2016)"),
    "narm": Entry("narm:NARM", "A GRU with attention over its states (Li et al., 2017)"),
    "stamp": Entry("stamp:STAMP", "Attention that gives the last click priority (Liu et al., 2018)"),
    "fpmc": Entry("fpmc:FPMC", "A factorised Markov chain with user preferences (Rendle et al., 2010)"),
    "popular": Entry("counts.popular:Popular", "The items with the most events"),
    "repeat": Entry("counts.repeat:Repeat", "The visitor's own items, newest first"),
    "markov": Entry("counts.markov:Markov", "Sequential rules: what followed the latest items"),
    "itemknn": Entry("counts.itemknn:ItemKNN", "Items that occur near the latest items, by cosine"),
    "sessionknn": Entry("counts.sessionknn:SessionKNN", "What similar recent sessions held (STAN)"),
}
COUNT_BASELINES = [name for name, entry in MODELS.items() if entry.home.startswith("counts.")]


def find(name: str) -> Any:
    """The class of a model: a `Network`, or a `Scorer` that can be restored."""
    if name in MODELS:
        return import_model(MODELS[name].home)
    if name not in (known := registered()):
        raise InputError(
            f"Unknown model {name!r}. {suggest(str(name), known)} For a model of your own, name its file with "
            "--plugin, or import it first."
        )
    return plugins.find(name)


def registered() -> dict[str, str]:
    """Every model's name and summary."""
    return {name: entry.summary for name, entry in MODELS.items()} | plugins.summaries(MODELS)


def edition(name: str) -> str:
    """Changes with a model's code, so that no work resumes across an edit or an upgrade."""
    from importlib.metadata import version

    file = None if name in MODELS else getattr(sys.modules.get(find(name).__module__), "__file__", None)
    return version("nextitem") + (Path(file).read_bytes().hex() if file and Path(file).is_file() else "")


def register(name: str) -> Callable[[Kind], Kind]:
    """Decorates a `Network` or a `CountModel`, which then works wherever a model is named."""
    if not re.fullmatch(r"[\w-]+", name) or name in MODELS:
        raise InputError(f"A model cannot be called {name!r}. Use letters, digits and hyphens, and no built-in name.")

    def add(kind: Kind) -> Kind:
        plugins.REGISTERED[name] = kind
        return kind

    return add


def import_model(home: str) -> Any:
    module, _, attribute = home.partition(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
