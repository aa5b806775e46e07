"""The choices that a caller can make about how a log is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from nextitem.errors import InputError, suggest

LAYOUTS = ("header", "no-header", "sequences", "user-sequences")
_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}


@dataclass(frozen=True)
class Options:
    columns: dict[str, str] = field(default_factory=dict)  # role: the column that the caller named
    time_format: str | None = None
    gap: str | None = None
    types: list[str] | None = None
    predict: list[str] | None = None
    min_rating: float | None = None
    max_length: int | None = None
    keep_duplicates: bool = False
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    layout: str | None = None

    def __post_init__(self) -> None:
        if self.layout is not None and self.layout not in LAYOUTS:
            raise InputError(f"There is no layout {self.layout!r}. {suggest(self.layout, LAYOUTS)}")
        if self.max_length is not None and self.max_length < 0:
            raise InputError("--max-length is a number of events, or 0 to keep sequences of any length.")
        if self.gap is not None:
            nanoseconds(self.gap)

    @property
    def baskets_outrank_positions(self) -> bool:
        return "basket" in self.columns and "position" not in self.columns


def nanoseconds(duration: str, option: str = "--gap") -> int:
    """The length of a duration such as `30m`, `1.5 hours` or `1h30m`."""
    term = r"(\d+(?:\.\d+)?)\s*([a-z]+?)s?(?![a-z])\s*"
    text = duration.strip().lower()
    terms = re.findall(term, text)
    if not re.fullmatch(f"(?:{term})+", text) or text.endswith("ms") or any(unit not in _SECONDS for _, unit in terms):
        raise InputError(f"{option} {duration!r} is not a duration. Write it as 90s, 30m, 2h or 1d.")
    return min(round(sum(float(count) * _SECONDS[unit] for count, unit in terms) * 1e9), 2**63 - 1)


def duration_text(duration: str | timedelta | None) -> str | None:
    if isinstance(duration, timedelta):
        return f"{duration.total_seconds():f}s"
    return None if duration is None else str(duration)


def name_list(names: str | Iterable[object] | None) -> list[str] | None:
    """Names given as a list, or as one text with commas."""
    if names is None:
        return None
    return [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]
