"""A search for a model's settings, which never sees the events that `evaluate` would test on."""

import json
import math
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from nextitem import storage
from nextitem.cluster import Cluster
from nextitem.data.batch import ExcludeSeen
from nextitem.data.items import read_items
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.data.splits import newest
from nextitem.data.statistics import describe
from nextitem.data.summary import suited_protocol
from nextitem.errors import InputError, checked_count, needing, suggest
from nextitem.evaluation.answers import Test
from nextitem.evaluation.comparison import described
from nextitem.evaluation.protocols import PROTOCOLS, Split, split
from nextitem.metrics import METRICS
from nextitem.models import DEFAULT_MODEL, edition, find
from nextitem.query import checked_seen_rule
from nextitem.settings import Between, Choice, Search, Settings, Statistics, Times
from nextitem.training.run import deadline_after

USUAL_TRIALS = 30


def tune(
    log: Any,
    model: str = DEFAULT_MODEL,
    *,
    out: str | PathLike[str] | None = None,
    trials: int | None = None,
    time_budget: float | str | None = None,
    metric: str = "ndcg@10",
    protocol: str | None = None,
    test_share: float | None = None,
    negatives: int | None = None,
    exclude_seen: ExcludeSeen | None = None,
    items: Any = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    search: Search | None = None,
    seed: int = 0,
    device: str | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> Choice:
    """The best settings found, as `.settings`. The first trial is the defaults, so they are never worse there.

    The protocol's test events are set aside unread, and it is applied again to the rest. `settings` are held fixed,
    and `search` replaces the model's own space. `out` is a JSON file for `train`; the trials are kept beside it, so
    that the same call resumes. `trials` counts those of earlier calls, and `time_budget` is this call's.
    On a Ray `cluster`, each of the `workers` runs whole trials.
    """
    deadline, seed = deadline_after(time_budget), checked_count(seed, "The seed", 0)
    with needing("Install nextitem with its tune extra, as in: pip install '.[tune]'"):
        from nextitem.evaluation.trials import Trials, journal_at

    remote = Cluster.of(cluster, workers)
    trials = USUAL_TRIALS if trials is None and time_budget is None else trials
    most = math.inf if trials is None else checked_count(trials, "trials")
    path, kind, fixed = None if out is None else _checked_destination(Path(out)), find(model).Settings, settings or {}
    log, items = read(log), None if items is None else read_items(items)
    protocol = protocol or suited_protocol(log)
    known, part = validation_split(log, protocol, test_share, seed)
    name, k = _parsed(metric, protocol)
    statistics = describe(part.train.sequences, log.by_user)
    defaults = kind.resolve(statistics, preset, fixed)
    rule = checked_seen_rule(not statistics.revisits if exclude_seen is None else exclude_seen)
    terms: dict[str, Any] = {
        "metric": f"{name}@{k}",
        "protocol": protocol,
        "test_share": part.test_share,
        "negatives": negatives,
    }
    terms |= {"exclude_seen": rule, "seed": seed, "cases": len(part.cases), "data": described(known, items)}

    space = _space(model, defaults, statistics, fixed, search)
    job = Trials(
        name=storage.fingerprint([model, edition(model), preset, repr(fixed), repr(space), terms]),
        choice=Choice(model=model, preset=preset, settings=dict(fixed), tuning=terms),
        defaults=defaults,
        space=space,
        test=Test.of(known, part, [k], rule, negatives, seed, items),
        metric=name,
        seed=seed,
        device=device,
    )
    with tempfile.TemporaryDirectory() as scratch:
        kept_at = Path(scratch, "trials") if path is None else path.absolute().with_name(f"{path.name}.trials")
        journal = journal_at(kept_at)
        try:
            job.begin(journal)
            if remote is None:
                job.run(journal, most, deadline - time.monotonic())
            else:
                from nextitem.evaluation.trials_on_ray import run_on

                run_on(remote, job, kept_at, most, deadline)
        finally:  # an interrupted search still leaves its best so far
            if (best := job.best(journal)) is not None and path is not None:
                with storage.replacing(path) as draft:
                    draft.write_text(json.dumps(best.model_dump(), indent=1) + "\n")
    if best is None:
        raise InputError("The time budget ended before one training did. Give more time, or fix fewer epochs.")
    return best


def validation_split(log: Log, protocol: str, test_share: float | None, seed: int) -> tuple[Log, Split]:
    """The log less the protocol's test events, and its own split."""
    known = split(log, protocol, test_share, seed).train
    if protocol == "given":
        known = replace(known, is_test=newest(known.sequences, test_share or 0.1, known.by_user, len(known)))
    return known, split(known, protocol, test_share, seed + 1)


def _checked_destination(path: Path) -> Path:
    storage.check_writable(path)
    if path.suffix != ".json":
        raise InputError(f"The settings file {path} will hold JSON. End its name in .json.")
    if path.exists():
        try:
            Choice.read(path)
        except InputError:
            raise InputError(f"{path} exists, and is not a settings file. Write elsewhere, or delete it.") from None
    return path


def _parsed(metric: str, protocol: str) -> tuple[str, int]:
    name, _, k = metric.lower().partition("@")
    if name not in [*METRICS, "recall"] or not k.isdecimal() or int(k) < 1:
        raise InputError(f"The metric is {metric!r}. Give hit, recall, mrr or ndcg with a length, such as ndcg@10.")
    return "hit" if name == "recall" and not PROTOCOLS[protocol].several_targets else name, int(k)


def _space(model: str, defaults: Settings, log: Statistics, fixed: Mapping[str, Any], search: Search | None) -> Search:
    """What is searched. A multiple of zero is no choice, so such a setting stays off."""
    fields = type(defaults).model_fields
    for name, values in (search or {}).items():
        if name not in fields:
            raise InputError(f"Unknown setting {name!r}. {suggest(name, fields)}")
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise InputError(f"The values to try for {name} are {values!r}. Give a list, such as [32,64].")
        for value in () if isinstance(values, Between | Times) else values:
            if not isinstance(value, str | int | float):
                raise InputError(f"{name} cannot be searched over {value!r}. Give numbers, text or true and false.")
            defaults.resolve(log, None, defaults.model_dump() | {name: value})
    space = {
        name: values
        for name, values in (search or defaults.search).items()
        if name not in fixed and (getattr(defaults, name) or not isinstance(values, Times))
    }
    if not space:
        raise InputError(f"No setting of {model} is left to search. Fix fewer, or name some with --search.")
    return space
