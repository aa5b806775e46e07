"""Quality against training time: `auto` beside RePlay, RecTools and RecBole, each given the time that `auto` takes.

python benchmarks/peers.py "$(nextitem datasets diginetica)" --peers /tmp --out diginetica.json
python benchmarks/peers.py EVENTS --peers /tmp --choose 30     # tries each peer's candidates on validation events
python benchmarks/peers.py --plot diginetica.json amazon-beauty.json --out docs/peers.png

--peers is the folder of the environments that `peer/__init__.py` describes.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import peer
from quality import published_split

import nextitem
from nextitem.evaluation.tuning import validation_split
from nextitem.metrics import METRICS, estimate, gains, target_ranks

CASES = 10_000
STOPS = [1 / 8, 1 / 4, 1 / 2, 1]
OWN_BUDGETS = [1 / 8, 1 / 4]
BASE = {"dim": 64, "layers": 1, "heads": 1, "rate": 5e-3}
USUAL = {
    "replay": BASE | {"loss": "sampled", "negatives": 1024, "batch": 512, "bucket": 128},
    "rectools": BASE | {"loss": "sampled_softmax", "negatives": 32, "batch": 256},
    "recbole": BASE | {"model": "SASRec", "batch": 256},
}
# By whether the set is of sessions, with seen items allowed, or of users.
BY_KIND = {"sessions": {"window": 10, "dropout": 0.2}, "users": {"window": 20, "dropout": 0.4}}
CANDIDATES = {
    "replay": [
        {},
        {"rate": 0.002},
        {"rate": 0.003, "negatives": 2048, "batch": 256},
        {"rate": 0.015},
        {"rate": 0.01, "negatives": 256, "batch": 256},
    ],
    "rectools": [{"rate": 0.004}, {"rate": 0.01}, {"rate": 0.01, "negatives": 8}],
    "recbole": [{}, {"rate": 0.002}, {"model": "STAMP", "rate": 0.01}],
}
# What `--choose 25` found on amazon-beauty. RecTools' two best tied, and more negatives suit a longer run.
CHOSEN = {"replay": CANDIDATES["replay"][2], "rectools": CANDIDATES["rectools"][1], "recbole": CANDIDATES["recbole"][0]}


class Contest:
    """One sample of cases, and one evaluator for everybody's lists."""

    def __init__(self, log, part, k, exclude_seen, folder):
        self.train, self.k, self.exclude_seen, self.folder = part.train, k, exclude_seen, folder
        self.kind = "users" if exclude_seen else "sessions"
        cases = part.cases.translate(part.train.item_ids.indices(log.item_ids.as_list), None)
        self.cases = cases[cases.lengths > 0].sample(CASES)

    def point(self, seconds, lists):
        ranks = target_ranks(lists, self.cases.targets)
        return {"seconds": round(seconds, 1)} | {
            f"{metric}@{self.k}": np.round(estimate(gains(metric, ranks, self.k), self.cases.owners), 4).tolist()
            for metric in METRICS
        }

    def own(self, budget):
        started = time.perf_counter()
        model = nextitem.train(self.train, time_budget=budget)
        return self.point(
            time.perf_counter() - started, model.rank(self.cases.histories(), self.k, self.exclude_seen).items
        )

    def of_peer(self, library, changes, seconds, stops):
        job = USUAL[library] | BY_KIND[self.kind] | changes
        job |= {"seconds": seconds, "stops": stops, "k": self.k, "exclude_seen": self.exclude_seen}
        done = peer.run(
            self.folder / library / "bin/python", library, job, self.train.sequences, self.cases.histories()
        )
        return [self.point(stop * seconds, lists) for stop, lists in zip(stops, done["lists"], strict=True)]


def plot(paths, out):
    from matplotlib.figure import Figure

    figure = Figure((4.6 * len(paths), 3.3), layout="constrained")
    for axes, path in zip(figure.subplots(1, len(paths), squeeze=False)[0], paths, strict=True):
        for library, points in json.loads(path.read_text()).items():
            metric = next(name for name in points[0] if name.startswith("ndcg"))
            value, low, high = np.array([point[metric] for point in points]).T
            seconds = [point["seconds"] for point in points]
            axes.errorbar(seconds, value, [value - low, high - value], marker="o", markersize=4, label=library)
        axes.set(title=path.stem, xlabel="training, seconds", ylabel=metric.upper(), xlim=0, ylim=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("events", nargs="?", type=Path)
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--choose", type=float, metavar="SECONDS")
    parser.add_argument("--plot", nargs="+", type=Path)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    if args.plot:
        return plot(args.plot, args.out)

    log, part, *rules = published_split(args.events, 1)
    if args.choose:
        contest = Contest(*validation_split(log, part.protocol, None, 0), *rules, args.peers)
        for library, candidates in CANDIDATES.items():
            for changes in candidates:
                print(library, changes, contest.of_peer(library, changes, args.choose, [1])[0], flush=True)
        return
    contest = Contest(log, part, *rules, args.peers)
    nextitem.train(part.train.select(np.arange(len(part.train)) < 5000), time_budget=5)  # imports and compiles
    whole = contest.own(None)
    results = {"nextitem": [*(contest.own(share * whole["seconds"]) for share in OWN_BUDGETS), whole]}
    for library, changes in CHOSEN.items():
        results[library] = contest.of_peer(library, changes, whole["seconds"], STOPS)
    print(text := json.dumps(results))
    if args.out:
        args.out.write_text(text)


if __name__ == "__main__":
    main()
