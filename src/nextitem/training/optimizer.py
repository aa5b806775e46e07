"""Adam, with embedding tables updated only where a step read them."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam  # the function: the class imports the compiler stack, which takes seconds

from nextitem.nn.tables import Table
from nextitem.settings import LoopSettings
from nextitem.training.team import Team


class RowUpdates:
    """Adam for one table, at a cost that follows the rows read.

    A row has one second moment, decayed for the steps that it sat out. It has no momentum: what plain Adam would
    spread over the following steps is applied at once.
    """

    def __init__(
        self, table: Table, memory: float, weight_decay: float, floor: float = 0.0, team: Team | None = None
    ) -> None:
        self.team, self.was_learning = team or Team(), table.weight.requires_grad
        self.table, self.memory, self.weight_decay, self.floor = table, memory, weight_decay, floor
        self.squares = table.weight.new_zeros(len(table.weight))
        self.last_steps = torch.zeros_like(self.squares, dtype=torch.int32)
        self.slots = torch.zeros_like(self.squares, dtype=torch.int64)
        table.lookups = []
        table.weight.requires_grad_(False)  # so that DistributedDataParallel leaves it alone

    @torch.no_grad()
    def step(self, number: int, rate: float) -> None:
        weight = self.table.weight
        lookups = [(rows.reshape(-1), leaf.grad) for rows, leaf in self.table.lookups or [] if leaf.grad is not None]
        self.table.lookups = []
        if not lookups:
            return
        grads = torch.cat([grad.reshape(-1, weight.shape[1]) for _, grad in lookups])
        rows, grads = self.team.pooled(torch.cat([rows for rows, _ in lookups]), grads)
        # A row that was read several times sums its gradients in one of its slots, and the others stay zero.
        places = torch.arange(len(rows), device=rows.device)
        homes = self.slots.scatter_reduce_(0, rows, places, "amax", include_self=False).index_select(0, rows)
        grads = torch.zeros_like(grads).index_add_(0, homes, grads)

        idle = number - self.last_steps.index_select(0, rows)
        latest = torch.linalg.vector_norm(grads, dim=1).square_().index_select(0, homes) / weight.shape[1]
        squares = self.squares.index_select(0, rows) * self.memory**idle + (1 - self.memory) * latest
        self.squares.scatter_(0, rows, squares)
        self.last_steps.index_fill_(0, rows, number)
        if self.floor:
            squares = squares + self.floor * squares.sqrt().mean().square()
        grads *= (-rate / ((squares / (1 - self.memory**number)).sqrt() + 1e-10))[:, None]
        if self.weight_decay:
            shrinkage = torch.expm1(-rate * self.weight_decay * idle) * (homes == places)
            grads.addcmul_(weight.index_select(0, rows), shrinkage[:, None])
        weight.index_add_(0, rows, grads)


class Optimizer:
    def __init__(self, module: nn.Module, settings: LoopSettings, team: Team) -> None:
        self.settings = settings
        by_rows = settings.optimizer == "rows"
        tables = [part for part in module.modules() if isinstance(part, Table)] if by_rows else []
        self.tables = [
            RowUpdates(table, settings.table_memory, settings.weight_decay, settings.table_floor, team)
            for table in tables
        ]
        in_tables = {id(table.weight) for table in tables}
        self.dense = [weights for weights in module.parameters() if id(weights) not in in_tables]
        self.means = [torch.zeros_like(weights) for weights in self.dense]
        self.squares = [torch.zeros_like(weights) for weights in self.dense]
        self.steps = [weights.new_zeros(()) for weights in self.dense]

    @torch.no_grad()
    def step(self, number: int, scale: float) -> None:
        """Update `number`, counted from 1, at `scale` times the peak rate."""
        settings = self.settings
        by_rows, rate = settings.optimizer == "rows", settings.learning_rate * scale
        for table in self.tables:
            table.step(number, rate * settings.table_rate)
        used = [place for place, weights in enumerate(self.dense) if weights.grad is not None]
        if not used:
            return
        adam(
            [self.dense[place] for place in used],
            [grad for weights in self.dense if (grad := weights.grad) is not None],
            [self.means[place] for place in used],
            [self.squares[place] for place in used],
            [],
            [self.steps[place] for place in used],
            fused=True,
            decoupled_weight_decay=by_rows,
            amsgrad=False,
            beta1=0.9,
            beta2=0.98 if by_rows else 0.999,
            lr=rate,
            weight_decay=settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for weights in self.dense:
            weights.grad = None

    def state(self) -> list[Tensor]:
        """Every tensor that a resumed run needs, in a fixed order."""
        of_tables = [tensor for table in self.tables for tensor in (table.squares, table.last_steps)]
        return [*of_tables, *self.means, *self.squares, *self.steps]

    def release(self) -> None:
        for updates in self.tables:
            updates.table.lookups = None
            updates.table.weight.requires_grad_(updates.was_learning)
