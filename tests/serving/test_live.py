import gc
import weakref
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from nextitem import storage
from nextitem.errors import InputError
from nextitem.serving.availability import read_available
from nextitem.testing.logs import ids, quick, table
from tests.serving.servers import client_of, listed, look, metric, saved, trained, with_odd_ids


def version(client):
    return client.post("/recommend", json={}).json()["model_version"]


def test_a_replaced_model_is_picked_up_and_the_old_one_is_freed(tmp_path):
    client = client_of(saved(trained(), tmp_path))
    first, old = version(client), weakref.ref(client.app.state.service.live.snapshot.model.scorer)
    saved(with_odd_ids(), tmp_path)
    gc.disable()  # the server freezes the first model out of the collector's reach
    try:
        look(client)
        assert old() is None
    finally:
        gc.enable()
    assert version(client) != first and listed(client, items=["007"], k=1) == ["7"]


def without_a_part(path):
    storage.write(path, "model", {name: array for name, array in trained().arrays().items() if "ranker/b" not in name})


DAMAGES = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "a wrong byte": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\x07"),
    "empty": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
    "a part missing": without_a_part,
    "a fallback of no numbers": lambda path: replace(trained(), popularity=np.full(40, np.nan, np.float32)).save(path),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_model_is_refused_and_the_old_one_serves(tmp_path, damage):
    path = saved(trained(), tmp_path)
    client = client_of(path)
    first = version(client)
    DAMAGES[damage](path)
    look(client)
    assert version(client) == first and listed(client, items=["i3"]) == ids(trained().recommend(["i3"]))
    assert "model" in client.get("/model").json()["refused"] and metric(client, 'file_refused{file="model"}') == 1
    saved(trained("markov"), tmp_path)
    look(client)
    assert version(client) != first and client.get("/model").json()["refused"] == {}


def test_unavailable_items_are_on_no_list_through_reloads_of_both_files(tmp_path):
    stock = tmp_path / "stock.txt"
    stock.write_text("i1\ni5\ni6\nlater\n")
    client = client_of(saved(trained(), tmp_path), available=stock)

    def offered():
        lists = [listed(client, items=items, allow=["i1", "i4", "i5", "i6", "later"]) for items in (["i3"], [])]
        lists += [listed(client, "/similar", item="i3"), listed(client, items=["i3"], explain=True)]
        lists.append([found["item"] for found in client.post("/search", json={}).json()["items"]])
        batch = client.post("/recommend/batch", json={"queries": [{"items": ["i3"]}]}).json()["answers"][0]
        [only] = {frozenset(items) for items in [*lists, [result["item"] for result in batch["recommendations"]]]}
        return only

    assert offered() == {"i1", "i5", "i6"}
    stock.write_text("i4\ni5\nlater\n")
    look(client)
    assert offered() == {"i4", "i5"}
    stock.write_text("")
    look(client)
    assert offered() == {"i4", "i5"} and "availability" in client.get("/model").json()["refused"]
    saved(quick("markov", table("later i6 i5 i4 i3", "i3 i4"), holdout=0), tmp_path)
    look(client)
    assert offered() == {"i4", "i5", "later"}


CATALOGUE = quick("popular", pl.DataFrame({"session": 0, "item": ["007", "7", "red shoe", "é,1", "hat"]}), holdout=0)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"hat\nred shoe\n", ["hat", "red shoe"]),
        (b"007", ["007"]),
        ("\ufeffé,1\r\n\r\n 007 \r\n".encode(), ["007", "é,1"]),
        ("sku\n007\nhat\n".encode("utf-16"), ["007", "hat"]),
        (b'Item ID\n"red shoe"\n7\n', ["7", "red shoe"]),
        ('sku;stock;name\n007;0;a\n7;1,5;b\n"é,1";3;c\nhat;;d\nred shoe;-2;e\n'.encode("cp1252"), ["7", "é,1"]),
        (b"id\tavailability\n7\tin stock\nhat\tout_of_stock\n", ["7"]),
        (b"sku,in_stock,discontinued\n7,TRUE,no\nhat,yes,yes\n007,no,\n007,yes,\n", ["007", "7"]),
        (b'{"sku": "7", "available": true}\n{"sku": "hat", "available": false}\n', ["7"]),
        (b'["7", "hat"]', ["7", "hat"]),
        (b"sku,stock\n7,0\n", []),
    ],
)
def test_lists_as_people_save_them(tmp_path, content, expected):
    (tmp_path / "stock").write_bytes(content)
    assert sorted(read_available(tmp_path / "stock", CATALOGUE.catalogue)) == expected


@pytest.mark.parametrize("write", ["write_parquet", "write_excel"])
def test_typed_tables(tmp_path, write):
    getattr(pl.DataFrame({"sku": [7, 8], "stock": [2.0, None]}), write)(tmp_path / "stock.xlsx")
    assert list(map(str, read_available(tmp_path / "stock.xlsx", CATALOGUE.catalogue))) == ["7"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\n", "none of the model's items"),
        ("sku,stock\n7,1\nhat,lots\n", "row 3: 'stock' is 'lots'"),
        ("", "empty"),
    ],
)
def test_a_list_that_cannot_be_meant_is_refused(tmp_path, content, message):
    (tmp_path / "stock.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_available(tmp_path / "stock.csv", CATALOGUE.catalogue)
