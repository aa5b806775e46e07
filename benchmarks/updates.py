"""Successive updates against retraining, on a log with times.

python benchmarks/updates.py LOG

The model trains on the first 45% of the events. The next 45% arrive as 30 exports, each overlapping the one before.
After every tenth update a model is also trained afresh, and both are scored on the following tenth of the log.
"""

import argparse
import json
import time
from dataclasses import replace

import numpy as np

import nextitem
from nextitem.evaluation.answers import lists_for
from nextitem.evaluation.protocols import split
from nextitem.metrics import gains, target_ranks


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--updates", type=int, default=30)
    parser.add_argument("--retrain-every", type=int, default=10)
    args = parser.parse_args()

    log = nextitem.read(args.log)
    times = log.sequences.times
    cuts = np.quantile(times, np.linspace(0.45, 0.9, args.updates + 1), method="lower")
    model, seconds, refused = nextitem.train(log.select(times <= cuts[0]), args.model), [], 0
    for number in range(1, args.updates + 1):
        export = log.select((times > cuts[max(number - 2, 0)]) & (times <= cuts[number]))
        try:
            model, spent = timed(nextitem.update, model, export)
            seconds.append(spent)
        except nextitem.WorseModelError:
            refused += 1
        if number % args.retrain_every == 0:
            fresh, spent = timed(nextitem.train, log.select(times <= cuts[number]), args.model)
            horizon = np.quantile(times, min((times <= cuts[number]).mean() + 0.1, 1))
            so_far = replace(log, is_test=times > cuts[number]).select(times <= horizon)
            part = split(so_far, "given")
            row = {"updates": number, "refused": refused, "cases": len(part.cases), "retrain_s": round(spent, 1)}
            row["median_update_s"] = round(float(np.median(seconds[-args.retrain_every :])), 2)
            for name, own in {"updated": model, "retrained": fresh}.items():
                ranks = target_ranks(*lists_for(own, so_far, part, 20, own.info.exclude_seen))
                row[name] = {metric: round(gains(metric, ranks, 20).mean(), 4) for metric in ("hit", "mrr")}
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
