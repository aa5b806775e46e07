"""The only gradient loop.

A fit has two phases. The first learns at the full rate from all but the held-out events, and stops when they show no
more gain. The second goes on from the best weights, over every event, while the rate falls to zero. So the held-out
events are taken in at no extra cost, and the weights from between the phases have never seen them.
"""

import math
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nextitem import storage
from nextitem.data.stream import Stream
from nextitem.errors import InputError, ModelError
from nextitem.models.torch_scorer import load_state, state_of
from nextitem.progress import bar, note
from nextitem.settings import LoopSettings
from nextitem.training.optimizer import Optimizer
from nextitem.training.run import Run
from nextitem.training.team import Team

_SECONDS_BETWEEN_CHECKPOINTS = 10.0
_STEPS_BETWEEN_CHECKS = 200
_MOST_VALIDATIONS = 8
_NOISE = 0.015  # a later validation this close to the best is as good, and its weights have learnt for longer
_MEAN_UPDATES_AN_EPOCH = 8
_MEAN_RECENCY = 6  # the running mean spans about one part in this many of the steps so far

Weights = dict[str, np.ndarray]


@dataclass
class Position:
    """Where a fit stands. With the weights and the optimiser's state, it is the checkpoint."""

    epoch: int = 0
    step: int = 0  # within the epoch
    updates: int = 0
    means: int = 0
    best_epoch: int = 0
    closing_from: int | None = None  # the epoch at which the second phase began
    curve: list[tuple[int, float]] = field(default_factory=list)  # epoch, validation score


def choose_device(name: str | None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name not in ["cpu", *(["cuda", *gpus] if gpus else [])]:
        raise InputError(f"There is no device {name!r} here. Give 'cpu', or 'cuda' on a machine with a GPU.")
    # torchrun gives each process of a machine its own GPU.
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)


