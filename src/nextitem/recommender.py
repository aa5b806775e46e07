"""A trained model: the catalogue, a scorer and a fallback. It is all that the command line and the server hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextitem import storage
from nextitem.data.batch import Batch, ExcludeSeen
from nextitem.data.catalogue import Catalogue
from nextitem.data.ids import UNKNOWN, Id, Ids
from nextitem.data.log import Log
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import Context
from nextitem.errors import InputError
from nextitem.models.explanation import explain
from nextitem.models.scorer import Scorer, restore
from nextitem.parallel import in_parallel
from nextitem.query import HistoryReader, Query, Time, checked_seen_rule, listed
from nextitem.ranking import NO_ITEM, Lists, Scored, checked_k, only, queries_at_once
from nextitem.results import Recommendation, Recommendations
from nextitem.similarity import POOL, checked_diversity, cosines, directions, diversified

_FEW_ALLOWED = 0.1  # up to this share of the catalogue, items are read faster one by one than all together


@dataclass(frozen=True)
class Info:
    """What a model says of itself. It is plain JSON."""

    model: str
    settings: dict[str, Any]
    exclude_seen: bool = False  # the default, from the log
    by_user: bool = False
    seed: int = 0
    trained_at: str = ""
    statistics: dict[str, Any] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    held_out: dict[str, Any] = field(default_factory=dict)  # quality from before the held-out events were taken in
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    info: Info
    catalogue: Catalogue
    scorer: Scorer
    popularity: np.ndarray  # [catalogue] scores of the fallback
    recent: Sequences  # the newest events: visitors' data
    recent_ids: pl.Series  # the session or user of each of those sequences
    users: Ids | None = None

    def __repr__(self) -> str:
        return f"Recommender({self.info.model!r}, {len(self.catalogue):,} items)"

    @property
    def stored(self) -> Log:
        """The newest events that the model learnt from, in its own indices."""
        return Log(self.recent, self.catalogue.ids, self.recent_ids, self.users, self.info.by_user)

    def recommend(
        self,
        items: Iterable[Id] | None = None,
        k: int = 10,
        *,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        exclude_seen: ExcludeSeen | None = None,
        user: Id | None = None,
        explain: bool = False,
        diversity: float | None = None,
        times: Iterable[Time] | None = None,
    ) -> Recommendations:
        """The k items likeliest to follow `items`, which stand oldest first.

        Unknown ids are skipped and named in `.unknown`. With none left, the list is the most popular items and
        `.fallback` is true. `diversity`, from 0 to 1, trades likely items for ones that differ from each other.
        `times`, one for each item, matter only to a model that reads them.
        """
        return self.answer([Query(items, k, user, allow, exclude, exclude_seen, explain, None, diversity, times)])[0]

    def similar(
        self,
        item: Id,
        k: int = 10,
        *,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        eligible: np.ndarray | None = None,
    ) -> Recommendations:
        """The k items whose vectors are nearest to an item's, by cosine.

        Where the item has no vector, the list is what the model recommends after that item alone.
        """
        if isinstance(item, Iterable) and not isinstance(item, str):
            raise InputError(f"similar takes one item, not {item!r}. For a history, use recommend.")
        query = Query([item], k, None, allow, exclude, True, eligible=eligible)
        index, vectors = self.catalogue.ids.index(item), self.item_directions
        if index == UNKNOWN or vectors is None or not vectors[index].any():
            return self.answer([query])[0]
        return self._answer(
            query, Batch(Sequences.from_lists([[index]]), True), Scored(cosines(vectors, index)[None]), []
        )

    @cached_property
    def item_directions(self) -> np.ndarray | None:
        """[catalogue, dim] unit vectors. None for a model that has no item vectors, and so no `diversity`."""
        vectors = self.scorer.item_vectors()
        return None if vectors is None else directions(vectors)

    def recommend_many(
        self,
        histories: Iterable[Iterable[Id] | None],
        k: int = 10,
        *,
        allow: Iterable[Id] | None = None,
        exclude: Iterable[Id] | None = None,
        exclude_seen: ExcludeSeen | None = None,
        users: Iterable[Id | None] | None = None,
        diversity: float | None = None,
    ) -> pl.DataFrame:
        """A table of `query` (from 0), `rank` (from 1), `item` and `score`. The filters apply to every history."""
        given = listed(histories, "histories")
        visitors = [None] * len(given) if users is None else listed(users, "users")
        if len(visitors) != len(given):
            raise InputError(f"There are {len(given)} histories and {len(visitors)} users. Give one user a history.")
        allowed = self._allowed(allow, exclude)
        lists = self.rank(self._reader.read(given, visitors)[0], k, exclude_seen, allowed, diversity=diversity)
        query, place = np.nonzero(lists.items != NO_ITEM)
        items = self.catalogue.ids.values.gather(lists.items[query, place])
        return pl.DataFrame({"query": query, "rank": place + 1, "item": items, "score": lists.scores[query, place]})

    def answer(self, queries: Sequence[Query]) -> list[Recommendations]:
        """Answers queries that each have their own filters, sharing the scoring among them."""
        groups = defaultdict(list)
        for number, query in enumerate(queries):
            manner = self._seen_rule(query.exclude_seen), self._diversity(query.diversity), query.times is not None
            groups[manner].append(number)
        answers = {}
        for (rule, diversity, has_times), members in groups.items():
            group = [queries[member] for member in members]
            times = [query.times for query in group] if has_times else None
            histories, unknown = self._reader.read([one.items for one in group], [one.user for one in group], times)
            for rows in self._chunks(histories):
                batch, scored = self._score(histories, rows, rule, diversity)
                for place, row in enumerate(rows.tolist()):
                    own = batch if len(batch) == 1 else Batch(batch.histories.take(np.array([place])), rule, diversity)
                    answers[members[row]] = self._answer(group[row], own, scored.row(place), unknown[row])
        return [answers[member] for member in range(len(queries))]

    def rank(
        self,
        histories: Sequences,
        k: int,
        exclude_seen: ExcludeSeen | None = None,
        allowed: np.ndarray | None = None,
        candidates: np.ndarray | None = None,
        diversity: float | None = None,
    ) -> Lists:
        """Lists for histories of catalogue indices, among an `allowed` mask and each one's own row of `candidates`."""
        shape = (len(histories), min(checked_k(k), len(self.catalogue)))
        lists = Lists(np.empty(shape, np.int32), np.empty(shape, np.float32))
        rule, diversity, chunks = self._seen_rule(exclude_seen), self._diversity(diversity), self._chunks(histories)

        def rank_chunk(rows: np.ndarray) -> Lists:
            batch, scored = self._score(histories, rows, rule, diversity, whole=candidates is not None)
            scored = scored if candidates is None else Scored(only(scored.scores, candidates[rows]))
            return self._best(batch, scored, shape[1], allowed)

        for rows, part in zip(chunks, in_parallel(rank_chunk, chunks), strict=True):
            lists.items[rows], lists.scores[rows] = part
        return lists

    def save(self, path: str | PathLike[str]) -> None:
        """Writes one self-contained file. A file already there is replaced whole, or not at all."""
        storage.write(Path(path), "model", self.arrays())

    def arrays(self) -> storage.Arrays:
        """The named parts of the model file."""
        catalogue = self.catalogue
        described = {
            "info": asdict(self.info),
            "catalogue": {"ids": catalogue.ids.as_list, "titles": catalogue.titles, "tags": catalogue.tags},
            "users": None if self.users is None else self.users.as_list,
            "recent_ids": self.recent_ids.to_list(),
        }
        return {
            **{name: storage.from_json(value) for name, value in described.items()},
            "popularity": self.popularity,
            **storage.under("recent", self.recent.arrays()),
            **storage.under("scorer", self.scorer.state()),
        }

    def _chunks(self, histories: Sequences) -> list[np.ndarray]:
        """Rows to score together: histories of like length, and the empty ones apart."""
        size, order = queries_at_once(len(self.catalogue)), np.argsort(histories.lengths, kind="stable")
        empty = np.count_nonzero(histories.lengths == 0)
        parts = order[:empty], order[empty:]
        return [rows[start : start + size] for rows in parts for start in range(0, len(rows), size)]

    def _score(
        self, histories: Sequences, rows: np.ndarray, rule: ExcludeSeen, diversity: float | None, whole: bool = False
    ) -> tuple[Batch, Scored]:
        batch = Batch(histories if len(histories) == 1 else histories.take(rows), rule, diversity)
        if len(batch.histories.items) == 0:
            return batch, Scored(np.tile(self.popularity, (len(rows), 1)))
        return batch, (None if whole else self.scorer.leaders(batch)) or Scored(self.scorer.score(batch))

    def _best(self, batch: Batch, scored: Scored, k: int, allowed: np.ndarray | None) -> Lists:
        if not batch.diversity or (self.scorer.scores_diversity and len(batch.histories.items)):
            return self._top(batch, scored, k, allowed)
        assert self.item_directions is not None
        return diversified(self._top(batch, scored, max(k, POOL), allowed), k, self.item_directions, batch.diversity)

    def _top(self, batch: Batch, scored: Scored, k: int, allowed: np.ndarray | None) -> Lists:
        """Where filters leave too few of an index's leaders, every eligible item is scored."""
        k = min(k, len(self.catalogue))
        lists = scored.best(k, batch.seen(), allowed)
        if scored.items is None or not len(short := np.flatnonzero(lists.items[:, -1] == NO_ITEM)):
            return lists
        again = replace(batch, histories=batch.histories.take(short))
        if allowed is not None and 0 < np.count_nonzero(allowed) <= len(allowed) * _FEW_ALLOWED:
            items = np.flatnonzero(allowed)
            scored = Scored(self.scorer.score(again, items), np.broadcast_to(items, (len(short), len(items))))
        else:
            scored = Scored(self.scorer.score(again))
        lists.items[short], lists.scores[short] = scored.best(k, again.seen(), allowed)
        return lists

    def _answer(self, query: Query, batch: Batch, scored: Scored, unknown: list[Id]) -> Recommendations:
        allowed = self._allowed(query.allow, query.exclude, query.eligible)
        lists = self._best(batch, scored, checked_k(query.k), allowed)
        items = lists.items[lists.items != NO_ITEM]
        ids, title = self.catalogue.ids.as_list, self.catalogue.title
        results = [
            Recommendation(ids[item], score, title(item))
            for item, score in zip(items.tolist(), lists.scores[0].tolist(), strict=False)
        ]
        falls_back = len(batch.histories.items) == 0
        if query.explain and not falls_back:
            reasons = explain(self.scorer, batch, items, self.catalogue)
            results = [replace(result, reasons=why) for result, why in zip(results, reasons, strict=True)]
        return Recommendations(results, unknown, falls_back)

    @cached_property
    def _reader(self) -> HistoryReader:
        return HistoryReader(self.catalogue.ids, self.users, self.recent)

    def _allowed(
        self, allow: Iterable[Id] | None, exclude: Iterable[Id] | None, eligible: np.ndarray | None = None
    ) -> np.ndarray | None:
        masks = [] if eligible is None else [eligible]
        if allow is not None:
            masks.append(self.catalogue.mask(listed(allow, "allow")))
        if exclude is not None:
            masks.append(~self.catalogue.mask(listed(exclude, "exclude")))
        return np.logical_and.reduce(masks) if masks else None

    def _seen_rule(self, exclude_seen: object) -> ExcludeSeen:
        return self.info.exclude_seen if exclude_seen is None else checked_seen_rule(exclude_seen)

    def _diversity(self, diversity: object) -> float | None:
        if diversity is None:
            return None
        if checked_diversity(diversity) and self.item_directions is None:
            raise InputError(f"diversity needs item vectors, which {self.info.model} lacks. Leave it out, or use auto.")
        return checked_diversity(diversity)


def load(path: str | PathLike[str]) -> Recommender:
    """Opens a saved model. Nothing in the file is run as code."""
    return from_arrays(storage.read(Path(path), "model"))


def from_arrays(arrays: storage.Arrays) -> Recommender:
    info = Info(**storage.to_json(arrays["info"]))
    described, user_ids = storage.to_json(arrays["catalogue"]), storage.to_json(arrays["users"])
    catalogue = Catalogue(Ids(_series(described["ids"])), described["titles"], described["tags"])
    users = None if user_ids is None else Ids(_series(user_ids))
    recent = Sequences(**storage.part_of(arrays, "recent"))
    context = Context(len(catalogue), len(users or ()), info.by_user, recent)
    scorer = restore(info.model, info.settings, context, storage.part_of(arrays, "scorer"))
    recent_ids = _series(storage.to_json(arrays["recent_ids"]))
    return Recommender(info, catalogue, scorer, arrays["popularity"], recent, recent_ids, users)


def _series(ids: list[Id]) -> pl.Series:
    is_unsigned = bool(ids) and isinstance(ids[0], int) and max(map(int, ids)) >= 2**63
    return pl.Series(ids, dtype=pl.UInt64 if is_unsigned else None)
