"""Fitting `auto`'s ranker on shortlists whose targets its inputs have never seen."""

import itertools
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextitem.data.batch import Array
from nextitem.data.stream import Epoch
from nextitem.metrics import gains
from nextitem.models.auto.features import COLUMNS
from nextitem.models.auto.scorer import rank_logits
from nextitem.models.auto.settings import AutoSettings
from nextitem.nn.attention import NEVER
from nextitem.settings import LoopSettings
from nextitem.training.loop import Trainer, on_device
from nextitem.training.networks import seeded
from nextitem.training.run import Run


class Examples(NamedTuple, Generic[Array]):
    features: Array  # [lists, shortlist, features] float16
    is_listed: Array  # [lists, shortlist]
    targets: Array  # [lists] the target's slot


@dataclass(frozen=True, eq=False)
class ListStream:
    examples: Examples[np.ndarray]
    lists: np.ndarray
    batch_size: int

    def epoch(self, random: np.random.Generator) -> Epoch:
        parts = np.array_split(random.permutation(self.lists), -(-len(self.lists) // self.batch_size))
        return Epoch(len(parts), lambda number: Examples(*(array[parts[number]] for array in self.examples)))


class Ranker(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, settings: AutoSettings, sample: np.ndarray) -> None:
        super().__init__()
        widths = [sample.shape[1], settings.ranker_dim, settings.ranker_dim // 2, 1]
        self.layers = [nn.Linear(*shape) for shape in itertools.pairwise(widths)]
        self.registered = nn.ModuleList(self.layers)
        nn.init.zeros_(self.layers[-1].weight)  # so that it starts as the network alone
        spread = sample.std(0)
        scale = np.where(spread > 1e-3, 1 / np.maximum(spread, 0.3), 0)
        for signal in COLUMNS.keys() - {"network", "query", *settings.signals}:
            scale[COLUMNS[signal]] = 0
        self.register_buffer("centre", torch.tensor(sample.mean(0), dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))

    def weights(self) -> dict[str, Tensor]:
        """As `rank_logits` takes them, with the features' standardisation folded into the first layer."""
        weights: dict[str, Tensor] = {}
        for number, layer in enumerate(self.layers):
            weights |= {f"weight{number}": layer.weight.T, f"bias{number}": layer.bias}
        first = weights["weight0"] * self.scale[:, None]
        return weights | {"weight0": first, "bias0": weights["bias0"] - self.centre @ first}

    def forward(self, examples: Examples[Tensor]) -> Tensor:
        return torch.where(examples.is_listed, rank_logits(self.weights(), examples.features.float()), NEVER)

    def loss(self, examples: Examples[Tensor]) -> Tensor:
        return nn.functional.cross_entropy(self(examples), examples.targets)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.weights().items()}


def fit_ranker(
    settings: AutoSettings, examples: Examples[np.ndarray], is_checked: np.ndarray, run: Run
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The ranker's weights from before the checked lists, which stop it, were taken in, and from after."""
    fitted, checked = np.flatnonzero(~is_checked), np.flatnonzero(is_checked)
    batch_size = min(max(len(fitted) // 100, 16), 128)
    # A few hundred lists are passed over more often, to get the steps that the weights need.
    epochs = max(settings.ranker_epochs, min(100 * settings.ranker_epochs * batch_size // len(fitted), 60))
    loop = LoopSettings.model_validate({"epochs": epochs, "learning_rate": 6e-3, "weight_decay": 0.05, "patience": 4})
    with seeded(run) as device:
        every = max(len(fitted) // 500, 1)
        ranker = Ranker(settings, examples.features[::every][examples.is_listed[::every]].astype(np.float64)).to(device)
        checks = ListStream(examples, checked, 256).epoch(np.random.default_rng(0))

        @torch.no_grad()
        def validate() -> float:
            ranks = []
            for number in range(checks.steps):
                lists = on_device(checks.step(number), device)
                logits = ranker(lists)
                ranks.append((logits >= logits.gather(1, lists.targets[:, None])).sum(1))
            return float(gains("ndcg", torch.cat(ranks).cpu().numpy().astype(float), settings.shortlist).mean())

        trainer = Trainer(ranker, loop, run, "Ranker")
        trainer.learn(ListStream(examples, fitted, batch_size), validate)
        before = ranker.arrays()
        trainer.take_in(ListStream(examples, np.arange(len(is_checked)), batch_size))
        return before, ranker.arrays()
