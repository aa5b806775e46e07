"""What each operation does."""

import asyncio
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from nextitem.serving import schemas
from nextitem.serving.batcher import Batcher
from nextitem.serving.live import Live
from nextitem.serving.metrics import Metrics
from nextitem.serving.operations import Operation, Refusal
from nextitem.serving.snapshot import Json
from nextitem.serving.stores import Store

_MOST_IDS_OF_A_QUICK_REQUEST = 1_000


class Service:
    """Plain requests have a thread of their own, so that a batch or an explanation holds none of them up."""

    def __init__(self, live: Live, store: Store, metrics: Metrics) -> None:
        self.live, self.store, self.metrics = live, store, metrics
        self.quick = Batcher[schemas.Recommend, Json](
            lambda requests: live.snapshot.recommend(requests), at_once=32, most_waiting=512, patience=0.25
        )
        self.slow = Batcher[Callable[[], Any], Any](
            lambda jobs: [job() for job in jobs], at_once=1, most_waiting=128, patience=2.0
        )

    def operations(self) -> list[Operation]:
        return [
            Operation("/recommend", self.recommend, schemas.Recommend, schemas.Answer),
            Operation("/recommend/batch", self.recommend_batch, schemas.RecommendBatch, schemas.Answers),
            Operation("/similar", self.similar, schemas.Similar, schemas.Answer),
            Operation("/search", self.search, schemas.Search, schemas.Items),
            Operation("/events", self.add_events, schemas.Events, schemas.Stored),
            Operation("/events/forget", self.forget_events, schemas.Forget, schemas.Stored),
            Operation("/model", self.about, None, schemas.About),
            Operation("/metrics", self.report, None, None),
            Operation("/health", self.health, None, schemas.Status, is_open=True),
            Operation("/ready", self.ready, None, schemas.Status, is_open=True),
        ]

    async def recommend(self, request: schemas.Recommend) -> Json:
        """List what a visitor will want next."""
        await self._fill_in_sessions([request])
        ids = sum(len(part or ()) for part in (request.items, request.allow, request.exclude))
        if request.explain or request.k + ids > _MOST_IDS_OF_A_QUICK_REQUEST:
            [answer] = await self.slow.run(lambda: self.live.snapshot.recommend([request]))
        else:
            answer = await self.quick.run(request)
        self.metrics.answered(request.items, answer)
        return answer

    async def recommend_batch(self, batch: schemas.RecommendBatch) -> Json:
        """Answer several queries, in order, from one version of the model."""
        await self._fill_in_sessions(batch.queries)
        answers = await self.slow.run(lambda: self.live.snapshot.recommend(batch.queries))
        for request, answer in zip(batch.queries, answers, strict=True):
            self.metrics.answered(request.items, answer)
        return {"answers": answers}

    async def similar(self, request: schemas.Similar) -> Json:
        """List the items that are most like one item."""
        answer = await self.slow.run(lambda: self.live.snapshot.similar(request))
        self.metrics.answered([request.item], answer)
        return answer

    async def search(self, request: schemas.Search) -> Json:
        """Find available items by id, title and tags, the most popular first."""
        return await self.slow.run(lambda: self.live.snapshot.search(request))

    async def add_events(self, events: schemas.Events) -> Json:
        """Add to a session's events."""
        _check_times(events)
        held = await self.store.append(str(events.session), list(zip_longest(events.items, events.times or [])))
        self.metrics.events.inc(len(events.items))
        return {"events": held}

    async def forget_events(self, request: schemas.Forget) -> Json:
        """Delete a session's events."""
        await self.store.forget(str(request.session))
        return {"events": 0}

    async def about(self) -> Json:
        """Describe the model in use."""
        snapshot = self.live.snapshot
        model = snapshot.model
        return {
            "model": model.info.model,
            "model_version": snapshot.version,
            "trained_at": model.info.trained_at,
            "items": len(model.catalogue),
            "available": snapshot.available_count,
            "has_vectors": await asyncio.to_thread(lambda: model.item_directions is not None),
            "exclude_seen": model.info.exclude_seen,
            "refused": self.live.refused,
        }

    async def report(self) -> Response:
        """Give the metrics, for Prometheus."""
        return Response(self.metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def health(self) -> Json:
        """Show that the process is alive."""
        return {"status": "alive"}

    async def ready(self) -> Json:
        """Show that a request passes through the queue and is answered."""
        # Overload is no reason to leave a load balancer: the other replicas would only get more of it.
        await self.quick.run(schemas.Recommend.model_validate({"k": 1}), may_shed=False)
        return {"status": "ready"}

    async def _fill_in_sessions(self, requests: list[schemas.Recommend]) -> None:
        for request in requests:
            _check_times(request)
        if asking := [request for request in requests if request.items is None and request.session is not None]:
            histories = await self.store.read([str(request.session) for request in asking])
            for request, history in zip(asking, histories, strict=True):
                times = [time for _, time in history if time is not None]
                request.items = [item for item, _ in history] or None
                request.times = times if len(times) == len(history) else None


def _check_times(request: schemas.Recommend | schemas.Events) -> None:
    if request.times is not None and len(request.times) != len(request.items or ()):
        message = (
            f"times: There are {len(request.items or ())} items and {len(request.times)} times. Give each its own."
        )
        raise Refusal(422, message, "times")
