import numpy as np
import pytest

import nextitem
from nextitem import InputError
from nextitem.ranking import NO_ITEM, Lists
from nextitem.recommender import Query
from nextitem.similarity import POOL, directions, diversified
from nextitem.testing.logs import RING, ids, quick, table


@pytest.fixture(scope="module")
def model():
    return quick("sasrec")


def literal_mmr(items, vectors, diversity):
    pool = [item for item in items[:POOL] if item != NO_ITEM]
    relevance = {item: 1 - np.log(rank) / np.log(POOL) for rank, item in enumerate(pool, 1)}
    chosen = pool[:1]

    def worth(item):
        return (1 - diversity) * relevance[item] - diversity * max(vectors[chosen] @ vectors[item])

    while len(chosen) < len(pool):
        chosen.append(max((item for item in pool if item not in chosen), key=worth))
    return [*chosen, *items[len(pool) :]]


@pytest.mark.parametrize("diversity", [0.0, 0.4, 1.0])
def test_reranking_is_maximal_marginal_relevance(diversity):
    random = np.random.default_rng(0)
    vectors = directions(random.normal(size=(300, 8)))
    items = np.stack([random.permutation(300)[:120] for _ in range(3)]).astype(np.int32)
    items[1, 7:], items[2] = NO_ITEM, NO_ITEM
    expected = [literal_mmr(row.tolist(), vectors, diversity) for row in items]
    for k in (5, 120):
        lists = diversified(Lists(items, items.astype(np.float32)), k, vectors, diversity)
        assert lists.items.tolist() == lists.scores.tolist() == [row[:k] for row in expected]


def test_diversity_spreads_a_list_alike_through_every_interface(model):
    def likeness(results):
        vectors = model.item_directions[model.catalogue.known(ids(results))]
        return np.triu(vectors @ vectors.T, 1).max()

    plain, diverse = model.recommend(["i1"], 5), model.recommend(["i1"], 5, diversity=0.9)
    assert model.recommend(["i1"], 5, diversity=0) == plain
    assert diverse[0] == plain[0] and likeness(diverse) < likeness(plain)
    assert model.recommend_many([["i1"]], 5, diversity=0.9)["item"].to_list() == ids(diverse)
    assert model.answer([Query(["i1"], 5, diversity=0.9), Query(["i1"], 5)]) == [diverse, plain]


@pytest.mark.parametrize("diversity", [-0.1, 1.5, float("nan"), "much", True])
def test_a_bad_diversity_is_named(model, diversity):
    with pytest.raises(InputError, match="from 0"):
        model.recommend(["i1"], diversity=diversity)


def test_similar_items_are_the_nearest_by_cosine(model):
    vectors = model.scorer.item_vectors() - model.scorer.item_vectors().mean(0)
    own = model.catalogue.ids.index("i5")
    cosines = vectors @ vectors[own] / np.linalg.norm(vectors, axis=1) / np.linalg.norm(vectors[own])
    nearest = [model.catalogue.ids.as_list[item] for item in np.argsort(-cosines)[1:]]
    assert ids(model.similar("i5", RING)) == nearest
    assert ids(model.similar("i5", 2, allow=nearest[3:], exclude=nearest[3:4])) == nearest[4:6]
    assert (model.similar("NEW").unknown, model.similar("NEW").fallback) == (["NEW"], True)
    with pytest.raises(InputError, match="one item"):
        model.similar(["i5"])


def test_a_model_without_vectors_has_neighbours_and_no_diversity():
    counts = nextitem.train(table("a b a", "c d"), "itemknn")
    assert ids(counts.similar("a", 1)) == ["b"]
    with pytest.raises(InputError, match="item vectors"):
        counts.recommend(["a"], diversity=0.5)
