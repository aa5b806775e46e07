"""A request, and its history in catalogue indices."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from nextitem.data.batch import ExcludeSeen
from nextitem.data.ids import UNKNOWN, Id, Ids
from nextitem.data.sequences import Sequences, offsets_of
from nextitem.errors import InputError

Time = datetime | float  # seconds since 1970
_LATEST_SECOND = 9e9  # whose nanoseconds fit in 64 bits


@dataclass(frozen=True)
class Query:
    """One visitor's request. With a user and no items, the user's stored events are the history."""

    items: Iterable[Id] | None = None
    k: int = 10
    user: Id | None = None
    allow: Iterable[Id] | None = None
    exclude: Iterable[Id] | None = None
    exclude_seen: ExcludeSeen | None = None
    explain: bool = False
    eligible: np.ndarray | None = None  # [catalogue] bool, for filters that are no list of ids
    diversity: float | None = None  # 0 to 1
    times: Iterable[Time] | None = None  # of the items, for a model that reads them


@dataclass(frozen=True, eq=False)
class HistoryReader:
    items: Ids
    users: Ids | None
    recent: Sequences

    def read(
        self, given: list[Any], users: list[Id | None], times: list[Any] | None = None
    ) -> tuple[Sequences, list[list[Id]]]:
        """The histories in catalogue indices, and the unknown ids of each."""
        visitors = np.full(len(given), UNKNOWN, np.int32)
        if self.users is not None:
            visitors[:] = [UNKNOWN if user is None else self.users.index(user) for user in users]
        rows, unknown, moments = [], [], []
        for number, (history, visitor) in enumerate(zip(given, visitors.tolist(), strict=True)):
            ids = [] if history is None else listed(history, "A history")
            indices = self._stored(visitor) if history is None else self.items.index_list(ids)
            pairs = zip(ids, indices, strict=True) if UNKNOWN in indices else ()
            strangers = [value for value, index in pairs if index == UNKNOWN]
            unknown.append(list(dict.fromkeys(map(_as_id, strangers))))
            rows.append([index for index in indices if index != UNKNOWN] if strangers else indices)
            if times is not None:
                moments += _times_of_known(listed(times[number], "times"), indices)
        histories = Sequences.from_lists(rows, visitors)
        return histories if times is None else replace(histories, times=np.array(moments, np.int64)), unknown

    def _stored(self, user: int) -> list[int]:
        if user == UNKNOWN:
            return []
        order, offsets = self._sequences_by_user
        return self.recent.take(order[offsets[user + 1] : offsets[user + 2]]).items.tolist()

    @cached_property
    def _sequences_by_user(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.users is not None and self.recent.users is not None
        counts = np.bincount(self.recent.users + 1, minlength=len(self.users) + 1)
        return np.argsort(self.recent.users, kind="stable"), offsets_of(counts)


def checked_seen_rule(exclude_seen: object) -> ExcludeSeen:
    if isinstance(exclude_seen, bool | np.bool_):
        return bool(exclude_seen)
    if exclude_seen == "last":
        return "last"
    raise InputError(f"exclude_seen is {exclude_seen!r}. Give True, False or 'last'.")


def listed(values: Any, name: str) -> list[Any]:
    # Text is iterable too, and would be read as one id a letter.
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, not {values!r}. For one id, write [{values!r}].")
    return list(values)


def _times_of_known(times: list[Any], indices: list[int]) -> list[int]:
    if len(times) != len(indices):
        raise InputError(f"There are {len(indices)} items and {len(times)} times. Give each item its time.")
    return [_nanoseconds(time) for time, index in zip(times, indices, strict=True) if index != UNKNOWN]


def _nanoseconds(time: Any) -> int:
    seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp() if isinstance(time, datetime) else time
    if not isinstance(seconds, numbers.Real) or not abs(float(seconds)) < _LATEST_SECOND:
        raise InputError(f"{time!r} is not a time. Give datetimes, or seconds since 1970.")
    return round(float(seconds) * 1e9)


def _as_id(value: object) -> Id:
    return int(value) if isinstance(value, numbers.Integral) else str(value)
