"""What `evaluate` returns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextitem.errors import InputError, suggest
from nextitem.evaluation.answers import Answers
from nextitem.evaluation.cases import TestCases
from nextitem.evaluation.paired import difference, resampled_means
from nextitem.metrics import METRICS, estimate, gains, list_gains
from nextitem.models import COUNT_BASELINES

SIGNIFICANT = 0.05
_ESTIMATE = {"cases": pl.Int64, "metric": pl.String} | dict.fromkeys(["value", "low", "high", "seed_sd"], pl.Float64)


@dataclass(frozen=True)
class Setup:
    """How the figures came about. It is plain JSON."""

    protocol: str
    test_share: float | None
    windows: list[dict[str, Any]]  # each one's training events and cases, and the times that these span
    ks: list[int]
    exclude_seen: bool | str
    negatives: int | None
    seeds: list[int]  # the first also draws the split
    time_budget: float | str | None
    several_targets: bool  # one list answers all the cases of a sequence
    cold_items: int | None  # how many were withheld; lists hold no others
    data: dict[str, Any]
    versions: dict[str, str]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One row of a comparison."""

    label: str
    model: str
    preset: str | None
    runs: list[list[Answers]]  # by seed, then by window

    @cached_property
    def ranks(self) -> np.ndarray:
        """[seeds, cases] of the target, from 1; infinite for a miss."""
        return np.stack([np.concatenate([run.ranks for run in windows]) for windows in self.runs])

    @property
    def every_run(self) -> list[Answers]:
        return [run for windows in self.runs for run in windows]

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0][-1].settings

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(sentence for run in self.every_run for sentence in run.notes))

    @property
    def unknown_targets(self) -> int:
        return sum(run.unknown_targets for run in self.runs[0])

    @property
    def train_seconds(self) -> float | None:
        """Of one training, on average. None for a saved model."""
        seconds = [run.train_seconds for run in self.every_run if run.train_seconds is not None]
        return float(np.mean(seconds)) if seconds else None

    @property
    def lists_per_second(self) -> float:
        return float(np.mean([run.lists_per_second for run in self.every_run]))

    def mean(self, part: str) -> dict[str, Any]:
        """`exposure` or `distances`, averaged over the runs that have each figure."""
        figures = [getattr(run, part) for run in self.every_run]
        names = dict.fromkeys(name for own in figures for name in own)
        return {name: np.mean([own[name] for own in figures if name in own], 0).tolist() for name in names}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    setup: Setup
    cases: TestCases
    outcomes: list[Outcome]
    titles: dict[str, str]  # of the items in the examples
    notes: list[str]

    def metric_name(self, metric: str, k: int | None = None) -> str:
        """Sampled figures are far higher than full ones, so their names say so."""
        name = metric if k is None else f"{metric}@{k}"
        return name if self.setup.negatives is None else f"sampled{self.setup.negatives}_{name}"

    @property
    def metrics(self) -> list[str]:
        """The names of those that count hits."""
        return list(self._gains(self.outcomes[0])[0])

    @property
    def main_metric(self) -> str:
        return self.metric_name("ndcg", self.setup.ks[0])

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each model, kind of target (all, repeat, new) and metric, with a 95% interval."""
        rows, repeats = [], self.cases.repeats
        for outcome in self.outcomes:
            for targets, chosen in {"all": np.ones_like(repeats), "repeat": repeats, "new": ~repeats}.items():
                rows += [(outcome.label, targets, *row) for row in self._estimates(outcome, chosen)]
            of_lists = {name: [value, None, None] for name, value in outcome.mean("exposure").items()}
            for name, figure in (of_lists | outcome.mean("distances")).items():
                rows.append((outcome.label, "all", len(self.cases), self.metric_name(name), *figure, None))
        return pl.DataFrame(rows, {"model": pl.String, "targets": pl.String} | _ESTIMATE, orient="row")

    @cached_property
    def breakdown(self) -> pl.DataFrame:
        """As `table`, for each group of cases: by history length, popularity, repeat or new, and window."""
        rows = [
            (outcome.label, column.name, group, *row)
            for column in self.cases.groups
            for group in column.unique().sort()
            for outcome in self.outcomes
            for row in self._estimates(outcome, (column == group).to_numpy())
        ]
        return pl.DataFrame(rows, dict.fromkeys(["model", "by", "group"], pl.String) | _ESTIMATE, orient="row")

    @cached_property
    def tests(self) -> pl.DataFrame:
        """Each model's lead over each other one, on the same cases, with a 95% interval and a two-sided p."""
        columns: dict[tuple[str, str], np.ndarray] = {}
        for outcome in self.outcomes:
            by_metric, sequences = self._gains(outcome)
            columns |= {(outcome.label, metric): values.mean(0) for metric, values in by_metric.items()}
        resampled = resampled_means(np.stack([*columns.values()]), sequences) if len(self.outcomes) > 1 else None
        means, place = [values.mean() for values in columns.values()], {key: row for row, key in enumerate(columns)}
        rows = []
        for metric in self.metrics:
            for one, other in permutations([outcome.label for outcome in self.outcomes], 2):
                first, second = place[one, metric], place[other, metric]
                leads = None if resampled is None else resampled[first] - resampled[second]
                rows.append((one, other, metric, *difference(means[first] - means[second], leads)))
        names, numbers = ["model", "against", "metric"], ["lead", "low", "high", "p"]
        return pl.DataFrame(rows, dict.fromkeys(names, pl.String) | dict.fromkeys(numbers, pl.Float64), orient="row")

    @cached_property
    def warnings(self) -> list[str]:
        """A sentence for each model that does not beat the best of the simple baselines."""
        metric, simple = self.main_metric, [one.label for one in self.outcomes if one.model in COUNT_BASELINES]
        if not simple:
            return []
        best, sentences = max(simple, key=lambda label: self.value(label, metric)), []
        for row in self.tests.filter(~pl.col("model").is_in(simple), against=best, metric=metric).to_dicts():
            model, is_clear = row["model"], row["p"] is not None and row["p"] < SIGNIFICANT
            figures = f"{metric} {self.value(best, metric):.4f} against {self.value(model, metric):.4f}"
            if row["lead"] < 0:
                sentences.append(f"The baseline {best} beats {model}: {figures}{', within chance' * (not is_clear)}.")
            elif not is_clear:
                sentences.append(f"The baseline {best} is within chance of {model}: {figures}.")
        return sentences

    def value(self, model: str, metric: str, targets: str = "all") -> float:
        """One figure, such as `value("auto", "hit@10")`."""
        rows = self.table
        for column, wanted in {"model": model, "targets": targets, "metric": metric}.items():
            if wanted not in rows[column]:
                raise InputError(
                    f"There is no figure for the {column} {wanted!r}. {suggest(wanted, set(rows[column]))}"
                )
            rows = rows.filter(pl.col(column) == wanted)
        return rows["value"].item()

    def _gains(
        self, outcome: Outcome, chosen: slice | np.ndarray = slice(None)
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """By metric, [seeds, lists] what each list scores; and the sequence of each list."""
        ranks, sequences, ks = outcome.ranks[:, chosen], self.cases.sequences[chosen], self.setup.ks
        if not self.setup.several_targets:
            return {self.metric_name(name, k): gains(name, ranks, k) for k in ks for name in METRICS}, sequences
        _, firsts, lists = np.unique(self.cases.lists[chosen], return_index=True, return_inverse=True)
        by_k = {k: [list_gains(own, lists, k) for own in ranks] for k in ks}
        return {
            self.metric_name(name, k): np.stack([own[name] for own in by_seed])
            for k, by_seed in by_k.items()
            for name in by_seed[0]
        }, sequences[firsts]

    def _estimates(self, outcome: Outcome, chosen: slice | np.ndarray) -> list[tuple]:
        if not (count := len(self.cases.sequences[chosen])):
            return []
        by_metric, sequences = self._gains(outcome, chosen)
        return [
            (count, name, *estimate(own.mean(0), sequences), own.mean(1).std(ddof=1) if len(own) > 1 else None)
            for name, own in by_metric.items()
        ]

    def to_json(self) -> dict[str, Any]:
        described = ("label", "model", "preset", "unknown_targets", "train_seconds", "lists_per_second", "settings")
        models = [
            {name: getattr(one, name) for name in (*described, "notes")}
            | {"curves": [run.curve for run in one.every_run]}
            for one in self.outcomes
        ]
        return {
            **vars(self.setup),
            "cases": len(self.cases),
            "notes": self.notes,
            "warnings": self.warnings,
            "models": models,
            "results": self.table.to_dicts(),
            "tests": self.tests.to_dicts(),
            "breakdown": self.breakdown.to_dicts(),
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a page (.html), or the figures as .json, .csv or .md."""
        from nextitem.evaluation.report import write

        write(self, Path(path))

    def _repr_html_(self) -> str:
        from nextitem.evaluation.report.page import summary

        return summary(self)

    def __repr__(self) -> str:
        from nextitem.evaluation.report.markdown import markdown

        return markdown(self)
