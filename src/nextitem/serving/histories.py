"""The histories of a file of any size, a few thousand at a time: one from each row, or one from each visit of a log."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN
from nextitem.data.log import Log
from nextitem.data.reading import files, read
from nextitem.data.reading.cells import NO_ITEM, NO_VALUE, tidy_ids
from nextitem.data.reading.events import Part, refuse_slipped_rows
from nextitem.data.reading.layouts import with_lists_as_rows
from nextitem.data.reading.options import Options
from nextitem.data.reading.parts import find_parts
from nextitem.data.reading.roles import LOG_ROLES, header_names, named_column, usual_columns, vocabulary
from nextitem.data.reading.sources import open_tables, opening
from nextitem.data.reading.table import FIELDS, OVERFLOW, Hints, Table, plain
from nextitem.errors import InputError
from nextitem.progress import note

EVENTS_AT_ONCE = 1_000_000  # of a log, which has to be sorted
ROWS_AT_ONCE = 20_000
_ROLES = {
    **LOG_ROLES,
    "item": vocabulary(item="history histories items item_ids")["item"] + LOG_ROLES["item"],
    "session": [*LOG_ROLES["session"], "queryid", "id"],
}
_SIGNS_OF_A_LOG = ("time", "date", "offset", "position", "basket", "event_type", "rating")
_SHARE = "share_of_the_log"
_FILE_OPTIONS = ("separator", "encoding", "sheet", "layout")


def read_histories(source: str, options: Mapping[str, Any]) -> Iterator[pl.DataFrame]:
    """Tables of `session` and `user`, where the file has them, and `items`, unless it only names users.

    A timed log adds `times`.
    """
    columns = {role: name for role, name in options.items() if role in LOG_ROLES}
    with opening(source) as scratch:
        source = _rereadable(source, scratch)
        of_file: dict[str, Any] = {name: options.get(name) for name in _FILE_OPTIONS}
        hints = Hints(
            header_names(_ROLES, columns.values()),
            scratch,
            item_names=[plain(columns["item"])] if "item" in columns else [],
            **of_file,
        )
        tables = open_tables(source, replace(hints, keeps_lists=True))[0]
        roles = [None if hints.layout == "user-sequences" else _roles_of_rows(table, columns) for table in tables]
        if all(roles):
            for table, found in zip(tables, roles, strict=True):
                yield from _from_rows(table, found or {})
        else:
            for log in _shares_of_log(source, {"max_length": 0, **options}, hints, columns):
                yield from _from_log(log)


def _rereadable(source: str, scratch: Path) -> str:
    if source == "-":
        return str(files.copy(sys.stdin.buffer, scratch).rename(scratch / "standard input"))
    if Path(source).is_fifo():
        with Path(source).open("rb") as pipe:
            return str(files.copy(pipe, scratch).rename(scratch / "the pipe"))
    return source


def _roles_of_rows(table: Table, given: Mapping[str, str]) -> dict[str, str] | None:
    """The columns of a table whose rows are whole histories. None for a log, whose rows are events."""
    if FIELDS in table.columns:
        return {"item": FIELDS}
    found = {role: named_column(table, name, f"--{role}") for role, name in given.items()}
    for role in (role for role in _ROLES if role not in given):
        found[role] = next((name for name in usual_columns(table, _ROLES[role]) if name not in found.values()), None)
    roles = {role: name for role in ("session", "user", "item") if (name := found[role])}
    if "item" not in roles:
        return roles if "user" in roles and len(table.columns) == len(roles) else None
    dtype = table.schema[roles["item"]]
    if any(found[role] for role in _SIGNS_OF_A_LOG) or (isinstance(dtype, pl.List) and dtype.inner.is_nested()):
        return None
    sample = table.sample
    is_owner_distinct = not sample.select(roles.get("session", roles.get("user", pl.lit(0)))).is_duplicated().any()
    holds_lists = dtype.is_nested() or (plain(roles["item"]) in _ROLES["item"][:4] and is_owner_distinct)
    return roles if holds_lists or len(table.columns) == 1 or _as_events(table, roles).notes != table.notes else None


def _as_events(table: Table, roles: Mapping[str, str]) -> Table:
    """A row for each item, with the number of the row that it came from."""
    picked = {role: pl.selectors.by_name(name).as_expr() for role, name in roles.items()}
    if OVERFLOW in table.schema:
        picked[OVERFLOW] = pl.col(OVERFLOW)
    frame = table.frame.select(**picked).with_row_index("row")
    if "item" not in roles:
        return replace(table, frame=frame)
    if table.schema[roles["item"]].is_nested():
        return replace(table, frame=frame.explode("item", empty_as_null=True))
    name = "items" if plain(roles["item"]).startswith("histor") else roles["item"]
    listed = with_lists_as_rows(replace(table, frame=frame.rename({"item": name})), {"item": name})
    return replace(listed, frame=listed.frame.rename({name: "item"}))


def _from_rows(table: Table, roles: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    frame = _as_events(table, roles).frame
    unfinished = pl.DataFrame(schema=frame.collect_schema())
    for batch in frame.collect_batches(chunk_size=ROWS_AT_ONCE):
        events = pl.concat([unfinished, batch])
        is_last = pl.col("row") == pl.col("row").last()
        unfinished = events.filter(is_last)
        yield _gathered(events.filter(~is_last), table)
    yield _gathered(unfinished, table)


def _gathered(events: pl.DataFrame, table: Table) -> pl.DataFrame:
    def where(index: int) -> str:
        return f"{table.name}, row {events['row'][index] + table.first_row}"

    if OVERFLOW in events.columns:
        refuse_slipped_rows(events[OVERFLOW], where)
    roles = [role for role in ("session", "user", "item") if role in events.columns]
    tidied = [tidy_ids(events[role], NO_ITEM if role == "item" else NO_VALUE, table.exact, where) for role in roles]
    gathered = (pl.col(role).drop_nulls().alias("items") if role == "item" else pl.first(role) for role in roles)
    return (
        pl.DataFrame([events["row"], *(ids.alias(role) for role, ids in zip(roles, tidied, strict=True))])
        .group_by("row", maintain_order=True)
        .agg(gathered)
        .drop("row")
    )


def _shares_of_log(source: str, options: dict[str, Any], hints: Hints, columns: dict[str, str]) -> Iterator[Log]:
    """A long log is dealt out on disk by visitor, and each share is read as a log of its own."""
    parts = find_parts(source, None, hints, Options(columns=columns, layout=hints.layout))[0]
    events = sum(part.table.frame.select(pl.len()).collect(engine="streaming").item() for part in parts)
    if events <= EVENTS_AT_ONCE:
        yield read(source, **options)
        return
    names, is_exact = parts[0].columns, all(part.table.exact for part in parts)
    frame = pl.concat([_role_columns(part, names) for part in parts], how="diagonal_relaxed")
    owners = [names["session"]] if "session" in names else [names[role] for role in ("user", "basket") if role in names]
    owner = pl.coalesce(pl.selectors.by_name(name).as_expr().cast(pl.String) for name in owners)
    share = owner.str.strip_chars(' \t="').str.replace(r"\.0+$", "").hash() % -(-events // EVENTS_AT_ONCE)
    shares = pl.PartitionBy(hints.scratch / "shares", key=_SHARE, include_key=False)
    frame.with_columns(share.alias(_SHARE)).sink_parquet(shares, row_group_size=10_000, compression="lz4")
    options = {name: value for name, value in options.items() if name not in _FILE_OPTIONS} | names
    for folder in sorted((hints.scratch / "shares").iterdir()):
        cells = pl.scan_parquet(sorted(folder.iterdir()), glob=False, hive_partitioning=False)
        path = hints.scratch / "share"
        cells.sink_parquet(path) if is_exact else cells.sink_csv(path)  # only a text file's cells are tidied
        try:
            yield read(path, **options)
        except InputError as error:
            raise InputError(
                re.sub(r"\bshare(, row \d+)?", lambda _: parts[0].table.name, str(error), count=1)
            ) from None


def _role_columns(part: Part, names: Mapping[str, str]) -> pl.LazyFrame:
    table = part.table
    if OVERFLOW in table.schema:
        slipped = table.frame.select(OVERFLOW).with_row_index().filter(OVERFLOW).head(1).collect(engine="streaming")
        refuse_slipped_rows(slipped[OVERFLOW], lambda _: f"{table.name}, row {slipped['index'][0] + table.first_row}")
    picked = {names[role]: name for role, name in part.columns.items() if role in names}
    return table.frame.select(pl.selectors.by_name(old).as_expr().alias(new) for new, old in picked.items())


def _from_log(log: Log) -> Iterator[pl.DataFrame]:
    for reason, count in log.reading.dropped.items():
        note(f"Left out {count:,} of {log.reading.rows:,} rows: {reason}.")
    sequences, owners = log.sequences, {}
    if "session" in log.reading.roles or log.user_ids is None:
        owners["session"] = log.sequence_ids
    if log.user_ids is not None and sequences.users is not None:
        owners["user"] = log.user_ids.values.gather(pl.Series(sequences.users).replace(UNKNOWN, None))
    for start in range(0, len(sequences), ROWS_AT_ONCE):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(sequences)))
        taken = sequences.take(rows)
        events = pl.DataFrame({"row": taken.owners, "items": log.item_ids.values.gather(taken.items)})
        if taken.times is not None:
            events = events.with_columns(times=taken.times / 1e9)
        histories = events.group_by("row", maintain_order=True).all().drop("row")
        yield histories.with_columns(**{role: ids.gather(rows) for role, ids in owners.items()})
