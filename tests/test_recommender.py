import tracemalloc

import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.testing.logs import ids, table


@pytest.fixture(scope="module")
def model():
    return nextitem.train(table("a b c", "d b c", "c e", by="user"), "markov")


@pytest.mark.parametrize("dtype", [pl.Int32, pl.Int64, pl.UInt64])
def test_integer_ids_come_back_as_integers_and_are_accepted_as_text(dtype, tmp_path):
    large = pl.select(dtype.max()).item()
    log = pl.DataFrame({"session": [1, 1, 1], "item": pl.Series([7, large, 0], dtype=dtype)})
    nextitem.train(log, "markov").save(tmp_path / "model")
    model = nextitem.load(tmp_path / "model")
    for seven in (7, "7", np.int16(7), 7.0):
        assert ids(model.recommend([seven])) == [large, 0]
    assert model.recommend(["007"]).unknown == ["007"]


def test_seen_items_are_left_out_only_where_visitors_never_return(model):
    assert "b" not in ids(model.recommend(["b"]))
    assert "b" in ids(nextitem.train(table("a b a b"), "markov").recommend(["b"]))


def test_a_given_history_replaces_the_stored_one(model):
    assert model.recommend(user=0) == model.recommend(["a", "b", "c"])
    assert model.recommend(["d"], user=0) == model.recommend(["d"])
    assert model.recommend(user="a stranger").fallback


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": "abc"}, "must be a list"),
        ({"items": ["a"], "allow": "b"}, "allow must be a list"),
        ({"items": ["a"], "k": 0}, "k is 0"),
        ({"items": ["a"], "k": 2.5}, "whole number"),
        ({"items": ["a"], "exclude_seen": "no"}, "True, False or 'last'"),
    ],
)
def test_a_bad_request_is_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        model.recommend(**arguments)


def test_recommend_many_takes_a_column_of_lists_or_nothing(model):
    lists = model.recommend_many(pl.Series([["a"], ["c"]]), k=1)
    assert lists.select("query", "rank", "item").rows() == [(0, 1, "b"), (1, 1, "e")]
    assert model.recommend_many([]).schema == lists.schema
    with pytest.raises(InputError, match="2 histories and 1 users"):
        model.recommend_many([["a"], ["b"]], users=[0])


def test_scores_of_many_queries_are_never_held_together():
    items = np.arange(100_000)
    model = nextitem.train(pl.DataFrame({"session": items // 2, "item": items}), "markov", settings={"holdout": 0})
    model.recommend([0])
    tracemalloc.start()
    model.recommend_many([[item] for item in range(4000)], k=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 100_000 * 4 / 8
