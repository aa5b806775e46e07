"""Layouts other than a row an event under a header, as research data sets have."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from nextitem.data.reading.roles import LOG_ROLES
from nextitem.data.reading.table import FIELDS, Hints, Table, plain
from nextitem.data.reading.times import is_mostly

_TIME = r"^(\d{9,19}(\.\d+)?$|\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4})"
_RATING = r"^(\d|10)([.,]\d+)?$"
_PLURALS = ("items", "ids", "products", "skus", "list", "history", "sequence")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
_ID = r"^\S+$"
# What the columns hold, and the roles that go with that.
_LAYOUTS = (
    {"user": _ID, "item": _ID},
    {"user": _ID, "item": _ID, "time": _TIME},
    {"user": _ID, "item": _ID, "rating": _RATING},
    {"user": _ID, "item": _ID, "rating": _RATING, "time": _TIME},  # MovieLens
    {"session": _ID, "time": r"^\d{4}-\d\d-\d\dT", "item": _ID, "category": _ID},  # Yoochoose
)


def named_by_layout(table: Table, given: Mapping[str, str], hints: Hints) -> Table:
    """A table with no header, with names for its columns if it has a known layout."""
    if FIELDS in table.columns:
        return _from_lines(table, hints.layout)
    for layout in _LAYOUTS:
        if len(layout) == len(table.columns) and all(map(is_mostly, table.sample, layout.values())):
            names = dict(zip(table.columns, layout, strict=True))
            if any(column.isdecimal() and names.get(column) != role for role, column in given.items()):
                break  # the caller knows better
            note = (
                f"With no header, the columns are taken to be {', '.join(layout)}; --item 1 and the like change that."
            )
            return replace(table, frame=table.frame.rename(names), notes=[*table.notes, note])
    return table


def _from_lines(table: Table, layout: str | None) -> Table:
    fields = pl.col(FIELDS)
    lines = table.frame.with_row_index("line", 1).filter(fields.list.len() > 0)
    if layout == "user-sequences" or (layout is None and _starts_with_users(table.sample[FIELDS])):
        frame = lines.select(user=fields.list.first().str.strip_suffix(":"), item=fields.list.slice(1))
        note = "Each line is a user and then their items; --layout sequences reads the first value as an item too."
    else:
        frame = lines.select(session=pl.lit(f"{table.name}:") + pl.col("line").cast(pl.String), item=fields)
        note = "Each line is one session's items; --layout user-sequences reads the first value as a user."
    notes = table.notes if layout else [*table.notes, note]
    return replace(table, frame=frame.explode("item", empty_as_null=True), notes=notes)


def _starts_with_users(lines: pl.Series) -> bool:
    """Users are all different, and either count upwards or are never seen among the items."""
    lines = lines.filter(lines.list.len() > 0)
    first = lines.list.first().str.strip_suffix(":")
    if len(first) < 3 or first.n_unique() < len(first):
        return False
    numbers = first.cast(pl.Int64, strict=False)
    counts_up = numbers.null_count() == 0 and (numbers.is_sorted() if len(first) > 20 else (numbers.diff() == 1).all())
    return bool(counts_up) or not first.is_in(lines.list.slice(1).explode().implode()).any()


def with_lists_as_rows(table: Table, columns: Mapping[str, str]) -> Table:
    """A row for each item, where a cell holds several: `[1, 2, 3]`, or `a|b|c` under a name such as `items`."""
    item = columns["item"]
    if table.schema[item] != pl.String:
        return table
    printed = [
        name for name in columns.values() if table.schema[name] == pl.String and _are_printed_lists(table.sample[name])
    ]
    if item in printed:
        lists = {name: pl.col(name).str.extract_all(r""""[^"]*"|'[^']*'|[^\s,\[\]]+""") for name in printed}
        lists = {name: cells.list.eval(pl.element().str.strip_chars("'\"")) for name, cells in lists.items()}
    elif plain(item).endswith(_PLURALS) or item.endswith("_seq"):
        marks = [mark for mark in "|;, " if table.sample[item].str.contains(mark, literal=True).any()]
        if not marks:
            return table
        lists = {item: pl.col(item).str.split(marks[0]).list.eval(pl.element().str.strip_chars())}
    else:
        return table
    frame = table.frame.with_columns(**lists).explode(list(lists), empty_as_null=True)
    return replace(table, frame=frame, notes=[*table.notes, f"Each cell of {item!r} is a list of items."])


def _are_printed_lists(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^\[.*\]$").all() and cells.str.contains(r"[, ]").any())


def with_joined_date(table: Table) -> Table:
    """A `date` column from columns for the year, month, day and so on, unless there is one."""
    named = {plain(column): column for column in table.columns}
    if not named.keys() >= {"year", "month", "day"} or named.keys() & {*LOG_ROLES["date"]} - {"day"}:
        return table
    parts = [
        pl.col(named[unit]).cast(pl.String).str.zfill(2) if unit in named else pl.lit("00") for unit in _DATE_PARTS
    ]
    return replace(table, frame=table.frame.with_columns(date=pl.format("{}-{}-{} {}:{}:{}", *parts)))
