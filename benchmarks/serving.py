"""Throughput, latency, memory and start-up of `nextitem serve`, on loopback.

    python benchmarks/serving.py shop-onnx.nextitem events.parquet --throughput --steady --soak --first-answer

Requests are the prefixes of the log's test sessions, or of its newest tenth, in a shuffled order. The load generator
shares the machine with the server. Needs wrk. One JSON line is printed for each measurement.
"""

import argparse
import http.client
import json
import os
import random
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import nextitem

HOST = "127.0.0.1"
WRK_SCRIPT = """
local requests, sent = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) (.*)")
    requests[#requests + 1] = wrk.format("POST", path, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "a_second": %d, "failed": %d, "p50_ms": %.2f, "p90_ms": %.2f, "p99_ms": %.2f}',
    summary.requests, summary.requests / summary.duration * 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50) / 1e3, latency:percentile(90) / 1e3, latency:percentile(99) / 1e3))
end
"""
Request = tuple[str, dict[str, Any]]


def prefixes(path: Path) -> list[list[Any]]:
    log = nextitem.read(path)
    sequences, ids = log.sequences, log.item_ids.as_list
    is_chosen = sequences.owners >= 0.9 * len(sequences) if log.is_test is None else log.is_test
    ends = np.random.default_rng(0).permutation(np.flatnonzero(is_chosen & sequences.is_target()))[:100_000]
    starts = np.maximum(sequences.offsets[sequences.owners[ends]], ends - 200)
    return [[ids[item] for item in sequences.items[start:end]] for start, end in zip(starts, ends, strict=True)]


def mixed(histories: list[list[Any]]) -> Iterator[Request]:
    """Mostly plain requests, with some of every other kind."""
    for number, items in enumerate(histories):
        yield "/recommend", {"items": items}
        if number % 10 == 0:
            yield "/events", {"session": number % 5_000, "items": items}
            yield "/recommend", {"session": number % 5_000, "exclude_seen": "last"}
        if number % 200 == 0:
            yield "/recommend", {"items": items, "explain": True}
            yield "/similar", {"item": items[-1]}
            yield "/recommend/batch", {"queries": [{"items": items}] * 10}


@contextmanager
def serving(model: Path, workers: int = 1, **variables: str) -> Iterator[tuple[int, psutil.Process]]:
    options = ["--port", "0", "--json", "--workers", str(workers), "--store", "none" if workers > 1 else "memory"]
    command = [sys.executable, "-m", "nextitem", "serve", str(model), *options]
    with psutil.Popen(command, stdout=subprocess.PIPE, env=os.environ | variables) as server:
        try:
            yield int(json.loads(server.stdout.readline())["url"].rpartition(":")[2]), server
        finally:
            server.terminate()


def ask(port: int, items: list[Any], **options: Any) -> None:
    connection = http.client.HTTPConnection(HOST, port)
    connection.request("POST", "/recommend", json.dumps({"items": items, **options}))
    assert json.load(connection.getresponse())["recommendations"]
    connection.close()


def wrk(port: int, requests: list[Request], connections: int, seconds: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "load.lua").write_text(WRK_SCRIPT)
        Path(folder, "requests").write_text("".join(f"{path} {json.dumps(body)}\n" for path, body in requests))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", "load.lua", f"http://{HOST}:{port}"]
        return json.loads(subprocess.check_output([*command, "--", "requests"], cwd=folder).splitlines()[-1])


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in (server, *server.children()))


