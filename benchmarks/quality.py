"""A model's quality, training time, memory and scoring speed on a benchmark, under its published protocol.

python benchmarks/quality.py "$(nextitem datasets diginetica)" auto

A set with a split is scored on every prefix of its test sessions, at 20, with seen items allowed. Any other is scored
on each user's last event, at 10, with seen items left out; the event before it is input but is not trained on.
"""

import argparse
import json
import random
import resource
import statistics
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import nextitem
from nextitem.cli.options import parse_settings
from nextitem.data.splits import tails
from nextitem.evaluation.answers import lists_for
from nextitem.evaluation.protocols import split
from nextitem.metrics import METRICS, estimate, gains, target_ranks
from nextitem.models.auto.scorer import Auto


def published_split(path, fewest_events):
    """The log, its split, the lists' length, and whether seen items are left out."""
    events = pl.read_parquet(path).filter(pl.len().over("item") >= fewest_events)
    events = events.rename({"session": "sequence", "user": "sequence"}, strict=False)
    if "split" in events.columns:
        log = nextitem.read(events.sort("sequence", "position"))
        return log, split(log, "given"), 20, False
    # The Amazon files' order of users gives test targets away.
    users = events["sequence"].unique().sort().to_list()
    events = events.with_columns(pl.col("sequence").replace(users, random.Random("sequence").sample(users, len(users))))
    log = nextitem.read(events.sort("sequence", "position").rename({"sequence": "user"}))
    return log, replace(split(log, "leave-one-out"), train=log.select(~tails(log.sequences, 2))), 10, True


def quality(model, log, part, k, exclude_seen):
    ranks = target_ranks(*lists_for(model, log, part, k, exclude_seen))
    figures = {metric: estimate(gains(metric, ranks, k), part.cases.owners) for metric in METRICS}
    return {f"{metric}@{k}": f"{mean:.4f} ±{(high - low) / 2:.4f}" for metric, (mean, low, high) in figures.items()}


def speed(model, log, part, k):
    """From ids to ids, through the public calls."""
    sample, ids = part.cases.sample(20_000).histories(), np.array(log.item_ids.as_list)
    histories = [ids[sample[number]].tolist() for number in range(len(sample))]
    started = time.perf_counter()
    model.recommend_many(histories, k)
    rate, seconds = len(histories) / (time.perf_counter() - started), []
    for history in histories[:: max(len(histories) // 1000, 1)]:
        started = time.perf_counter()
        model.recommend(history)
        seconds.append(time.perf_counter() - started)
    return {"lists_per_s": round(rate), "median_recommend_ms": round(1000 * statistics.median(seconds), 2)}


def report(model, log, part, k, exclude_seen):
    figures = quality(model, log, part, k, exclude_seen) | speed(model, log, part, k)
    if isinstance(model.scorer, Auto):
        figures["network_alone"] = quality(replace(model, scorer=model.scorer.network), log, part, k, exclude_seen)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("events", type=Path)
    parser.add_argument("model")
    parser.add_argument("--items", action="store_true", help="also read items.parquet beside the events")
    parser.add_argument("--fewest-events", type=int, default=1, help="drop rarer items; the papers use 5 on ml-1m")
    parser.add_argument("--preset")
    parser.add_argument("--set", action="append", metavar="NAME=VALUE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time-budget")
    args = parser.parse_args()

    log, part, *rules = published_split(args.events, args.fewest_events)
    options = {"preset": args.preset, "settings": parse_settings(args.set), "time_budget": args.time_budget}
    items = args.events.with_name("items.parquet") if args.items else None
    started = time.perf_counter()
    model = nextitem.train(part.train, args.model, items=items, seed=args.seed, **options)
    figures = {"train_s": round(time.perf_counter() - started), **report(model, log, part, *rules)}
    figures["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"data": args.events.parent.name, "model": args.model, **figures}, ensure_ascii=False))


if __name__ == "__main__":
    main()
