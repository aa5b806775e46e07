"""A step on PyTorch's meta device holds no values, so anything that would make a GPU's host wait is an error."""

import numpy as np
import pytest
import torch

import nextitem
from nextitem.data.statistics import describe
from nextitem.models import COUNT_BASELINES, MODELS, find
from nextitem.models.auto.network import AutoNetwork
from nextitem.models.rl_cngcn.subgraphs import by_scipy, by_search
from nextitem.nn import network as networks
from nextitem.testing.logs import quick, quick_settings, ring_items, ring_walks
from nextitem.training.assembly import gather
from nextitem.training.loop import Trainer
from nextitem.training.run import Run

NETWORKS = [name for name in MODELS if name not in COUNT_BASELINES]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_reads_nothing_back_from_its_device(name):
    log, kind = nextitem.read(ring_walks(30, by="user")), AutoNetwork if name == "auto" else find(name)
    settings = kind.Settings.resolve(describe(log.sequences, True), None, quick_settings(name))
    data = gather(log, ring_items(), reads_item_table=True)[1]
    network = kind(settings, data.context)
    network.prepare(data)
    trainer = Trainer(network.to("meta").train(), settings, Run())
    trainer._update(network.stream(data).epoch(np.random.default_rng(0)).step(0), 1.0)
    assert trainer.at.updates == 1


def test_the_gpus_word_graph_lookup_is_the_cpus():
    text = quick("rl-cngcn", epochs=1).scorer.network.text
    bags, graph = text.bags.clone(), (text.edge_starts, text.edge_ends, text.edge_weights)
    bags[::2, -3:] = -1
    assert by_scipy(*graph)(bags).any() and torch.equal(by_search(*graph)(bags), by_scipy(*graph)(bags))


def test_products_in_bf16_learn_as_well(monkeypatch):
    in_fp32 = quick("sasrec", precision="fp32").info.held_out["quality"]["sasrec"]["mrr"]
    monkeypatch.setattr(networks, "product_type", lambda *_: torch.bfloat16)
    assert quick("sasrec").info.held_out["quality"]["sasrec"]["mrr"] == pytest.approx(in_fp32, abs=0.05)
