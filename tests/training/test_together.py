"""Real workers on loopback: under torchrun, and on a Ray cluster that these tests start."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import psutil
import pytest

import nextitem
from nextitem import InputError
from nextitem.cli import main
from nextitem.data.shop import simulate_shop
from nextitem.data.training_data import TrainingData
from nextitem.testing.logs import ring_walks
from nextitem.training.team import Team
from tests.logs import random_sequences

SETTINGS = {"dim": 16, "epochs": 6, "batch_size": 256, "learning_rate": 0.01}
SETS = " ".join(f"--set={name}={value}" for name, value in SETTINGS.items())
PLUGIN = """
import os, signal, torch
from pathlib import Path
from nextitem import register
from nextitem.models.sasrec import SASRec

@register("mortal")
class Mortal(SASRec):
    steps = 0

    def loss(self, step):
        from nextitem.training import loop

        loop._SECONDS_BETWEEN_CHECKPOINTS, self.steps = -1e9, self.steps + 1
        if self.steps == 40 and torch.distributed.get_rank() == 1 and not Path({mark!r}).exists():
            Path({mark!r}).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().loss(step)
"""


@pytest.fixture(scope="module")
def shop():
    return simulate_shop(1500, 80)[0]


def quality(held_out, name):
    return held_out["quality"][name]["ndcg"]


@pytest.mark.parametrize("size", [2, 3, 40])
def test_the_shares_hold_every_target_once_and_none_is_empty(size):
    data, shares = TrainingData(random_sequences(0), 12), []
    for rank in range(size):
        Team(rank, size).stream(
            lambda own, weights: shares.append(weights[own.sequences.is_target()]),
            data,
            np.arange(len(data.sequences.items)),
        )
    assert all(map(len, shares))
    assert (
        sorted(np.concatenate(shares[: np.count_nonzero(data.sequences.lengths > 1)]))
        == np.flatnonzero(data.sequences.is_target()).tolist()
    )


def test_two_processes_under_torchrun_reach_one_processs_quality_with_the_same_weights(shop, tmp_path):
    shop.write_parquet(tmp_path / "log.parquet")
    (tmp_path / "script.py").write_text(f"""
import os, nextitem
from nextitem import cli, storage
for name in ("sasrec", "bpr"):
    model = nextitem.train("log.parquet", name, settings={SETTINGS | {"epochs": 2}}, time_budget="1h", device="cpu")
    open(os.environ["RANK"], "a").write(storage.checksum(model.scorer.state()))
cli.main("train log.parquet --out m.nextitem --json --device cpu {SETS}".split())
""")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run([*launcher, "script.py"], cwd=tmp_path, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "0").read_text() == (tmp_path / "1").read_text()
    together, alone = json.loads(done.stdout), nextitem.train(shop, settings=SETTINGS, device="cpu").info
    assert together["settings"] == json.loads(json.dumps(alone.settings)) and nextitem.load(tmp_path / "m.nextitem")
    assert together["held_out"]["curve"][-1][1] == pytest.approx(alone.held_out["curve"][-1][1], abs=0.02)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    # Without this file, Ray's head asks the clouds' metadata services where it runs, even with reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    start = """
import ray, sys
context = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=2**28)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "HOME": str(home),
        }.items():
            patch.setenv(name, value)  # the second keeps it on loopback
        with subprocess.Popen(
            [sys.executable, "-c", start], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as head:
            found = head.stdout.readline().strip()
            assert found.startswith("127.0.0.1:")
            children = psutil.Process(head.pid).children(recursive=True)
            yield found
            head.stdin.close()
        psutil.wait_procs(children, 10)


def test_on_ray_a_killed_worker_resumes_and_two_reach_ones_quality(address, shop, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("NEXTITEM_PLUGINS", "")
    shop.write_parquet(log := tmp_path / "log.parquet")
    (plugin := tmp_path / "mortal.py").write_text(PLUGIN.format(mark=str(tmp_path / "killed")))
    line = f"train {log} --plugin {plugin} --model mortal --out {tmp_path / 'm.nextitem'} {SETS} --json"
    with pytest.raises(SystemExit) as stop:
        main(f"{line} --cluster {address} --workers 2".split())
    printed = capsys.readouterr()
    assert stop.value.code == 0 and (tmp_path / "killed").exists(), printed.err
    assert "resumed after 39 steps" in printed.err
    alone = nextitem.train(shop, "sasrec", settings=SETTINGS, device="cpu").info.held_out
    assert quality(json.loads(printed.out)["held_out"], "mortal") > quality(alone, "sasrec") - 0.025


def test_bulk_lists_on_ray_are_those_of_one_process(address, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nextitem.train(shop, "markov").save("m.nextitem")
    shop.write_parquet("log.parquet")
    for out in ("here.parquet", f"there.parquet --cluster {address} --workers 2"):
        with pytest.raises(SystemExit) as stop:
            main(f"recommend m.nextitem --input log.parquet -k 30 --exclude sku-01 --out {out}".split())
        assert stop.value.code == 0
    assert pl.read_parquet("there.parquet").equals(pl.read_parquet("here.parquet"))


def test_tuning_on_ray_shares_one_search(address, tmp_path):
    options = {"out": tmp_path / "best.json", "trials": 6}
    best = nextitem.tune(ring_walks(), "itemknn", cluster=address, workers=2, **options)
    assert best.tuning["trials"] in (6, 7) and best == nextitem.tune(ring_walks(), "itemknn", **options)
    with pytest.raises(InputError, match="2 CPUs, too few for 3 workers"):
        nextitem.tune(ring_walks(), "itemknn", cluster=address, workers=3)


@pytest.mark.parametrize(("options", "message"), [({"cluster": "local"}, "ray start"), ({"workers": 2}, "--cluster")])
def test_a_cluster_is_never_started_unasked(options, message):
    with pytest.raises(InputError, match=message):
        nextitem.train(ring_walks(), **options)
