"""The newest events, set aside to stop training and to measure it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nextitem.data.batch import Batch
from nextitem.data.ids import UNKNOWN
from nextitem.data.splits import Cases, newest
from nextitem.data.statistics import describe
from nextitem.data.training_data import TrainingData
from nextitem.metrics import gains, target_ranks
from nextitem.models import BASELINES, find
from nextitem.models.scorer import Scorer
from nextitem.parallel import Result, in_parallel
from nextitem.ranking import queries_at_once, top_k

_MOST_HELD_OUT = 60_000
_FEWEST_CASES, _MOST_REPORTED = 10, 5000
_DEPTH, REPORTED_DEPTH = 100, 20


@dataclass(frozen=True, eq=False)
class Holdout:
    is_held_out: np.ndarray  # [events] of the whole data
    earlier: TrainingData  # all the other events
    cases: Cases  # as a model that knows only those would meet them
    exclude_seen: bool
    most_scored: int  # cases in one measurement
    _reported: dict[tuple[Scorer, Cases | None], np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, data: TrainingData, share: float, exclude_seen: bool, seconds: float = math.inf) -> "Holdout | None":
        """None where nothing is to be held out, or too little could be. Few `seconds` make measurements small."""
        if share == 0:
            return None
        is_held_out = newest(data.sequences, share, data.by_user, _MOST_HELD_OUT)
        if data.is_new is not None:
            is_held_out &= data.is_new
        earlier = data.without(is_held_out)
        is_known = (earlier.counts > 0) | (data.table is not None)
        item_of = np.where(is_known, np.arange(data.items, dtype=np.int32), np.int32(UNKNOWN))
        cases = Cases.of(data.sequences, is_held_out).translate(item_of, np.arange(data.users, dtype=np.int32))
        cases = cases[cases.lengths > 0]
        if len(cases) < _FEWEST_CASES or not earlier.sequences.is_target().any():
            return None
        return cls(is_held_out, earlier, cases, exclude_seen, int(min(max(25 * seconds, 400), 10_000)))

    @cached_property
    def baselines(self) -> dict[str, Scorer]:
        """The count models, fitted on the earlier events."""
        statistics = describe(self.earlier.sequences, self.earlier.by_user)
        names = [name for name in BASELINES if not (name == "repeat" and self.exclude_seen)]
        return {name: find(name).fit(find(name).Settings.resolve(statistics), self.earlier) for name in names}

    def reported_cases(self, fair: Cases | None = None) -> Cases:
        return (fair or self.cases).sample(min(_MOST_REPORTED, self.most_scored))

    def reported_ranks(self, scorer: Scorer, fair: Cases | None = None) -> np.ndarray:
        """Kept, since `auto` asks for them to check itself before they are printed."""
        if (scorer, fair) not in self._reported:
            self._reported[scorer, fair] = self.ranks(scorer, self.reported_cases(fair), REPORTED_DEPTH)
        return self._reported[scorer, fair]

    def over(self, cases: Cases, work: Callable[[Batch, np.ndarray], Result]) -> Iterator[Result]:
        """What `work` makes of each chunk of histories and their targets, in order."""
        size = queries_at_once(self.earlier.items)
        chunks = [cases[start : start + size] for start in range(0, len(cases), size)]
        return in_parallel(lambda chunk: work(Batch(chunk.histories(), self.exclude_seen), chunk.targets), chunks)

    def ranks(self, scorer: Scorer, cases: Cases, k: int = _DEPTH) -> np.ndarray:
        """[cases] where the scorer puts each target, down to rank k."""

        def ranks_in(batch: Batch, targets: np.ndarray) -> np.ndarray:
            return target_ranks(top_k(scorer.score(batch), k, batch.seen()).items, targets)

        return np.concatenate([*self.over(cases, ranks_in)])

    def score(self, scorer: Scorer, cases: Cases) -> float:
        """NDCG over long lists, which is steadier than the figures that are printed."""
        return float(gains("ndcg", self.ranks(scorer, cases), _DEPTH).mean())
