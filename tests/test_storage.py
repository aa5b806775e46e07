import numpy as np
import pytest

import nextitem
from nextitem import InputError, storage
from nextitem.testing.logs import table


@pytest.fixture
def path(tmp_path):
    nextitem.train(table("a b c", "a b"), "markov").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: data[:5], lambda data: b"", lambda data: data[:-1] + bytes([data[-1] ^ 1])],
)
def test_a_damaged_file_is_refused(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        nextitem.load(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "FORMAT", storage.FORMAT + 1)
        storage.write(path, "model", {"unheard of": np.zeros(1)})
    with pytest.raises(InputError, match="Upgrade nextitem"):
        nextitem.load(path)


def test_a_failed_write_leaves_the_old_file_and_no_draft(path):
    before = path.read_bytes()
    with pytest.raises(OSError), storage.replacing(path) as draft:
        draft.write_bytes(b"half")
        raise OSError("disk full")
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_replacing_keeps_the_permissions(path):
    path.chmod(0o600)
    nextitem.load(path).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
