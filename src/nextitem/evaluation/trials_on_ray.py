"""A search's trials, spread over a Ray cluster."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ray
from optuna.storages.journal import BaseJournalBackend

from nextitem.cluster import Cluster, on_this_machine, own_errors, send_by_value
from nextitem.evaluation.trials import Trials, journal_at
from nextitem.models import MODELS, find, register
from nextitem.progress import note


def run_on(cluster: Cluster, job: Trials, journal: Path, most: float, deadline: float) -> None:
    with cluster.connected(), own_errors():
        workers, resources = cluster.shares(job.device)
        note(f"Searching on {workers} workers, each with {resources}")
        send_by_value(kind := find(job.choice.model))
        shared = ray.put(job), kind, _RemoteJournal(on_this_machine(_Keeper, journal)), most
        work = ray.remote(_work).options(num_cpus=resources["CPU"], num_gpus=resources.get("GPU", 0))
        ray.get([work.remote(*shared, deadline - time.monotonic(), worker) for worker in range(workers)])


def _work(job: Trials, kind: type, journal: BaseJournalBackend, most: float, seconds: float, worker: int) -> None:
    if job.choice.model not in MODELS:
        register(job.choice.model)(kind)
    job.run(journal, most, seconds, worker)


class _Keeper:
    def __init__(self, path: Path) -> None:
        self.journal = journal_at(path)

    def read(self, first: int) -> list[dict[str, Any]]:
        return list(self.journal.read_logs(first))

    def append(self, logs: list[dict[str, Any]]) -> None:
        self.journal.append_logs(logs)


class _RemoteJournal(BaseJournalBackend):
    def __init__(self, keeper: Any) -> None:
        self.keeper = keeper

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return ray.get(self.keeper.read.remote(log_number_from))

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        ray.get(self.keeper.append.remote(logs))
