"""What every registered model promises."""

import json
import os
import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.models import MODELS
from nextitem.recommender import Query
from tests.logs import RING, ids, quick, ring_items, ring_walks, table

LONG = [f"i{item % RING}" for item in range(3, 33)]
HISTORIES = [["i1"], ["i1", "i2"], ["i1", "i2", "i3"], ["i7", "i7", "i7"], LONG, ["i30", "i2", "i30", "i9"]]
# These cannot tell what follows an item from what precedes it, or ignore the history.
BLIND = {"popular", "repeat", "random", "kfn"}

trained = cache(quick)


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture
def model(name):
    assert trained(name).info.model == name
    return trained(name)


def batch_of(model, histories):
    return Batch(Sequences.from_lists(model.catalogue.known(history) for history in histories))


def planted_hit_rate(model):
    lists = [ids(model.recommend([f"i{item}", f"i{item + 1}"], 5, exclude_seen=True)) for item in range(RING - 2)]
    return np.mean([f"i{item + 2}" in top for item, top in enumerate(lists)])


def test_learns_a_planted_pattern(name, model):
    if name in BLIND:
        pytest.skip("it does not read order")
    assert planted_hit_rate(model) > 0.7


def test_a_row_does_not_depend_on_the_others(model):
    together = model.scorer.score(batch_of(model, HISTORIES))
    assert together.dtype == np.float32 and together.shape == (len(HISTORIES), RING) and np.isfinite(together).all()
    alone = np.concatenate([model.scorer.score(batch_of(model, [history])) for history in HISTORIES])
    np.testing.assert_allclose(together, alone, rtol=1e-4, atol=1e-4)


def test_a_score_does_not_depend_on_the_candidates(model):
    batch, candidates = batch_of(model, HISTORIES), np.array([17, 0, 39])
    np.testing.assert_allclose(model.scorer.score(batch, candidates), model.scorer.score(batch)[:, candidates])


def test_every_interface_gives_the_same_lists(model):
    histories = [*HISTORIES, ["NEW"], []]
    singly = [ids(model.recommend(history, 5)) for history in histories]
    assert model.recommend_many(histories, 5).group_by("query").agg("item").sort("query")["item"].to_list() == singly
    assert [ids(answer) for answer in model.answer([Query(history, 5) for history in histories])] == singly


def test_a_shorter_list_is_a_prefix_and_has_no_filler(model):
    excluded = [f"i{item}" for item in range(3, RING)]
    lists = [ids(model.recommend(["i9"], k, exclude=excluded)) for k in (1, 2, 10)]
    assert sorted(lists[2]) == ["i0", "i1", "i2"] and lists[:2] == [lists[2][:1], lists[2][:2]]
    assert model.recommend(["i9"], exclude=[*excluded, "i0", "i1", "i2"]) == []


def test_an_allow_list_keeps_the_full_order(model):
    allowed = ["i39", "i0", "i23", "i23"]
    everything = ids(model.recommend(["i5"], 1000))
    assert ids(model.recommend(["i5"], allow=allowed)) == [item for item in everything if item in allowed]
    assert model.recommend(["i5"], allow=[]) == []


def test_unknown_ids_are_skipped_and_named(model):
    results = model.recommend(["i1", "NEW", "i2"])
    assert (results, results.unknown, results.fallback) == (model.recommend(["i1", "i2"]), ["NEW"], False)
    for history in (["NEW"], []):
        results = model.recommend(history, allow=["i4", "i5"], exclude=["i5"])
        assert (ids(results), results.unknown, results.fallback) == (["i4"], history, True)


def test_the_whole_history_is_filtered_however_long(model):
    assert sorted(ids(model.recommend(LONG, RING, exclude_seen=True))) == sorted(set(ring_items()["item"]) - set(LONG))
    assert set(ring_items()["item"]) - set(ids(model.recommend(LONG, RING, exclude_seen="last"))) == {LONG[-1]}


def test_a_saved_model_gives_the_same_lists(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = nextitem.load(tmp_path / "model")
    assert loaded.info.settings == json.loads(json.dumps(model.info.settings))
    for _ in range(2):
        assert loaded.recommend_many(HISTORIES, 10).equals(model.recommend_many(HISTORIES, 10))


def test_removing_the_named_item_lowers_the_score_most(model):
    history = ["i20", "i4", "i5"]
    for result in model.recommend(history, 3, explain=True, exclude_seen=False):
        without = {
            item: model.recommend([own for own in history if own != item], allow=[result.item], exclude_seen=False)[0]
            for item in history
        }
        drops = {item: result.score - other.score for item, other in without.items()}
        if not result.reasons.history:
            assert max(drops.values()) < 1e-4
        else:
            named = result.reasons.history[0]
            assert drops[named.item] == pytest.approx(max(drops.values()), abs=1e-4) == named.effect


def test_ids_are_only_names(name, model):
    odd = ["007", "7", "0", "NA", "[PAD]", "é/1", "9007199254740993"]
    renamed = {f"i{item}": odd[item] if item < len(odd) else f"x{-item}" for item in range(RING)}
    log, items = (frame.with_columns(pl.col("item").replace(renamed)) for frame in (ring_walks(), ring_items()))
    other = quick(name, log, items=items.reverse())
    for history in HISTORIES:
        expected = [(renamed[result.item], result.score) for result in model.recommend(history, RING)]
        assert [(result.item, result.score) for result in other.recommend(map(renamed.get, history), RING)] == expected


@pytest.mark.parametrize("by", ["session", "user"])
def test_trains_on_awkward_little_logs(name, by):
    everything = " ".join(f"i{item % 3}" for item in range(50))
    for histories in (["i0 i1"], ["i0 i1", "i0 i0 i0", everything, "i2"]):
        model = quick(name, table(*histories, by=by), items=ring_items(), holdout=0.2)
        results = model.recommend(["i0"], 2, exclude_seen=False, user=0)
        assert len(results) == 2 and np.isfinite([result.score for result in results]).all()


def test_an_update_keeps_old_items_and_learns_one_whose_id_sorts_first(name, model):
    before = model.recommend_many(HISTORIES)
    later = pl.concat([table(*["i4 i5 0new"] * 30), ring_walks(30, seed=1).with_columns(pl.col("session") + 30)])
    items = pl.concat([ring_items(), ring_items()[6].with_columns(item=pl.lit("0new"))])
    updated = nextitem.update(
        model, later.with_columns(pl.col("session") + 1000), items=items, force=True, device="cpu"
    )
    assert updated.catalogue.ids.as_list == [*model.catalogue.ids.as_list, "0new"]
    assert model.recommend_many(HISTORIES).equals(before)
    if name not in BLIND:
        assert "0new" in ids(updated.recommend(["i4", "i5"], 5, exclude_seen=True))
        assert planted_hit_rate(updated) > 0.7


def test_another_process_trains_the_same_models_and_loads_them(tmp_path):
    for name in MODELS:
        trained(name).save(tmp_path / name)
    script = f"""
import sys, nextitem
from nextitem.storage import checksum
from tests.logs import quick
for name in {list(MODELS)}:
    saved, own = nextitem.load(sys.argv[1] + "/" + name), quick(name)
    assert checksum(saved.scorer.state()) == checksum(own.scorer.state()), name
    assert saved.recommend_many({HISTORIES}).equals(own.recommend_many({HISTORIES})), name
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
