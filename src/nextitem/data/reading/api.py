"""`read`: the steps from a source to a `Log`."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN, Ids, renumber
from nextitem.data.log import Log, Reading
from nextitem.data.reading.cleaning import clean
from nextitem.data.reading.events import Events, load_events
from nextitem.data.reading.options import Options, duration_text, name_list
from nextitem.data.reading.ordering import arrange, starts_of
from nextitem.data.reading.parts import find_parts
from nextitem.data.reading.roles import LOG_ROLES, NO_COLUMN, header_names
from nextitem.data.reading.sources import Source, opening
from nextitem.data.reading.table import Hints, plain
from nextitem.data.reading.timing import settle_times
from nextitem.data.sequences import Sequences
from nextitem.errors import InputError

# The roles that shape sequences. The others only filter, and a later export may well lack them.
_REMEMBERED_ROLES = ("item", "session", "user", "time", "date", "offset", "position", "basket")


def read(
    source: Source | Log,
    *,
    session: str | None = None,
    user: str | None = None,
    item: str | None = None,
    time: str | None = None,
    date: str | None = None,
    offset: str | None = None,
    position: str | None = None,
    basket: str | None = None,
    event_type: str | None = None,
    rating: str | None = None,
    quantity: str | None = None,
    robot: str | None = None,
    split: str | None = None,
    time_format: str | None = None,
    gap: str | timedelta | None = None,
    types: str | Iterable[str] | None = None,
    predict: str | Iterable[str] | None = None,
    min_rating: float | None = None,
    max_length: int | None = None,
    keep_duplicates: bool = False,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    layout: str | None = None,
    test: Source | None = None,
) -> Log:
    """Read an event log from a file, folder, glob, `-` (standard input), or a Polars, pandas or Arrow table.

    Columns are found by their usual names. The keywords from `session` to `split` name a column for a role instead:
    by name, by number from 1, or `"none"` to leave the role empty. `log.reading` says what was done.

    Args:
        time_format: `day-first`, `month-first`, `s`, `ms`, `us`, `ns`, `serial`, or a pattern such as `%d/%m/%Y`.
        gap: Start a new visit after a pause longer than this, such as `30m`.
        types: The event types that count. By default all do, except removals, refunds and impressions.
        predict: The event types to predict. The others are only history.
        min_rating: Drop events that are rated below this.
        max_length: Drop longer sequences as robots. 0 keeps all; by default only extreme ones are dropped.
        keep_duplicates: Keep a row that repeats another's item at the same instant or in the same basket.
        separator, encoding, sheet: What they are, where the file does not show it.
        layout: `header`, `no-header`, `sequences` (one a line) or `user-sequences` (each led by its user).
        test: A second source that holds the test events.
    """
    named = {"session": session, "user": user, "item": item, "time": time, "date": date, "offset": offset}
    named |= {"position": position, "basket": basket, "event_type": event_type, "rating": rating}
    named |= {"quantity": quantity, "robot": robot, "split": split}
    options = Options(
        columns={role: str(column) for role, column in named.items() if column is not None},
        time_format=time_format,
        gap=duration_text(gap),
        types=name_list(types),
        predict=name_list(predict),
        min_rating=min_rating,
        max_length=max_length,
        keep_duplicates=keep_duplicates,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
        layout=layout,
    )
    if isinstance(source, Log):
        if options != Options() or test is not None:
            raise InputError("This log has been read already. Give reading options to the first call of read().")
        return source
    with opening(source) as scratch:
        names, item_names = header_names(LOG_ROLES, options.columns.values()), [plain(str(item))] if item else []
        hints = Hints(names, scratch, separator, encoding, sheet, layout, item_names)
        parts, notes = find_parts(source, test, hints, options)
        events = load_events(parts)
    events.notes += notes
    clean(events, options)
    time_format = settle_times(events, options.time_format)
    arrange(events, options)
    return _as_log(events, options, time_format)


def _as_log(events: Events, options: Options, time_format: str | None) -> Log:
    def optional(column: str) -> np.ndarray | None:
        return events.frame[column].to_numpy(writable=True) if column in events else None

    starts = starts_of(events["sequence"])
    items, item_ids = _by_first_appearance(events["item"], events.ids["item"])
    users = user_ids = None
    if "user" in events:
        users, user_ids = _by_first_appearance(events["user"][starts], events.ids["user"])
    baskets = events["baskets"].astype(np.int64) if "baskets" in events else None
    offsets = np.append(starts, len(items)).astype(np.int64)
    roles = {role: events.roles[role] for role in LOG_ROLES if role in events.roles}
    remembered = _remembered(events, options, time_format)
    return Log(
        Sequences(items, offsets, users, optional("time"), optional("wanted"), baskets),
        item_ids,
        _sequence_ids(events, starts),
        user_ids,
        by_user="user" in events and "session" not in events and options.gap is None,
        is_test=optional("is_test"),
        reading=Reading(remembered, roles, int(events.starts[-1]), events.dropped, list(dict.fromkeys(events.notes))),
    )


def _by_first_appearance(codes: np.ndarray, ids: Ids) -> tuple[np.ndarray, Ids]:
    numbers, kept = renumber(codes, len(ids))
    return numbers, ids.take(kept)


def _sequence_ids(events: Events, starts: np.ndarray) -> pl.Series:
    """Each sequence's session, else its user, else its order."""
    names = {
        role: events.ids[role].values.gather(events.frame[role].gather(starts).replace(UNKNOWN, None))
        for role in ("session", "user", "basket")
        if role in events
    }
    first = next(iter(names.values()))
    if first.null_count():
        first = pl.DataFrame(names).select(pl.coalesce(pl.all().cast(pl.String))).to_series()
    return first.alias("sequence")


def _remembered(events: Events, options: Options, time_format: str | None) -> dict[str, Any]:
    found = {role: column for role, column in events.parts[0].columns.items() if role in _REMEMBERED_ROLES}
    if options.baskets_outrank_positions:
        found.pop("position", None)
    given: dict[str, Any] = asdict(options) | {"time_format": time_format}
    columns = {"session": NO_COLUMN} | given.pop("columns") | found
    if columns.get("split") != NO_COLUMN:
        columns.pop("split", None)
    return columns | {name: value for name, value in given.items() if value is not None and value is not False}
