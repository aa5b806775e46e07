"""The batched model against the paper's equations, one history at a time."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

import nextitem
from nextitem import InputError
from nextitem.data.batch import Batch
from nextitem.data.items import read_items
from nextitem.data.training_data import TrainingData
from nextitem.models.sdesr.interests import Mixture
from nextitem.models.sdesr.network import SDESR
from nextitem.models.sdesr.settings import SDESRSettings
from nextitem.models.sdesr.vectors import described
from nextitem.models.torch_scorer import TorchScorer
from nextitem.testing.logs import RING, ids, quick, ring_items, ring_walks, table
from nextitem.training.loop import on_device
from tests.logs import random_sequences

UNTIMED = random_sequences(0, count=40, items=RING, longest=12)
TIMED = replace(UNTIMED, times=np.random.default_rng(0).lognormal(22, 2, len(UNTIMED.items)).astype(np.int64).cumsum())
DATA = TrainingData(TIMED, RING, table=read_items(ring_items()))


def network_with(**changes):
    torch.manual_seed(0)
    sizes = {"dim": 8, "window": 9, "longest_run": 5, "kernel": 3, "labels": 2, "batch_size": 999}
    network = SDESR(SDESRSettings(**sizes | {"habit_quantile": 0.6, "time_weight": 0.5} | changes), DATA.context)
    network.prepare(DATA)
    network.freeze()
    return network


def squash(vector):
    return vector.norm() / (1 + vector.norm() ** 2) * vector


def literal_run(network, x, times):
    habit, settings, length = network.habit, network.settings, 1
    while length < min(len(x), settings.longest_run):
        factor = x[: length + 1].var(0, correction=0).sum() / habit.scales[0]
        if times is not None:
            of_gaps = np.log1p(-np.diff(times[: length + 1]) / 1e9).var() / habit.scales[1]
            factor = settings.time_weight * of_gaps + (1 - settings.time_weight) * factor
        if settings.habit_split and factor >= habit.thresholds[int(times is not None)]:
            break
        length += 1
    return length


def literal_preferences(part, x, settings):
    d = settings.dim
    angles = torch.tensor([[place / 10_000 ** (2 * i / d) for i in range(d // 2)] for place in range(len(x))])
    q, k, v = part.project(x * d**0.5 + torch.stack([angles.sin(), angles.cos()], 2).flatten(1)).chunk(3, 1)
    heads = []
    for queries, keys, values in zip(*(own.chunk(settings.heads, 1) for own in (q, k, v)), strict=True):
        logits = queries @ keys.T
        if settings.long_term == "selector":
            selector = logits.sigmoid()
            logits = (selector * logits).masked_fill((selector <= 0.5) & ~torch.eye(len(x), dtype=bool), -torch.inf)
        heads.append((logits / (d / settings.heads) ** 0.5).softmax(1) @ values)
    states = torch.cat(heads, 1)
    return torch.stack([part.mix((states @ query).softmax(0) @ states) for query in part.pool.weight]) / d**0.5


def literal_demands(part, x, settings):
    d, x = settings.dim, x * settings.dim**0.5
    padded = torch.cat([x, torch.zeros(settings.kernel, d)])
    primary = [squash(part.primary(padded[place : place + settings.kernel].flatten())) for place in range(len(x))]
    votes = torch.stack([(capsule @ part.votes[place]).view(-1, d) for place, capsule in enumerate(primary)])
    logits = torch.zeros(len(x), settings.capsules)
    for _ in range(settings.iterations):
        capsules = torch.stack([squash(total) for total in (logits.softmax(1)[..., None] * votes).sum(0)])
        logits = logits + (votes * capsules).sum(2)
    if not settings.demand_attention:
        return part.value(capsules)
    return (part.key(capsules) @ part.query(x[0])).softmax(0)[:, None] * part.value(capsules) * settings.capsules


def literal_interests(network, history, times):
    settings = network.settings
    x = network.items.weight[history[::-1][: settings.window].tolist()]
    run = literal_run(network, x, None if times is None else times[::-1])
    earlier = x[run:] if run < len(x) else x
    return literal_preferences(network.long_term, earlier, settings), literal_demands(
        network.short_term, x[:run], settings
    )


def literal_scores(network, history, times, m):
    preferences, demands = literal_interests(network, history, times)
    d, items = demands.mean(0), network.items.weight
    angles = torch.stack([cosine_similarity(items, (p - d)[None]) for p in preferences]).amax(0)
    distances = (items - d).square().sum(1)
    return (1 - m) * angles + m * (1 - distances / distances.max())


@pytest.mark.parametrize(("histories", "diversity"), [(TIMED, None), (UNTIMED, 0.6)])
@pytest.mark.parametrize(
    "changes", [{}, {"long_term": "attention", "demand_attention": False}, {"habit_split": False, "iterations": 3}]
)
def test_matches_the_equations_in_scores_and_gradients(changes, histories, diversity):
    network = network_with(**changes)
    fast = network.score_batch(Batch(histories, diversity=diversity))
    times = [None] * 40 if histories.times is None else np.split(histories.times, histories.offsets[1:-1])
    m = network.settings.m if diversity is None else 1 - diversity
    slow = torch.stack([literal_scores(network, histories[row], times[row], m) for row in range(40)])
    torch.testing.assert_close(fast, slow, atol=1e-4, rtol=1e-4)
    weights = [*network.long_term.parameters(), *network.short_term.parameters()]
    gradients = [torch.autograd.grad(scores.sin().sum(), weights) for scores in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def step_of(network):
    return on_device(network.stream(DATA).epoch(np.random.default_rng(0)).step(0), torch.device("cpu"))


def test_the_papers_loss_is_its_three_squared_errors():
    network, losses = network_with(loss="mse", alpha=0.5), []
    for history, times in zip(TIMED, np.split(TIMED.times, TIMED.offsets[1:-1]), strict=True):
        for end in range(1, len(history)):
            preferences, demands = literal_interests(network, history[:end], times[:end])
            future = network.items.weight[history[end : end + 9].tolist()]
            of_preferences = (preferences - future.mean(0)).square().sum(1).mean()
            of_demands = (demands - future[0]).square().sum(1).mean()
            losses.append(of_preferences + of_demands + 0.5 * (demands.mean(0) - future[:2].mean(0)).square().sum())
    torch.testing.assert_close(network.loss(step_of(network)), torch.stack(losses).mean())


def test_the_ranking_loss_is_the_cross_entropy_of_the_served_scores():
    network = network_with(loss="softmax", time_weight=0)
    step, logged = step_of(network), network.counts > 0
    logits = network(*step.rows) * network.log_sharpness.exp()
    assert logged.all()
    torch.testing.assert_close(network.loss(step), cross_entropy(logits, step.future[:, 0]))


def test_the_exported_scores_are_those_of_a_request_without_times():
    scorer = TorchScorer(network_with())
    np.testing.assert_allclose(scorer.score(Batch(UNTIMED)), super(TorchScorer, scorer).score_catalogue(Batch(TIMED)))
    assert not np.allclose(scorer.score(Batch(UNTIMED)), scorer.score(Batch(TIMED)))


def test_the_mixture_finds_planted_clusters_and_ignores_padding():
    torch.manual_seed(0)
    centres = torch.eye(8)[:2]
    points = centres[[0, 0, 1, 0, 1, 1, 1, 0]] + 0.05 * torch.randn(8, 8)
    padded = torch.cat([points, torch.full((3, 8), 9.0)])[None]
    means = Mixture(SDESRSettings(preferences=2))(padded, torch.arange(11)[None] < 8)[0]
    expected = torch.stack([points[[0, 1, 3, 7]].mean(0), points[[2, 4, 5, 6]].mean(0)])
    torch.testing.assert_close(means, expected, atol=1e-3, rtol=0)


def test_shared_tags_make_vectors_close():
    tags = ["war|drama", "war|drama", "war", "comedy", None]
    vectors = described(read_items(pl.DataFrame({"item": list("abcde"), "title": "film", "genres": tags})), 8)
    torch.testing.assert_close(vectors @ vectors[0], torch.tensor([1, 1, 0.5**0.5, 0, 0]), atol=1e-5, rtol=0)


def test_a_request_sets_m_and_may_bring_times():
    log = (
        ring_walks().with_row_index("time").with_columns(pl.col("time").cast(pl.Int64) ** 2 % 97 + pl.col("time") * 99)
    )
    model = quick("sdesr", log, items=ring_items(), time_weight=1, habit_quantile=0.5, m=0.75, epochs=2)
    history = ["i1", "NEW", "i2", "i3", "i4"]
    assert model.recommend(history, diversity=0.25) == model.recommend(history) != model.recommend(history, diversity=1)
    steady, broken = [0, 5, 100, 200, 300], [0, 5, 100, 1e6, 1e6 + 1]
    assert model.recommend(history, times=steady) != model.recommend(history, times=broken)
    dates = [datetime(2020, 1, 1) + timedelta(seconds=second) for second in broken]
    assert model.recommend(history, times=dates) == model.recommend(history, times=broken)
    for times, message in [([1], "5 items and 1 times"), (["noon"] * 5, "not a time"), ([1.7e12] * 5, "not a time")]:
        with pytest.raises(InputError, match=message):
            model.recommend(history, times=times)


def test_the_paper_preset_learns_from_tags_and_says_when_it_has_none():
    settings = {"dim": 16, "epochs": 4, "learning_rate": 0.01}
    model = nextitem.train(ring_walks(), "sdesr", items=ring_items(), preset="paper", settings=settings)
    assert {"loss": "mse", "preferences": 5, "kernel": 7, "labels": 10, "m": 0.9}.items() <= model.info.settings.items()
    found = [f"i{item + 1}" in ids(model.recommend([f"i{item}"], 5)) for item in range(RING - 1)]
    assert np.mean(found) > 0.7
    with pytest.raises(InputError, match="--items"):
        nextitem.train(ring_walks(20), "sdesr", preset="paper")


def test_kfn_shuns_the_items_of_the_least_similar_visitor():
    model = nextitem.train(table("a b near", "a far away off", "other other"), "kfn", settings={"neighbours": 1})
    assert ids(model.recommend(["a", "b"], exclude_seen=True)) == ["other", "near", "far", "away", "off"]


def test_random_lists_hit_by_chance():
    log = ring_walks(2000, by="user")
    assert nextitem.evaluate(log, "random", exclude_seen=False).value("random", "hit@10") == pytest.approx(
        0.25, abs=0.06
    )
