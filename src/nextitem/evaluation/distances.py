"""SDESR's five metrics: distances between item vectors, where the others count hits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nextitem.data.ids import UNKNOWN, Ids
from nextitem.data.items import ItemTable
from nextitem.data.log import Log
from nextitem.data.sequences import offsets_of
from nextitem.errors import InputError
from nextitem.evaluation.protocols import Split
from nextitem.metrics import estimate
from nextitem.recommender import Recommender

REFERENCE_MODEL = "sdesr"
_MOST_LISTS = 5000
_MOST_OUTLYING = 16_384
_DIM = 64


@dataclass(frozen=True, eq=False)
class Space:
    """The one set of item vectors that every model's lists are measured in."""

    ids: Ids
    vectors: np.ndarray  # [items, dim]
    network: Any = None  # SDESR's, whose preferences and demand two of the metrics need

    @classmethod
    def of_model(cls, model: Recommender) -> "Space":
        scorer: Any = model.scorer
        return cls(model.catalogue.ids, scorer.item_vectors(), scorer.network)

    @classmethod
    def of_table(cls, table: ItemTable | None) -> "Space":
        from nextitem.models.sdesr.vectors import described

        vectors = None if table is None else described(table, _DIM).numpy()
        if table is None or vectors is None or not vectors.any():
            raise InputError(
                f"Distances need item vectors. Pass a table of tags or text with --items, or add {REFERENCE_MODEL}."
            )
        return cls(table.ids, vectors)

    @cached_property
    def diameter(self) -> float:
        """The largest squared distance between two items. A large catalogue's is sought among its outermost."""
        radii = np.linalg.norm(self.vectors - self.vectors.mean(0), axis=1)
        outer = self.vectors[np.argsort(-radii, kind="stable")[:_MOST_OUTLYING]]
        return max(
            1e-12, *(float(_squared(part, outer).max()) for part in np.array_split(outer, len(outer) // 512 + 1))
        )

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[first, second] scaled to 0..1. A preference or a demand may lie further out than any item: that counts 1."""
        return (_squared(first, second) / self.diameter).clip(0, 1)

    def measure(self, log: Log, part: Split, lists: np.ndarray, list_ids: Ids, ks: list[int]) -> dict[str, list[float]]:
        """Estimates by names such as div@10, for a split's lists, which are in the indices of `list_ids`."""
        item_of = self.ids.indices(log.item_ids.as_list)
        queries, targets = part.queries.translate(item_of, None), item_of[part.cases.targets]
        lists = np.append(self.ids.indices(list_ids.as_list), UNKNOWN)[lists]
        bounds = offsets_of(np.bincount(part.list_of_case))
        has_target = np.bincount(part.list_of_case, targets != UNKNOWN) > 0
        rows = np.flatnonzero((queries.lengths > 0) & has_target & (lists[:, 0] != UNKNOWN))
        rows = rows[:: len(rows) // _MOST_LISTS + 1]
        figures: dict[int, list[dict[str, float]]] = {k: [] for k in ks}
        for row in rows:
            history = queries[row : row + 1].histories()
            wanted, past = self._known(targets[bounds[row] : bounds[row + 1]]), self.vectors[history.items]
            interests = None if self.network is None else self.network.preferences_and_demand(history)
            for k in ks:
                figures[k].append(self._figures(self._known(lists[row, :k]), wanted, past, interests))
        return {
            f"{name}@{k}": list(estimate(np.array([one[name] for one in own]), queries.owners[rows]))
            for k, own in figures.items()
            for name in (own[0] if own else ())
        }

    def _figures(
        self, listed: np.ndarray, wanted: np.ndarray, past: np.ndarray, interests: tuple[np.ndarray, np.ndarray] | None
    ) -> dict[str, float]:
        near = {"accuracy": wanted}
        if interests is not None:
            near |= {"acc_pre": interests[0], "acc_de": interests[1]}
        figures = {name: 1 - self.between(listed, points).min(1).mean() for name, points in near.items()}
        return figures | {"div": self.between(listed, listed).mean(), "difference": self.between(listed, past).mean()}

    def _known(self, items: np.ndarray) -> np.ndarray:
        return self.vectors[items[items != UNKNOWN]]


def _squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * first).sum(1)[:, None] - 2 * first @ second.T + (second * second).sum(1)
