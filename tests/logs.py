"""Small logs with a known answer."""

import numpy as np
import polars as pl
import torch

import nextitem
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import TrainingData
from nextitem.models import find
from nextitem.models.torch_scorer import TorchScorer

RING = 40
QUICK = {"dim": 16, "window": 6, "epochs": 6, "batch_size": 128, "learning_rate": 0.02, "ranker_epochs": 2}


def table(*histories, by="session"):
    """Histories written as `a b c`."""
    rows = [(number, item) for number, history in enumerate(histories) for item in history.split()]
    return pl.DataFrame(rows, [by, "item"], orient="row")


def ring_walks(count=400, seed=0, by="session", noise=0.1):
    """Item i is nearly always followed by item i + 1."""
    random = np.random.default_rng(seed)
    histories = []
    for _ in range(count):
        steps = np.where(random.random(random.integers(2, 9)) < noise, random.integers(RING), 1)
        histories.append(" ".join(f"i{item % RING}" for item in random.integers(RING) + np.cumsum(steps)))
    return table(*histories, by=by)


def ring_items():
    """Neighbours on the ring share words and tags."""
    words = ["".join(chr(97 + digit) for digit in divmod(item, 26)) + "ware" for item in range(RING)]
    return pl.DataFrame(
        {
            "item": [f"i{item}" for item in range(RING)],
            "title": [" ".join(words[(item + step) % RING] for step in range(6)) for item in range(RING)],
            "tags": [[f"t{item // 2}", f"u{(item + 1) % RING // 2}"] for item in range(RING)],
        }
    )


def quick_settings(model, **changes):
    fields = find(model).Settings.model_fields
    return {name: value for name, value in QUICK.items() if name in fields} | changes


def quick(model, log=None, seed=0, items=None, **changes):
    """A model trained in about a second."""
    if log is None:
        log, items = ring_walks(), ring_items()
    return nextitem.train(log, model, items=items, seed=seed, settings=quick_settings(model, **changes), device="cpu")


def random_sequences(seed, count=20, items=12, longest=9, shortest=1):
    random = np.random.default_rng(seed)
    return Sequences.from_lists(
        random.integers(items, size=random.integers(shortest, longest + 1)) for _ in range(count)
    )


def data_of(*histories, items=None):
    sequences = Sequences.from_lists(histories)
    return TrainingData(sequences, items or int(sequences.items.max()) + 1)


def ids(results):
    return [result.item for result in results]


def served(network, rows):
    """The scores that a recommender gets, the repeat head's included."""
    return torch.from_numpy(TorchScorer(network).run(type(rows)(*(tensor.numpy() for tensor in rows))))
