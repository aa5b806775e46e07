"""The user's own ids, to indices and back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

Id = str | int
UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Ids:
    """Distinct ids in index order. They come out as they went in: as text, or as integers."""

    values: pl.Series

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def as_list(self) -> list[Id]:
        return self.values.to_list()

    @cached_property
    def _index_of_text(self) -> dict[str, int]:
        return {str(value): index for index, value in enumerate(self.as_list)}

    def index(self, value: object) -> int:
        """The index of an id given as a number or as text, or UNKNOWN."""
        index = self._index_of_text.get(str(value), UNKNOWN)
        if index == UNKNOWN and isinstance(value, float) and value.is_integer():
            return self.index(int(value))  # pandas turns integer columns with gaps into floats
        return index

    def index_list(self, values: Sequence[object]) -> list[int]:
        """Where all are known as they are spelt, no Python runs for any one of them."""
        try:
            return [*map(self._index_of_text.__getitem__, map(str, values))]
        except KeyError:
            return [*map(self.index, values)]

    def indices(self, values: Iterable[object]) -> np.ndarray:
        return np.array(self.index_list([*values]), np.int32)

    def extended(self, more: "Ids") -> "Ids":
        """These ids, then those of `more` that are new. They stay integers if no new spelling would change."""
        text = more.values.filter(self.indices(more.as_list) == UNKNOWN).cast(pl.String)
        alike = text.cast(self.values.dtype, strict=False)
        if alike.cast(pl.String).equals(text):
            return Ids(pl.concat([self.values, alike], rechunk=True))
        return Ids(pl.concat([self.values.cast(pl.String), text], rechunk=True))

    def take(self, indices: np.ndarray) -> "Ids":
        return Ids(self.values.gather(indices))


def renumber(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number codes by first appearance, so that nothing depends on how ids are spelt.

    Returns the new codes, and the old code of each new one. UNKNOWN stays UNKNOWN.
    """
    kept = pl.Series(codes).unique(maintain_order=True).to_numpy()
    kept = kept[kept != UNKNOWN]
    new_of_old = np.full(size + 1, UNKNOWN, np.int32)
    new_of_old[kept] = np.arange(len(kept))
    return new_of_old[codes], kept
