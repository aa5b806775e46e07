"""Models to serve, and servers of them: in this process, or as the command runs them."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache

import httpx2
import polars as pl
from starlette.testclient import TestClient

from nextitem.serving.app import create_app
from nextitem.serving.config import KEY_VARIABLE, Config
from nextitem.testing.logs import quick, table

ODD_IDS = ["007", "7", "0", "NA", "[PAD]", "é/1", "9007199254740993"]


@cache
def trained(name="auto"):
    return quick(name)


@cache
def with_odd_ids():
    return quick("markov", table(*[" ".join(ODD_IDS)] * 3), holdout=0)


@cache
def with_large_integers():
    items = [2**53 + 1, 2**53, 2**63 - 1, -5]
    return quick("markov", pl.DataFrame({"session": [0] * 4 + [1] * 4, "item": items * 2}), holdout=0)


def saved(model, folder, name="shop.nextitem"):
    model.save(folder / name)
    return folder / name


def client_of(path, **options):
    """The files are not watched unless this is entered: a test calls `look` instead."""
    return TestClient(create_app(Config(path, **options)), "http://localhost")


def look(client):
    """A file is read once it has stayed the same from one look to the next."""
    client.app.state.service.live.refresh()
    client.app.state.service.live.refresh()


def listed(client, path="/recommend", **body):
    response = client.post(path, json=body)
    assert response.status_code == 200, response.text
    return [result["item"] for result in response.json()["recommendations"]]


def metric(client, name):
    lines = [line for line in client.get("/metrics").text.splitlines() if line.startswith(f"nextitem_{name} ")]
    return float(lines[0].rpartition(" ")[2])


@contextmanager
def running(path, *options, key="", program=(sys.executable, "-m", "nextitem")):
    command = [*program, "serve", str(path), "--port", "0", "--json", *options]
    variables = os.environ | {KEY_VARIABLE: key}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
        try:
            address = json.loads(process.stdout.readline())["url"]
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            with httpx2.Client(base_url=address, headers=headers, timeout=120, trust_env=False) as client:
                client.process, client.address = process, address
                yield client
        finally:
            process.terminate()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
