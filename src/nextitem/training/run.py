"""What a fit needs besides its data and settings."""

import math
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from nextitem.cluster import Cluster
from nextitem.data.reading.options import nanoseconds
from nextitem.errors import InputError
from nextitem.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: str | None = None  # None: CUDA when present
    deadline: float = math.inf  # on the monotonic clock
    checkpoint: Checkpoint | None = None
    watch: Callable[[int, float], None] | None = None  # gets each validation's epoch and score
    is_shared: bool = False  # other processes train the same network, as under torchrun
    cluster: Cluster | None = None

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def within(self, share: float) -> "Run":
        """The same run, with this share of the time that is left."""
        return replace(self, deadline=time.monotonic() + share * self.seconds_left)


def torchrun_rank() -> int | None:
    """None unless torchrun started this process."""
    return int(os.environ["RANK"]) if "TORCHELASTIC_RUN_ID" in os.environ else None


def deadline_after(budget: float | str | None) -> float:
    """A budget is seconds, or text such as 90s, 2m or 1.5h."""
    if budget is None:
        return math.inf
    is_number = re.fullmatch(r"[\d.]+", text := str(budget).strip())
    if not (seconds := nanoseconds(f"{text}s" if is_number else text, "The time budget") / 1e9):
        raise InputError("The time budget is zero. Give a length of time, such as 90s or 2m.")
    return time.monotonic() + seconds
