import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextitem.cli import main
from nextitem.serving.config import KEY_VARIABLE
from nextitem.testing.logs import ids
from tests.serving.servers import running, saved, trained, wait_until


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--host", "0.0.0.0"], KEY_VARIABLE),
        (["--host", ""], "--no-auth"),
        (["--workers", "2"], "--store redis://"),
        (["--store", "disk"], "--store takes"),
        (["--available", "nowhere.csv"], "nowhere.csv"),
    ],
)
def test_an_unsafe_or_wrong_start_is_refused(tmp_path, capsys, monkeypatch, options, advice):
    monkeypatch.setenv(KEY_VARIABLE, " ")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with pytest.raises(SystemExit, match="2"):
        main(["serve", str(saved(trained("markov"), tmp_path)), "--port", "0", *options])
    assert advice in capsys.readouterr().err


def test_a_port_in_use_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit, match="2"):
        main(["serve", str(tmp_path / "shop.nextitem"), "--port", str(taken.getsockname()[1])])
    assert "--port" in capsys.readouterr().err


def test_no_request_fails_across_a_reload_and_shutdown_drains(tmp_path):
    models, answers, done = [trained("markov"), trained("popular")], [], threading.Event()
    with running(saved(models[0], tmp_path)) as client:

        def keep_asking(item):
            while not done.is_set():
                answer = client.post("/recommend", json={"items": [item], "k": 3}).raise_for_status().json()
                answers.append((answer["model_version"], item, tuple(r["item"] for r in answer["recommendations"])))

        with ThreadPoolExecutor(4) as pool:
            asking = [pool.submit(keep_asking, f"i{item}") for item in range(4)]
            try:
                wait_until(lambda: answers)
                saved(models[1], tmp_path)
                wait_until(lambda: answers[-1][0] != answers[0][0])
            finally:
                done.set()
        assert [future.exception() for future in asking] == [None] * 4
        for version, item, results in set(answers):
            assert list(results) == ids(models[version != answers[0][0]].recommend([item], 3))

        place = ("127.0.0.1", client.base_url.port)
        with socket.create_connection(place) as unfinished:
            unfinished.sendall(b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n")
            unfinished.sendall(b"Expect: 100-continue\r\n\r\n")
            assert b"100 Continue" in unfinished.recv(100)
            client.process.terminate()
            wait_until(lambda: is_closed(place))
            unfinished.sendall(b"{}")
            assert b"recommendations" in unfinished.makefile("rb").read()


def is_closed(place):
    with socket.socket() as probe:
        return probe.connect_ex(place) != 0
