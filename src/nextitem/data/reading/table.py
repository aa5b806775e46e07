"""A source that has been opened: columns with names, before any of them has a meaning."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

SAMPLE_ROWS = 2_000
OVERFLOW = "\0overflow"  # a text file's cells beyond its header, which show that a row has slipped
FIELDS = "\0fields"  # the only column of a file whose lines are lists


def plain(name: str) -> str:
    """A column's name without its style: `Item ID`, `itemId` and `item_id:token` are all `itemid`."""
    name = re.sub(r":(token|float)(_seq)?$|^ga:|\s[(\[].*[)\]]$", "", name.strip())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


@dataclass(frozen=True)
class Hints:
    """What helps to open a source."""

    names: Collection[str]  # plain column names that mark a row as the header
    scratch: Path  # a folder for unpacked copies, which outlives the tables
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    layout: str | None = None
    item_names: Sequence[str] = ()  # the plain name of the item column, if the caller gave one
    of_events: bool = True  # a log, and not an item table
    keeps_lists: bool = False  # a list of items stays in its row


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    frame: pl.LazyFrame
    exact: bool = False  # written by a program with types: its text is never tidied
    has_header: bool = True  # without one, the columns are named 1, 2, ...
    first_row: int = 1  # what a person would call the first row of data
    size: int = 0  # bytes
    notes: list[str] = field(default_factory=list)

    @cached_property
    def schema(self) -> pl.Schema:
        return self.frame.collect_schema()

    @cached_property
    def columns(self) -> list[str]:
        return [name for name in self.schema if name != OVERFLOW]

    @cached_property
    def sample(self) -> pl.DataFrame:
        return self.frame.head(SAMPLE_ROWS).collect()
