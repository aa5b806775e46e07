"""What `evaluate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nextitem.metrics import METRICS, Estimate, estimate, gains, list_gains


@dataclass(frozen=True, eq=False)
class Outcome:
    """One model's answers."""

    model: str
    ranks: np.ndarray  # [cases] of the target, from 1; infinite for a miss
    coverage: dict[int, float]  # by k
    unknown_targets: int  # never seen in training: they count as misses
    train_seconds: float
    lists_per_second: float
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    distances: dict[int, dict[str, Estimate]] = field(default_factory=dict)  # by k, then by name


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    protocol: str
    ks: list[int]
    exclude_seen: bool | str
    negatives: int | None
    seed: int
    train_events: int
    sequences: np.ndarray  # [cases] the sequence of each
    repeats: np.ndarray  # [cases] whether the target is in its history
    outcomes: list[Outcome]
    notes: list[str]
    several_targets: bool = False  # one list answers all the cases of a sequence
    cold_items: int | None = None  # how many were withheld; lists hold no others

    def metric_name(self, metric: str, k: int) -> str:
        """Sampled figures are far higher than full ones, so their names say so."""
        return f"{metric}@{k}" if self.negatives is None else f"sampled{self.negatives}_{metric}@{k}"

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each model, kind of target (all, repeat, new) and metric, with a 95% interval."""
        parts = {"all": np.ones_like(self.repeats), "repeat": self.repeats, "new": ~self.repeats}
        rows: list[tuple] = []
        for outcome in self.outcomes:
            for targets, chosen in parts.items():
                if not (count := int(chosen.sum())):
                    continue
                for k in self.ks:
                    figures: dict[str, tuple] = {**self._estimates(outcome.ranks[chosen], self.sequences[chosen], k)}
                    if targets == "all":
                        figures |= {"coverage": (outcome.coverage[k], None, None), **outcome.distances.get(k, {})}
                    for metric, figure in figures.items():
                        rows.append((outcome.model, targets, count, self.metric_name(metric, k), *figure))
        return pl.DataFrame(rows, ["model", "targets", "cases", "metric", "value", "low", "high"], orient="row")

    def _estimates(self, ranks: np.ndarray, sequences: np.ndarray, k: int) -> dict[str, Estimate]:
        if not self.several_targets:
            return {metric: estimate(gains(metric, ranks, k), sequences) for metric in METRICS}
        owners, lists = np.unique(sequences, return_inverse=True)
        return {metric: estimate(values, owners) for metric, values in list_gains(ranks, lists, k).items()}

    def value(self, model: str, metric: str, targets: str = "all") -> float:
        """One figure, such as `value("auto", "hit@10")`."""
        return self.table.row(by_predicate=pl.all_horizontal(*_equal(model=model, metric=metric, targets=targets)))[4]

    def to_json(self) -> dict[str, Any]:
        described = ("protocol", "exclude_seen", "negatives", "seed", "train_events", "cold_items", "notes")
        of_model = ("model", "unknown_targets", "train_seconds", "lists_per_second", "settings", "notes")
        return {
            **{name: getattr(self, name) for name in described},
            "cases": len(self.sequences),
            "models": [{name: getattr(outcome, name) for name in of_model} for outcome in self.outcomes],
            "results": self.table.to_dicts(),
        }

    def __repr__(self) -> str:
        wide = self.table.filter(targets="all").pivot("metric", index="model", values="value")
        with pl.Config(tbl_cols=-1, tbl_rows=-1, float_precision=4, tbl_hide_dataframe_shape=True):
            return f"Protocol {self.protocol}, {len(self.sequences):,} cases\n{wide}"


def _equal(**values: str) -> list[pl.Expr]:
    return [pl.col(name) == value for name, value in values.items()]
