"""What the tests of a network against its paper's equations share."""

import numpy as np
import torch

from nextitem.data.batch import newest_rows
from nextitem.data.sequences import Sequences
from nextitem.training.loop import on_device
from tests.logs import data_of

HISTORIES = [[1, 2, 1, 2, 1, 3], [5], [6, 6, 6], [0, 7, 2], [4, 4, 1, 0, 1], [2, 1]]
DATA = data_of(*HISTORIES)
CPU = torch.device("cpu")


def rows_of(histories, users=None):
    return on_device(newest_rows(Sequences.from_lists(histories, users), 8), CPU)


def at_random(kind, data=DATA, **changes):
    """A small network with none of its weights at a special value, such as zero or the identity."""
    torch.manual_seed(0)
    plain = {"dim": 8, "window": 8, "loss": "softmax", "precision": "fp32", "dropout": 0, "input_dropout": 0}
    network = kind(kind.Settings(**plain | changes), data.context)
    for weights in network.parameters():
        weights.data.normal_(std=0.4)
    network.prepare(data)
    network.freeze()
    return network


def first_step(network, data=DATA):
    """A training step, and the history of each of its targets."""
    step = on_device(network.stream(data).epoch(np.random.default_rng(0)).step(0), CPU)
    items, positions = step.rows.items.flatten(), step.rows.positions.flatten()
    return step, [items[end - positions[end] : end + 1].tolist() for end in step.rows.ends]


def assert_same_with_gradients(network, fast, slow):
    torch.testing.assert_close(fast, slow, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(loss, [*network.parameters()], materialize_grads=True) for loss in (fast, slow)]
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-3)


def assert_matches(network, literal_scores):
    """The served scores, and the training loss with its gradients, against a function of one history."""
    slow = torch.stack([literal_scores(network, history) for history in HISTORIES])
    with torch.no_grad():
        torch.testing.assert_close(network(*rows_of(HISTORIES)), slow, atol=1e-4, rtol=1e-4)
    step, histories = first_step(network)
    slow = torch.stack([literal_scores(network, history) for history in histories])
    assert_same_with_gradients(network, network.loss(step), torch.nn.functional.cross_entropy(slow, step.targets))
