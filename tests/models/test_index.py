import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import nextitem
from nextitem.data.batch import Batch
from nextitem.data.shop import simulate_shop
from nextitem.models import index, network_scorer
from nextitem.models.scorer import Scorer
from nextitem.query import Query
from nextitem.testing.logs import ids

EVENTS, PRODUCTS = simulate_shop(3000, 2500)
KINDS = {
    "auto": ("auto", {"ranker_epochs": 1}),
    "repeats": ("sasrec", {"holdout": 0}),
    "no repeats": (
        "sasrec",
        {"holdout": 0, "repeat_head": False, "skip_seen": True, "cosine": 0, "dim": 15, "heads": 1},
    ),
}


@cache
def indexed(kind):
    name, settings = KINDS[kind]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network_scorer, "FEWEST_INDEXED", 1000)
        patch.setattr("nextitem.training.auto._TOLERATED_LOSS", 9)
        patch.setattr(index, "_FEWEST_PROPOSALS", 1500)  # so that nothing is missed
        settings = {"dim": 16, "epochs": 2, "batch_size": 512} | settings
        return nextitem.train(EVENTS, name, items=PRODUCTS, settings=settings, device="cpu")


class Whole(Scorer):
    """The same scores, always of the whole catalogue."""

    def __init__(self, scorer):
        self.inner = scorer

    def score_catalogue(self, batch):
        return self.inner.score_catalogue(batch)

    def item_vectors(self):
        return self.inner.item_vectors()

    def state(self):
        return {}


def histories_of(model, count=8):
    recent, names = model.recent, np.array(model.catalogue.ids.as_list)
    return [names[recent[number]].tolist() for number in range(count)] + [names[:700].tolist()]


@pytest.mark.parametrize("kind", KINDS)
def test_lists_and_filters_are_those_of_the_whole_catalogue(kind):
    model, random = indexed(kind), np.random.default_rng(0)
    whole, names = replace(model, scorer=Whole(model.scorer)), model.catalogue.ids.as_list
    assert model.scorer.leaders(Batch(model.recent.take(np.arange(3)))).items.shape[1] < len(names) / 4
    for history in histories_of(model):
        top = ids(whole.recommend(history, 400))
        filters = [{"exclude": top}, {"allow": []}, {"k": 3000}, {"exclude_seen": True}, {"diversity": 0.5}, {}]
        filters += [{"allow": random.choice(names, size).tolist()} for size in (4, 60, 1500)]
        queries = [Query(history, **one) for one in filters]
        for found, expected in zip(model.answer(queries), whole.answer(queries), strict=True):
            np.testing.assert_allclose([one.score for one in found], [one.score for one in expected], 1e-4, 1e-4)
            assert set(ids(found)) == set(ids(expected))


@pytest.mark.parametrize("kind", KINDS)
def test_a_score_does_not_depend_on_the_candidates(kind):
    model = indexed(kind)
    batch = Batch(model.recent.take(np.arange(20)), exclude_seen="last")
    candidates = np.concatenate([batch.histories.items, np.arange(0, len(model.catalogue), 3)])
    np.testing.assert_allclose(
        model.scorer.score(batch, candidates), model.scorer.score(batch)[:, candidates], 1e-4, 1e-4
    )


def test_the_index_is_saved_and_a_model_opens_without_faiss(tmp_path, monkeypatch):
    model, path = indexed("auto"), tmp_path / "m.nextitem"
    model.save(path)
    loaded, histories = nextitem.load(path), histories_of(model, 5)
    assert loaded.scorer.network.index and loaded.recommend_many(histories).equals(model.recommend_many(histories))
    monkeypatch.setitem(sys.modules, "faiss", None)
    without = nextitem.load(path)
    assert without.scorer.network.index is None and without.arrays().keys() == model.arrays().keys()
    assert ids(without.recommend(histories[0])) == ids(model.recommend(histories[0]))


def test_it_proposes_enough_for_new_queries_or_declines(monkeypatch):
    random = np.random.default_rng(0)
    vectors, queries = random.standard_normal((30_000, 24), np.float32), random.standard_normal((200, 24), np.float32)
    found = index.Index(index.built(vectors, queries[:100])).search(queries[100:])
    best = np.argsort(queries[100:] @ vectors.T)[:, -100:]
    assert np.mean([np.isin(own, row) for own, row in zip(best, found, strict=True)]) >= 0.98 and found.shape[1] < 3000
    monkeypatch.setattr(index, "_MOST_PROPOSALS", 100)
    assert index.built(vectors, queries) == {}
