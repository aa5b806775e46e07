"""What is in a log: the figures that `inspect` shows, and the protocol that suits them."""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from nextitem.data.log import Log
from nextitem.data.sequences import Sequences
from nextitem.data.statistics import describe

_MOST_PERIODS = 16
_TOP_ITEMS = 5
# A period's name, NumPy's unit for it, and how many of that unit it lasts.
_PERIODS = (
    ("hour", "h", 1),
    ("day", "D", 1),
    ("week", "D", 7),
    ("month", "M", 1),
    ("quarter", "M", 3),
    ("year", "Y", 1),
    ("decade", "Y", 10),
    ("century", "Y", 100),
)


def suited_protocol(log: Log) -> Literal["given", "time", "leave-one-out"]:
    """The most honest evaluation that the log allows."""
    if log.is_test is not None:
        return "given"
    return "time" if log.sequences.times is not None else "leave-one-out"


def summarise(log: Log) -> dict[str, Any]:
    """How a log was read and what it holds, as plain JSON."""
    sequences, lengths = log.sequences, log.sequences.lengths
    statistics = describe(sequences, log.by_user)
    counts = np.bincount(sequences.items)
    top = np.argsort(-counts, kind="stable")[:_TOP_ITEMS]
    top_ids = log.item_ids.take(top).as_list
    median, long, longest = np.quantile(lengths, [0.5, 0.9, 1], method="lower").tolist()
    return {
        "reading": asdict(log.reading),
        "events": len(log),
        "sequences": len(sequences),
        "by_user": log.by_user,
        "items": len(log.item_ids),
        "users": None if log.user_ids is None else len(log.user_ids),
        "baskets": None if sequences.baskets is None else len(np.unique(sequences.history_ends())),
        "test_events": None if log.is_test is None else int(log.is_test.sum()),
        "targets": statistics.targets,
        "lengths": {
            "mean": float(lengths.mean()),
            "median": median,
            "90%": long,
            "longest": longest,
            "one_event": int((lengths == 1).sum()),
        },
        "repeat_share": statistics.repeat_share,
        "tie_share": _tie_share(sequences),
        "items_seen_once": int((counts == 1).sum()),
        "top_items": [{"item": item, "events": int(count)} for item, count in zip(top_ids, counts[top], strict=True)],
        "time": None if sequences.times is None else _activity(sequences.times),
        "protocol": suited_protocol(log),
    }


def _tie_share(sequences: Sequences) -> float | None:
    """Of the events that follow another in their sequence, the share that have its time."""
    if sequences.times is None:
        return None
    tied = sequences.times[1:] == sequences.times[:-1]
    tied[sequences.offsets[1:-1] - 1] = False
    return float(tied.sum() / max(1, len(sequences.items) - len(sequences)))


def _activity(times: np.ndarray) -> dict[str, Any]:
    """Events in each period, for the shortest kind of period that covers the log in a few."""
    moments = times.view("datetime64[ns]")
    first, last = moments.min(), moments.max()
    for period, unit, step in _PERIODS:  # noqa: B007
        dtype = f"datetime64[{unit}]"
        starts: np.ndarray = np.arange(first.astype(dtype), last.astype(dtype) + 1, step)
        if len(starts) <= _MOST_PERIODS:
            break
    counts = np.bincount(np.searchsorted(starts[1:].astype(moments.dtype), moments, side="right"))
    labels = np.datetime_as_string(starts, unit="m" if unit == "h" else None).tolist()
    return {
        "first": f"{first.astype('datetime64[s]')}Z",
        "last": f"{last.astype('datetime64[s]')}Z",
        "period": period,
        "activity": [{"from": label, "events": count} for label, count in zip(labels, counts.tolist(), strict=True)],
    }