def steady(port: int, requests: list[Request], rate: int, seconds: int) -> dict[str, Any]:
    """Requests arrive at random at a mean rate, whatever the server does. Latency counts from when each was due."""
    bodies = [json.dumps(body).encode() for _, body in requests]
    head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
    idle = deque(socket.create_connection((HOST, port)) for _ in range(128))
    busy: dict[socket.socket, tuple[float, bytearray]] = {}
    latencies, failed, draw = [], 0, random.Random(0)
    due = time.perf_counter()
    end = due + seconds
    while due < end or busy:
        while due < end and due <= time.perf_counter() and idle:
            body, connection = draw.choice(bodies), idle.popleft()
            connection.sendall(head % (len(body), body))
            busy[connection] = due, bytearray()
            due += draw.expovariate(rate)
        wait = max(due - time.perf_counter(), 0) if idle and due < end else None
        for connection in select.select(busy, [], [], wait)[0]:
            since, response = busy[connection]
            response += (part := connection.recv(1 << 16))
            assert part, "The server closed a connection."
            if response.endswith(b"}"):
                latencies.append(time.perf_counter() - since)
                failed += not response.startswith(b"HTTP/1.1 200")
                del busy[connection]
                idle.append(connection)
    figures = {f"p{share}_ms": round(float(np.percentile(latencies, share)) * 1e3, 2) for share in (50, 90, 99)}
    return {"a_second": len(latencies) // seconds, "failed": failed, **figures}


def soak(model: Path, requests: list[Request], seconds: int) -> dict[str, Any]:
    """Ten spells of mixed load. The model file is replaced during every second one."""
    with tempfile.TemporaryDirectory() as folder, serving(served := Path(shutil.copy(model, folder))) as (port, server):
        spells, memory = [], []
        for spell in range(10):
            if spell % 2:
                Path(shutil.copy(model, Path(folder, "next"))).replace(served)
            spells.append(wrk(port, requests, 8, seconds // 10))
            memory.append(server.memory_info().rss >> 20)
    return {name: sum(spell[name] for spell in spells) for name in ("requests", "failed")} | {"rss_mb": memory}


def first_answers(model: Path, items: list[Any]) -> dict[str, Any]:
    """The first start has no compiled kernels and no bytecode; five more have both. The disk's cache is warm."""
    seconds = []
    with tempfile.TemporaryDirectory() as caches:
        for _ in range(6):
            started = time.perf_counter()
            with serving(model, NUMBA_CACHE_DIR=caches, PYTHONPYCACHEPREFIX=caches, PYTHONDONTWRITEBYTECODE="") as (
                port,
                _,
            ):
                ask(port, items)
                seconds.append(round(time.perf_counter() - started, 2))
    return {"nothing_cached_s": seconds[0], "cached_s": sorted(seconds[1:])}


def report(measurement: str, **figures: Any) -> None:
    print(json.dumps({"measurement": measurement, **figures}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("log", type=Path)
    parser.add_argument("--throughput", action="store_true", help="wrk, at each number of connections")
    parser.add_argument("--steady", action="store_true", help="latency at a set rate")
    parser.add_argument("--soak", action="store_true", help="memory under mixed load and reloads, with one worker")
    parser.add_argument("--first-answer", action="store_true", help="from starting the command to the first list")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 8, 12, 16, 32])
    parser.add_argument("--rate", type=int, default=1000)
    parser.add_argument("--seconds", type=int, default=20, help="of each throughput and steady run")
    parser.add_argument("--soak-seconds", type=int, default=600)
    arguments = parser.parse_args()
    histories = prefixes(arguments.log)
    plain: list[Request] = [("/recommend", {"items": items}) for items in histories]
    for workers in arguments.workers if arguments.throughput or arguments.steady else []:
        with serving(arguments.model, workers) as (port, server):
            ask(port, histories[0], diversity=0.5)  # the last kernel to be compiled
            wrk(port, plain, 8, 3)  # until every worker is up
            for connections in arguments.connections if arguments.throughput else []:
                before = cpu_seconds(server)
                figures = wrk(port, plain, connections, arguments.seconds)
                cpu_ms = round((cpu_seconds(server) - before) / figures.pop("requests") * 1e3, 3)
                report("throughput", workers=workers, connections=connections, **figures, cpu_ms_a_request=cpu_ms)
            if arguments.steady:
                report("steady", workers=workers, **steady(port, plain, arguments.rate, arguments.seconds))
    if arguments.soak:
        report("soak", **soak(arguments.model, list(mixed(histories)), arguments.soak_seconds))
    if arguments.first_answer:
        report("first answer", **first_answers(arguments.model, histories[0]))


if __name__ == "__main__":
    main()
