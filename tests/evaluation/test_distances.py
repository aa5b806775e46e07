import numpy as np
import pytest

import nextitem
from nextitem import InputError
from nextitem.data.sequences import Sequences
from nextitem.evaluation.protocols import split
from nextitem.testing.logs import ids, quick_settings, ring_items, ring_walks

LOG = nextitem.read(ring_walks(80, by="user"))


def test_the_five_metrics_match_the_equations():
    settings, part = quick_settings("sdesr", epochs=1), split(LOG, "new-users")
    options = {"items": ring_items(), "settings": settings, "device": "cpu"}
    evaluation = nextitem.evaluate(
        LOG, ["markov", "sdesr"], protocol="new-users", k=4, exclude_seen=True, distances=True, **options
    )
    reference, markov = nextitem.train(part.train, "sdesr", **options), nextitem.train(part.train, "markov")
    vectors, names = reference.scorer.item_vectors(), np.array(LOG.item_ids.as_list)
    largest = max(np.sum((a - b) ** 2) for a in vectors for b in vectors)

    def dis(items, points):
        return np.array([[min(np.sum((item - point) ** 2) / largest, 1) for point in points] for item in items])

    rows = []
    for owner, history in zip(part.queries.owners, part.queries.histories(), strict=True):
        past = reference.catalogue.known(names[history])
        labels = vectors[reference.catalogue.known(names[part.cases.targets[part.cases.owners == owner]])]
        top = vectors[reference.catalogue.known(ids(markov.recommend(names[history], 4, exclude_seen=True)))]
        p, d = reference.scorer.network.preferences_and_demand(Sequences.from_lists([past]))
        accuracies = [1 - dis(top, points).min(1).mean() for points in (labels, p, d)]
        rows.append([*accuracies, dis(top, top).mean(), dis(top, vectors[past]).mean()])
    found = [evaluation.value("markov", f"{name}@4") for name in ("accuracy", "acc_pre", "acc_de", "div", "difference")]
    assert found == pytest.approx(np.mean(rows, axis=0), abs=1e-5)
    assert [outcome.label for outcome in evaluation.outcomes] == ["markov", "sdesr"]


def test_without_sdesr_the_tags_give_three_of_them():
    evaluation = nextitem.evaluate(LOG, ["markov", "random"], items=ring_items(), k=2, distances=True)
    metrics = {name.partition("@")[0] for name in evaluation.table["metric"]}
    assert metrics == {"hit", "mrr", "ndcg", "coverage", "gini", "tail", "variety", "accuracy", "div", "difference"}
    assert evaluation.value("markov", "accuracy@2") > evaluation.value("random", "accuracy@2")
    with pytest.raises(InputError, match="--items"):
        nextitem.evaluate(LOG, "markov", distances=True)


def test_each_diversity_adds_a_row_for_the_models_with_vectors():
    settings = quick_settings("sasrec", epochs=1)
    evaluation = nextitem.evaluate(LOG, ["sasrec", "markov"], diversity=[0, 0.8], settings=settings, device="cpu")
    plain, none, much, _ = evaluation.outcomes
    assert [none.label, much.label] == ["sasrec, diversity 0", "sasrec, diversity 0.8"]
    assert plain.ranks.tolist() == none.ranks.tolist() != much.ranks.tolist()
