"""The comparisons, ablations and sweeps of the CGCD and CSGNN papers, on a set with a published split.

python benchmarks/session_graphs.py EVENTS                     # quick: every study, on the default settings
python benchmarks/session_graphs.py EVENTS --full              # on the papers' presets, which want a GPU
python benchmarks/session_graphs.py EVENTS --study cgcd-sweeps

Prints a JSON line for each variant: percentages, as the mean and standard deviation over the seeds. Each run trains for
exactly its `epochs` passes, so no epoch is chosen by its result.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl

import nextitem

METRICS = ("hit@10", "mrr@10", "hit@20", "mrr@20")
COMPARED = ("fpmc", "gru4rec", "narm", "stamp", "srgnn", "tagnn", "csgnn", "cgcd")
NO_ATTENTION = {"undirected_attention": False, "directed_attention": False}
SHARED_EXTRAS = {
    "full softmax": {"loss": "softmax"},
    "dot product": {"cosine": 0},
    "no repeat head": {"repeat_head": False},
    "no dropout": {"dropout": 0, "input_dropout": 0, "item_dropout": 0},
}


def variants_of(model, variants):
    return {name: (model, settings) for name, settings in variants.items()}


STUDIES = {
    "comparison": {name: (name, {}) for name in COMPARED},
    "csgnn-ablations": variants_of(
        "csgnn",
        {
            **{name: NO_ATTENTION | {"structure": name} for name in ("undirected", "directed", "parallel", "series")},
            "series, undirected attention": {"directed_attention": False},
            "series, directed attention": {"undirected_attention": False},
            "no target attention": {"target_attention": False},
        },
    ),
    "csgnn-extras": variants_of(
        "csgnn",
        SHARED_EXTRAS | {f"no {name}": {name: False} for name in ("recency", "null_attention", "identity_start")},
    ),
    "cgcd-ablations": variants_of(
        "cgcd",
        {
            "unfactored, mean pooling": {"factors": 1, "readout": "mean"},
            "factors, mean pooling": {"readout": "mean"},
            "no independence loss": {"independence": 0},
            "own edges left in": {"hide_own_edges": False},
        },
    ),
    "cgcd-sweeps": variants_of(
        "cgcd",
        {
            **{f"layers={count}": {"layers": count} for count in (0, 1, 2, 3, 4)},
            **{f"factors={count}": {"factors": count, "dim": 100} for count in (2, 4, 5, 10)},
        },
    ),
    "cgcd-extras": variants_of("cgcd", SHARED_EXTRAS | {"all neighbours": {"neighbours": 0}}),
}


def measure(log, model, settings, preset, seeds):
    options = {"protocol": "given", "exclude_seen": False, "preset": preset, "settings": settings | {"holdout": 0}}
    runs = [nextitem.evaluate(log, model, seed=seed, **options) for seed in range(seeds)]
    values = {metric: [100 * run.value(model, metric) for run in runs] for metric in METRICS}
    figures = {metric: f"{np.mean(own):.2f} ±{np.std(own, ddof=seeds > 1):.2f}" for metric, own in values.items()}
    return figures | {"train_s": round(np.mean([run.outcomes[0].train_seconds for run in runs]), 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("events", type=Path, help="events.parquet from `nextitem datasets`, or its folder")
    parser.add_argument("--study", action="append", choices=STUDIES)
    parser.add_argument("--variant", action="append", help="only these rows of the studies")
    parser.add_argument("--full", action="store_true", help="start from the papers' presets, which have no extras")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    log = nextitem.read(pl.read_parquet(args.events / "events.parquet" if args.events.is_dir() else args.events))
    preset = "paper" if args.full else None
    for study in args.study or [name for name in STUDIES if not (args.full and name.endswith("extras"))]:
        for variant, (model, settings) in STUDIES[study].items():
            if not args.variant or variant in args.variant:
                figures = measure(log, model, settings, preset, args.seeds)
                line = {"study": study, "variant": variant, "preset": preset, **figures}
                print(json.dumps(line, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
