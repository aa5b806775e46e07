"""The packed model against the paper's equations, one position at a time."""

import numpy as np
import pytest
import torch
from torch.nn.functional import layer_norm

import nextitem
from nextitem.data.batch import newest_rows
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context
from nextitem.models.dconvsa import DConvSA, DConvSASettings
from nextitem.testing.logs import ids, quick, ring_walks, table
from nextitem.training.loop import on_device

HISTORIES, USERS = [[1, 2, 1, 3, 4], [5], [6, 6], [0, 7, 2]], [0, -1, 1, 0]


def literal_block(block, x, settings):
    d, heads = settings.dim, settings.heads
    h = layer_norm(x, (d,))
    q, v = block.query(h), block.value(h)
    outputs = []
    for t in range(len(x)):
        branches = []
        if settings.branches != "convolution":
            parts = zip(*(m.chunk(heads, -1) for m in (q[t], block.key(h[: t + 1]), v[: t + 1])), strict=True)
            attended = [(keys @ query / (d / heads) ** 0.5).softmax(0) @ values for query, keys, values in parts]
            branches.append(x[t] + block.mix(torch.cat(attended)))
        if settings.branches != "attention":
            taps = range(min(settings.taps, t + 1))
            local_key = sum(block.convolution.depthwise[tap] * h[t - tap] for tap in taps)
            kernel = block.convolution.kernel(q[t] * local_key).view(settings.taps, -1)[: len(taps)].softmax(0)
            branches.append(
                x[t] + sum(kernel[tap].repeat_interleave(d // kernel.shape[1]) * v[t - tap] for tap in taps)
            )
        joined = torch.cat(branches)
        outputs.append(sum(branches) / len(branches) + block.feed_forward(layer_norm(joined, joined.shape)))
    return torch.stack(outputs)


def literal_scores(network, history, user):
    x = network.items.weight[history] * network.input_scale + network.positions[: len(history)]
    for block in network.blocks:
        x = literal_block(block, x, network.settings)
    own = network.users.weight[user] if user >= 0 and network.settings.user else 0
    return network.items.weight @ (network.norm(x[-1]) + own)


@pytest.mark.parametrize(
    "changes",
    [{}, {"kernel_per_head": True, "taps": 4}, {"branches": "convolution"}, {"branches": "attention"}, {"user": False}],
)
def test_matches_the_equations_in_scores_and_gradients(changes):
    torch.manual_seed(0)
    histories = Sequences.from_lists(HISTORIES, np.array(USERS))
    network = DConvSA(DConvSASettings(dim=8, init_std=0.5, **changes), Context(8, 2, True, histories)).eval()
    if network.users is not None:
        network.users.weight.data.normal_()
    fast = network.encode(on_device(newest_rows(histories, 50), torch.device("cpu"))).queries @ network.items.weight.T
    slow = torch.stack([literal_scores(network, *query) for query in zip(HISTORIES, USERS, strict=True)])
    torch.testing.assert_close(fast, slow, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(scores.sin().sum(), [*network.parameters()]) for scores in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_a_user_vector_tells_users_with_one_history_apart():
    log = table(*(f"start own{user % 2} " * 12 for user in range(20)), by="user")
    model = quick("dconvsa", log, epochs=30, holdout=0)
    for user in range(4):
        assert ids(model.recommend(["start"], 1, user=user, exclude_seen=True)) == [f"own{user % 2}"]


def test_the_paper_preset_is_the_papers():
    model = nextitem.train(ring_walks(50), "dconvsa", preset="paper", settings={"epochs": 2})
    expected = {"dim": 64, "window": 50, "taps": 2, "loss": "bce", "negatives": 4, "learning_rate": 1e-3, "cosine": 0}
    assert expected.items() <= model.info.settings.items()
