"""Times every model, and every feature through Python, the command line and HTTP.

python benchmarks/sweep.py models LOG      # each model: training rate, its share of the product peak, scoring
python benchmarks/sweep.py features LOG    # each feature of the default model, through each interface

LOG may be `long`, a simulated shop whose visitors each have thousands of events.
"""

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from session_graphs_rate import first_steps
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

import nextitem
from nextitem.data.shop import simulate_shop
from nextitem.data.statistics import describe
from nextitem.models import COUNT_BASELINES, MODELS, find
from nextitem.models.auto.network import AutoNetwork
from nextitem.models.torch_scorer import TorchScorer
from nextitem.recommender import Info, Recommender
from nextitem.training.assembly import assemble, gather

COMMAND = [sys.executable, "-m", "nextitem"]
ATEN = torch.ops.aten
# What PyTorch's counter leaves out.
PRODUCTS = {
    ATEN.addmm_: lambda _, left, right, **__: 2 * left[0] * left[1] * right[1],
    ATEN._scaled_dot_product_flash_attention_for_cpu: lambda *shapes, **_: sdpa_flop_count(*shapes[:3]),
    ATEN._scaled_dot_product_flash_attention_for_cpu_backward: lambda *shapes, **_: sdpa_backward_flop_count(
        *shapes[:4]
    ),
}


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_ms(work, inputs, most_seconds=0.5):
    work(inputs[0])
    seconds = []
    while len(seconds) < len(inputs) and (sum(seconds) < most_seconds or len(seconds) < 3):
        seconds.append(seconds_of(partial(work, inputs[len(seconds)])))
    return round(1000 * statistics.median(seconds), 1)


def lists_a_second(model, histories):
    count = int(min(max(32 / seconds_of(partial(model.recommend_many, histories[:32])), 32), len(histories)))
    return round(count / seconds_of(partial(model.recommend_many, histories[:count])))


def histories_of(log, count=2000):
    sequences, random = log.sequences, np.random.default_rng(0)
    events = random.choice(len(sequences.items), count)
    owners = sequences.owners[events]
    prefixes = sequences.spans(owners, sequences.offsets[owners], events + 1)
    return [log.item_ids.take(prefixes[number]).as_list for number in range(count)]


def models(path, items):
    """Networks take a few steps: what scoring costs does not depend on what they have learnt."""
    square = torch.randn(1024, 1024)
    peak = 2 * 1024**3 / min(seconds_of(lambda: square @ square) for _ in range(10))
    log = nextitem.read(path)
    statistics, histories = describe(log.sequences, log.by_user), histories_of(log)
    for name in MODELS:
        kind = AutoNetwork if name == "auto" else find(name)
        if name == "rl-cngcn" and items is None:
            continue
        catalogue, data, _ = gather(log, items, kind.reads_item_table)
        settings, row = kind.Settings.resolve(statistics), {"model": name}
        if name in COUNT_BASELINES:
            scorer = kind.fit(settings, data)
            row["fit_s"] = round(seconds_of(partial(kind.fit, settings, data)), 2)
        else:
            network = kind(settings, data.context)
            row["prepare_s"] = round(seconds_of(partial(network.prepare, data)), 1)
            rate, _ = first_steps(network, data, 5)
            network.settings = settings.model_copy(update={"precision": "fp32"})  # as the peak is
            plain_rate, _ = first_steps(network, data, 5, warm_up=1)
            with FlopCounterMode(display=False, custom_mapping=PRODUCTS) as counter:
                _, targets = first_steps(network, data, 1, warm_up=0)
            row |= {
                "targets_per_s": round(rate),
                "of_peak": round(plain_rate * counter.get_total_flops() / targets / peak, 2),
            }
            row["epochs_s"] = round(
                settings.epochs * min(statistics.targets, getattr(settings, "prefixes", 1e18)) / rate
            )
            scorer = TorchScorer(network)
        model: Recommender = assemble(Info(name, {}, not statistics.revisits), catalogue, scorer, log, data)
        row |= {"recommend_ms": median_ms(model.recommend, histories), "lists_per_s": lists_a_second(model, histories)}
        print(json.dumps(row), flush=True)
    print(json.dumps({"peak_gflops": round(peak / 1e9), **vars(statistics)}))


