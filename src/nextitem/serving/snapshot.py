"""A model with its availability list, and the answers that they give. Nothing here changes once it is built."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.ids import Id
from nextitem.recommender import Query, Recommender
from nextitem.results import Recommendations
from nextitem.serving.operations import Refusal
from nextitem.serving.schemas import Recommend, Search, Similar, Tagged

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Snapshot:
    model: Recommender
    version: str
    available_ids: list[Id] | None = None

    @cached_property
    def available(self) -> np.ndarray | None:
        return None if self.available_ids is None else self.model.catalogue.mask(self.available_ids)

    @property
    def available_count(self) -> int:
        return len(self.model.catalogue) if self.available is None else int(self.available.sum())

    def recommend(self, requests: list[Recommend]) -> list[Json]:
        return [self._stamped(answer) for answer in self.model.answer([self._query(one) for one in requests])]

    def similar(self, request: Similar) -> Json:
        filters: Json = {"allow": request.allow, "exclude": request.exclude, "eligible": self._eligible(request)}
        return self._stamped(self.model.similar(request.item, request.k, **filters))

    def search(self, request: Search) -> Json:
        """The items that hold every word: the one with that very id, and then the most popular."""
        catalogue, eligible = self.model.catalogue, self._eligible(request)
        matches = np.ones(len(catalogue), bool) if eligible is None else eligible.copy()
        for word in set(request.text.lower().split()):
            if matches.any():
                matches &= self._searched_text.str.contains(word, literal=True).to_numpy()
        merit = np.where(catalogue.mask([request.text.strip()]), np.inf, self.model.popularity)
        found = np.flatnonzero(matches)
        found = found[np.argsort(-merit[found], kind="stable")[: request.k]].tolist()
        ids, tags = catalogue.ids.as_list, catalogue.tags
        return {
            "items": [{"item": ids[i], "title": catalogue.title(i), "tags": tags[i] if tags else []} for i in found]
        }

    def rehearse(self, in_full: bool) -> None:
        """Compiles what answers need, and shows that the model can give them."""
        query = Query([self.model.catalogue.ids.as_list[self.model.popularity.argmax()]], eligible=self.available)
        self.model.answer([query, Query([])])
        if in_full and self.model.item_directions is not None:
            self.model.answer([replace(query, diversity=0.5)])

    def _query(self, request: Recommend) -> Query:
        if request.diversity and self.model.item_directions is None:
            message = f"diversity: {self.model.info.model} has no item vectors to measure it by. Leave it out."
            raise Refusal(422, message, "diversity")
        return Query(
            request.items,
            request.k,
            request.user,
            request.allow,
            request.exclude,
            exclude_seen=request.exclude_seen,
            explain=request.explain,
            eligible=self._eligible(request),
            diversity=request.diversity,
            times=request.times or None,
        )

    def _eligible(self, filters: Tagged) -> np.ndarray | None:
        catalogue = self.model.catalogue
        if (filters.tags or filters.exclude_tags) and not self._has_tags:
            field = "tags" if filters.tags else "exclude_tags"
            raise Refusal(422, f"{field}: This model's items have no tags. Train it with --items.", field)
        masks = [] if self.available is None else [self.available]
        if filters.tags is not None:
            masks.append(catalogue.tagged(filters.tags))
        if filters.exclude_tags:
            masks.append(~catalogue.tagged(filters.exclude_tags))
        return reduce(np.logical_and, masks) if masks else None

    def _stamped(self, answer: Recommendations) -> Json:
        return answer.to_json() | {"model_version": self.version}

    @cached_property
    def _has_tags(self) -> bool:
        return any(self.model.catalogue.tags or [])

    @cached_property
    def _searched_text(self) -> pl.Series:
        catalogue = self.model.catalogue
        parts = [catalogue.ids.values.cast(pl.String)]
        if catalogue.titles:
            parts.append(pl.Series(catalogue.titles, dtype=pl.String))
        if catalogue.tags:
            parts.append(pl.Series(catalogue.tags, dtype=pl.List(pl.String)).list.join(" "))
        return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True).str.to_lowercase()).to_series()
