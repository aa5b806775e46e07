"""From a log to a recommender."""

import numbers
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nextitem import storage
from nextitem.data.catalogue import Catalogue
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.data.statistics import describe
from nextitem.data.training_data import TrainingData
from nextitem.errors import InputError
from nextitem.metrics import METRICS, gains
from nextitem.models import DEFAULT_MODEL, find
from nextitem.progress import note
from nextitem.recommender import Info, Recommender
from nextitem.training.holdout import Holdout
from nextitem.training.recipes import Fitted, fit
from nextitem.training.run import Run, deadline_after

_MOST_REPORTED_CASES = 5000
_REPORTED_K = 10


def train(
    log: Any,
    model: str = DEFAULT_MODEL,
    *,
    items: Any = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    time_budget: float | str | None = None,
    device: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
) -> Recommender:
    """A model that has learnt from every event of `log`: a path, a Polars, pandas or Arrow table, or a `Log`.

    The newest events are held out to stop training and to measure it (`.info.held_out`), and are then taken in.
    `items` is a table of titles, text and tags. `time_budget` is seconds, or text such as "2m". An interrupted call
    resumes from `checkpoint`, a file that is removed once training ends.
    """
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**63:
        raise InputError(f"The seed is {seed!r}. Give a whole number, 0 or more.")
    run = Run(int(seed), device, deadline_after(time_budget), None if checkpoint is None else Path(checkpoint))
    kind = find(model)
    log = read(log)
    statistics = describe(log.sequences, log.by_user)
    if statistics.targets == 0:
        raise InputError(
            f"None of the log's {statistics.sequences:,} sequences has an event that follows another, so there is "
            "nothing to learn. Check that the session or user column groups the events."
        )
    chosen = kind.Settings.resolve(statistics, preset, settings)
    catalogue, data, notes = _gather(log, items, kind.reads_item_table)
    if run.checkpoint is not None:
        storage.check_writable(run.checkpoint)
        job = storage.from_json([model, chosen.model_dump(), run.seed, data.items, data.users, catalogue.titles])
        run = replace(run, fingerprint=storage.checksum({"job": job, **log.sequences.arrays()}))

    exclude_seen = not statistics.revisits
    holdout = Holdout.of(data, chosen.holdout, exclude_seen)
    fitted = fit(model, chosen, data, holdout, run)
    held_out = _measure(model, fitted, holdout) if holdout else {}
    model, chosen = fitted.stand_in or (model, chosen)
    for sentence in (notes := notes + fitted.notes):
        note(sentence)
    info = Info(
        model=model,
        settings=chosen.model_dump(),
        exclude_seen=exclude_seen,
        by_user=log.by_user,
        seed=run.seed,
        trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        statistics=asdict(statistics),
        reading=asdict(log.reading),
        held_out=held_out,
        notes=notes,
    )
    if run.checkpoint is not None:
        run.checkpoint.unlink(missing_ok=True)
    recent_ids = log.sequence_ids.gather(np.unique(log.sequences.owners[data.is_recent]))
    return Recommender(info, catalogue, fitted.scorer, data.counts, data.context.recent, recent_ids, log.user_ids)


def _gather(log: Log, items: Any, reads_item_table: bool) -> tuple[Catalogue, TrainingData, list[str]]:
    """The catalogue and the training data. Items with no events join them only for a model that reads their text."""
    data = TrainingData(log.sequences, len(log.item_ids), len(log.user_ids or ()), log.by_user)
    if items is None:
        return Catalogue(log.item_ids), data, []
    from nextitem.data.items import read_items
    from nextitem.data.text import content_matrix

    joined = read_items(items).join(log.item_ids)
    table, notes = joined.table, []
    if joined.missing:
        notes.append(f"The item table lacks {joined.missing:,} of the {data.items:,} logged items.")
    if joined.unlogged:
        fate = "they are ranked by their text" if reads_item_table else "this model cannot recommend them"
        notes.append(f"{joined.unlogged:,} items of the item table have no events; {fate}.")
    if not reads_item_table:
        return Catalogue(log.item_ids, table.titles[: data.items], table.tags[: data.items]), data, notes
    data = replace(data, items=len(table.ids), table=table, content=content_matrix(table)[0])
    return Catalogue(table.ids, table.titles, table.tags), data, notes


def _measure(model: str, fitted: Fitted, holdout: Holdout) -> dict[str, Any]:
    """Held-out quality of the model beside the baselines."""
    cases = (fitted.fair_cases or holdout.cases).sample(_MOST_REPORTED_CASES)
    scorers = {model: fitted.earlier} if fitted.earlier else {}
    scorers |= {name: scorer for name, scorer in holdout.baselines.items() if name != model}
    quality = {}
    for name, scorer in scorers.items():
        ranks = holdout.ranks(scorer, cases, _REPORTED_K)
        quality[name] = {metric: float(gains(metric, ranks, _REPORTED_K).mean()) for metric in METRICS}
    return {"cases": len(cases), "k": _REPORTED_K, "quality": quality, "curve": [*map(list, fitted.curve)]}
