"""The options that say how to read a log or an item table, for every command that takes one."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextitem.cli.output import printable

if TYPE_CHECKING:
    from nextitem.data.log import Log

Command = Callable[..., None]
LOG_HELP = "The log: a file, a folder, a quoted glob, or - for standard input."
_COLUMNS = "Columns of the log (a name, a number from 1, or none; by default, found by their usual names)"
_EVENTS = "Events"
_FILE = "The log's file"
_ITEMS = "Columns of the item table"


def _option(kind: type, flag: str, metavar: str | None, panel: str, help: str) -> Any:
    return Annotated[kind | None, typer.Option(flag, metavar=metavar, help=help, rich_help_panel=panel)]


def _column(flag: str, help: str, panel: str = _COLUMNS) -> Any:
    return _option(str, flag, "COLUMN", panel, help)


_READ_KEYWORDS = {
    "item": _column("--item", "What was viewed, bought or rated."),
    "session": _column("--session", "The visit."),
    "user": _column("--user", "The visitor. With no session, each one's events are one history."),
    "time": _column("--time", "When it happened, or the time of day beside --date."),
    "date": _column("--date", "The day."),
    "offset": _column("--offset", "Milliseconds since the session began, beside --date."),
    "position": _column("--position", "The order of events, where times are equal or missing."),
    "basket": _column("--basket", "An order id: its events have no order among them."),
    "event_type": _column("--event-type", "View, cart, purchase and the like."),
    "rating": _column("--rating", "For --min-rating."),
    "quantity": _column("--quantity", "Rows with a negative quantity are dropped as returns."),
    "robot": _column("--robot", "A flag or a user agent: robots' rows are dropped."),
    "split": _column("--split", "Says train or test."),
    "gap": _option(str, "--gap", "DURATION", _EVENTS, "Start a new visit after a longer pause, such as 30m."),
    "types": _option(str, "--types", "A,B", _EVENTS, "The event types that count."),
    "predict": _option(str, "--predict", "A,B", _EVENTS, "The event types to predict; the others are only history."),
    "min_rating": _option(float, "--min-rating", "NUMBER", _EVENTS, "Drop events that are rated lower."),
    "max_length": _option(int, "--max-length", "EVENTS", _EVENTS, "Drop longer sequences as robots; 0 keeps all."),
    "keep_duplicates": _option(bool, "--keep-duplicates", None, _EVENTS, "Keep rows that were logged twice."),
    "test": _option(str, "--test", "PATH", _FILE, "A second log that holds the test events."),
    "time_format": _option(
        str, "--time-format", "FORMAT", _FILE, "day-first, month-first, s, ms, us, ns, serial, or as in '%d/%m/%Y'."
    ),
    "separator": _option(str, "--separator", "TEXT", _FILE, "What stands between cells, such as ';' or tab."),
    "encoding": _option(str, "--encoding", "NAME", _FILE, "Such as cp1252 or gb18030."),
    "sheet": _option(str, "--sheet", "NAME", _FILE, "A workbook's sheet, by name or number."),
    "layout": _option(str, "--layout", "NAME", _FILE, "header, no-header, sequences or user-sequences."),
}
_READ_ITEMS_KEYWORDS = {
    "item": _column("--items-id", "The id that the log uses.", _ITEMS),
    "title": _column("--items-title", "Shown beside the id.", _ITEMS),
    "text": _column("--items-text", "Descriptions; separate several columns with commas.", _ITEMS),
    "tags": _column("--items-tags", "Categories, brands and the like; separate several with commas.", _ITEMS),
    "vector": _column("--items-vector", "Ready-made vectors.", _ITEMS),
    "encoder": _option(str, "--items-encoder", "NAME", _ITEMS, "A sentence encoder, by hub name or folder."),
    "encoding": _option(str, "--items-encoding", "NAME", _ITEMS, "The table's encoding."),
    "sheet": _option(str, "--items-sheet", "NAME", _ITEMS, "The table's sheet, by name or number."),
}


def with_reading_options(command: Command) -> Command:
    """Put the options of `read` in place of a command's `reading` parameter, which gets those that were given."""
    return with_options(command, "reading", _READ_KEYWORDS)


def with_history_options(command: Command) -> Command:
    """Likewise, less those that only training needs, and `--user`, which such a command has already."""
    kept = {name: one for name, one in _READ_KEYWORDS.items() if name not in ("user", "split", "test", "predict")}
    return with_options(command, "reading", kept)


def with_item_options(command: Command) -> Command:
    """Likewise for the options of `read_items`, and the parameter `item_reading`."""
    return with_options(command, "item_reading", _READ_ITEMS_KEYWORDS)


def with_options(command: Command, bundle: str, options: Mapping[str, Any]) -> Command:
    @functools.wraps(command)
    def bundled(*args: Any, **keywords: Any) -> None:
        values = {name: keywords.pop(f"{bundle}_{name}", None) for name in options}
        command(*args, **keywords, **{bundle: {name: value for name, value in values.items() if value is not None}})

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != bundle]
    added = [
        inspect.Parameter(f"{bundle}_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
    ]
    bundled.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    bundled.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return bundled


def reading_lines(log: "Log") -> list[str]:
    """How a log was read, in a few lines that are safe to print."""
    reading, sequences = log.reading, f"{len(log.sequences):,} sessions"
    if log.by_user and log.user_ids is not None:
        guests = len(log.sequences) - len(log.user_ids)
        sequences = f"{len(log.user_ids):,} users" + (f", {guests:,} orders by guests" if guests else "")
    columns = ", ".join(f"{role.replace('_', ' ')} = {column}" for role, column in reading.roles.items())
    lines = [f"Read {len(log):,} events: {sequences}, {len(log.item_ids):,} items."]
    lines.append(f"Columns: {columns}.")
    if reading.dropped:
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in reading.dropped.items())
        lines.append(f"Dropped {sum(reading.dropped.values()):,} of {reading.rows:,} rows: {reasons}.")
    return [printable(line) for line in lines + reading.notes]


def print_reading(log: "Log") -> None:
    print(*reading_lines(log), sep="\n", file=sys.stderr)
