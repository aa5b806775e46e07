"""The batched model against the paper's equations, one text and one example at a time."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn.functional import cross_entropy, logsigmoid

import nextitem
from nextitem import InputError
from nextitem.data.batch import Batch
from nextitem.data.items import read_items
from nextitem.data.sequences import Sequences
from nextitem.data.shuffled import ShuffledStream
from nextitem.data.text import content_matrix, item_terms
from nextitem.data.training_data import TrainingData
from nextitem.models import find
from nextitem.models.rl_cngcn import text as text_module
from nextitem.models.rl_cngcn.words import choose_vocabulary
from nextitem.models.torch_scorer import TorchScorer
from nextitem.testing.logs import RING, ids, quick, ring_items, ring_walks
from nextitem.training.loop import on_device
from tests.logs import random_sequences

TEXTS = [
    "red soft wool hat red",
    "blue wool scarf soft warm long",
    "!",
    "steel pan",
    "pan",
    "红色的羊毛帽子 <b>hat</b>",
]
TABLE = read_items(pl.DataFrame({"item": list("abcdef"), "text": TEXTS, "tags": ["x|y", "x", None, "z", None, None]}))
SEQUENCES = replace(random_sequences(0, count=12, items=6), users=np.arange(12, dtype=np.int32) % 3)
DATA = TrainingData(SEQUENCES, 6, users=3, table=TABLE)


def network_with(model="rl-cngcn", **changes):
    torch.manual_seed(0)
    kind = find(model)
    settings = {"dim": 8, "init_std": 0.5, "batch_size": 999, "input_dropout": 0} | changes
    network = kind(kind.Settings(**settings), DATA.context)
    network.prepare(DATA)
    for table in (network.items, network.users):
        table.weight.data.normal_()
    return network


def step_of(network):
    return on_device(network.stream(DATA).epoch(np.random.default_rng(0)).step(0), torch.device("cpu"))


def squash(vector):
    return vector.norm() / (1 + vector.norm() ** 2) * vector


def literal_edge(first, second, size):
    texts = [text for text in item_terms(TABLE) if text]
    windows = [text[start : start + size] for text in texts for start in range(max(len(text) - size, 0) + 1)]
    both = sum(first in window and second in window for window in windows)
    alone = [sum(word in window for window in windows) for word in (first, second)]
    return max(math.log(len(windows) * both / alone[0] / alone[1]), 0) if both else 0


def literal_text(encoder, item, hidden=-1):
    settings, vocabulary = encoder.settings, encoder.word_list()
    words = list(dict.fromkeys(list(item_terms(TABLE))[item]))[: settings.words]
    tf_idf, terms = content_matrix(TABLE)
    weights = torch.tensor([tf_idf[item, terms.index(word)] for word in words])
    kept = [place for place in range(len(words)) if place != hidden]
    words, weights = [words[place] for place in kept], (weights / weights.norm())[kept]
    if not words:
        return torch.zeros(settings.dim)
    states = encoder.words.weight[[vocabulary.index(word) for word in words]] * settings.dim**0.5
    if settings.encoder == "gru":
        return encoder.project(encoder.gru(states)[0][-1])
    adjacency = torch.eye(len(words))
    for i, j in combinations(range(len(words)), 2):
        adjacency[i, j] = adjacency[j, i] = literal_edge(words[i], words[j], settings.word_window)
    degrees = adjacency.sum(1).rsqrt().diag()
    for layer in encoder.layers:
        states = (degrees @ adjacency @ degrees @ states @ layer.weight.T).relu()
    if settings.encoder == "gcn":
        return encoder.project(weights @ states / weights.sum())
    primary = torch.stack([weight * squash(state) for weight, state in zip(weights, states, strict=True)])
    votes, logits = encoder.votes(primary).view(len(words), settings.capsules, -1), torch.zeros(settings.capsules)
    for _ in range(settings.iterations):
        capsules = torch.stack([squash(total) for total in (logits.softmax(-1)[..., None] * votes).sum(0)])
        logits = logits + (votes * capsules).sum(2)
    return encoder.project(capsules.flatten())


@pytest.mark.parametrize("hidden", [[-1] * 6, [0, 3, -1, 2, 0, 1]])
@pytest.mark.parametrize(
    "changes", [{}, {"layers": 2, "iterations": 3, "capsules": 3, "words": 4}, {"encoder": "gcn"}, {"encoder": "gru"}]
)
def test_text_vectors_and_their_gradients_match_the_equations(changes, hidden, monkeypatch):
    monkeypatch.setattr(text_module, "_CPU_SLOTS_AT_ONCE", 14)
    encoder = network_with(word_window=3, vocabulary=30, **changes).text
    fast = encoder(torch.arange(6), torch.tensor(hidden))
    slow = torch.stack([literal_text(encoder, item, place) for item, place in enumerate(hidden)])
    torch.testing.assert_close(fast, slow, atol=1e-5, rtol=1e-4)
    weights = [*encoder.parameters()]
    gradients = [torch.autograd.grad(own.sin().sum(), weights, materialize_grads=True) for own in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("one_sigmoid", [True, False])
def test_the_loss_is_the_four_term_joint_ranking(one_sigmoid, monkeypatch):
    changes = {"partners": "one", "loss": "bpr", "negatives": 1, "stranger_share": 0, "id_dropout": 0, "l2": 0.1}
    network = network_with(one_sigmoid=one_sigmoid, word_weight=1, **changes)
    step, encoder = step_of(network), network.text
    negatives = (step.targets + 1) % 6
    monkeypatch.setattr(network.sampler, "unseen", lambda *_: (negatives[:, None], torch.ones(len(negatives), 1)))
    monkeypatch.setattr(torch, "rand", lambda *shape, device: torch.full(shape, 0.6))
    bags = [[word for word in bag if word >= 0] for bag in encoder.bags.tolist()]
    hidden, z_other = [int(0.6 * len(bag)) if len(bag) > 1 else -1 for bag in bags], int(0.6 * len(encoder.word_list()))
    theta = [network.items.weight[item] + literal_text(encoder, item, hidden[item]) for item in range(6)]
    losses = []
    for u, i, j, other in zip(
        step.rows.users, step.rows.items.flatten()[step.rows.ends], step.targets, negatives, strict=True
    ):
        assert i != j
        query, words = network.users.weight[u] + theta[i], encoder.words.weight
        of_items, of_words = query @ (theta[j] - theta[other]), torch.tensor(0.0)
        if hidden[i] >= 0 and z_other not in bags[i]:
            of_words = query @ (words[bags[i][hidden[i]]] - words[z_other])
        likelihood = logsigmoid(of_items + of_words) if one_sigmoid else logsigmoid(of_items) + logsigmoid(of_words)
        losses.append(0.05 * sum(vector @ vector for vector in (query, theta[j], theta[other])) - likelihood)
    torch.testing.assert_close(network.loss(step), torch.stack(losses).mean())


@pytest.mark.parametrize("cosine", [0, 5])
def test_the_softmax_loss_is_the_cross_entropy_of_the_served_scores(cosine):
    network = network_with("bpr", loss="softmax", cosine=cosine, decay=0.7, precision="fp32")
    step = step_of(network)
    step.rows.users[::2] = -1
    loss = network.loss(step)
    network.freeze()
    torch.testing.assert_close(loss, cross_entropy(network(*step.rows), step.targets))


@pytest.mark.parametrize("partners", ["one", "all"])
def test_users_and_strangers_are_scored_as_documented(partners):
    network = network_with(partners=partners)
    scores = TorchScorer(network).score(Batch(Sequences.from_lists([[0, 3], [0, 3]], np.array([1, -1]))))
    theta = torch.stack([network.items.weight[item] + literal_text(network.text, item) for item in range(6)])
    mean, own = theta[[0, 3]].mean(0), network.users.weight[1]
    expected = torch.stack([own if partners == "one" else own + mean, mean]) @ theta.T
    np.testing.assert_allclose(scores, expected.detach(), atol=1e-4)


def test_an_epoch_pairs_each_distinct_item_of_a_sequence_with_another():
    stream = ShuffledStream(Sequences.from_lists([[0, 1, 0, 2], [3], [4, 5]]), 5, 99)
    firsts = set()
    for seed in range(30):
        rows, targets, _ = stream.epoch(np.random.default_rng(seed)).step(0)
        starts = rows.items[(rows.positions == 0) & (rows.spans >= 0)]
        assert sorted([*starts, *targets]) == [0, 1, 2, 4, 5]
        firsts |= {*starts}
    assert firsts == {0, 1, 2, 4, 5}


def test_rare_and_common_words_are_dropped_but_tags_and_a_tiny_catalogues_words_stay():
    texts = [["the", "#all", f"topic{item % 20}", f"typo{item}"] for item in range(200)]
    assert set(choose_vocabulary(texts, 999, 5, 0.1)) == {"#all", *(f"topic{topic}" for topic in range(20))}
    assert choose_vocabulary(texts[:2], 3, 5, 0.1) == ["#all", "the", "topic0"]


@pytest.fixture(scope="module")
def model():
    return quick("rl-cngcn", ring_walks().filter(~pl.col("item").is_in(["i10", "i30"])), items=ring_items())


def test_an_item_with_no_events_is_ranked_by_its_text_alone(model):
    assert not model.scorer.network.items.weight[model.catalogue.ids.index("i10")].any()
    assert "i10" in ids(model.recommend(["i8", "i9"], 6, exclude_seen=True))
    assert "i30" in ids(model.similar("i29", 6))


def test_an_explanation_names_the_items_own_words(model):
    (result,) = model.recommend(["i8", "i9"], allow=["i10"], explain=True)
    signals = result.reasons.signals
    assert signals and set(signals) <= {*result.title.split(), "#t5", "#u5"} and min(signals.values()) > 0


def ring_vectors():
    angles = np.arange(RING)[:, None] * np.arange(1, 4) * 2 * np.pi / RING
    return ring_items().select("item").with_columns(vector=pl.Series(np.hstack([np.sin(angles), np.cos(angles)])))


@pytest.mark.parametrize("name", ["rl-cngcn", "sdesr", "auto"])
def test_ready_made_vectors_alone_place_a_new_item(name, tmp_path):
    quick(name, ring_walks().filter(pl.col("item") != "i10"), items=ring_vectors()).save(tmp_path / "model")
    assert "i10" in ids(nextitem.load(tmp_path / "model").similar("i9", 6))


def test_an_update_without_the_table_keeps_the_texts(model):
    later = ring_walks(20, seed=1).with_columns(pl.col("session") + 1000, pl.col("item").replace("i20", "NEW"))
    updated = nextitem.update(model, later, force=True, device="cpu")
    assert torch.equal(updated.scorer.network.text.bags[:RING], model.scorer.network.text.bags)
    assert "NEW" in updated.catalogue.ids.as_list


@pytest.mark.parametrize("items", [None, ring_items().select("item", title=pl.lit("!"))])
def test_without_text_it_says_what_to_pass(items):
    with pytest.raises(InputError, match="--items"):
        nextitem.train(ring_walks(20), "rl-cngcn", items=items)


def test_the_paper_preset_is_the_papers():
    model = nextitem.train(ring_walks(50), "rl-cngcn", items=ring_items(), preset="paper", settings={"epochs": 2})
    expected = {"dim": 150, "l2": 0.025, "loss": "bpr", "words": 300, "word_window": 10, "one_sigmoid": True}
    assert expected.items() <= model.info.settings.items()
