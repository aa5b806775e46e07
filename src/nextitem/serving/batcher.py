"""Requests that wait while a batch is being scored form the next batch, and share its matrix product."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

from nextitem.serving.operations import Refusal

Job = TypeVar("Job")
Result = TypeVar("Result")
_TURNS_TO_READ_A_REQUEST = 3


class _Waiting(NamedTuple, Generic[Job, Result]):
    job: Job
    future: "asyncio.Future[Result]"
    since: float


class Batcher(Generic[Job, Result]):
    """One thread and its queue. A request never waits for company: alone, it is a batch of one."""

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Result]], at_once: int, most_waiting: int, patience: float
    ) -> None:
        self.work, self.at_once, self.most_waiting, self.patience = work, at_once, most_waiting, patience
        self.waiting: deque[_Waiting[Job, Result]] = deque()
        self.thread = ThreadPoolExecutor(1)
        self.draining: asyncio.Task[None] | None = None

    async def run(self, job: Job, may_shed: bool = True) -> Result:
        now = time.monotonic()
        is_late = bool(self.waiting) and now - self.waiting[0].since > self.patience
        if may_shed and (is_late or len(self.waiting) >= self.most_waiting):
            raise Refusal(503, "The server is overloaded. Try again in a second, or add workers.")
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.waiting.append(_Waiting(job, future, now))
        if self.draining is None or self.draining.done():
            self.draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self.waiting:
            await self._let_in_arrivals()
            taken = [self.waiting.popleft() for _ in range(min(len(self.waiting), self.at_once))]
            outcomes = await asyncio.wrap_future(self.thread.submit(self._outcomes, [one.job for one in taken]))
            for one, outcome in zip(taken, outcomes, strict=True):
                if one.future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    one.future.set_exception(outcome)
                else:
                    one.future.set_result(outcome)

    async def _let_in_arrivals(self) -> None:
        """Lets the event loop send the last answers and read the requests that have arrived. It sets no timer."""
        before = 0
        while before < len(self.waiting) < self.at_once:
            before = len(self.waiting)
            for _ in range(_TURNS_TO_READ_A_REQUEST):
                await asyncio.sleep(0)

    def _outcomes(self, jobs: list[Job]) -> Sequence[Result | Exception]:
        """A batch that fails is halved until the fault stands alone, so that it fails no neighbour."""
        try:
            return self.work(jobs)
        except Exception as error:
            if len(jobs) == 1:
                return [error]
        return [*self._outcomes(jobs[: len(jobs) // 2]), *self._outcomes(jobs[len(jobs) // 2 :])]
