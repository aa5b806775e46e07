"""Prometheus metrics. Counts are summed over the workers; the model's figures are those of the worker that is asked."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from nextitem.serving.live import Live

_SECONDS = (0.001, 0.002, 0.004, 0.007, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, live: "Live", has_siblings: bool) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_ModelFigures(live))
        (MultiProcessCollector if has_siblings else ProcessCollector)(registry=self.registry)
        own: dict[str, Any] = {"namespace": "nextitem", "registry": None if has_siblings else self.registry}
        self.responses = cache(Counter("responses", "Responses", ["path", "status"], **own).labels)
        self.seconds = cache(Histogram("response_seconds", "Time to respond", ["path"], buckets=_SECONDS, **own).labels)
        self.lists = Counter("lists", "Lists of recommendations", **own)
        self.fallbacks = Counter("fallbacks", "Lists of popular items, for want of a known id", **own)
        self.ids = Counter("history_ids", "Distinct ids of each history that a client sent", **own)
        self.unknown_ids = Counter("unknown_ids", "Those that the model does not know", **own)
        self.events = Counter("events", "Events that were stored", **own)

    def responded(self, path: str, status: int, seconds: float) -> None:
        self.responses(path, status).inc()
        self.seconds(path).observe(seconds)

    def answered(self, history: list[Any] | None, answer: dict[str, Any]) -> None:
        self.lists.inc()
        self.ids.inc(len(set(history or ())))
        if answer["unknown"]:
            self.unknown_ids.inc(len(answer["unknown"]))
        if answer["fallback"]:
            self.fallbacks.inc()

    def text(self) -> bytes:
        return generate_latest(self.registry)


class _ModelFigures(Collector):
    def __init__(self, live: "Live") -> None:
        self.live = live

    def collect(self) -> Iterator[GaugeMetricFamily]:
        snapshot = self.live.snapshot
        info = snapshot.model.info
        about = GaugeMetricFamily("nextitem_model_info", "The model in use", labels=["model", "version"])
        about.add_metric([info.model, snapshot.version], 1)
        refused = GaugeMetricFamily("nextitem_file_refused", "1 while the newest file is not in use", labels=["file"])
        for file in ("model", "availability"):
            refused.add_metric([file], file in self.live.refused)
        age = time.time() - datetime.fromisoformat(info.trained_at).timestamp()
        yield from (about, refused)
        yield GaugeMetricFamily("nextitem_model_age_seconds", "Since it was trained or updated", age)
        yield GaugeMetricFamily("nextitem_items", "In the catalogue", len(snapshot.model.catalogue))
        yield GaugeMetricFamily("nextitem_available_items", "That may be recommended", snapshot.available_count)
