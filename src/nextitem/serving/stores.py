"""Visitors' recent events, by session. A session expires some time after its last event."""

import json
import time
from collections.abc import Callable
from typing import Protocol

from cachetools import TTLCache

from nextitem.data.ids import Id
from nextitem.errors import InputError
from nextitem.serving.operations import Refusal
from nextitem.serving.schemas import MOST_SESSION_EVENTS

Event = tuple[Id, float | None]  # an item and its time
MOST_BYTES = 128 << 20
_OVERHEAD = 600  # bytes of a session's key and bookkeeping


class Store(Protocol):
    async def append(self, session: str, new: list[Event]) -> int:
        """Returns how many events the session now holds."""

    async def read(self, sessions: list[str]) -> list[list[Event]]: ...

    async def forget(self, session: str) -> None: ...

    async def close(self) -> None: ...


class MemoryStore:
    """When it is full, the session that was used longest ago makes room."""

    def __init__(self, seconds: int, most_bytes: int = MOST_BYTES, clock: Callable[[], float] = time.monotonic) -> None:
        self.sessions = TTLCache[str, str](most_bytes, seconds, clock, lambda text: len(text) + _OVERHEAD)

    async def append(self, session: str, new: list[Event]) -> int:
        events = [*self._events(session), *new][-MOST_SESSION_EVENTS:]
        self.sessions[session] = json.dumps(events)
        return len(events)

    async def read(self, sessions: list[str]) -> list[list[Event]]:
        return [self._events(session) for session in sessions]

    async def forget(self, session: str) -> None:
        self.sessions.pop(session, None)

    async def close(self) -> None:
        self.sessions.clear()

    def _events(self, session: str) -> list[Event]:
        return json.loads(self.sessions.get(session, "[]"))


class NoStore:
    async def _refuse(self, *arguments: object) -> None:
        raise Refusal(422, "session: This server keeps no sessions. Send items, or start it with --store.", "session")

    append = read = forget = _refuse

    async def close(self) -> None:
        """It holds nothing."""


def open_store(address: str, seconds: int) -> Store:
    if address == "memory":
        return MemoryStore(seconds)
    if address == "none":
        return NoStore()  # type: ignore[return-value]
    if not address.startswith(("redis://", "rediss://", "unix://")):
        raise InputError("--store takes memory, none, or an address such as redis://localhost:6379/0.")
    from nextitem.serving.redis_store import RedisStore

    return RedisStore(address, seconds)
