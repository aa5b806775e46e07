"""The shipped contract, over every built-in model."""

import os
import subprocess
import sys

from nextitem.models import MODELS
from nextitem.testing import ModelContract
from nextitem.testing.contract import HISTORIES

BLIND = {"popular", "repeat", "random", "kfn"}
CONTRACTS = {
    name: type(f"Test_{name}", (ModelContract,), {"name": name, "reads_order": name not in BLIND}) for name in MODELS
}
globals().update({contract.__name__: contract for contract in CONTRACTS.values()})


def test_another_process_trains_the_same_models_and_loads_them(tmp_path):
    for name in MODELS:
        CONTRACTS[name].trained().save(tmp_path / name)
    script = f"""
import sys, nextitem
from nextitem.storage import checksum
from nextitem.testing.logs import quick
for name in {list(MODELS)}:
    saved, own = nextitem.load(sys.argv[1] + "/" + name), quick(name)
    assert checksum(saved.scorer.state()) == checksum(own.scorer.state()), name
    assert saved.recommend_many({HISTORIES}).equals(own.recommend_many({HISTORIES})), name
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
