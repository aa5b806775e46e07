"""One pass of a model over a simulated shop, and then its index against exact search.

python benchmarks/scale.py simulate 20_000_000 1_280_000 big.parquet    # a fifth of these items get no event
python benchmarks/scale.py train big.parquet big.nextitem [--model sdesr --with-items --time-budget 60]
python benchmarks/scale.py serve big.nextitem

Each step is a process of its own, so that its peak memory is its own.
"""

import argparse
import json
import logging
import resource
import time
from pathlib import Path

import numpy as np

import nextitem
from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.shop import simulate_shop
from nextitem.ranking import top_k

EVENTS_A_VISIT = 5
MOST_SECONDS = 3  # of one kind of request
ITEMS = ".items.parquet"


def simulate(args):
    events, products = simulate_shop(args.events // EVENTS_A_VISIT, args.items)
    events.write_parquet(args.log)
    products.join(events, on="item_id", how="semi").write_parquet(args.log.with_suffix(ITEMS))
    return {"events": len(events), "items": events["item_id"].n_unique()}


def train(args):
    logging.basicConfig(format="%(relativeCreated)8d ms  %(message)s")
    logging.getLogger("nextitem").setLevel(logging.INFO)
    started = time.perf_counter()
    items = args.log.with_suffix(ITEMS) if args.with_items else None
    model = nextitem.train(args.log, args.model, items=items, settings={"epochs": 1}, time_budget=args.time_budget)
    model.save(args.file)
    quality = {name: round(own["ndcg"], 4) for name, own in model.info.held_out["quality"].items()}
    return {
        "seconds": round(time.perf_counter() - started),
        "file_mb": args.file.stat().st_size >> 20,
        "ndcg@10": quality,
    }


def serve(args):
    started = time.perf_counter()
    model = nextitem.load(args.file)
    figures, random = {"load_s": round(time.perf_counter() - started, 1)}, np.random.default_rng(1)
    recent, ids = model.recent, model.catalogue.ids
    visits = [recent[number] for number in random.choice(len(recent), 2000)]
    prefixes = [visit[: random.integers(1, len(visit) + 1)] for visit in visits]
    histories, network = [ids.take(prefix).as_list for prefix in prefixes], getattr(model.scorer, "network", None)
    network = network if hasattr(network, "index") else model.scorer
    if network.index is not None:
        found = []
        for first in range(0, 320, 16):
            batch = Batch(Sequences.from_lists(prefixes[first : first + 16]))
            exact, near = top_k(network.score(batch), 100, batch.seen()), network.leaders(batch).best(100, batch.seen())
            found += [np.isin(*pair).mean() for pair in zip(exact.items, near.items, strict=True)]
        figures |= {"recall@100": round(float(np.mean(found)), 4), "proposals": network.index.proposals}
    shares = {"no filter": 1, "half allowed": 0.5, "1% allowed": 0.01, "20% allowed": 0.2}
    for name, share in shares.items():
        mask, seconds = None if share == 1 else random.random(len(ids)) < share, []
        for history in histories[:200]:
            if sum(seconds) > MOST_SECONDS:
                break
            started = time.perf_counter()
            model.answer([nextitem.recommender.Query(history, eligible=mask)])
            seconds.append(time.perf_counter() - started)
        figures[f"{name}, median and p90 ms"] = np.round(1000 * np.quantile(seconds, [0.5, 0.9]), 1).tolist()
    histories = histories[: int(4 * MOST_SECONDS / np.median(seconds))]
    started = time.perf_counter()
    model.recommend_many(histories)
    return figures | {"lists_per_s": round(len(histories) / (time.perf_counter() - started))}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    steps = parser.add_subparsers(required=True)
    arguments = {
        simulate: {"events": int, "items": int, "log": Path},
        train: {"log": Path, "file": Path},
        serve: {"file": Path},
    }
    for step, kinds in arguments.items():
        own = steps.add_parser(step.__name__)
        own.set_defaults(step=step)
        for name, kind in kinds.items():
            own.add_argument(name, type=kind)
        if step is train:
            own.add_argument("--model", default="auto")
            own.add_argument("--with-items", action="store_true")
            own.add_argument("--time-budget", type=float, metavar="SECONDS")
    args = parser.parse_args()
    print(json.dumps(args.step(args) | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}))


if __name__ == "__main__":
    main()
