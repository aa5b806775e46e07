import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.evaluation import comparison
from nextitem.evaluation.protocols import sampled_candidates, split
from nextitem.storage import checksum
from tests.logs import QUICK, ids, ring_walks, table


def given(train, test):
    later = test.with_columns(pl.col("session") + 10**6, split=pl.lit("test"))
    return pl.concat([train.with_columns(split=pl.lit("train")), later])


def test_hand_worked_figures_with_an_unknown_target_and_a_repeat():
    evaluation = nextitem.evaluate(given(table("a a a b b c"), table("c b NEW", "a a")), "popular", k=2)
    assert evaluation.protocol == "given" and evaluation.outcomes[0].unknown_targets == 1
    assert evaluation.value("popular", "hit@2") == pytest.approx(2 / 3)
    assert evaluation.value("popular", "mrr@2") == pytest.approx(1.5 / 3)
    assert evaluation.value("popular", "mrr@2", "repeat") == 1
    assert evaluation.value("popular", "mrr@2", "new") == 0.25
    assert evaluation.value("popular", "coverage@2") == pytest.approx(2 / 3)


@pytest.mark.parametrize("exclude_seen", [True, False, "last"])
def test_the_evaluator_scores_the_lists_that_recommend_gives(exclude_seen):
    train, test = ring_walks(60), ring_walks(30, seed=1, noise=0.5)
    evaluation = nextitem.evaluate(given(train, test), "markov", k=5, exclude_seen=exclude_seen)
    model, ranks = nextitem.train(train, "markov"), []
    for visit in test.group_by("session", maintain_order=True).agg("item")["item"].to_list():
        for end in range(1, len(visit)):
            top = ids(model.recommend(visit[:end], 5, exclude_seen=exclude_seen))
            ranks.append(top.index(visit[end]) + 1 if visit[end] in top else np.inf)
    assert evaluation.outcomes[0].ranks.tolist() == ranks


@pytest.mark.parametrize("protocol", ["given", "time", "leave-one-out"])
def test_changing_the_test_events_changes_nothing_in_the_model(protocol, monkeypatch):
    def spy(*arguments, **options):
        model = nextitem.train(*arguments, **options)
        seen.append((checksum(model.scorer.state()), model.catalogue.ids.as_list, model.info.held_out))
        return model

    log = given(ring_walks(500), ring_walks(20, seed=1)).with_row_index("time")
    is_test = {
        "given": pl.col("split") == "test",
        "time": pl.col("time") > len(log) - 100,
        "leave-one-out": pl.col("time") == pl.col("time").max().over("session"),
    }[protocol]
    changed = log.with_columns(item=pl.when(is_test).then(pl.lit("other")).otherwise("item"))
    seen = []
    monkeypatch.setattr(comparison, "train", spy)
    for events in (log, changed):
        nextitem.evaluate(events, "auto", protocol=protocol, settings=QUICK | {"epochs": 2}, device="cpu")
    assert seen[0] == seen[1] and "other" not in seen[1][1]


@pytest.mark.parametrize("count", [1, 2, 101])
def test_leave_one_out_scores_each_sequence_once(count):
    evaluation = nextitem.evaluate(table(*["a b c"] * count, "a", by="user"), "markov")
    assert evaluation.protocol == "leave-one-out" and evaluation.sequences.tolist() == list(range(count))


def test_sampled_negatives_are_fixed_unseen_and_named():
    log = nextitem.read(ring_walks(50))
    part = split(log, "leave-one-out", 0.1)
    candidates = sampled_candidates(log, part, 9, seed=0)
    assert np.array_equal(candidates, sampled_candidates(log, part, 9, seed=0))
    for row, owner in zip(candidates, part.cases.owners, strict=True):
        assert len(set(row[1:]) - set(log.sequences[owner])) == 9
    evaluation = nextitem.evaluate(log, ["popular", "markov"], negatives=9, k=10, exclude_seen=False)
    assert evaluation.value("popular", "sampled9_hit@10") == evaluation.value("markov", "sampled9_hit@10") == 1


def test_settings_go_to_the_models_that_have_them():
    evaluation = nextitem.evaluate(
        ring_walks(30), ["popular", "markov", "itemknn"], settings={"reach": 2, "markov.reach": 3}
    )
    assert [outcome.settings.get("reach") for outcome in evaluation.outcomes] == [None, 3, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"protocol": "time"}, "needs a time column"),
        ({"protocol": "given"}, "split"),
        ({"protocol": "leave-one"}, "Did you mean 'leave-one-out'"),
        ({"settings": {"dim": 3}}, "None of these models"),
        ({"preset": "paper"}, "None of these models"),
        ({"log": table("a b", "c d")}, "leaves 2 events to train on and 2 to test"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nextitem.evaluate(**{"log": ring_walks(9), "models": "markov"} | arguments)
