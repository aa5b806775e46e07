import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.evaluation import comparison
from nextitem.evaluation.protocols import sampled_candidates, split
from nextitem.storage import checksum
from nextitem.testing.logs import QUICK, ids, ring_items, ring_walks, table

QUICK_SASREC = {"dim": 8, "epochs": 1}


def given(train, test):
    later = test.with_columns(pl.col("session") + 10**6, split=pl.lit("test"))
    return pl.concat([train.with_columns(split=pl.lit("train")), later])


def test_hand_worked_figures_with_an_unknown_target_and_a_repeat():
    evaluation = nextitem.evaluate(given(table("a a a b b c"), table("c b NEW", "a a")), "popular", k=2)
    assert evaluation.setup.protocol == "given" and evaluation.outcomes[0].unknown_targets == 1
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
    assert evaluation.outcomes[0].ranks.tolist() == [ranks]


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
    assert evaluation.setup.protocol == "leave-one-out" and evaluation.cases.sequences.tolist() == list(range(count))


def test_sampled_negatives_are_fixed_unseen_and_named():
    log = nextitem.read(ring_walks(50))
    part, is_known = split(log, "leave-one-out", 0.1), np.ones(len(log.item_ids), bool)
    candidates = sampled_candidates(log, part, 9, 0, is_known)
    assert np.array_equal(candidates, sampled_candidates(log, part, 9, 0, is_known))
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
        ({"windows": 2}, "Use --protocol time"),
        ({"log": ring_walks(9).with_row_index("time"), "windows": 10}, "between 0 and 0.1"),
        ({"seeds": 0}, "seeds is 0"),
        ({"models": "absent.nextitem"}, "no model file"),
        ({"models": [{"name": "markov"}]}, "not as expected at model"),
        ({"preset": "paper"}, "None of these models"),
        ({"log": table("a b", "c d")}, "leaves 2 events to train on and 2 to test"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nextitem.evaluate(**{"log": ring_walks(9), "models": "markov"} | arguments)


def timed(count=120, seed=0):
    return ring_walks(count, seed).with_row_index("time")


def test_several_seeds_average_what_each_gives_on_one_split():
    log, options = ring_walks(80), {"settings": QUICK_SASREC, "device": "cpu", "k": 5}
    together = nextitem.evaluate(log, "sasrec", seed=3, seeds=2, **options)
    apart = [nextitem.evaluate(log, "sasrec", seed=seed, **options).value("sasrec", "ndcg@5") for seed in (3, 4)]
    row = together.table.filter(targets="all", metric="ndcg@5").to_dicts()[0]
    assert apart[0] != apart[1] and together.setup.seeds == [3, 4]
    assert (row["value"], row["seed_sd"]) == pytest.approx((np.mean(apart), np.std(apart, ddof=1)))


def test_each_rolling_window_is_what_a_log_that_ended_there_would_give():
    log = timed()
    rolling = nextitem.evaluate(log, "markov", windows=3, test_share=0.1, k=5)
    windows, ranks = rolling.setup.windows, rolling.outcomes[0].ranks[0].tolist()
    ends = [*(window["train_events"] for window in windows[1:]), len(log)]
    for window, end in zip(windows, ends, strict=True):
        part = pl.when(pl.col("time") < window["train_events"]).then(pl.lit("train")).otherwise(pl.lit("test"))
        alone = nextitem.evaluate(log.head(end).with_columns(split=part), "markov", k=5).outcomes[0].ranks[0].tolist()
        assert ranks[: len(alone)] == alone and len(alone) == window["cases"]
        ranks = ranks[len(alone) :]
    assert not ranks and rolling.breakdown.filter(by="window")["group"].unique().sort().to_list() == ["1", "2", "3"]


@pytest.mark.parametrize("has_times", [True, False])
def test_a_saved_model_is_tested_only_on_events_that_it_has_not_seen(has_times, tmp_path):
    log = timed() if has_times else timed().drop("time")
    cut = int(np.flatnonzero(log["session"].diff() == 0)[300])  # inside a visit
    model, path = nextitem.train(log.head(cut), "markov"), tmp_path / "old.nextitem"
    model.save(path)
    evaluation = nextitem.evaluate(log, [path, "markov"], k=5)
    assert evaluation.setup.protocol == "newer" and evaluation.setup.windows[0]["train_events"] == cut
    assert evaluation.value(str(path), "ndcg@5") == evaluation.value("markov", "ndcg@5") > 0.5
    assert evaluation.outcomes[0].train_seconds is None

    later = log.filter(pl.col("session") > log["session"][cut])
    assert len(nextitem.evaluate(later, model, seeds=2).cases) == len(later) - later["session"].n_unique()
    for events, models, protocol, message in [
        (log.head(cut), model, None, "None of these events is newer"),
        (log, model, "leave-one-out", "may have learnt from"),
        (later, [model, "markov"], None, "also holds its events"),
        (log, "markov", "newer", "saved model"),
    ]:
        with pytest.raises(InputError, match=message):
            nextitem.evaluate(events, models, protocol=protocol)


def test_labels_and_a_rows_own_settings(tmp_path):
    (tmp_path / "near.json").write_text('{"model": "markov", "settings": {"reach": 1}}')
    models = {"far": {"model": "markov", "settings": {"reach": 9}}, "near": tmp_path / "near.json", "plain": "markov"}
    evaluation = nextitem.evaluate(ring_walks(30), models, settings={"reach": 4, "far.decay": 0.1})
    found = [(one.label, one.settings["reach"], one.settings["decay"]) for one in evaluation.outcomes]
    assert found == [("far", 9, 0.1), ("near", 1, 0.6), ("plain", 4, 0.6)]


def test_an_interrupted_comparison_trains_only_what_is_left(tmp_path, monkeypatch):
    def counted(log, model, **options):
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        calls.append((model, options["seed"]))
        return nextitem.train(log, model, **options)

    def compare(log, **options):
        return nextitem.evaluate(log, ["markov", "popular"], seeds=2, items=ring_items(), distances=True, **options)

    log, folder, calls, stop_at = ring_walks(60), tmp_path / "work", [], 3
    whole = compare(log)
    monkeypatch.setattr(comparison, "train", counted)
    with pytest.raises(KeyboardInterrupt):
        compare(log, checkpoint=folder)
    calls, stop_at = [], None
    compare(ring_walks(60, seed=1), checkpoint=folder)
    assert len(calls) == 4, "other events share nothing"
    calls = []
    assert compare(log, checkpoint=folder).table.equals(whole.table)
    assert calls == [("popular", 1)] and not folder.exists()


def test_groups_of_cases_hand_worked():
    log = given(table("a a a a b b b c c d"), table("d a b c NEW", "a d a"))
    evaluation = nextitem.evaluate(log, "popular", k=1, exclude_seen=False)
    assert evaluation.breakdown.filter(metric="hit@1")["by", "group", "cases", "value"].rows() == [
        ("history length", "1", 2, 0.5),
        ("history length", "2", 2, 0.5),
        ("history length", "3–4", 2, 0),
        ("target's popularity", "no events", 1, 0),
        ("target's popularity", "rare", 2, 0),
        ("target's popularity", "middling", 1, 0),
        ("target's popularity", "popular", 2, 1),
        ("target", "new", 5, 0.2),
        ("target", "repeat", 1, 1),
    ]
