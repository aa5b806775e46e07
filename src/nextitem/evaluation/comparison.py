"""Models side by side on one split."""

import numbers
import time
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from nextitem.data.batch import ExcludeSeen
from nextitem.data.ids import UNKNOWN
from nextitem.data.items import read_items
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.data.statistics import describe
from nextitem.data.summary import suited_protocol
from nextitem.errors import InputError, suggest
from nextitem.evaluation.distances import REFERENCE_MODEL, Space
from nextitem.evaluation.protocols import Split, in_parts, sampled_candidates, split
from nextitem.evaluation.results import Evaluation, Outcome
from nextitem.metrics import coverage, target_ranks
from nextitem.models import BASELINES, DEFAULT_MODEL, find
from nextitem.progress import note
from nextitem.query import checked_seen_rule
from nextitem.ranking import checked_k
from nextitem.recommender import Recommender
from nextitem.settings import Statistics
from nextitem.similarity import checked_diversity
from nextitem.training.api import train


def evaluate(
    log: Any,
    models: str | Iterable[str] = (DEFAULT_MODEL, *BASELINES),
    *,
    protocol: str | None = None,
    k: int | Iterable[int] = (10, 20),
    test_share: float | None = None,
    negatives: int | None = None,
    exclude_seen: ExcludeSeen | None = None,
    diversity: float | Iterable[float] = (),
    distances: bool = False,
    items: Any = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    time_budget: float | str | None = None,
    device: str | None = None,
) -> Evaluation:
    """Trains each model on one part of the log, and scores the lists that it gives for the other.

    The whole catalogue is ranked, unless `negatives` asks for a sample. The preset and each setting go to the models
    that have them; a setting written `model.name` goes to that model alone. Each `diversity` adds a row for
    every model that has item vectors, at no cost in training. `distances` adds SDESR's metrics, in the item vectors of
    `sdesr` if it is among the models, and otherwise in those of the item table's tags.
    """
    names = list(dict.fromkeys([models] if isinstance(models, str) else models))
    ks = sorted({checked_k(one) for one in (k if isinstance(k, Iterable) else [k])})
    if not names or not ks:
        raise InputError("Name at least one model and one k.")
    diversities = [checked_diversity(one) for one in (diversity if isinstance(diversity, Iterable) else [diversity])]
    if not isinstance(seed, numbers.Integral) or seed < 0:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    log, items = read(log), None if items is None else read_items(items)
    part = split(log, protocol or suited_protocol(log), test_share, seed)
    if part.ranked is not None and items is None:
        raise InputError(f"The protocol {protocol!r} asks for items that have no events. Describe them with --items.")
    statistics = describe(part.train.sequences, log.by_user)
    plans = _plan(names, statistics, preset, settings or {})
    rule = checked_seen_rule(not statistics.revisits if exclude_seen is None else exclude_seen)
    candidates = None if negatives is None else sampled_candidates(log, part, negatives, seed)

    ranked = None if part.ranked is None else len(part.ranked)
    space = Space.of_table(items) if distances and REFERENCE_MODEL not in names else None
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    for name, plan in sorted(plans.items(), key=lambda pair: pair[0] != REFERENCE_MODEL):
        note(f"Training {name}")
        started = time.perf_counter()
        model = train(part.train, name, items=items, seed=seed, time_budget=time_budget, device=device, **plan)
        train_seconds = time.perf_counter() - started
        if distances and space is None:
            space = Space.of_model(model)
        for degree in [None, *(diversities if diversities and model.item_directions is not None else [])]:
            started = time.perf_counter()
            lists, targets = lists_for(model, log, part, ks[-1], rule, candidates, degree)
            outcome = Outcome(
                model=name if degree is None else f"{name}, diversity {degree:g}",
                ranks=target_ranks(lists[part.list_of_case], targets),
                coverage={one: coverage(lists[:, :one], ranked or len(model.catalogue)) for one in ks},
                unknown_targets=int(np.count_nonzero(targets == UNKNOWN)),
                train_seconds=train_seconds,
                lists_per_second=len(lists) / (time.perf_counter() - started),
                settings=model.info.settings,
                notes=model.info.notes,
                distances=space.measure(log, part, lists, model.catalogue.ids, ks) if space else {},
            )
            outcomes[name].append(outcome)
    return Evaluation(
        protocol=part.protocol,
        ks=ks,
        exclude_seen=rule,
        negatives=negatives,
        seed=seed,
        train_events=len(part.train),
        sequences=part.cases.owners,
        repeats=part.cases.repeats,
        outcomes=[*chain.from_iterable(outcomes.values())],
        notes=part.notes,
        several_targets=part.several_targets,
        cold_items=ranked,
    )


def lists_for(
    model: Recommender,
    log: Log,
    part: Split,
    k: int,
    rule: ExcludeSeen,
    candidates: np.ndarray | None = None,
    diversity: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The model's lists for a split's queries, and each case's target, both in the model's own indices."""
    queries, item_of = part.queries_for(model, log)
    allowed = None if part.ranked is None else np.isin(np.arange(len(model.catalogue)), item_of[part.ranked])
    lists = []
    for rows in in_parts(queries):
        own = None if candidates is None else np.append(item_of, UNKNOWN)[candidates[rows]]
        lists.append(model.rank(queries[rows].histories(), k, rule, allowed, own, diversity).items)
    return np.concatenate(lists), item_of[part.cases.targets]


def _plan(
    names: list[str], log: Statistics, preset: str | None, settings: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each model's preset and settings, all checked before any is trained."""
    kinds = {name: find(name).Settings for name in names}
    known = {key for name, kind in kinds.items() for own in kind.model_fields for key in (own, f"{name}.{own}")}
    for key in settings:
        if key not in known:
            raise InputError(f"None of these models has the setting {key!r}. {suggest(key, known)}")
    if preset is not None and not any(preset in kind.presets for kind in kinds.values()):
        raise InputError(f"None of these models has the preset {preset!r}.")
    plans = {}
    for name, kind in kinds.items():
        given = {key: settings[key] for key in kind.model_fields if key in settings}
        given |= {key: settings[f"{name}.{key}"] for key in kind.model_fields if f"{name}.{key}" in settings}
        own_preset = preset if preset in kind.presets else None
        kind.resolve(log, own_preset, given)
        plans[name] = {"preset": own_preset, "settings": given}
    return plans
