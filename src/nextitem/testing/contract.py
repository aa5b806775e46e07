"""What every model promises."""

import json
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
import pytest

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.query import Query
from nextitem.recommender import Recommender, load
from nextitem.testing.logs import RING, ids, quick, ring_items, ring_walks, table
from nextitem.training.updating import update

LONG = [f"i{item % RING}" for item in range(3, 33)]
HISTORIES = [["i1"], ["i1", "i2"], ["i1", "i2", "i3"], ["i7", "i7", "i7"], LONG, ["i30", "i2", "i30", "i9"]]


class ModelContract:
    """Subclass it as `Test…` in a file that pytest collects, and set `name`."""

    name: ClassVar[str]
    settings: ClassVar[dict[str, Any]] = {}  # on top of small sizes that train in about a second
    reads_order: ClassVar[bool] = True  # false for a model that cannot tell what follows an item from what precedes it

    @classmethod
    def train(cls, log: Any = None, **options: Any) -> Recommender:
        return quick(cls.name, log, **cls.settings | options)

    @classmethod
    def trained(cls) -> Recommender:
        if cls not in _TRAINED:
            _TRAINED[cls] = cls.train()
        return _TRAINED[cls]

    @pytest.fixture
    def model(self) -> Recommender:
        assert self.trained().info.model == self.name
        return self.trained()

    def test_learns_a_planted_pattern(self, model: Recommender) -> None:
        if not self.reads_order:
            pytest.skip("it does not read order")
        assert _planted_hit_rate(model) > 0.7

    def test_a_row_does_not_depend_on_the_others(self, model: Recommender) -> None:
        together = model.scorer.score(_batch_of(model, HISTORIES))
        assert together.dtype == np.float32 and together.shape == (len(HISTORIES), RING) and np.isfinite(together).all()
        alone = np.concatenate([model.scorer.score(_batch_of(model, [history])) for history in HISTORIES])
        np.testing.assert_allclose(together, alone, rtol=1e-4, atol=1e-4)

    def test_a_score_does_not_depend_on_the_candidates(self, model: Recommender) -> None:
        batch, candidates = _batch_of(model, HISTORIES), np.array([17, 0, 39])
        np.testing.assert_allclose(model.scorer.score(batch, candidates), model.scorer.score(batch)[:, candidates])

    def test_every_interface_gives_the_same_lists(self, model: Recommender) -> None:
        histories = [*HISTORIES, ["NEW"], []]
        singly = [ids(model.recommend(history, 5)) for history in histories]
        assert (
            model.recommend_many(histories, 5).group_by("query").agg("item").sort("query")["item"].to_list() == singly
        )
        assert [ids(answer) for answer in model.answer([Query(history, 5) for history in histories])] == singly

    def test_a_shorter_list_is_a_prefix_and_has_no_filler(self, model: Recommender) -> None:
        excluded = [f"i{item}" for item in range(3, RING)]
        lists = [ids(model.recommend(["i9"], k, exclude=excluded)) for k in (1, 2, 10)]
        assert sorted(lists[2]) == ["i0", "i1", "i2"] and lists[:2] == [lists[2][:1], lists[2][:2]]
        assert model.recommend(["i9"], exclude=[*excluded, "i0", "i1", "i2"]) == []

    def test_an_allow_list_keeps_the_full_order(self, model: Recommender) -> None:
        allowed = ["i39", "i0", "i23", "i23"]
        everything = ids(model.recommend(["i5"], 1000))
        assert ids(model.recommend(["i5"], allow=allowed)) == [item for item in everything if item in allowed]
        assert model.recommend(["i5"], allow=[]) == []

    def test_unknown_ids_are_skipped_and_named(self, model: Recommender) -> None:
        results = model.recommend(["i1", "NEW", "i2"])
        assert (results, results.unknown, results.fallback) == (model.recommend(["i1", "i2"]), ["NEW"], False)
        for history in (["NEW"], []):
            results = model.recommend(history, allow=["i4", "i5"], exclude=["i5"])
            assert (ids(results), results.unknown, results.fallback) == (["i4"], history, True)

    def test_the_whole_history_is_filtered_however_long(self, model: Recommender) -> None:
        assert sorted(ids(model.recommend(LONG, RING, exclude_seen=True))) == sorted(
            set(ring_items()["item"]) - set(LONG)
        )
        assert set(ring_items()["item"]) - set(ids(model.recommend(LONG, RING, exclude_seen="last"))) == {LONG[-1]}

    def test_a_saved_model_gives_the_same_lists(self, model: Recommender, tmp_path: Path) -> None:
        model.save(tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert loaded.info.settings == json.loads(json.dumps(model.info.settings))
        for _ in range(2):
            assert loaded.recommend_many(HISTORIES, 10).equals(model.recommend_many(HISTORIES, 10))

    def test_removing_the_named_item_lowers_the_score_most(self, model: Recommender) -> None:
        history = ["i20", "i4", "i5"]
        for result in model.recommend(history, 3, explain=True, exclude_seen=False):
            without = {
                item: model.recommend([own for own in history if own != item], allow=[result.item], exclude_seen=False)[
                    0
                ]
                for item in history
            }
            drops = {item: result.score - other.score for item, other in without.items()}
            assert result.reasons is not None
            if not result.reasons.history:
                assert max(drops.values()) < 1e-4
            else:
                named = result.reasons.history[0]
                assert drops[str(named.item)] == pytest.approx(max(drops.values()), abs=1e-4) == named.effect

    def test_ids_are_only_names(self, model: Recommender) -> None:
        odd = ["007", "7", "0", "NA", "[PAD]", "é/1", "9007199254740993"]
        renamed = {f"i{item}": odd[item] if item < len(odd) else f"x{-item}" for item in range(RING)}
        log, items = (frame.with_columns(pl.col("item").replace(renamed)) for frame in (ring_walks(), ring_items()))
        other = self.train(log, items=items.reverse())
        for history in HISTORIES:
            expected = [(renamed[str(result.item)], result.score) for result in model.recommend(history, RING)]
            assert [
                (result.item, result.score) for result in other.recommend([renamed[item] for item in history], RING)
            ] == expected

    @pytest.mark.parametrize("by", ["session", "user"])
    def test_trains_on_awkward_little_logs(self, by: str) -> None:
        everything = " ".join(f"i{item % 3}" for item in range(50))
        for histories in (["i0 i1"], ["i0 i1", "i0 i0 i0", everything, "i2"]):
            model = self.train(table(*histories, by=by), items=ring_items(), holdout=0.2)
            results = model.recommend(["i0"], 2, exclude_seen=False, user=0)
            assert len(results) == 2 and np.isfinite([result.score for result in results]).all()

    def test_an_update_keeps_old_items_and_learns_one_whose_id_sorts_first(self, model: Recommender) -> None:
        before = model.recommend_many(HISTORIES)
        later = pl.concat([table(*["i4 i5 0new"] * 30), ring_walks(30, seed=1).with_columns(pl.col("session") + 30)])
        items = pl.concat([ring_items(), ring_items()[6].with_columns(item=pl.lit("0new"))])
        updated = update(model, later.with_columns(pl.col("session") + 1000), items=items, force=True, device="cpu")
        assert updated.catalogue.ids.as_list == [*model.catalogue.ids.as_list, "0new"]
        assert model.recommend_many(HISTORIES).equals(before)
        if self.reads_order:
            assert "0new" in ids(updated.recommend(["i4", "i5"], 5, exclude_seen=True))
            assert _planted_hit_rate(updated) > 0.7


_TRAINED: dict[type, Recommender] = {}


def _batch_of(model: Recommender, histories: list[list[str]]) -> Batch:
    return Batch(Sequences.from_lists(model.catalogue.known(history).tolist() for history in histories))


def _planted_hit_rate(model: Recommender) -> float:
    lists = [ids(model.recommend([f"i{item}", f"i{item + 1}"], 5, exclude_seen=True)) for item in range(RING - 2)]
    return float(np.mean([f"i{item + 2}" in top for item, top in enumerate(lists)]))
