import asyncio
import threading

import pytest

from nextitem.serving.batcher import Batcher
from nextitem.serving.operations import Refusal


def test_waiting_jobs_share_a_batch_and_a_bad_one_fails_alone():
    batches = []

    def invert(numbers):
        batches.append(numbers)
        return [1 / number for number in numbers]

    async def ask():
        batcher = Batcher(invert, at_once=4, most_waiting=9, patience=99)
        return await asyncio.gather(*map(batcher.run, [1, 2, 0, 4, 5, 8]), return_exceptions=True)

    outcomes = asyncio.run(ask())
    assert isinstance(outcomes.pop(2), ZeroDivisionError) and outcomes == [1, 0.5, 0.25, 0.2, 0.125]
    assert (batches[0], batches[-1]) == ([1, 2, 0, 4], [5, 8])


@pytest.mark.parametrize("limits", [{"most_waiting": 1, "patience": 99}, {"most_waiting": 99, "patience": -1}])
def test_overload_is_refused_without_waiting_and_then_passes(limits):
    started, release = threading.Event(), threading.Event()

    def stall(jobs):
        started.set()
        release.wait()
        return jobs

    async def ask():
        batcher = Batcher(stall, at_once=1, **limits)
        scoring = asyncio.create_task(batcher.run("scoring"))
        await asyncio.to_thread(started.wait)
        waiting = asyncio.create_task(batcher.run("waiting"))
        probe = asyncio.create_task(batcher.run("probe", may_shed=False))
        await asyncio.sleep(0)
        try:
            with pytest.raises(Refusal) as refusal:
                await batcher.run("shed")
        finally:
            scoring.cancel()
            release.set()
        return refusal.value.response(), [await waiting, await probe, await batcher.run("later")]

    response, answers = asyncio.run(ask())
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert answers == ["waiting", "probe", "later"]
