"""The model against the paper's equations, with the whole graph as a matrix and one item at a time."""

from itertools import combinations, pairwise

import numpy as np
import pytest
import torch

import nextitem
from nextitem.models.cgcd.model import CGCD
from nextitem.nn.independence import dependence
from nextitem.testing.logs import ring_walks
from tests.logs import data_of
from tests.models.equations import HISTORIES, assert_same_with_gradients, at_random, first_step, rows_of
from tests.nn.test_capsules import literal_route

PAPER = {
    "factors": 2,
    "layers": 2,
    "neighbours": 0,
    "independence": 0.3,
    "independence_sample": 0,
    "binary_terms": True,
}
TRANSITIONS = [pair for history in HISTORIES for pair in pairwise(history)]


def literal_factors(network):
    """K matrices of [items, F / K]."""
    x, count = network.items.weight, network.settings.factors
    if count == 1:
        return [x]
    parts = zip(network.factoring.weight.chunk(count, 1), network.factoring.bias.chunk(count), strict=True)
    return [(z := (x @ w).tanh() + b) / z.norm(dim=1, keepdim=True) for w, b in parts]


def literal_vectors(network, transitions):
    settings, a = network.settings, torch.eye(8)
    for source, destination in transitions:
        a[source, destination] += 1
    low = []
    for k, x in enumerate(literal_factors(network)):
        layers = [x]
        for layer in range(settings.layers):
            layers.append(a.sum(1).diag().inverse() @ a @ layers[-1] @ network.fusion.convolutions[layer, k])
        low.append(sum(layers) / len(layers))
    if settings.factors == 1:
        return low[0]
    w, vectors = [own.chunk(settings.factors, 1) for own in network.fusion.votes], []
    for item in range(8):
        votes = torch.stack([torch.stack([p[item] @ w_ir for w_ir in w[i]]) for i, p in enumerate(low)])
        vectors.append(literal_route(votes, settings.routing, 0.5).flatten())
    return torch.stack(vectors)


def literal_session(network, x):
    readout = network.readout
    if readout is None:
        return x.mean(0)
    w1 = torch.cat([readout.item_gate.weight, readout.position_gate.weight], 1)
    gates = (torch.cat([x, readout.positions[: len(x)].flip(0)], 1) @ w1.T + readout.position_gate.bias).tanh()
    heads = zip(
        *(layer(x).chunk(readout.heads, 1) for layer in (readout.query, readout.key, readout.value)), strict=True
    )
    alpha = torch.cat([(q @ k.T / k.shape[1] ** 0.5).softmax(1) @ v for q, k, v in heads], 1) + x
    return (alpha * gates).mean(0)


def literal_correlation(x, y):
    def covariance(*pair):
        distances = [torch.cdist(z, z, compute_mode="donot_use_mm_for_euclid_dist") for z in pair]
        a, b = (d - d.mean(0) - d.mean(1, keepdim=True) + d.mean() for d in distances)
        return (a * b).mean().sqrt()

    return covariance(x, y) / (covariance(x, x) * covariance(y, y)).sqrt()


def literal_loss(network, histories, targets):
    settings, transitions = network.settings, list(TRANSITIONS)
    for history, target in zip(histories, targets, strict=True):
        if settings.hide_own_edges:
            transitions.remove((history[-1], target))
    vectors, factors, total = literal_vectors(network, transitions), literal_factors(network), 0
    for history, target in zip(histories, targets, strict=True):
        predicted, y = (vectors @ literal_session(network, vectors[history])).softmax(0), torch.eye(8)[target]
        total = total - (y * predicted.log() + settings.binary_terms * (1 - y) * (1 - predicted).log()).sum()
        if len(items := sorted(set(history))) > 1:
            pairs = combinations(factors, 2)
            total = total + settings.independence * sum(literal_correlation(x[items], y[items]) for x, y in pairs)
    return total / len(targets)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"layers": 3, "routing": 2, "hide_own_edges": False, "binary_terms": False},
        {"readout": "mean", "layers": 1},
        {"readout": "mean", "factors": 1},
    ],
)
def test_matches_the_equations_in_scores_and_gradients(changes):
    network = at_random(CGCD, batch_size=8, **PAPER | changes)
    vectors = literal_vectors(network, TRANSITIONS)
    slow = torch.stack([vectors @ literal_session(network, vectors[history]) for history in HISTORIES])
    torch.testing.assert_close(network(*rows_of(HISTORIES)), slow)
    step, histories = first_step(network)
    assert 0 < len(histories) < len(TRANSITIONS)
    assert_same_with_gradients(network, network.loss(step), literal_loss(network, histories, step.targets.tolist()))


