"""A log that has been read and is ready for training."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.ids import Ids, renumber
from nextitem.data.sequences import Sequences


@dataclass(frozen=True)
class Reading:
    """How a log was read. It is plain JSON, and a model keeps it."""

    options: dict[str, Any] = field(default_factory=dict)  # keywords of `read` that read a later export alike
    roles: dict[str, str] = field(default_factory=dict)  # role: the column or columns that filled it
    rows: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # reason: rows
    notes: list[str] = field(default_factory=list)  # choices that the reader made, a sentence each


@dataclass(frozen=True, eq=False)
class Log:
    """Sequences, oldest first, with items and users numbered by first appearance in them."""

    sequences: Sequences
    item_ids: Ids
    sequence_ids: pl.Series  # [sequences] the session or user of each, as the log names it
    user_ids: Ids | None = None
    by_user: bool = False  # a sequence is a user's whole history, not one visit
    is_test: np.ndarray | None = None  # [events] bool, where the log has a split column
    reading: Reading = field(default_factory=Reading)

    def __len__(self) -> int:
        return len(self.sequences.items)

    def __repr__(self) -> str:
        kind = "users" if self.by_user else "sessions"
        return f"Log({len(self):,} events, {len(self.sequences):,} {kind}, {len(self.item_ids):,} items)"

    def select(self, keep: np.ndarray) -> "Log":
        """The events of a mask, as if the others had never been logged: their items and users are gone too."""
        sequences, survivors = self.sequences.select(keep)
        items, kept_items = renumber(sequences.items, len(self.item_ids))
        users, user_ids = None, None
        if sequences.users is not None and self.user_ids is not None:
            users, kept_users = renumber(sequences.users, len(self.user_ids))
            user_ids = self.user_ids.take(kept_users)
        return replace(
            self,
            sequences=replace(sequences, items=items, users=users),
            item_ids=self.item_ids.take(kept_items),
            sequence_ids=self.sequence_ids.gather(survivors),
            user_ids=user_ids,
            is_test=None if self.is_test is None else self.is_test[keep],
        )
