"""The comparisons, ablations and sweeps of the two content papers.

    python benchmarks/content.py rl-cngcn DATA/amazon-beauty [--full] [--only comparison]
    python benchmarks/content.py sdesr DATA/ml-latest-small [--full]

A data folder holds events.parquet (sequence, item, position, and time if known) and items.parquet. The quick mode
trains briefly on a sample of the users, to show that everything runs; only --full gives figures to quote.
Prints one JSON line for each row of a table.
"""

import argparse
import json
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import nextitem

QUICK_EVENTS = 10_000


class Trial(NamedTuple):
    table: str
    models: list[str]
    options: dict[str, Any]  # of nextitem.evaluate
    settings: dict[str, Any] | None = None
    preset: str | None = None


def rl_cngcn_trials() -> Iterator[Trial]:
    papers, cold, model = {"protocol": "random", "negatives": 1000}, {"protocol": "cold-items"}, ["rl-cngcn"]
    yield Trial("comparison", [*model, "bpr", "itemknn", "popular"], papers)
    yield Trial("cold", ["random", *model], cold)
    for options in (papers, cold):
        yield Trial("preset", model, options, preset="paper")
    ablations = [{"encoder": "gcn"}, {"encoder": "gru"}, {"layers": 0}, {"word_weight": 0}, {"id_dropout": 0}]
    for settings in ablations:
        for options in (papers, cold):
            yield Trial("ablations", model, options, settings)
    for dim in (32, 100, 150, 200):
        yield Trial("dim", model, papers, {"dim": dim})


def sdesr_trials() -> Iterator[Trial]:
    papers = {"protocol": "new-users", "k": 10, "distances": True}
    models = ["random", "kfn", "popular", "lstm", "desr", "sdesr"]
    sweep_of_m = {"diversity": [0.0, 0.3, 0.5, 0.7, 0.9, 1.0]}  # m is 1 − diversity, and needs no new training
    yield Trial("comparison", models, papers | sweep_of_m, preset="paper")
    yield Trial("default", ["sdesr"], papers | sweep_of_m)
    ablations = [{"long_term": "attention"}, {"long_term": "mixture"}, {"demand_attention": False}]
    for settings in [*ablations, {"habit_split": False}, {"time_weight": 0}]:
        yield Trial("ablations", ["sdesr"], papers, settings, "paper")
    for name, values in {"preferences": (1, 3, 9), "kernel": (3, 5, 9), "labels": (1, 5, 20)}.items():
        for value in values:
            yield Trial(name, ["sdesr"], papers, {name: value}, "paper")


def load(folder: Path, full: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Users and item rows in a random order: the order of some published files gives test events away."""
    events = pl.read_parquet(folder / "events.parquet").rename({"sequence": "user"})
    users = events.group_by("user").len().sort("user").sample(fraction=1, shuffle=True, seed=0)
    if not full:
        users = users.filter(pl.col("len").cum_sum() <= QUICK_EVENTS)
    events = users.select("user").with_row_index("place").join(events, on="user").sort("place", "position")
    items = pl.read_parquet(folder / "items.parquet").select("item", "title", "text", "tags")
    return events.drop("user").rename({"place": "user"}), items.sample(fraction=1, shuffle=True, seed=0)


def main() -> None:
    papers = {"rl-cngcn": rl_cngcn_trials, "sdesr": sdesr_trials}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paper", choices=papers)
    parser.add_argument("data", type=Path)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", nargs="+", default=[], help="names of tables")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    events, items = load(arguments.data, arguments.full)
    log = nextitem.read(events)
    trials = list(papers[arguments.paper]())
    if set(arguments.only) - (tables := {trial.table for trial in trials}):
        parser.error(f"the tables are {', '.join(sorted(tables))}")
    for trial in trials:
        if arguments.only and trial.table not in arguments.only:
            continue
        settings = (trial.settings or {}) | ({} if arguments.full else {"epochs": 1})
        evaluation = nextitem.evaluate(
            log, trial.models, items=items, seed=arguments.seed, preset=trial.preset, settings=settings, **trial.options
        )
        for outcome in evaluation.outcomes:
            figures = evaluation.table.filter(model=outcome.model, targets="all").select("metric", "value").rows()
            row = {"table": trial.table, "model": outcome.model, "protocol": evaluation.protocol}
            row |= {"preset": trial.preset, "settings": settings} | {name: round(value, 4) for name, value in figures}
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            print(json.dumps(row | {"train_seconds": round(outcome.train_seconds), "peak_mb": peak}), flush=True)


if __name__ == "__main__":
    main()
