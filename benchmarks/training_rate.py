"""`sasrec`'s training rate beside RePlay's: the same sizes and loss, in fp32, taking turns in one run.

python benchmarks/training_rate.py EVENTS --peer /tmp/replay/bin/python     # `peer/__init__.py` says how to install it
"""

import argparse
import json
import statistics
import time

import numpy as np
import peer

import nextitem
from nextitem.data.statistics import describe

SHARED = {"layers": 2, "heads": 2, "dropout": 0.2, "negatives": 128}
# Sizes and loss for both, then RePlay's best batch and bucket.
SESSIONS = {"dim": 100, "window": 20, "loss": "sampled"}, {"batch": 512, "bucket": 128}
USERS = {"dim": 64, "window": 200, "loss": "softmax"}, {"batch": 128, "bucket": 32}
PLAIN = {
    "precision": "fp32",
    "cosine": 0,
    "repeat_head": False,
    "skip_seen": False,
    "item_dropout": 0,
    "holdout": 0,
    "epochs": 1,
}


def own_rate(log, settings):
    """Through the public call, so that cutting the batches and setting up are timed too."""
    started = time.perf_counter()
    nextitem.train(log, "sasrec", settings=settings | PLAIN, device="cpu")
    return int(log.sequences.is_target().sum()) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("events", help="diginetica's or ml-1m's events, from `nextitem datasets`")
    parser.add_argument("--peer", required=True, help="the Python that has RePlay")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=2560, help="nextitem's; this is its default on these sets")
    args = parser.parse_args()

    log = nextitem.read(args.events)
    log = log if log.is_test is None else log.select(~log.is_test)
    sizes, peer_settings = USERS if describe(log.sequences, log.by_user).long_history > 50 else SESSIONS
    own_rate(log.select(np.arange(len(log)) < 5000), SHARED | sizes)  # imports and compiles
    rates = {"nextitem": [], "replay": []}
    job = SHARED | sizes | peer_settings | {"seconds": 10}
    for _ in range(args.rounds):
        rates["nextitem"].append(round(own_rate(log, SHARED | sizes | {"batch_size": args.batch_size})))
        rates["replay"].append(round(float(peer.run(args.peer, "replay", job, log.sequences)["rate"])))
    ratio = statistics.median(rates["nextitem"]) / statistics.median(rates["replay"])
    print(json.dumps({**sizes, "targets_per_second": rates, "ratio_of_medians": round(ratio, 2)}))


if __name__ == "__main__":
    main()
