from collections import Counter

import numpy as np
import pytest

import nextitem
from nextitem.data.batch import Batch
from nextitem.data.training_data import TrainingData
from nextitem.models.counts.pairs import count_pairs
from nextitem.models.counts.sessionknn import SessionKNN, SessionKNNSettings
from nextitem.testing.logs import ids, table
from tests.logs import random_sequences


def test_popular_counts_events():
    results = nextitem.train(table("a a a b", "b c"), "popular").recommend(["c"])
    assert [(result.item, result.score) for result in results] == [("a", 3), ("b", 2), ("c", 1)]


def test_repeat_lists_own_items_newest_first_then_popular_ones():
    model = nextitem.train(table("a b c d e e"), "repeat")
    assert ids(model.recommend(["a", "b", "a", "c"])) == ["c", "a", "b", "e", "d"]


def test_markov_weighs_by_distance():
    results = nextitem.train(table("a b c", "a b", "c a"), "markov").recommend(["a"], 2, exclude_seen=True)
    assert {result.item: result.score for result in results} == pytest.approx({"b": 2 / 2.5, "c": 0.5 / 2.5})


def test_itemknn_is_the_cosine_when_asked():
    model = nextitem.train(table("a b", "b a", "c a", "c"), "itemknn", settings={"damping": 0.5, "shrinkage": 0})
    scores = {result.item: result.score for result in model.recommend(["a"], exclude_seen=True)}
    assert scores == pytest.approx({"b": 2 / 6**0.5, "c": 1 / 6**0.5})


@pytest.mark.parametrize("seed", range(5))
def test_pairs_match_plain_counting(seed):
    sequences, profiles = random_sequences(seed), np.random.default_rng(seed).random((5, 2)).astype(np.float32)
    expected = np.zeros((12, 12, 2))
    for history in map(sequences.__getitem__, range(len(sequences))):
        for here, item in enumerate(history):
            for there in range(max(here - 2, 0), min(here + 3, len(history))):
                expected[item, history[there]] += profiles[2 + there - here]
    pairs = count_pairs(TrainingData(sequences, 12), profiles, keep=4)
    for item in range(12):
        own = slice(*pairs.starts[item : item + 2])
        np.testing.assert_allclose(pairs.weights[own], expected[item, pairs.partners[own]], rtol=1e-5)
        np.testing.assert_allclose(pairs.weights[own, 0], np.sort(expected[item, :, 0])[::-1][:4], rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_sessionknn_matches_a_plain_search(seed):
    sequences, queries = random_sequences(seed), random_sequences(seed + 9, count=6)
    settings = SessionKNNSettings(neighbours=5, reach=3, window=4)
    scores = SessionKNN.fit(settings, TrainingData(sequences, 12)).score(Batch(queries))
    for number, row in enumerate(scores):
        newest_first = queries[number].tolist()[::-1][:4]
        weights = {item: settings.decay ** newest_first.index(item) for item in newest_first}
        neighbours = []
        for place in range(len(sequences)):
            session = sequences[place].tolist()
            if shared := [item for item in weights if item in session]:
                freshness = np.exp(settings.recency * ((place + 1) / len(sequences) - 1))
                anchor = len(session) - 1 - session[::-1].index(shared[0])
                neighbours.append((sum(map(weights.get, shared)) / len(session) ** 0.5 * freshness, anchor, session))
        votes = Counter()
        for similarity, anchor, session in sorted(neighbours)[-5:]:
            for event, item in enumerate(session):
                votes[item] += similarity * settings.fade ** abs(event - anchor) * (abs(event - anchor) <= 3)
        np.testing.assert_allclose(row, [votes[item] for item in range(12)], rtol=1e-4, atol=1e-9)
