"""Models side by side on one split."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from nextitem.data.batch import ExcludeSeen
from nextitem.data.ids import UNKNOWN
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.data.splits import Cases
from nextitem.data.statistics import describe
from nextitem.data.summary import suited_protocol
from nextitem.errors import InputError, suggest
from nextitem.evaluation.protocols import sampled_candidates, split
from nextitem.evaluation.results import Evaluation, Outcome
from nextitem.metrics import coverage, target_ranks
from nextitem.models import BASELINES, DEFAULT_MODEL, find
from nextitem.progress import note
from nextitem.ranking import checked_k
from nextitem.recommender import Recommender, checked_seen_rule
from nextitem.settings import Statistics
from nextitem.training.api import train

_EVENTS_AT_ONCE = 5_000_000


def evaluate(
    log: Any,
    models: str | Iterable[str] = (DEFAULT_MODEL, *BASELINES),
    *,
    protocol: str | None = None,
    k: int | Iterable[int] = (10, 20),
    test_share: float = 0.1,
    negatives: int | None = None,
    exclude_seen: ExcludeSeen | None = None,
    items: Any = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    time_budget: float | str | None = None,
    device: str | None = None,
) -> Evaluation:
    """Trains each model on one part of the log, and scores the lists that it gives for the other.

    The whole catalogue is ranked, unless `negatives` asks for a sample. The preset and each setting go to the models
    that have them; a setting written `model.name` goes to that model alone.
    """
    names = list(dict.fromkeys([models] if isinstance(models, str) else models))
    ks = sorted({checked_k(one) for one in (k if isinstance(k, Iterable) else [k])})
    if not names or not ks:
        raise InputError("Name at least one model and one k.")
    log = read(log)
    part = split(log, protocol or suited_protocol(log), test_share)
    statistics = describe(part.train.sequences, log.by_user)
    plans = _plan(names, statistics, preset, settings or {})
    rule = checked_seen_rule(not statistics.revisits if exclude_seen is None else exclude_seen)
    candidates = None if negatives is None else sampled_candidates(log, part, negatives, seed)

    outcomes = []
    for name, plan in plans.items():
        note(f"Training {name}")
        started = time.perf_counter()
        model = train(part.train, name, items=items, seed=seed, time_budget=time_budget, device=device, **plan)
        trained = time.perf_counter()
        lists, targets = lists_for(model, log, part.cases, ks[-1], rule, candidates)
        outcome = Outcome(
            model=name,
            ranks=target_ranks(lists, targets),
            coverage={one: coverage(lists[:, :one], len(model.catalogue)) for one in ks},
            unknown_targets=int(np.count_nonzero(targets == UNKNOWN)),
            train_seconds=trained - started,
            lists_per_second=len(lists) / (time.perf_counter() - trained),
            settings=model.info.settings,
            notes=model.info.notes,
        )
        outcomes.append(outcome)
    cases = part.cases
    return Evaluation(
        part.protocol, ks, rule, negatives, seed, len(part.train), cases.owners, cases.repeats, outcomes, part.notes
    )


def lists_for(
    model: Recommender, log: Log, cases: Cases, k: int, rule: ExcludeSeen, candidates: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The model's lists for cases of a log, and their targets, both in the model's own indices."""
    item_of = model.catalogue.ids.indices(log.item_ids.as_list)
    user_of = model.users.indices(log.user_ids.as_list) if model.users and log.user_ids else None
    cases = cases.translate(item_of, user_of)
    if candidates is not None:
        candidates = np.where(candidates == UNKNOWN, UNKNOWN, item_of[candidates])
    # Prefixes are written out a part at a time: together they can be far larger than the log.
    parts = np.split(np.arange(len(cases)), np.flatnonzero(np.diff(np.cumsum(cases.lengths) // _EVENTS_AT_ONCE)) + 1)
    lists = [
        model.rank(cases[rows].histories(), k, rule, candidates=None if candidates is None else candidates[rows]).items
        for rows in parts
    ]
    return np.concatenate(lists), cases.targets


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
