"""From a log to a recommender."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from nextitem import storage
from nextitem.cluster import Cluster
from nextitem.data.reading import read
from nextitem.data.statistics import describe
from nextitem.errors import InputError, checked_count
from nextitem.models import DEFAULT_MODEL, edition, find
from nextitem.recommender import Info, Recommender
from nextitem.settings import Choice
from nextitem.training.assembly import assemble, gather, quality_report
from nextitem.training.checkpoint import CheckpointFile
from nextitem.training.holdout import Holdout
from nextitem.training.recipes import Fitted, fit
from nextitem.training.run import Run, deadline_after, torchrun_rank


def train(
    log: Any,
    model: str | None = None,
    *,
    items: Any = None,
    seed: int = 0,
    preset: str | None = None,
    settings: Mapping[str, Any] | str | PathLike[str] | None = None,
    time_budget: float | str | None = None,
    device: str | None = None,
    checkpoint: str | PathLike[str] | None = None,
    watch: Callable[[int, float], None] | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> Recommender:
    """A model that has learnt from every event of `log`: a path, a Polars, pandas or Arrow table, or a `Log`.

    The newest events are held out to stop training and to measure it (`.info.held_out`), and are then taken in.
    `items` is a table of titles, text and tags. `settings` is a dict, or a file that `tune` wrote, which also names
    the model; the default is auto. `time_budget` is seconds, or text such as "2m". An interrupted call resumes from
    `checkpoint`, a file that is removed once training ends. `watch` gets a network's epoch and held-out score each
    time that it is measured. `cluster` is the address of a Ray cluster, on which `workers` train the network. Under
    torchrun, the processes train it together.
    """
    path = None if checkpoint is None else Path(checkpoint)
    run = Run(checked_count(seed, "The seed", 0), device, deadline_after(time_budget), watch=watch)
    run = replace(run, is_shared=torchrun_rank() is not None, cluster=Cluster.of(cluster, workers))
    if isinstance(settings, str | PathLike):
        model, preset, settings = Choice.read(settings).applied(model, preset)
    model = model or DEFAULT_MODEL
    kind = find(model)
    log = read(log)
    statistics = describe(log.sequences, log.by_user)
    if statistics.targets == 0:
        raise InputError(
            f"None of the log's {statistics.sequences:,} sequences has an event that follows another, so there is "
            "nothing to learn. Check that the session or user column groups the events."
        )
    chosen = kind.Settings.resolve(statistics, preset, settings)
    catalogue, data, notes = gather(log, items, kind.reads_item_table)
    if path is not None:
        storage.check_replaceable(path, "checkpoint")
        job = [model, edition(model), chosen.model_dump(), run.seed, data.items, data.users, catalogue.titles]
        run = replace(run, checkpoint=CheckpointFile(path.absolute(), storage.fingerprint(job, log.sequences.arrays())))

    exclude_seen = not statistics.revisits
    holdout = Holdout.of(data, chosen.holdout, exclude_seen, run.seconds_left)
    fitted = fit(model, chosen, data, holdout, run)
    held_out = _measure(model, fitted, holdout) if holdout else {}
    model, chosen = fitted.stand_in or (model, chosen)
    info = Info(
        model=model,
        settings=chosen.model_dump(),
        exclude_seen=exclude_seen,
        by_user=log.by_user,
        seed=run.seed,
        statistics=asdict(statistics),
        reading=asdict(log.reading),
        held_out=held_out,
        notes=notes + fitted.notes,
    )
    if path is not None and not torchrun_rank():
        path.unlink(missing_ok=True)
    return assemble(info, catalogue, fitted.scorer, log, data)


def _measure(model: str, fitted: Fitted, holdout: Holdout) -> dict[str, Any]:
    """Held-out quality of the model beside the baselines."""
    scorers = {model: fitted.earlier} if fitted.earlier else {}
    scorers |= {name: scorer for name, scorer in holdout.baselines.items() if name != model}
    ranks = {name: holdout.reported_ranks(scorer, fitted.fair_cases) for name, scorer in scorers.items()}
    return quality_report(ranks, fitted.curve)
