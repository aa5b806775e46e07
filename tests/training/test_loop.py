import polars as pl
import pytest
import torch

import nextitem
from nextitem import InputError, ModelError
from nextitem.models import MODELS
from nextitem.nn.tables import Table
from nextitem.storage import checksum
from nextitem.testing.logs import ids, quick, quick_settings, ring_items, ring_walks, table
from nextitem.training import loop
from nextitem.training.holdout import Holdout
from nextitem.training.optimizer import Optimizer, RowUpdates
from nextitem.training.run import deadline_after


def test_row_updates_match_a_dense_version():
    torch.manual_seed(0)
    rows = Table(9, 4, 1.0)
    expected, squares, updates = rows.weight.detach().clone(), torch.zeros(9), RowUpdates(rows, 0.9, 0.0)
    for number in range(1, 20):
        dense = expected.clone().requires_grad_()
        for indices in (torch.randint(9, (2, 2)), torch.randint(9, (3,))):
            rows(indices).sin().sum().backward()
            dense[indices].sin().sum().backward()
        updates.step(number, 0.1)
        squares = 0.9 * squares + 0.1 * dense.grad.square().mean(1)
        expected -= 0.1 * dense.grad / ((squares / (1 - 0.9**number)).sqrt()[:, None] + 1e-10)
    torch.testing.assert_close(rows.weight.detach(), expected, atol=1e-4, rtol=1e-4)
    assert rows.weight.grad is None


def spy_on_steps(monkeypatch, action):
    step = Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, number, scale: (action(number), step(self, number, scale)))


@pytest.mark.parametrize(("stop", "error"), [(5, KeyboardInterrupt), (30, SystemExit), (62, KeyboardInterrupt)])
def test_an_interrupted_or_killed_run_resumes_to_the_same_model(stop, error, tmp_path, monkeypatch):
    def train():
        settings = quick_settings("sasrec")
        return nextitem.train(ring_walks(), "sasrec", settings=settings, checkpoint=tmp_path / "saved", device="cpu")

    def stop_before(self, *arguments):
        if self.at.updates == stop:
            raise error
        update(self, *arguments)

    unbroken, update, steps = train(), loop.Trainer._update, []
    with monkeypatch.context() as broken:
        broken.setattr(loop.Trainer, "_update", stop_before)
        if error is SystemExit:  # nothing is saved on the way out, as in a kill
            broken.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", -1e9)
        with pytest.raises(error):
            train()
    spy_on_steps(monkeypatch, steps.append)
    assert checksum(train().scorer.state()) == checksum(unbroken.scorer.state())
    assert steps[0] == stop + 1 and not list(tmp_path.iterdir())


def test_without_a_holdout_there_are_exactly_the_epochs_asked_for(monkeypatch):
    steps = []
    spy_on_steps(monkeypatch, steps.append)
    model = quick("sasrec", holdout=0, epochs=5, batch_size=10**6)
    assert steps == [1, 2, 3, 4, 5] and model.info.held_out == {}


def test_a_single_pass_is_shared_by_both_phases(monkeypatch):
    def counted(self, step, rate):
        targets.extend(step.targets.tolist())
        update(self, step, rate)

    targets, update, log = [], loop.Trainer._update, ring_walks()
    monkeypatch.setattr(loop.Trainer, "_update", counted)
    model = quick("sasrec", epochs=1)
    expected = log.filter(pl.col("session").diff() == 0)["item"]
    assert sorted(targets) == sorted(model.catalogue.known(expected)) and model.info.held_out


def test_training_stops_when_the_held_out_events_show_no_gain(monkeypatch):
    scores = iter([0.1, 0.3, 0.2, 0.25, 0.2])
    monkeypatch.setattr(Holdout, "score", lambda *_: next(scores))
    steps = []
    spy_on_steps(monkeypatch, steps.append)
    model = quick("sasrec", epochs=16, batch_size=10**6)
    assert len(model.info.held_out["curve"]) == 5 and len(steps) == 5 + 2


@pytest.mark.parametrize("name", ["sasrec", "auto", "markov"])
def test_the_held_out_events_are_taken_in(name):
    newest = table(*["late later"] * 40).with_columns(pl.col("session") + 1000)
    model = quick(name, pl.concat([ring_walks(), newest]))
    assert ids(model.recommend(["late"], 1, exclude_seen=True)) == ["later"]


def test_divergence_stops_with_advice():
    with pytest.raises(ModelError, match="Lower learning_rate"):
        quick("sasrec", learning_rate=1e30)


def test_a_spent_budget_still_gives_a_model(monkeypatch):
    steps = []
    spy_on_steps(monkeypatch, steps.append)
    model = nextitem.train(ring_walks(), "sasrec", time_budget=0.001)
    assert steps == [1] and len(model.recommend(["i1"])) == 10


def test_budgets_are_read_as_people_write_them(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0)
    assert [deadline_after(text) for text in (30, "90s", "2m", "2 Min", "1.5h")] == [30, 90, 120, 120, 5400]
    for text in ("soon", "-1", 0, "5ms", "2 months"):
        with pytest.raises(InputError, match="90s"):
            deadline_after(text)


def test_the_seed_alone_decides_and_the_callers_random_state_is_untouched():
    state = torch.get_rng_state()
    first, other = (checksum(quick("sasrec", seed=seed, epochs=1).scorer.state()) for seed in (0, 1))
    assert first != other and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": {"learnig_rate": 1}}, "Did you mean 'learning_rate'"),
        ({"settings": {"dim": 15}}, "multiple of heads"),
        ({"settings": {"loss": "hinge"}}, "loss='hinge'.*'softmax'"),
        ({"model": "sasrek"}, "Did you mean 'sasrec'"),
        ({"model": "dconvsa", "preset": "papr"}, "Did you mean 'paper'"),
        ({"device": "tpu"}, "no device 'tpu'"),
        ({"seed": -1}, "seed"),
        ({"log": table("a", "b")}, "nothing to learn"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nextitem.train(**{"log": ring_walks(20), "model": "sasrec"} | arguments)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_trained_on_a_gpu_works_on_a_cpu(name, tmp_path):
    model = nextitem.train(ring_walks(), name, items=ring_items(), settings=quick_settings(name), device="cuda")
    model.save(tmp_path / "model")
    assert nextitem.load(tmp_path / "model").recommend(["i1", "i2"]) == model.recommend(["i1", "i2"])
    on_cpu = quick(name).info.held_out["quality"][name]["hit"]
    assert model.info.held_out["quality"][name]["hit"] > on_cpu - 0.2
