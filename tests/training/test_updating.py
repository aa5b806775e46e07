import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError, WorseModelError
from nextitem.data import training_data
from nextitem.testing.logs import ids, quick, ring_walks, table
from nextitem.training import networks, updating

HOUR = 3600


def timed(*rows, by="session"):
    return pl.DataFrame(rows, [by, "item", "time"], orient="row")


def stored(model):
    names = np.array(model.catalogue.ids.as_list)
    return [" ".join(names[model.recent[number]]) for number in range(len(model.recent))]


def markov(log, **options):
    return nextitem.train(nextitem.read(log, **options), "markov")


def scores(model, item):
    return {result.item: result.score for result in model.recommend([item], 99, exclude_seen=False)}


@pytest.mark.parametrize("name", ["markov", "itemknn", "sessionknn", "popular"])
def test_overlapping_exports_give_the_counts_of_one_log(name):
    log = ring_walks(90).with_row_index("time")
    model = nextitem.train(log[:200], name)
    for start in (150, 300, 0):
        model = nextitem.update(model, log[start : start + 250], force=True)
    whole = nextitem.train(log, name)
    assert stored(model) == stored(whole)
    for item in ("i0", "i17"):
        assert scores(model, item) == pytest.approx(scores(whole, item))


def test_counts_outlive_the_buffer(monkeypatch):
    for module in (training_data, updating):
        monkeypatch.setattr(module, "MOST_RECENT_EVENTS", 60)
    log = ring_walks(90).with_row_index("time")
    model = nextitem.update(markov(log[:300]), log, force=True)
    assert len(model.recent.items) == 60 and scores(model, "i3") == pytest.approx(scores(markov(log), "i3"))


def test_events_that_are_all_known_change_nothing():
    model = markov(log := timed((1, "a", 1), (1, "b", 2)))
    assert nextitem.update(model, log) is model


def test_a_session_id_that_returns_days_later_is_another_visit():
    model = markov(timed((1, "a", 0), (1, "b", 5)))
    assert stored(nextitem.update(model, timed((1, "c", HOUR)))) == ["a b c"]
    assert stored(nextitem.update(model, timed((1, "c", 72 * HOUR)))) == ["a b", "c"]


def test_visits_cut_by_a_gap_are_joined_by_the_same_gap():
    model = markov(timed(("u", "a", 0), ("u", "b", 5), ("v", "a", 9), by="user"), gap="30m")
    later = timed(("u", "b", 5), ("u", "c", 60), ("u", "d", HOUR), ("v", "e", HOUR + 1), by="user")
    assert stored(nextitem.update(model, later)) == ["a b c", "a", "d", "e"]


@pytest.mark.parametrize(
    ("later", "expected"), [("b c d", "a b c d"), ("a b c d", "a b c d"), ("a b", "a b c"), ("d a", "a b c d a")]
)
def test_without_times_the_overlap_is_found_by_the_items(later, expected):
    assert stored(nextitem.update(markov(table("a b c", by="user")), table(later, by="user"))) == [expected]


def test_other_columns_are_refused():
    with pytest.raises(InputError, match="same session, user and time"):
        nextitem.update(markov(timed((1, "a", 0), (1, "b", 5))), nextitem.read(table("a b")))


def test_a_clearly_worse_model_is_refused(monkeypatch):
    model, later = quick("sasrec"), ring_walks(150, seed=1).with_columns(pl.col("session") + 1000)
    monkeypatch.setattr(networks, "_UPDATE_RATE", 300.0)
    with pytest.raises(WorseModelError, match="old model stands"):
        nextitem.update(model, later)
    assert nextitem.update(model, later, force=True).info.held_out["quality"].keys() == {"updated", "previous"}


def test_forgetting_removes_a_users_id_events_and_vector_and_nobody_elses(tmp_path):
    log = ring_walks(by="user").with_columns(user=pl.format("person{}x", "user"))
    model = quick("dconvsa", log)
    nextitem.forget(model, ["person7x"]).save(tmp_path / "model")
    after = nextitem.load(tmp_path / "model")
    assert b"person7x" not in (tmp_path / "model").read_bytes()
    assert len(after.recent) == len(after.scorer.state()["users.weight"]) == 399
    assert after.recommend(user="person7x").fallback
    assert after.recommend(["i1"], user="person7x") == model.recommend(["i1"])
    assert after.recommend(user="person9x") == model.recommend(user="person9x")


def test_without_users_a_session_is_forgotten():
    model = nextitem.forget(nextitem.train(table("a secret", "a b"), "sessionknn"), 0)
    assert stored(model) == ["a b"] and ids(model.recommend(["a"], 1)) == ["b"]