def test_dependence_is_zero_for_one_point_and_one_a_pair_for_two_or_for_copies():
    points = torch.randn(3, 3, 5, 4, generator=torch.Generator().manual_seed(0))
    points[2, 1], points[2, 2] = 2 * points[2, 0], 1 - points[2, 0]
    is_member = torch.arange(5) < torch.tensor([[1], [2], [5]])
    assert dependence(points, is_member).tolist() == pytest.approx([0, 3, 3], abs=1e-3)


def test_a_step_holds_every_prefix_of_its_sessions():
    step, histories = first_step(at_random(CGCD))
    found = [[*history, target] for history, target in zip(histories, step.targets.tolist(), strict=True)]
    assert sorted(found) == sorted(history[:end] for history in HISTORIES for end in range(2, len(history) + 1))


def test_no_target_arrives_through_its_own_edge():
    """With every transition in the step, the loss is that of a graph with no edges."""
    network = at_random(CGCD, independence=0, layers=2)
    step, _ = first_step(network)
    hidden = network.loss(step)
    network.transitions.count(data_of([0]).sequences)
    torch.testing.assert_close(hidden, network.loss(step))


def test_factor_shares_follow_the_score():
    network, rows = at_random(CGCD), rows_of([[1, 2, 3]])
    signals = network.signals(rows, torch.arange(8))
    shares = np.array([[own[f"factor {k}"] for k in (1, 2, 3, 4)] for own in signals])
    parts = (network.encode(rows).queries * network.vectors).detach().view(8, 4, 2).sum(2).numpy()
    np.testing.assert_allclose(shares.sum(1) * abs(parts).sum(1), network(*rows)[0].detach(), atol=1e-5)
    assert sum(weight for name, weight in signals[0].items() if "click" in name) == pytest.approx(1)


def test_the_paper_preset_is_the_papers():
    settings = nextitem.train(ring_walks(20), "cgcd", preset="paper", settings={"epochs": 1}).info.settings
    expected = {"dim": 100, "batch_size": 100, "weight_decay": 1e-5, "factors": 4, "layers": 2, "binary_terms": True}
    assert (expected | {"neighbours": 0, "loss": "softmax", "cosine": 0}).items() <= settings.items()


def test_factors_must_divide_dim():
    with pytest.raises(nextitem.InputError, match="multiple of factors"):
        nextitem.train(ring_walks(20), "cgcd", settings={"dim": 10, "factors": 4})


@pytest.mark.parametrize("seed", range(3))
def test_a_one_way_start_puts_a_successor_above_a_predecessor(seed):
    """On a ring, before any training. With the plain start the two are level."""

    def mean_lead(share):
        torch.manual_seed(seed)
        data, items = data_of(*[[*range(40), 0]] * 3, items=40), torch.arange(40)
        network = CGCD(CGCD.Settings(dim=64, one_way_share=share), data.context)
        network.prepare(data)
        network.freeze()
        scores = network(*rows_of([[item] for item in range(40)])).detach()
        return ((scores[items, (items + 1) % 40] - scores[items, items - 1]).mean() / scores.std()).item()

    assert abs(mean_lead(0)) < 0.3 and mean_lead(0.5) > 0.6
