import json

import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.evaluation import trials
from nextitem.models import MODELS, find
from nextitem.settings import Between, Statistics, Times
from nextitem.testing.logs import ring_walks


@pytest.fixture
def trainings(monkeypatch):
    def spy(log, model, **options):
        calls.append((log, options["settings"]))
        return nextitem.train(log, model, **options)

    calls = []
    monkeypatch.setattr(trials, "train", spy)
    return calls


@pytest.mark.parametrize("protocol", ["given", "time", "leave-one-out"])
def test_changing_the_test_events_changes_nothing(protocol):
    log = ring_walks(100, noise=0.4).with_row_index("time")
    is_test = {
        "given": pl.col("session") >= 90,
        "time": pl.col("time") > len(log) - 30,
        "leave-one-out": pl.col("time") == pl.col("time").max().over("session"),
    }[protocol]
    log = log.with_columns(split=pl.when(pl.col("session") >= 90).then(pl.lit("test")).otherwise(pl.lit("train")))
    log = log if protocol == "given" else log.drop("split")
    changed = log.with_columns(item=pl.when(is_test).then(pl.lit("other")).otherwise("item"))
    first, second = (nextitem.tune(events, "itemknn", protocol=protocol, trials=4) for events in (log, changed))
    assert first == second and first.tuning["best"] >= first.tuning["defaults"]


def test_it_finds_the_better_setting_and_train_reads_the_file(tmp_path):
    log, out = ring_walks(), tmp_path / "best.json"
    best = nextitem.tune(log, "itemknn", out=out, search={"reach": [1]}, trials=6, metric="MRR@5", exclude_seen=True)
    assert best.settings == {"reach": 1} and best.tuning["best"] > best.tuning["defaults"]
    assert best.tuning["trials"] < 6, "there are only two choices"
    assert json.loads(out.read_text()) == best.model_dump()
    model = nextitem.train(log, settings=out)
    assert (model.info.model, model.info.settings["reach"]) == ("itemknn", 1)


def test_an_interrupted_search_keeps_its_best_and_resumes(tmp_path, trainings, monkeypatch):
    def interrupted(*arguments, **options):
        if len(trainings) == 2:
            raise KeyboardInterrupt
        return spy(*arguments, **options)

    log, out, spy = ring_walks(60), tmp_path / "best.json", trials.train
    monkeypatch.setattr(trials, "train", interrupted)
    with pytest.raises(KeyboardInterrupt):
        nextitem.tune(log, "markov", out=out, trials=5)
    assert json.loads(out.read_text())["tuning"]["trials"] == 2
    monkeypatch.setattr(trials, "train", spy)
    assert nextitem.tune(log, "markov", out=out, trials=5).tuning["trials"] == len(trainings) == 5
    assert trainings[0][1] == {} and len({repr(settings) for _, settings in trainings}) == 5
    assert nextitem.tune(ring_walks(61), "markov", out=out, trials=1).tuning["trials"] == 1, "other events start afresh"


def test_trailing_and_diverging_trials_stop_early():
    fixed = {"dim": 8, "epochs": 8, "batch_size": 512, "patience": 9}
    search = {"learning_rate": Times(1e-4, 10)}
    assert nextitem.tune(ring_walks(), "sasrec", settings=fixed, search=search, trials=9, device="cpu").tuning["pruned"]
    best = nextitem.tune(
        ring_walks(), "sasrec", settings=fixed, search={"learning_rate": [1e30]}, trials=4, device="cpu"
    )
    assert best.settings == fixed and best.tuning["pruned"]


def test_the_budget_ends_the_search(trainings, monkeypatch):
    monkeypatch.setattr(trials.time, "monotonic", lambda: 100.0 * len(trainings))
    assert nextitem.tune(ring_walks(60), "markov", time_budget=250).tuning["trials"] == 3
    with pytest.raises(InputError, match="before one training"):
        nextitem.tune(ring_walks(), "sasrec", time_budget=50, device="cpu")


def test_another_file_is_not_replaced(tmp_path):
    (out := tmp_path / "events.json").write_text('[{"item": "a"}]')
    with pytest.raises(InputError, match="not a settings file"):
        nextitem.tune(ring_walks(60), "markov", out=out)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("repeat_share", [0, 0.3])
def test_the_ends_of_every_search_space_are_valid_settings(name, repeat_share):
    kind, log = find(name).Settings, Statistics(10**5, 10**4, 10**3, 90_000, 9, repeat_share, False)
    for setting, values in kind.search.items():
        default = getattr(kind.resolve(log), setting)
        for value in values:
            value = value * default if isinstance(values, Times) else value
            value = type(default)(value) if isinstance(values, Between | Times) else value
            assert getattr(kind.resolve(log, None, {setting: value}), setting) == value
