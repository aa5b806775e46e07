"""When each event happened, from whichever of a time, a date, an offset and a position the log has."""

import polars as pl

from nextitem.data.reading.cells import read_numbers
from nextitem.data.reading.dates import DAY, ORDERS
from nextitem.data.reading.events import Events
from nextitem.data.reading.table import plain
from nextitem.data.reading.times import UNITS, holds_clocks, is_mostly, read_clocks, read_times

_FORMS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_FORMS |= {"serial": "spreadsheet day numbers"} | {order: f"{order} dates" for order in ORDERS}


def settle_times(events: Events, time_format: str | None) -> str | None:
    """Leave at most an integer `time` and a numeric `position`. Returns the format that a later export needs."""
    for role in ("time", "date", "offset", "position"):
        if role in events and events.frame[role].count() == 0:
            events.notes.append(f"Column {events.roles[role]!r} is empty, so it is not used.")
            events.forget(role)
    if "date" in events and "time" in events:
        _choose_between_date_and_time(events)
    form = None
    if "date" in events:
        form = _read(events, "date", time_format)
        if "time" in events:
            events.put(date=events.frame["date"] // DAY * DAY + read_clocks(events.pop("time"), events.where("time")))
        elif "offset" in events:
            _add_offsets(events)
        events.put(time=events.pop("date"))
    elif "time" in events and holds_clocks(events.frame["time"]):
        events.notes.append(f"Column {events.roles['time']!r} has no dates, so it only orders each sequence.")
        events.put(time=read_clocks(events.frame["time"], events.where("time")))
        _use_as_position(events, "time")
    elif "time" in events:
        form = _read(events, "time", time_format)
    if "offset" in events:
        _use_as_position(events, "offset")
    if "position" in events:
        events.put(position=read_numbers(events.frame["position"], "position", events.where("position")))
        if "time" in events:  # the position only breaks ties, so an event can do without
            events.put(position=events.frame["position"].fill_null(strategy="max"))
    for role in ("time", "position"):
        if role in events:
            events.drop(f"no {role}", events.frame[role].is_null())
    return time_format or (form if form in ORDERS else None)


def _read(events: Events, role: str, time_format: str | None) -> str:
    times = read_times(events.pop(role), time_format, events.where(role))
    events.put(**{role: times.values})
    if times.form in ("serial", *ORDERS) and time_format is None:
        events.notes.append(f"Column {events.roles[role]!r} holds {_FORMS[times.form]}.")
    return times.form


def _choose_between_date_and_time(events: Events) -> None:
    times = events.frame["time"]
    if holds_clocks(times):
        return
    if is_mostly(times, r"^\d{1,7}([.,]\d*)?$") and not is_mostly(times, r"^[34]\d{4}[.,]\d+$"):
        _use_as_position(events, "time")  # too small to hold a date: 93005, or a fraction of a day
    else:
        events.forget("date")


def _use_as_position(events: Events, role: str) -> None:
    if "position" not in events:
        events.put(position=events.frame[role])
        events.roles["position"] = events.roles[role]
    events.forget(role)


def _add_offsets(events: Events) -> None:
    """An offset counts from the start of its session, even where the session runs past midnight."""
    cells, in_seconds = events.pop("offset"), plain(events.roles["offset"]).endswith(("seconds", "sec", "offsets"))
    unit = getattr(cells.dtype, "time_unit", "s" if in_seconds else "ms")
    offsets = read_numbers(cells, "offset", events.where("offset")).cast(pl.Float64) * UNITS[unit]
    keys = [role for role in ("session", "user") if role in events]
    start = pl.col("date").min().over(keys) if "session" in events else pl.col("date")
    events.put(date=start + offsets.round().cast(pl.Int64, strict=False))
