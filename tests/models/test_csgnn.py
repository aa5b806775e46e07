"""The packed model against the paper's equations, one session, node and candidate at a time."""

from itertools import pairwise

import pytest
import torch
from torch.nn.functional import cross_entropy

import nextitem
from nextitem.models import csgnn
from nextitem.models.csgnn import CSGNN
from nextitem.testing.logs import ring_walks
from tests.logs import served
from tests.models.equations import HISTORIES, assert_matches, at_random, first_step, rows_of

PAPER = {"recency": False, "null_attention": False}


def literal_undirected(settings, clicks, x):
    a = clicks + clicks.T - clicks.diag().diag()
    if not settings.undirected_attention:
        a = (a > 0).float()
    identity = torch.eye(len(a))
    d = ((a + identity).sum(1) ** -0.5).diag()
    s = d @ (a + identity) @ d
    if settings.undirected_attention:
        sharp = s + settings.edge_sharpening * s * s + settings.self_weight * identity
        s = (s.sum(1) / sharp.sum(1)).diag() @ sharp
    return s.matrix_power(settings.layers) @ x


def literal_directed(cell, clicks, h):
    def message(edges, transform):
        """Each edge is (source, destination, the neighbour)."""
        if not edges:
            return torch.zeros(h.shape[1])
        weights = torch.ones(len(edges)) / len(edges)
        if cell.pair is not None:
            scores = [clicks[i, j].log() + cell.pair(h[i]) @ h[j] / h.shape[1] ** 0.5 for i, j, _ in edges]
            weights = torch.stack(scores).softmax(0)
        return sum(weight * transform(h[other]) for weight, (*_, other) in zip(weights, edges, strict=True))

    nodes, states = range(len(h)), []
    for i in nodes:
        arriving = message([(j, i, j) for j in nodes if clicks[j, i]], cell.incoming)
        leaving = message([(i, j, j) for j in nodes if clicks[i, j]], cell.outgoing)
        states.append(cell.gates(torch.cat([arriving, leaving]), h[i]))
    return torch.stack(states)


def literal_scores(network, history):
    settings, nodes = network.settings, sorted(set(history))
    path = [nodes.index(item) for item in history]
    clicks = torch.zeros(len(nodes), len(nodes))
    for source, destination in pairwise(path):
        clicks[source, destination] += 1
    x = network.items.weight[nodes]
    undirected = literal_undirected(settings, clicks, x)
    if settings.structure == "undirected":
        h = undirected[path]
    else:
        directed = literal_directed(network.cell, clicks, undirected if settings.structure == "series" else x)
        share = 0 if settings.structure == "directed" else settings.undirected_share
        h = (share * undirected + (1 - share) * directed)[path]
    if settings.recency:
        h = h + network.ages.weight[: len(h)].flip(0)

    local, attention = h[-1], network.attention
    overall = sum(attention.query((attention.context(local) + attention.own(own)).sigmoid()) * own for own in h)
    if not settings.target_attention:
        return network.items.weight @ network.session(torch.cat([local, overall]))
    w, m = network.target.weight.chunk(2)
    w3, scores = torch.cat([m, network.session.weight], 1), []
    for e in network.items.weight:
        logits = h @ w.T @ e
        beta = (torch.cat([logits, network.null]) if settings.null_attention else logits).softmax(0)[: len(h)]
        scores.append(e @ w3 @ torch.cat([beta @ h, local, overall]))
    return torch.stack(scores)


@pytest.mark.parametrize(
    "changes",
    [
        PAPER,
        {"layers": 2, "edge_sharpening": 2.0, "self_weight": 0.3, "undirected_share": 0.2},
        PAPER | {"structure": "parallel", "undirected_attention": False},
        PAPER | {"structure": "undirected"},
        PAPER | {"structure": "directed", "directed_attention": False, "target_attention": False},
    ],
)
def test_matches_the_equations_in_scores_and_gradients(changes):
    assert_matches(at_random(CSGNN, **changes), literal_scores)


def test_with_the_extras_the_training_loss_is_the_cross_entropy_of_the_served_scores():
    network = at_random(CSGNN, cosine=5.0, repeat_head=True)
    step, _ = first_step(network)
    torch.testing.assert_close(network.loss(step), cross_entropy(served(network, step.rows), step.targets))


def test_a_prediction_scores_its_own_candidates_as_the_catalogue_does():
    network, rows = at_random(CSGNN), rows_of(HISTORIES)
    candidates = torch.randint(8, (len(HISTORIES), 3))
    own = network.own_logits(network.encode(rows), rows, network.scored(candidates))
    torch.testing.assert_close(own, network(*rows).gather(1, candidates))


def test_tiles_of_the_catalogue_give_the_same_scores(monkeypatch):
    network, rows = at_random(CSGNN), rows_of(HISTORIES)
    whole = network(*rows)
    monkeypatch.setattr(csgnn, "tiles_of", lambda catalogue, _: catalogue.split(3, 1))
    torch.testing.assert_close(network(*rows), whole)


def test_an_item_attends_to_the_click_that_matches_it():
    network = at_random(CSGNN, structure="undirected", self_weight=100.0, recency=False)
    network.items.weight.data, network.target.weight.data = 3 * torch.eye(8), torch.eye(8).repeat(2, 1)
    network.freeze()
    first, last = network.signals(rows_of([[4, 5, 6]]), torch.tensor([4, 6]))
    assert first["attention to click 3 from the end"] > 0.99 and last["attention to the last click"] > 0.99


@pytest.mark.parametrize(
    ("name", "parts"),
    [("csgnn", ("series", True, True)), ("tagnn", ("directed", False, True)), ("srgnn", ("directed", False, False))],
)
def test_the_paper_presets_are_the_papers(name, parts):
    settings = nextitem.train(ring_walks(20), name, preset="paper", settings={"epochs": 1}).info.settings
    assert (settings["structure"], settings["directed_attention"], settings["target_attention"]) == parts
    expected = {"dim": 100, "batch_size": 100, "weight_decay": 1e-5, "schedule": "step", "loss": "softmax", "cosine": 0}
    assert (expected | PAPER).items() <= settings.items()
