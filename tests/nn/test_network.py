from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import TrainingData
from nextitem.models.dconvsa import DConvSA, DConvSASettings
from nextitem.models.onnx_scorer import OnnxScorer
from nextitem.models.torch_scorer import TorchScorer
from nextitem.nn.dropout import Dropout
from nextitem.nn.sampling import commonest_neighbours
from nextitem.serving.tracing import traced
from nextitem.testing.logs import ids, quick, ring_walks
from nextitem.training.loop import on_device
from tests.logs import random_sequences, served

DATA = TrainingData(replace(random_sequences(0, count=30), users=np.arange(30, dtype=np.int32) % 4), 12, users=4)


def network_with(**changes):
    torch.manual_seed(0)
    settings = DConvSASettings(
        **{"dim": 8, "window": 9, "init_std": 0.5, "batch_size": 999, "precision": "fp32"} | changes
    )
    network = DConvSA(settings, DATA.context)
    network.users.weight.data.normal_()
    network.prepare(DATA)
    network.freeze()
    return network


def step_of(network):
    return on_device(network.stream(DATA).epoch(np.random.default_rng(0)).step(0), torch.device("cpu"))


@pytest.mark.parametrize("extras", [{}, {"cosine": 5.0}, {"repeat_head": True}])
def test_the_training_loss_is_the_cross_entropy_of_the_served_scores(extras):
    network = network_with(loss="softmax", **extras)
    step = step_of(network)
    torch.testing.assert_close(network.loss(step), cross_entropy(served(network, step.rows), step.targets))


@pytest.mark.parametrize("repeat_head", [False, True])
def test_hard_negatives_change_nothing_where_every_item_is_drawn(repeat_head):
    network = network_with(loss="sampled", negatives=12, hard_negatives=11, repeat_head=repeat_head)
    step = step_of(network)
    assert not network.sampler.is_neighbour.all()
    torch.testing.assert_close(network.loss(step), cross_entropy(served(network, step.rows), step.targets))


def test_hard_negatives_always_compete_and_are_not_corrected(monkeypatch):
    network = network_with(loss="sampled", negatives=3, hard_negatives=4)
    step, drawn, sampler = step_of(network), network.sampler.shared(), network.sampler
    monkeypatch.setattr(sampler, "shared", lambda: drawn)
    losses = []
    for scores, end, target in zip(served(network, step.rows), step.rows.ends, step.targets.tolist(), strict=True):
        hard = set(sampler.neighbours[step.rows.items.flatten()[end]].tolist())
        logits = {
            item: scores[item] + (0 if item in hard else sampler.corrections[item])
            for item in {target, *hard, *drawn[0].tolist()}
        }
        losses.append(torch.stack([*logits.values()]).logsumexp(0) - logits[target])
    torch.testing.assert_close(network.loss(step), torch.stack(losses).mean())


def test_an_items_neighbours_are_itself_then_what_follows_it_most():
    sequences = Sequences.from_lists([[0, 1, 2], [0, 1], [3, 0, 0], [4]])
    assert commonest_neighbours(sequences, 5, 3).tolist() == [[0, 1, 3], [1, 0, 2], [2, 1, 0], [3, 0, -1], [4, -1, -1]]


def test_a_prediction_in_training_sees_only_its_own_past():
    network = network_with(repeat_head=True)
    rows = step_of(network).rows
    items, positions = rows.items.flatten(), rows.positions.flatten()
    prefixes = Sequences.from_lists([items[end - positions[end] : end + 1] for end in rows.ends], rows.users.numpy())
    np.testing.assert_allclose(served(network, rows), TorchScorer(network).score(Batch(prefixes)), atol=1e-4)


@pytest.mark.parametrize("repeat_head", [False, True])
@pytest.mark.parametrize("loss", ["softmax", "sampled", "bce", "bpr"])
def test_each_loss_learns(loss, repeat_head):
    model = quick("sasrec", loss=loss, negatives=8, repeat_head=repeat_head, cosine=0, epochs=24, holdout=0)
    assert (
        np.mean([ids(model.recommend([f"i{item}"], 1, exclude_seen=True)) == [f"i{item + 1}"] for item in range(39)])
        > 0.8
    )


def test_unseen_negatives_are_never_in_the_span():
    network = network_with(loss="bce")
    rows, targets, _ = step_of(network)
    drawn, is_unseen = network.sampler.unseen(rows, targets, 20)
    for end, target, items, flags in zip(rows.ends, targets, drawn.tolist(), is_unseen.tolist(), strict=True):
        own = {int(target), *rows.items[rows.spans == rows.spans.flatten()[end]].tolist()}
        assert flags == [item not in own for item in items]


def test_dropout_keeps_the_mean_and_changes_its_mask():
    dropout, ones = Dropout(0.25), torch.ones(200, 100)
    first, second = dropout(ones), dropout(ones, residual=ones) - 1
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.02) and first.mean().item() == pytest.approx(
        1, abs=0.02
    )
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.25**2, abs=0.02)


def test_the_scorer_exports_to_onnx_and_matches_at_other_sizes():
    scorer = TorchScorer(network_with(cosine=5.0, repeat_head=True))
    exported = OnnxScorer(traced(scorer))
    for histories in (Sequences.from_lists([[3]]), random_sequences(1, count=5, longest=20), DATA.sequences):
        np.testing.assert_allclose(exported.score(Batch(histories)), scorer.score(Batch(histories)), atol=1e-4)


def test_skipping_seen_items_takes_them_out_of_the_softmax():
    network = network_with(loss="softmax", skip_seen=True)
    step = step_of(network)
    scores, items, positions = network(*step.rows).detach(), step.rows.items.flatten(), step.rows.positions.flatten()
    for row, end, target in zip(scores, step.rows.ends, step.targets, strict=True):
        history = items[end - positions[end] : end + 1]
        row[history[history != target]] = -torch.inf
    torch.testing.assert_close(network.loss(step), cross_entropy(scores, step.targets))


@pytest.mark.parametrize("name", ["sasrec", "auto"])
def test_where_nothing_recurs_seen_items_rank_low_even_when_allowed(name):
    model = quick(name, ring_walks(noise=0))
    assert model.info.settings["skip_seen"]
    assert not {"i3", "i4"} & set(ids(model.recommend(["i3", "i4"], 10, exclude_seen=False)))