@contextmanager
def serving(file):
    with subprocess.Popen([*COMMAND, "serve", file, "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            connection = http.client.HTTPConnection(json.loads(server.stdout.readline())["url"].removeprefix("http://"))

            def post(route, body):
                connection.request("POST", route, json.dumps(body), {"Content-Type": "application/json"})
                response = connection.getresponse()
                assert response.read() and response.status == 200, response.status

            yield post
        finally:
            server.terminate()


def features(path, items, folder, budget):
    def command(line):
        return round(seconds_of(partial(subprocess.run, [*COMMAND, *line.split()], check=True, capture_output=True)), 2)

    def show(feature, python=None, cli=None, **more):
        more |= {"python_s": round(seconds_of(python), 2)} if python else {}
        print(json.dumps({"feature": feature} | more | ({"cli_s": command(cli)} if cli else {})), flush=True)

    events = pl.read_parquet(path)
    events.tail(500).write_parquet(folder / "new.parquet")
    events.head(-500).write_parquet(path := folder / "old.parquet")
    log, file, with_items = nextitem.read(path), folder / "m.nextitem", f"--items {items}" if items else ""
    show("read", partial(nextitem.read, path), f"inspect {path}")
    show(f"train in {budget} s", cli=f"train {path} {with_items} --out {file} --time-budget {budget}")
    show("load", partial(nextitem.load, file), f"recommend {file} {log.item_ids.as_list[0]}")
    model, histories = nextitem.load(file), [history[-1000:] for history in histories_of(log)]
    some = log.item_ids.as_list[:1000]
    requests = {"recommend": {}, "allow 1,000": {"allow": some}, "k=500": {"k": 500}, "explain": {"explain": True}}
    with serving(file) as post:
        for feature, options in (
            requests | ({"diversity": {"diversity": 0.5}} if model.item_directions is not None else {})
        ).items():
            in_python = median_ms(partial(model.recommend, **options), histories)
            show(
                feature,
                python_ms=in_python,
                http_ms=median_ms(partial(post, "/recommend"), [{"items": one, **options} for one in histories]),
            )
        show(
            "similar",
            python_ms=median_ms(model.similar, some),
            http_ms=median_ms(partial(post, "/similar"), [{"item": one} for one in some]),
        )
    pl.DataFrame({"items": histories}).write_parquet(asked := folder / "asked.parquet")
    show(
        "2,000 lists",
        partial(model.recommend_many, histories),
        f"recommend {file} --input {asked} --out {folder}/top.parquet",
    )
    baselines = "--model sessionknn --model markov --model popular"
    show("evaluate 3 baselines, with a page", cli=f"evaluate {path} {baselines} --report {folder}/r.html")
    show("tune markov, 3 trials", partial(nextitem.tune, log, "markov", trials=3))
    show("update with 500 events", cli=f"update {file} {folder}/new.parquet --force --out {folder}/updated.nextitem")
    show("export", cli=f"export {file} --out {folder}/onnx.nextitem")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["models", "features"])
    parser.add_argument("log", type=Path)
    parser.add_argument("--budget", type=int, default=20, help="seconds of training, for the features")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = args.log
        if str(path) == "long":
            events, products = simulate_shop(60_000, 20_000)
            visitors = events.select("item_id", "timestamp", user=pl.col("user_id") % 100)
            visitors.write_parquet(path := Path(scratch, "events.parquet"))
            products.write_parquet(path.with_name("items.parquet"))
        items = path.with_name("items.parquet") if path.with_name("items.parquet").exists() else None
        models(path, items) if args.part == "models" else features(path, items, Path(scratch), args.budget)


if __name__ == "__main__":
    main()