class Trainer:
    """Trains any module that has `loss(step)`, on the device where it lies."""

    def __init__(
        self, module: nn.Module, settings: LoopSettings, run: Run, title: str = "Network", team: Team | None = None
    ) -> None:
        self.module, self.settings, self.run, self.title, self.team = module, settings, run, title, team or Team()
        self.device = next(module.parameters()).device
        on_gpu = self.device.type == "cuda"
        self.generator = torch.cuda.default_generators[self.device.index] if on_gpu else torch.default_generator
        self.optimizer = Optimizer(module, settings, self.team)
        self.loss_of, self.losses = self.team.loss_of(module), torch.zeros((), device=self.device)
        self.mean: list[Tensor] = []
        self.best: Weights = {}
        self.at = Position()
        self.saved_at = time.monotonic()

    def fit(self, stream: Stream) -> None:
        """Exactly `epochs` passes, time allowing."""
        epochs, closing = self.settings.epochs, self.settings.closing_share
        self._resume()
        self._passes(stream, 0, epochs, self.run, lambda share: min(1.0, (1 - share) / closing), (0, 1))
        self.optimizer.release()

    def learn(self, stream: Stream, validate: Callable[[], float]) -> Weights:
        """The first phase. `validate` scores the module as it stands; the best weights are returned."""
        if self.settings.averaging:
            self.mean = [weights.detach().clone() for weights in self.module.parameters()]
        self._resume()
        settings, at = self.settings, self.at
        epochs = max(1, settings.epochs - self._closing_epochs(settings.epochs))
        share = epochs / (epochs + self._closing_epochs(settings.epochs))
        run, interval = self.run.within(0.95 * share), math.ceil(epochs / _MOST_VALIDATIONS)
        while at.closing_from is None:
            first = at.curve[-1][0] if at.curve else 0
            last = min(first + interval, epochs)
            span = (share * first / epochs, share * last / epochs)
            self._passes(stream, first, last, run, None, span)
            self._validate(validate)
            since_best = len(at.curve) - 1 - int(np.argmax([score for _, score in at.curve]))
            if last == epochs or since_best >= settings.patience or self.team.agreed(lambda: run.seconds_left <= 0):
                at.closing_from = at.epoch
                load_state(self.module, self.best)
        self.mean = []
        return self.best

    def take_in(self, stream: Stream) -> None:
        """The second phase, over every event."""
        settings, first = self.settings, self.at.closing_from
        assert first is not None
        epochs = self._closing_epochs(self.at.best_epoch / (1 - settings.closing_share))
        done = 1 - settings.closing_share
        self._passes(stream, first, first + epochs, self.run, lambda share: 1 - share, (done, 1))
        self.optimizer.release()

    def _closing_epochs(self, epochs: float) -> int:
        return max(1, round(epochs * self.settings.closing_share))

    def _passes(
        self,
        stream: Stream,
        first: int,
        last: int,
        run: Run,
        annealing: Callable[[float], float] | None,
        span: tuple[float, float],
    ) -> None:
        """Epochs `first` to `last`. Under a deadline, progress is by the clock whenever that is ahead."""
        at, started, seconds = self.at, time.monotonic(), max(run.seconds_left, 1e-9)

        def share_of_time() -> float:
            return (time.monotonic() - started) / seconds

        self.module.train()
        _keep_freed_memory()
        try:
            with bar(self.title) as show:
                while at.epoch < last:
                    epoch = stream.epoch(np.random.default_rng([run.seed, at.epoch]))
                    while at.step < epoch.steps:
                        by_clock = self.team.agreed(share_of_time) if seconds < math.inf else 0
                        if by_clock >= 1 and at.updates:
                            at.epoch, at.step = last, 0
                            return self._check()
                        share = max((at.epoch - first + at.step / epoch.steps) / (last - first), min(by_clock, 0.99))
                        self._update(epoch.step(at.step), self._rate(epoch.steps, annealing, share))
                        if annealing is None and at.step % math.ceil(epoch.steps / _MEAN_UPDATES_AN_EPOCH) == 0:
                            self._update_mean()
                        show(span[0] + share * (span[1] - span[0]))
                        if time.monotonic() - self.saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                            self._save()
                    at.epoch, at.step = at.epoch + 1, 0
        except KeyboardInterrupt:
            self._save()
            raise
        self._check()

    def _update(self, step: tuple, rate: float) -> None:
        at = self.at
        # A seed for each step, so that a resumed run draws what an unbroken one would.
        number = at.updates * self.team.size + self.team.rank
        self.generator.manual_seed((self.run.seed * 1_000_003 + number + 1) % 2**63)
        loss = self.loss_of(on_device(step, self.device))
        self.losses += loss.detach()
        if (loss.is_cpu and self.team.size == 1) or (at.updates + 1) % _STEPS_BETWEEN_CHECKS == 0:
            self._check()
        loss.backward()
        self.optimizer.step(at.updates + 1, rate)
        at.updates, at.step = at.updates + 1, at.step + 1

    def _check(self) -> None:
        """Reading a loss makes a GPU's host wait, so there it is done seldom, and always before weights are kept."""
        if not self.losses.isfinite():
            raise ModelError(
                f"Training diverged in epoch {self.at.epoch + 1}: the loss is not finite. Lower learning_rate, "
                f"which is {self.settings.learning_rate:g}."
            )

    def _rate(self, steps_an_epoch: int, annealing: Callable[[float], float] | None, share: float) -> float:
        settings, at = self.settings, self.at
        if settings.schedule == "anneal":
            warmth = min(1.0, (at.updates + 1) / min(100, 0.05 * settings.epochs * steps_an_epoch))
            return warmth * (annealing(share) if annealing else 1.0)
        return 0.1 ** (at.epoch // 3) if settings.schedule == "step" else 1.0

    @torch.no_grad()
    def _update_mean(self) -> None:
        for mean, weights in zip(self.mean, self.module.parameters(), strict=False):
            mean.lerp_(weights, _MEAN_RECENCY / (self.at.means + _MEAN_RECENCY))
        self.at.means += 1

    def _validate(self, validate: Callable[[], float]) -> None:
        at = self.at
        self._update_mean()
        self._swap_in_mean()
        score = self.team.agreed(validate)
        if score >= (1 - _NOISE) * max((earlier for _, earlier in at.curve), default=0):
            self.best, at.best_epoch = {name: array.copy() for name, array in state_of(self.module).items()}, at.epoch
        self._swap_in_mean()
        at.curve.append((at.epoch, score))
        note(f"{self.title}, epoch {at.epoch}: held-out NDCG@100 {score:.4f}")
        if self.run.watch:
            self.run.watch(at.epoch, score)

    def _swap_in_mean(self) -> None:
        for mean, weights in zip(self.mean, self.module.parameters(), strict=False):
            mean.data, weights.data = weights.data, mean.data

    def _tensors(self) -> list[Tensor]:
        return [*(weights.data for weights in self.module.parameters()), *self.optimizer.state(), *self.mean]

    def _save(self) -> None:
        started = time.monotonic()
        if self.run.checkpoint is not None and self.team.leads:
            self._check()
            arrays = {f"tensors/{place}": tensor.cpu().numpy() for place, tensor in enumerate(self._tensors())}
            arrays["position"] = storage.from_json(asdict(self.at))
            self.run.checkpoint.write(arrays | storage.under("best", self.best))
        # A large model saves less often, so that saving stays a few percent of the time.
        self.saved_at = time.monotonic() + 30 * (time.monotonic() - started)

    def _resume(self) -> None:
        if self.run.checkpoint is None or (arrays := self.team.agreed(self.run.checkpoint.read)) is None:
            return
        self.at, self.best = Position(**storage.to_json(arrays["position"])), storage.part_of(arrays, "best")
        if self.at.closing_from is not None:
            self.mean = []
        for place, tensor in enumerate(self._tensors()):
            tensor.copy_(torch.from_numpy(arrays[f"tensors/{place}"]))


def on_device(value: Any, device: torch.device) -> Any:
    if isinstance(value, np.ndarray):
        tensor = torch.from_numpy(value)
        return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
    return type(value)(*(on_device(part, device) for part in value))


def _keep_freed_memory() -> None:
    """glibc returns blocks to the system, to be faulted in again each step, until it has seen a larger one freed."""
    np.empty(2**25 - 2**16, np.uint8)
