"""The rows of a log on their way to sequences, with an account of every row that is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nextitem.data.ids import Ids
from nextitem.data.reading.cells import Where
from nextitem.data.reading.roles import flag
from nextitem.data.reading.table import OVERFLOW, Table
from nextitem.errors import InputError

MAX_ROWS = 2**31 - 1
_LABELS = ("item", "session", "user", "basket", "event_type", "robot", "split")


@dataclass(frozen=True, eq=False)
class Part:
    """One file or table of a log."""

    table: Table
    columns: dict[str, str]  # role: column
    is_test: bool = False


@dataclass(eq=False)
class Events:
    frame: pl.DataFrame  # a column for each role, and `row`, which counts through all the parts
    parts: Sequence[Part]
    starts: np.ndarray  # [parts + 1] the first `row` of each
    roles: dict[str, str]
    ids: dict[str, Ids] = field(default_factory=dict)  # role: what its codes stand for
    dropped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def __getitem__(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy()

    @property
    def name(self) -> str:
        others = len(self.parts) - 1
        return self.parts[0].table.name + (f" and {others} more" if others else "")

    def put(self, **columns: np.ndarray | pl.Series | pl.Expr) -> None:
        self.frame = self.frame.with_columns(
            **{
                name: pl.Series(values) if isinstance(values, np.ndarray) else values
                for name, values in columns.items()
            }
        )

    def pop(self, column: str) -> pl.Series:
        return self.frame.drop_in_place(column)

    def forget(self, role: str) -> None:
        """Go on as if the log had no such column."""
        self.frame = self.frame.drop(role, strict=False)
        self.roles.pop(role, None)

    def drop(self, reason: str, unwanted: np.ndarray | pl.Series) -> None:
        mask = pl.Series(unwanted).fill_null(False)
        if count := int(mask.sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            self.frame = self.frame.filter(~mask)
        if self.frame.is_empty():
            account = "; ".join(f"{why}: {rows:,}" for why, rows in self.dropped.items())
            raise InputError(f"No events are left of the {self.starts[-1]:,} rows of {self.name}. Dropped: {account}.")

    def where(self, role: str | None = None) -> Where:
        rows, column = self.frame["row"], f", column {self.roles[role]!r}" if role else ""

        def describe(index: int) -> str:
            part = int(np.searchsorted(self.starts, rows[index], side="right")) - 1
            table = self.parts[part].table
            return f"{table.name}, row {rows[index] - self.starts[part] + table.first_row}{column}"

        return describe


def load_events(parts: Sequence[Part]) -> Events:
    """Read the columns that have a role, and no others, in one pass."""
    frames = [_role_columns(part).with_columns(part=pl.lit(n, pl.UInt32)) for n, part in enumerate(parts)]
    lazy = pl.concat(frames, how="diagonal_relaxed")
    # Labels become codes as they stream past, so that their text is held once and not once a row.
    labels = [role for role, dtype in lazy.collect_schema().items() if role in _LABELS and dtype == pl.String]
    coded = (pl.col(role).cast(pl.Categorical(pl.Categories.random())) for role in labels)
    frame = lazy.with_columns(coded).collect(engine="streaming")
    starts = frame.drop_in_place("part").search_sorted(pl.Series(range(len(parts) + 1), dtype=pl.UInt32))
    roles = {role: column for part in reversed(parts) for role, column in part.columns.items()}
    events = Events(frame.with_row_index("row"), parts, starts.to_numpy().astype(np.int64), roles)
    if frame.is_empty():
        raise InputError(f"{events.name} has no events: there are no rows below its header.")
    if len(frame) > MAX_ROWS:
        raise InputError(f"{events.name} has {len(frame):,} rows, and the limit is {MAX_ROWS:,}. Use the newest part.")
    if OVERFLOW in events:
        refuse_slipped_rows(events.pop(OVERFLOW), events.where())
    return events


def refuse_slipped_rows(overflows: pl.Series, where: Where) -> None:
    if len(slipped := overflows.arg_true()):
        raise InputError(
            f"{where(slipped[0])} has more cells than the header, so its values may be in the wrong columns. "
            "Put double quotes around any value that holds the separator."
        )


def _role_columns(part: Part) -> pl.LazyFrame:
    schema = part.table.schema
    columns = {}
    for role, name in part.columns.items():
        cell, dtype = pl.selectors.by_name(name).as_expr(), schema[name]
        if dtype.is_nested() or (dtype == pl.Duration and role not in ("time", "offset", "position")):
            raise InputError(
                f"Column {name!r} of {part.table.name} holds {dtype}, which cannot be the {role}. "
                f"Choose another column, or none, with {flag(role)}."
            )
        if dtype == pl.Binary:
            cell = cell.bin.encode("hex")
        elif dtype == pl.Duration and role == "time":
            cell = cell.dt.total_seconds(fractional=True)
        columns[role] = cell.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Null) else cell
    if OVERFLOW in schema:
        columns[OVERFLOW] = pl.col(OVERFLOW)
    return part.table.frame.select(**columns)
