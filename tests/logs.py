"""Small inputs for tests of the parts."""

import numpy as np
import torch

from nextitem.data.sequences import Sequences
from nextitem.data.training_data import TrainingData
from nextitem.models.torch_scorer import TorchScorer


def random_sequences(seed, count=20, items=12, longest=9, shortest=1):
    random = np.random.default_rng(seed)
    return Sequences.from_lists(
        random.integers(items, size=random.integers(shortest, longest + 1)) for _ in range(count)
    )


def data_of(*histories, items=None):
    sequences = Sequences.from_lists(histories)
    return TrainingData(sequences, items or int(sequences.items.max()) + 1)


def served(network, rows):
    """The scores that a recommender gets, the repeat head's included."""
    return torch.from_numpy(TorchScorer(network).run(type(rows)(*(tensor.numpy() for tensor in rows))))
