import functools
import hashlib
import json
import pickle
import re
import threading
import zipfile
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nextitem import read
from nextitem.cli import main
from nextitem.data.datasets import fetching, registry
from tests.data.reading.views import histories

TRAIN, TEST = [[1, 2, 3], [2, 1]], ([[3, 1], [3], [3]], [2, 1, 1])
CHECKSUM = hashlib.sha256(b"test 3 1\ntest 3 1 2\ntrain 1 2 3\ntrain 2 1").hexdigest()


@pytest.fixture
def source(tmp_path):
    """A folder that stands in for the publishers."""
    (tmp_path / "source" / "tmall").mkdir(parents=True)
    (tmp_path / "source/tmall/all_train_seq.txt").write_bytes(pickle.dumps(TRAIN, 0))
    (tmp_path / "source/tmall/test.txt").write_bytes(pickle.dumps(TEST))
    return tmp_path / "source"


@pytest.fixture
def run(source, tmp_path, capsys, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=source))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("NEXTITEM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["datasets", "--mirror", f"http://127.0.0.1:{server.server_port}", *arguments])
        assert stop.value.code == status
        return capsys.readouterr()

    yield run
    server.shutdown()
    server.server_close()


@pytest.fixture
def pin(monkeypatch):
    return lambda name, checksum: monkeypatch.setattr(
        registry, "DATASETS", [replace(registry.find_dataset(name), checksum=checksum)]
    )


def test_every_set_is_listed_with_credit_terms_and_a_checksum(run):
    listed, table = json.loads(run("--json").out)["datasets"], run().out
    assert len(listed) == 10
    for dataset in listed:
        assert dataset["credit"] in table and dataset["terms"] in table
        assert re.fullmatch("[0-9a-f]{64}", dataset["checksum"])


def test_pickled_lists_become_the_standard_split_and_are_fetched_once(run, pin, source):
    pin("tmall", CHECKSUM)
    path = run("tmall").out.strip()
    log = read(path)
    assert (histories(log), log.is_test.sum()) == (["1 2 3", "2 1", "3 1 2", "3 1"], 5)
    (source / "tmall/test.txt").unlink()
    assert json.loads(run("tmall", "--json").out)["events"] == path


def test_a_folder_serves_as_a_mirror(run, pin, source):
    pin("tmall", CHECKSUM)
    assert len(read(run("tmall", "--mirror", str(source)).out.strip())) == 10


def test_an_archive_gives_events_without_rare_items_and_an_item_table(run, pin, source):
    (source / "ml-1m").mkdir()
    with zipfile.ZipFile(archive := source / "ml-1m/ml-1m.zip", "w") as file:
        ratings = [f"{user}::1::5::97830076{user}\n" for user in range(5)] + ["0::2::5::978300769\n"]
        file.writestr("ml-1m/ratings.dat", "".join(ratings))
        file.writestr("ml-1m/movies.dat", "1::A Film (1995)::Drama|War\n2::Another (1996)::Drama\n")
        file.writestr("ml-1m/users.dat", "0::F::1::10::48067\n")
    pin("ml-1m", hashlib.sha256(archive.read_bytes()).hexdigest())
    result = json.loads(run("ml-1m", "--json").out)
    assert histories(read(result["events"])) == ["1"] * 5 and Path(result["items"]).exists()


def test_a_wrong_checksum_keeps_nothing(run, tmp_path):
    assert "nothing was kept" in run("tmall", status=2).err
    assert not list((tmp_path / "cache/tmall").iterdir())


def test_a_pickle_that_names_a_global_is_not_run(run, source, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (source / "tmall/test.txt").write_bytes(pickle.dumps(Touch()))
    assert "not a plain list" in run("tmall", status=2).err
    assert not (tmp_path / "touched").exists()


def test_failed_downloads_say_why(run, monkeypatch):
    assert "404" in run("diginetica", status=2).err
    assert "Did you mean 'tmall'" in run("tmal", status=2).err
    monkeypatch.setattr(fetching, "MAX_DOWNLOAD", 10)
    assert "not the expected file" in run("tmall", status=2).err
