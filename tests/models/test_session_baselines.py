"""Each baseline against its equations, and the export of every session network."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from nextitem.models import find
from nextitem.models.fpmc import FPMC
from tests.models.equations import DATA, HISTORIES, assert_matches, at_random, rows_of


def literal_states(network, history):
    states = [None]
    for item in history:
        states.append(network.recurrent.cell(network.items.weight[item], states[-1]))
    return states[1:]


def literal_attention(attention, context, states):
    return sum(attention.query((attention.context(context) + attention.own(own)).sigmoid()) * own for own in states)


def gru4rec(network, history):
    return network.items.weight @ network.output(literal_states(network, history)[-1])


def narm(network, history):
    h = literal_states(network, history)
    return network.items.weight @ network.bilinear(torch.cat([h[-1], literal_attention(network.attention, h[-1], h)]))


def stamp(network, history):
    x = network.items.weight[history]
    memory = literal_attention(network.attention, torch.cat([x[-1], x.mean(0)]), x)
    return (network.general(memory).tanh() * (network.current(x[-1]).tanh() * network.items.weight)).sum(1)


def fpmc(network, history):
    return network.items.weight @ network.last_items.weight[history[-1]]


@pytest.mark.parametrize("literal", [gru4rec, narm, stamp, fpmc])
def test_matches_the_equations_in_scores_and_gradients(literal):
    assert_matches(at_random(find(literal.__name__)), literal)


def test_fpmc_adds_a_known_users_preference():
    sequences = replace(DATA.sequences, users=np.arange(len(HISTORIES)) % 2)
    network = at_random(FPMC, replace(DATA, sequences=sequences, users=2))
    after_item, for_user = network.items.weight.chunk(2, 1)
    chain = after_item @ network.last_items.weight[3]
    expected = torch.stack([chain, chain + for_user @ network.users.weight[1]])
    torch.testing.assert_close(network(*rows_of([[2, 3], [2, 3]], np.array([-1, 1]))), expected)


@pytest.mark.parametrize("name", ["csgnn", "cgcd", "narm"])
def test_exports_to_onnx_and_matches_at_other_sizes(name):
    network, example = at_random(find(name), cosine=5.0), rows_of(HISTORIES)
    shapes = [dict.fromkeys(range(tensor.ndim), torch.export.Dim.DYNAMIC) for tensor in example]
    program = torch.onnx.export(network, tuple(example), dynamic_shapes=shapes, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for histories in ([[3]], [[1, 2, 3, 4, 5, 6, 7, 1], *HISTORIES * 3]):
        rows = rows_of(histories)
        inputs = {wanted.name: getattr(rows, wanted.name).numpy() for wanted in session.get_inputs()}
        np.testing.assert_allclose(session.run(None, inputs)[0], network(*rows).detach(), atol=1e-4)
