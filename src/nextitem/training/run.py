"""What a fit needs besides its data and settings."""

import math
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from nextitem.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: str | None = None  # None: CUDA when present
    deadline: float = math.inf  # on the monotonic clock
    checkpoint: Path | None = None
    fingerprint: str = ""  # of the events, settings and seed: a checkpoint resumes only the same job

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def within(self, share: float) -> "Run":
        """The same run, with this share of the time that is left."""
        return replace(self, deadline=time.monotonic() + share * self.seconds_left)


def deadline_after(budget: float | str | None) -> float:
    """A budget is seconds, or text such as 90s, 2m or 1.5h."""
    if budget is None:
        return math.inf
    match = re.fullmatch(
        r"(\d+(?:\.\d*)?)\s*(|s|secs?|seconds?|m|mins?|minutes?|h|hours?)", str(budget).strip().lower()
    )
    if not match or float(match[1]) == 0:
        raise InputError(f"The time budget {budget!r} is not a length of time. Write it as 90s, 2m or 1.5h.")
    return time.monotonic() + float(match[1]) * _SECONDS[match[2][:1]]
