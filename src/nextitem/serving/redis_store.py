"""Sessions in Redis, for several workers or hosts."""

import asyncio
import json
from typing import Any

import redis.asyncio as redis
from redis.asyncio.client import Pipeline
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from nextitem.errors import InputError
from nextitem.progress import note
from nextitem.serving.operations import Refusal
from nextitem.serving.schemas import MOST_SESSION_EVENTS
from nextitem.serving.stores import Event

PREFIX = "nextitem:session:"
_SECONDS_TO_ANSWER = 1.0


class RedisStore:
    def __init__(self, address: str, seconds: int) -> None:
        try:
            # No retries: an append whose reply was lost would be stored twice.
            pool = redis.BlockingConnectionPool.from_url(address, max_connections=32, retry=Retry(NoBackoff(), 0))
        except ValueError:  # its message may quote the password
            raise InputError("--store is no Redis address. Write redis://[:PASSWORD@]HOST:PORT/DB.") from None
        self.client, self.seconds, self.is_up = redis.Redis.from_pool(pool), seconds, True

    async def append(self, session: str, new: list[Event]) -> int:
        key, steps = PREFIX + session, self.client.pipeline()
        steps.rpush(key, *map(json.dumps, new))
        steps.ltrim(key, -MOST_SESSION_EVENTS, -1)
        steps.expire(key, self.seconds)
        return min((await self._run(steps))[0], MOST_SESSION_EVENTS)

    async def read(self, sessions: list[str]) -> list[list[Event]]:
        steps = self.client.pipeline(transaction=False)
        for session in sessions:
            steps.lrange(PREFIX + session, 0, -1)
        return [[json.loads(event) for event in events] for events in await self._run(steps)]

    async def forget(self, session: str) -> None:
        steps = self.client.pipeline(transaction=False)
        steps.delete(PREFIX + session)
        await self._run(steps)

    async def close(self) -> None:
        await self.client.aclose()

    async def _run(self, steps: Pipeline) -> list[Any]:
        try:
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                replies = await steps.execute()
        except (redis.RedisError, OSError) as error:
            if self.is_up:
                note(f"Redis is not answering: {str(error) or 'it timed out'}")
            self.is_up = False
            raise Refusal(503, "The session store is not answering. Try again, or send items.", "session") from None
        if not self.is_up:
            note("Redis is answering again.")
        self.is_up = True
        return replies
