"""What `recommend` returns."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Cause:
    item: str | int  # of the history
    effect: float  # how far the result's score falls without it
    title: str | None = None


@dataclass(frozen=True)
class Reasons:
    history: list[Cause]  # strongest first
    signals: dict[str, float]  # the model's own named reasons, strongest first


@dataclass(frozen=True)
class Recommendation:
    item: str | int
    score: float
    title: str | None = None
    reasons: Reasons | None = None


class Recommendations(list[Recommendation]):
    """The results, best first."""

    def __init__(self, results: Iterable[Recommendation], unknown: list[str | int], fallback: bool) -> None:
        super().__init__(results)
        self.unknown = unknown  # ids of the history that the model does not know
        self.fallback = fallback  # no id was known, so these are the most popular items

    def to_json(self) -> dict[str, Any]:
        results = []
        for result in self:
            fields: dict[str, Any] = {"item": result.item, "score": result.score}
            if result.title is not None:
                fields["title"] = result.title
            if result.reasons is not None:
                fields["reasons"] = asdict(result.reasons)
            results.append(fields)
        return {"recommendations": results, "unknown": self.unknown, "fallback": self.fallback}
