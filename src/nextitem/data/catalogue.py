"""The items that a model can recommend."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextitem.data.ids import UNKNOWN, Ids


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Ids with their titles and tags. An item's index never moves."""

    ids: Ids
    titles: list[str | None] | None = None
    tags: list[list[str]] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def title(self, index: int) -> str | None:
        return None if self.titles is None else self.titles[index]

    def known(self, ids: Iterable[object]) -> np.ndarray:
        """The indices of those ids that the catalogue has."""
        indices = self.ids.indices(ids)
        return indices[indices != UNKNOWN]

    def mask(self, ids: Iterable[object]) -> np.ndarray:
        mask = np.zeros(len(self), bool)
        mask[self.known(ids)] = True
        return mask

    def tagged(self, tags: Iterable[str]) -> np.ndarray:
        """[items] whether an item has any of these tags."""
        mask = np.zeros(len(self), bool)
        for tag in tags:
            mask[self._items_of_tag.get(tag, [])] = True
        return mask

    @cached_property
    def _items_of_tag(self) -> dict[str, np.ndarray]:
        items = defaultdict(list)
        for index, tags in enumerate(self.tags or []):
            for tag in tags:
                items[tag].append(index)
        return {tag: np.array(indices) for tag, indices in items.items()}
