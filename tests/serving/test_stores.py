import asyncio
import signal

import pytest
import redis

from nextitem.errors import InputError
from nextitem.serving import redis_store
from nextitem.serving.schemas import MOST_SESSION_EVENTS
from nextitem.serving.stores import MemoryStore, open_store
from tests.serving.servers import client_of, listed, metric, running, saved, trained


def add(client, session, *items):
    return client.post("/events", json={"session": session, "items": items})


@pytest.mark.parametrize("kind", ["memory", "redis"])
def test_a_session_is_its_newest_events(shop, request, kind):
    store = request.getfixturevalue("redis_server").address if kind == "redis" else kind
    with client_of(shop, store=store) as client:
        odd = "a b\r\nFLUSHALL*é"
        assert [add(client, odd, "i1", "NEW", 7).json(), add(client, odd, "i2").json()] == [
            {"events": n} for n in (3, 4)
        ]
        by_items = client.post("/recommend", json={"items": ["i1", "NEW", 7, "i2"]}).json()
        assert client.post("/recommend", json={"session": odd}).json() == by_items
        assert listed(client, session=odd, items=["i9"]) == listed(client, items=["i9"])
        answers = client.post("/recommend/batch", json={"queries": [{"session": "other"}, {"session": odd}]}).json()
        assert answers["answers"][0]["fallback"] and answers["answers"][1] == by_items

        assert add(client, odd, *["i5"] * MOST_SESSION_EVENTS).json() == {"events": MOST_SESSION_EVENTS}
        assert client.post("/recommend", json={"session": odd}).json()["unknown"] == []
        client.post("/events/forget", json={"session": odd})
        assert client.post("/recommend", json={"session": odd}).json()["fallback"]


def test_memory_is_bounded_and_sessions_expire():
    now = [0]
    store = MemoryStore(60, most_bytes=10_000, clock=lambda: now[0])

    async def use():
        for session in range(100):
            await store.append(str(session), [("x" * 100, None)])
        assert len(store.sessions) < 20 and await store.read(["0", "99"]) == [[], [["x" * 100, None]]]
        now[0] = 50
        await store.append("99", [(1, 2.5)])
        now[0] = 70
        assert await store.read(["98", "99"]) == [[], [["x" * 100, None], [1, 2.5]]]

    asyncio.run(use())


def test_redis_goes_down_and_comes_back(shop, redis_server):
    with client_of(shop, store=redis_server.address, session_minutes=5) as client:
        add(client, "s", "i1")
        with redis.Redis(port=redis_server.port) as direct:
            assert 0 < direct.ttl(redis_store.PREFIX + "s") <= 300
        redis_server.stop()
        for response in (add(client, "s", "i2"), client.post("/recommend", json={"session": "s"})):
            assert (response.status_code, response.json()["field"]) == (503, "session")
        assert listed(client, items=["i1"]) and client.get("/ready").status_code == 200
        redis_server.start()
        assert add(client, "s", "i7").json() == {"events": 1}
        assert listed(client, session="s") == listed(client, items=["i7"])

        redis_server.stop()  # and back before any request has found its connection dead
        redis_server.start()
        assert add(client, "s", "i8").json() == {"events": 1}


def test_a_redis_that_hangs_is_given_up_on_and_its_late_reply_reaches_no_one(shop, redis_server):
    with client_of(shop, store=redis_server.address) as client:
        add(client, "first", "i1"), add(client, "second", "i20")
        redis_server.process.send_signal(signal.SIGSTOP)
        assert client.post("/recommend", json={"session": "first"}).status_code == 503
        redis_server.process.send_signal(signal.SIGCONT)
        assert listed(client, session="second") == listed(client, items=["i20"])


def test_workers_share_sessions_and_counts(tmp_path, redis_server):
    with running(saved(trained("markov"), tmp_path), "--workers", "2", "--store", redis_server.address) as client:
        client.headers["Connection"] = "close"
        assert [add(client, "s", f"i{item}").json()["events"] for item in range(20)] == list(range(1, 21))
        assert listed(client, session="s", k=1, exclude_seen=True) == ["i20"]
        assert metric(client, "events_total") == 20


def test_no_store_and_bad_addresses(shop):
    assert add(client_of(shop, store="none"), "s", "i1").json()["field"] == "session"
    for address in ("mysql://host", "redis://:secret@host:port"):
        with pytest.raises(InputError, match="--store") as error:
            open_store(address, 60)
        assert "secret" not in str(error.value)
