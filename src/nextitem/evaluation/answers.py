"""One trained model's lists for one split, reduced to what the results need."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nextitem.data.batch import ExcludeSeen
from nextitem.data.ids import UNKNOWN, Id
from nextitem.data.items import ItemTable
from nextitem.data.log import Log
from nextitem.errors import InputError
from nextitem.evaluation.distances import Space
from nextitem.evaluation.exposure import exposure
from nextitem.evaluation.protocols import Split, in_parts, sampled_candidates
from nextitem.metrics import list_gains, target_ranks
from nextitem.recommender import Recommender

EXAMPLE_LENGTH = 5


@dataclass(frozen=True, eq=False)
class Answers:
    """All but `ranks` is plain JSON."""

    ranks: np.ndarray  # [cases] of the target, from 1; infinite for a miss
    unknown_targets: int  # never seen in training: they count as misses
    train_seconds: float | None  # None for a saved model
    lists_per_second: float
    settings: dict[str, Any]
    notes: list[str]
    curve: list[list[float]]  # epoch, NDCG@100 on the training part's own held-out events
    exposure: dict[str, float]  # by names such as coverage@10
    examples: list[list[Id]]  # the start of the list for each of the split's examples
    distances: dict[str, list[float]] = field(default_factory=dict)  # by such names: mean, low, high


@dataclass(frozen=True, eq=False)
class Test:
    """The questions that every model gets."""

    log: Log
    part: Split
    ks: list[int]
    exclude_seen: ExcludeSeen
    popularity: np.ndarray  # [log's items] events before the test
    candidates: np.ndarray | None = None
    items: ItemTable | None = None

    @classmethod
    def of(
        cls,
        log: Log,
        part: Split,
        ks: list[int],
        exclude_seen: ExcludeSeen,
        negatives: int | None = None,
        seed: int = 0,
        items: ItemTable | None = None,
        saved: Recommender | None = None,
    ) -> "Test":
        """With a `saved` model, the events before the test are the ones that it counted."""
        if part.ranked is not None and items is None:
            raise InputError(
                f"The protocol {part.protocol!r} asks for items that have no events. Describe them with --items."
            )
        ids = part.train.item_ids if saved is None else saved.catalogue.ids
        counts = np.bincount(part.train.sequences.items) if saved is None else saved.popularity
        popularity = np.append(counts, 0)[ids.indices(log.item_ids.as_list)]
        candidates = None if negatives is None else sampled_candidates(log, part, negatives, seed, popularity > 0)
        return cls(log, part, ks, exclude_seen, popularity, candidates, items)

    def score(self, model: Recommender, metric: str) -> float:
        """One figure, at the longest k."""
        part, k = self.part, self.ks[-1]
        lists, targets = lists_for(model, self.log, part, k, self.exclude_seen, self.candidates)
        return float(list_gains(target_ranks(lists[part.list_of_case], targets), part.list_of_case, k)[metric].mean())

    def answered_by(
        self, model: Recommender, train_seconds: float | None, diversity: float | None, space: Space | None
    ) -> Answers:
        log, part, ids = self.log, self.part, model.catalogue.ids
        started = time.perf_counter()
        lists, targets = lists_for(model, log, part, self.ks[-1], self.exclude_seen, self.candidates, diversity)
        seconds = time.perf_counter() - started
        popularity = np.append(self.popularity, 0)[log.item_ids.indices(ids.as_list)]
        tags = model.catalogue.tags
        if self.items is not None:  # the same tags for every model, whichever its own catalogue has
            tags = [[] if row == UNKNOWN else self.items.tags[row] for row in self.items.ids.indices(ids.as_list)]
        eligible = len(ids) if part.ranked is None else len(part.ranked)
        shown = lists[part.examples, :EXAMPLE_LENGTH].tolist()
        return Answers(
            ranks=target_ranks(lists[part.list_of_case], targets),
            unknown_targets=int(np.count_nonzero(targets == UNKNOWN)),
            train_seconds=train_seconds,
            lists_per_second=len(lists) / seconds,
            settings=model.info.settings,
            notes=model.info.notes,
            curve=model.info.held_out.get("curve", []),
            exposure=exposure(lists, self.ks, eligible, popularity, tags),
            examples=[[ids.as_list[item] for item in row if item != UNKNOWN] for row in shown],
            distances=space.measure(log, part, lists, ids, self.ks) if space else {},
        )


def lists_for(
    model: Recommender,
    log: Log,
    part: Split,
    k: int,
    rule: ExcludeSeen,
    candidates: np.ndarray | None = None,
    diversity: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The model's lists for a split's queries, and each case's target, both in the model's own indices."""
    queries, item_of = part.queries_for(model, log)
    allowed = None if part.ranked is None else np.isin(np.arange(len(model.catalogue)), item_of[part.ranked])
    lists = []
    for rows in in_parts(queries):
        own = None if candidates is None else np.append(item_of, UNKNOWN)[candidates[rows]]
        lists.append(model.rank(queries[rows].histories(), k, rule, allowed, own, diversity).items)
    return np.concatenate(lists), item_of[part.cases.targets]
