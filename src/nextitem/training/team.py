"""The processes that train one network together, each on its share of the sequences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from nextitem.data.stream import Epoch, Stream
from nextitem.data.training_data import TrainingData

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    """By default, one process alone."""

    rank: int = 0
    size: int = 1

    @classmethod
    def joined(cls, device: torch.device) -> "Team":
        """The process group that torchrun or Ray Train has prepared."""
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def agreed(self, decide: Callable[[], Value]) -> Value:
        """What the leader decides. Clocks and files differ among workers, and their steps must not."""
        box = [decide() if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]  # type: ignore[return-value]

    def stream(
        self, stream: Callable[[TrainingData, Any], Stream], data: TrainingData, weights: np.ndarray | None
    ) -> Stream:
        """Over this worker's sequences. They are dealt out longest first, so that the shares are even."""
        if self.size == 1:
            return stream(data, weights)
        sequences = data.sequences
        targets = np.bincount(sequences.owners[sequences.is_target()], minlength=len(sequences))
        dealt = np.argsort(-targets, kind="stable")[: np.count_nonzero(targets)]
        is_own = np.zeros(len(sequences), bool)
        is_own[dealt[self.rank % len(dealt) :: self.size]] = True
        is_own = is_own[sequences.owners]
        return _InStep(stream(data.without(~is_own), None if weights is None else weights[is_own]), self)

    def loss_of(self, module: nn.Module) -> Callable[[Any], Tensor]:
        """`module.loss`, whose dense gradients are averaged over the team."""
        if self.size == 1 or not any(weights.requires_grad for weights in module.parameters()):
            return _Loss(module)
        # The workers start from one seed, and take their buffers from the same events.
        options: dict[str, Any] = {"init_sync": False, "broadcast_buffers": False, "find_unused_parameters": True}
        return nn.parallel.DistributedDataParallel(_Loss(module), **options)

    def pooled(self, rows: Tensor, grads: Tensor) -> tuple[Tensor, Tensor]:
        """Every worker's rows of a table, with gradients that sum to the mean. Only those rows travel."""
        if self.size == 1:
            return rows, grads
        rows, places = rows.unique(return_inverse=True)
        distributed.all_reduce(most := torch.tensor(len(rows), device=rows.device), distributed.ReduceOp.MAX)
        summed = grads.new_zeros(int(most), grads.shape[1]).index_add_(0, places, grads, alpha=1 / self.size)
        return self._gathered(torch.cat([rows, rows[:1].expand(len(summed) - len(rows))])), self._gathered(summed)

    def _gathered(self, own: Tensor) -> Tensor:
        everybodys = own.new_empty(self.size * len(own), *own.shape[1:])
        distributed.all_gather(list(everybodys.chunk(self.size)), own)
        return everybodys


class _Loss(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, step: Any) -> Tensor:
        return self.module.loss(step)  # type: ignore[operator]


@dataclass(frozen=True, eq=False)
class _InStep:
    """Every worker takes as many steps as the leader, whose share is the largest."""

    own: Stream
    team: Team

    def epoch(self, random: np.random.Generator) -> Epoch:
        epoch = self.own.epoch(random)
        return Epoch(self.team.agreed(lambda: epoch.steps), lambda number: epoch.step(number % epoch.steps))
