"""Fitting a network."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from nextitem.data.training_data import TrainingData
from nextitem.models.torch_scorer import TorchScorer, load_state
from nextitem.nn.network import Network
from nextitem.settings import NetworkSettings
from nextitem.training.holdout import Holdout
from nextitem.training.loop import Trainer, choose_device
from nextitem.training.recipes import Fitted
from nextitem.training.run import Run

_MOST_STOPPING_CASES = 4000


@contextmanager
def seeded(run: Run) -> Iterator[torch.device]:
    """Yields the run's device, and leaves the caller's own random state as it was."""
    device = choose_device(run.device)
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(run.seed)
        yield device


def fit_network(
    kind: type[Network], settings: NetworkSettings, data: TrainingData, holdout: Holdout | None, run: Run
) -> Fitted:
    """The final scorer lies on the CPU, where single requests are answered fastest."""
    with seeded(run) as device:
        network = kind(settings, data.context).to(device)
        network.prepare(holdout.earlier if holdout else data)
        trainer = Trainer(network, settings, run)
        if holdout is None:
            trainer.fit(network.stream(data))
            return Fitted(TorchScorer(network.cpu()))

        cases = holdout.cases.sample(_MOST_STOPPING_CASES)
        best = trainer.learn(network.stream(holdout.earlier), lambda: holdout.score(TorchScorer(network), cases))
        network.prepare(data)
        trainer.take_in(network.stream(data, np.where(holdout.is_held_out, settings.emphasis, 1).astype(np.float32)))

        earlier = kind(settings, data.context)
        load_state(earlier, best)
        return Fitted(TorchScorer(network.cpu()), TorchScorer(earlier.to(device)), trainer.at.curve)
