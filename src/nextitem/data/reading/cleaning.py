"""From cells to typed events, less the rows that are not a visitor's interest in an item."""

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN
from nextitem.data.reading.cells import NO_ITEM, NO_VALUE, encode_ids, read_numbers
from nextitem.data.reading.events import Events
from nextitem.data.reading.options import Options
from nextitem.data.reading.table import plain
from nextitem.errors import InputError, suggest

# Event types that take an interest back, or that show the site's choice and not the visitor's.
_NOT_INTEREST = r"remove|refund|^return(ed|s)?$|cancel|dislike|unlike|^delete|impression|^viewitemlist$|^viewpromotion$"
_ROBOT_FLAG = r"^(true|t|yes|y|1)$"
_ROBOT_AGENT = r"(^|[^u])bot([/;) -]|$)|crawl|spider|slurp|headless|^(curl|wget|python|scrapy)"  # Cubot makes phones
_SPLITS = dict.fromkeys(["train", "training", "valid", "validation", "val", "dev"], False)
_SPLITS |= dict.fromkeys(["test", "testing"], True)


def clean(events: Events, options: Options) -> None:
    _read_ids(events)
    _mark_test(events, options)
    _choose_types(events, options)
    if "robot" in events:
        codes, labels = _labels(events, "robot")
        events.drop("marked as a robot", _spread(labels.str.contains(f"(?i){_ROBOT_FLAG}|{_ROBOT_AGENT}"), codes))
    if "quantity" in events:
        events.drop("cancelled or returned", _is_negative(events.pop("quantity")))
    if options.min_rating is not None:
        _need(events, "rating", "--min-rating")
        ratings = read_numbers(events.pop("rating"), "rating", events.where("rating"))
        events.drop(f"rated below {options.min_rating:g}", ratings < options.min_rating)


def _is_negative(values: pl.Series) -> pl.Series:
    """Only the sign is read, so that `2 pcs` is no error."""
    return values < 0 if values.dtype.is_numeric() else values.cast(pl.String).str.contains(r"^\s*[-−(]\s*\d|\d-\s*$")


def _need(events: Events, role: str, option: str) -> None:
    if role not in events:
        column = role.replace("_", "-")
        raise InputError(f"{option} needs a column for the {role.replace('_', ' ')}. Name it with --{column}.")


def _read_ids(events: Events) -> None:
    exact = all(part.table.exact for part in events.parts)
    if not exact:
        cells = events.frame.drop("row").select(pl.all_horizontal(pl.all().is_null()))
        events.drop("empty row", cells.to_series())
    for role in ("item", "session", "user", "basket"):
        if role in events:
            missing = NO_ITEM if role == "item" else NO_VALUE
            codes, events.ids[role] = encode_ids(events.frame[role], missing, exact, events.where(role))
            events.put(**{role: codes})
    events.drop("no item", events["item"] == UNKNOWN)
    if not exact and events.parts[0].table.has_header:
        _drop_repeated_headers(events)
    for role in ("basket", "user", "session"):
        others = events.roles.keys() & {"session", "user", "basket"} - {role}
        if role in events and others and not len(events.ids[role]):
            events.notes.append(f"Column {events.roles[role]!r} is empty, so it is not used.")
            events.forget(role)
    if "session" in events:
        events.drop("no session", events["session"] == UNKNOWN)
    else:
        owners = [events[role] == UNKNOWN for role in ("user", "basket") if role in events]
        events.drop("no user" if "user" in events else "no order id", np.logical_and.reduce(owners))


def _drop_repeated_headers(events: Events) -> None:
    """Files that were joined end to end keep their headers."""
    owner = next(role for role in ("session", "user", "basket") if role in events)
    is_header = np.ones(len(events.frame), bool)
    for role in ("item", owner):
        is_header &= _spread(events.ids[role].values.cast(pl.String) == events.roles[role], events[role])
    events.drop("repeated header", is_header)


def _labels(events: Events, role: str) -> tuple[np.ndarray, pl.Series]:
    codes, ids = encode_ids(events.pop(role), NO_VALUE, False, events.where(role))
    return codes, ids.values.cast(pl.String)


def _spread(of_label: pl.Series | list[bool], codes: np.ndarray) -> np.ndarray:
    """Each row's value, from its label's. A row with no label gets False."""
    return np.append(np.asarray(of_label, bool), False)[codes]


def _mark_test(events: Events, options: Options) -> None:
    if any(part.is_test for part in events.parts):
        events.forget("split")
        in_test = np.repeat([part.is_test for part in events.parts], np.diff(events.starts))
        events.put(is_test=in_test[events["row"]])
    elif "split" in events:
        where = events.where("split")
        codes, labels = _labels(events, "split")
        names = [plain(label) for label in labels]
        strange = _spread([name not in _SPLITS for name in names], codes)
        if not strange.any():
            events.put(is_test=_spread([_SPLITS.get(name, False) for name in names], codes))
        elif "split" in options.columns or any(name in _SPLITS for name in names):
            row = int(strange.argmax())
            raise InputError(
                f"{where(row)}: {labels[int(codes[row])]!r} is neither 'train', 'validation' nor 'test'. "
                "Pass --split none if this column does not divide the log."
            )
        else:
            events.forget("split")
    if "is_test" in events and not events["is_test"].any():
        events.notes.append("No event is marked as a test event.")
        events.pop("is_test")


def _choose_types(events: Events, options: Options) -> None:
    if options.types is not None or options.predict is not None:
        _need(events, "event_type", "--types" if options.types is not None else "--predict")
    if "event_type" not in events:
        return
    codes, labels = _labels(events, "event_type")
    names = pl.Series([plain(label) for label in labels], dtype=pl.String)
    same_name = np.append(names.rank("dense").to_numpy().astype(np.int32), np.int32(UNKNOWN))
    events.put(event_type=same_name[codes])
    if options.predict is not None:
        events.put(wanted=_spread(_among(names, labels, options.predict, "--predict"), codes))
    predicted = names.is_in([plain(name) for name in options.predict or []])
    if options.types is None:
        unwanted = _spread(names.str.contains(_NOT_INTEREST) & ~predicted, codes)
    else:
        unwanted = ~_spread(_among(names, labels, options.types, "--types") | predicted, codes)
    if unwanted.any():
        kinds = sorted(labels[int(code)] if code != UNKNOWN else "blank" for code in np.unique(codes[unwanted]))
        events.drop(f"event type {', '.join(kinds[:8])}{' and others' * (len(kinds) > 8)}", unwanted)


def _among(names: pl.Series, labels: pl.Series, chosen: list[str], option: str) -> pl.Series:
    """Which labels were chosen. A name that the log lacks is refused if it looks like a slip, or if all are lacking."""
    matches = names.is_in([plain(name) for name in chosen])
    for name in chosen or [""]:
        if plain(name) not in names:
            advice = suggest(name, labels.head(50))
            if not matches.any() or any(advice.endswith(f" {label!r}?") for label in labels.filter(~matches)):
                raise InputError(f"{option} names {name!r}, and no event has that type. {advice}")
    return matches
