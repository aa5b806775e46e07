"""What the results keep of the test cases: the groups that they fall in, and a few to show."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from nextitem.data.ids import Id
from nextitem.evaluation.answers import EXAMPLE_LENGTH, Test
from nextitem.evaluation.exposure import least_among

_LENGTHS = {"1": 1, "2": 2, "3–4": 3, "5–9": 5, "10–19": 10, "20–49": 20, "50+": 50}
_POPULARITIES = ["no events", "rare", "middling", "popular"]


class Example(NamedTuple):
    history: list[Id]  # its newest events
    events: int  # in the whole history
    targets: list[Id]


@dataclass(frozen=True, eq=False)
class TestCases:
    """Window after window."""

    sequences: np.ndarray  # [cases] the sequence of each
    lists: np.ndarray  # [cases] the list that answers each
    repeats: np.ndarray  # [cases] whether the target is in its history
    groups: pl.DataFrame  # [cases] an enum column for each way to break the results down
    examples: list[Example]  # of the last window

    def __len__(self) -> int:
        return len(self.sequences)

    @classmethod
    def of(cls, tests: list[Test]) -> "TestCases":
        parts = [test.part for test in tests]
        firsts = np.cumsum([0, *(len(part.queries) for part in parts)])
        repeats = np.concatenate([part.cases.repeats for part in parts])
        lengths = np.concatenate([part.cases.lengths for part in parts])
        groups = {
            "history length": _named(np.searchsorted([*_LENGTHS.values()], lengths, "right") - 1, [*_LENGTHS]),
            "target's popularity": _named(np.concatenate([_popularities(test) for test in tests]), _POPULARITIES),
            "target": _named(repeats.astype(int), ["new", "repeat"]),
        }
        if len(parts) > 1:
            windows = np.repeat(np.arange(len(parts)), [len(part.cases) for part in parts])
            groups["window"] = _named(windows, [str(number + 1) for number in range(len(parts))])
        return cls(
            np.concatenate([part.cases.owners for part in parts]),
            np.concatenate([part.list_of_case + first for part, first in zip(parts, firsts, strict=False)]),
            repeats,
            pl.DataFrame(groups),
            _examples(tests[-1]),
        )


def _named(codes: np.ndarray, names: list[str]) -> pl.Series:
    return pl.Series(names, dtype=pl.Enum(names)).gather(codes)


def _popularities(test: Test) -> np.ndarray:
    """Popular, middling and rare items each have about a third of the training events."""
    bounds = [max(least_among(test.popularity, share), 1) for share in (2 / 3, 1 / 3)]
    return np.searchsorted([1, *bounds], test.popularity[test.part.cases.targets], "right")


def _examples(test: Test) -> list[Example]:
    part, ids = test.part, test.log.item_ids

    def example(row: int) -> Example:
        history, targets = part.queries[row : row + 1].histories().items, part.cases.targets[part.list_of_case == row]
        return Example(ids.take(history[-EXAMPLE_LENGTH:]).as_list, len(history), ids.take(targets).as_list)

    return [example(row) for row in part.examples]
