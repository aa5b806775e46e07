"""Training rates of the session-graph models beside RecBole's SR-GNN, taking turns in one run.

python benchmarks/session_graphs_rate.py EVENTS --peer /tmp/recbole/bin/python

`peer/__init__.py` says how to install the peer.
`csgnn` and `cgcd` have their default settings. `srgnn` has the peer's sizes, loss and optimiser.
"""

import argparse
import json
import statistics
import time

import peer

import nextitem
from nextitem.data.statistics import describe
from nextitem.data.stream import Epoch
from nextitem.data.training_data import TrainingData
from nextitem.models import find
from nextitem.training.loop import Trainer
from nextitem.training.run import Run

PEER_SIZES = {"dim": 100, "window": 20, "batch_size": 512}
OURS = {"csgnn": (None, {}), "cgcd": (None, {}), "srgnn": ("paper", PEER_SIZES)}


class FirstSteps:
    """The start of a stream, with a clock that starts after the first few steps. Cutting the batches is timed."""

    def __init__(self, stream, steps, warm_up):
        self.stream, self.steps, self.warm_up, self.targets = stream, steps, warm_up, 0

    def epoch(self, random):
        epoch = self.stream.epoch(random)

        def step(number):
            if number == self.warm_up:
                self.started, self.targets = time.perf_counter(), 0
            made = epoch.step(number % epoch.steps)
            self.targets += len(made.weights)
            return made

        return Epoch(self.warm_up + self.steps, step)


def first_steps(network, data, steps, warm_up=3):
    """Targets a second, and how many there were."""
    stream = FirstSteps(network.stream(data), steps, warm_up)
    Trainer(network, network.settings.model_copy(update={"epochs": 1}), Run()).fit(stream)
    return stream.targets / (time.perf_counter() - stream.started), stream.targets


def own_rate(data, name, steps):
    preset, given = OURS[name]
    settings = find(name).Settings.resolve(describe(data.sequences, data.by_user), preset, given)
    network = find(name)(settings, data.context)
    network.prepare(data)
    return first_steps(network, data, steps)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("events", help="diginetica's events, from `nextitem datasets`")
    parser.add_argument("--peer", required=True, help="the Python that has RecBole")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=40, help="of each of our models in a round")
    parser.add_argument("--seconds", type=float, default=8, help="of the peer in a round")
    args = parser.parse_args()

    log = nextitem.read(args.events)
    log = log if log.is_test is None else log.select(~log.is_test)
    data = TrainingData(log.sequences, len(log.item_ids))
    rates = {name: [] for name in [*OURS, "recbole"]}
    job = PEER_SIZES | {"model": "SRGNN", "batch": PEER_SIZES["batch_size"], "seconds": args.seconds}
    for _ in range(args.rounds):
        for name in OURS:
            rates[name].append(round(own_rate(data, name, args.steps)))
        rates["recbole"].append(round(float(peer.run(args.peer, "recbole", job, log.sequences)["rate"])))
    ratios = {name: round(statistics.median(rates[name]) / statistics.median(rates["recbole"]), 1) for name in OURS}
    print(json.dumps({"targets_per_second": rates, "ratio_of_medians": ratios}))


if __name__ == "__main__":
    main()
