"""Clean events, grouped into sequences and put in order."""

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN, renumber
from nextitem.data.reading.dates import DAY, SECOND
from nextitem.data.reading.events import Events
from nextitem.data.reading.options import Options, nanoseconds
from nextitem.errors import InputError

# By default a robot is a sequence longer than the first two and, if it is a user's history, faster than the third.
ROBOT_LENGTH = 2_000
ROBOT_TIMES_MEDIAN = 200
ROBOT_EVENTS_A_DAY = 1_000


def arrange(events: Events, options: Options) -> None:
    """Add a `sequence` column that counts up from 0, and sort the events by it."""
    events.put(sequence=_numbered(_owners(events)))
    if "basket" in events:
        _gather_baskets(events, options)
    _sort(events)
    if not options.keep_duplicates:
        _drop_duplicates(events)
    if options.gap is not None:
        _split_at_gaps(events, nanoseconds(options.gap))
    _drop_robots(events, options)


def starts_of(keys: np.ndarray) -> np.ndarray:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))


def _numbered(keys: np.ndarray) -> np.ndarray:
    """Any integers, as codes by first appearance."""
    if keys.max() > 4 * len(keys):
        keys = pl.Series(keys).rank("dense").to_numpy()
    return renumber(keys.astype(np.int32, copy=False), int(keys.max()) + 1)[0]


def _least(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    least = np.full(groups.max() + 1, values.max())
    np.minimum.at(least, groups, values)
    return least


def _owners(events: Events) -> np.ndarray:
    """A key for each event that is equal within a sequence."""
    if "session" in events:
        keys = events["session"]
        if any(part.is_test for part in events.parts) and "is_test" in events:
            keys = keys * np.int64(2) + events["is_test"]  # a test file may number its sessions afresh
        return _within_users(events, keys) if "user" in events else keys
    if "user" not in events:
        return events["basket"]
    if "basket" not in events:
        return events["user"]
    # A guest's order is a history of its own.
    return np.where(events["user"] == UNKNOWN, len(events.ids["user"]) + events["basket"], events["user"])


def _within_users(events: Events, sessions: np.ndarray) -> np.ndarray:
    """A session with one user is that user's, also before the login. An id that several users bear is several."""
    users = events["user"]
    last = -_least(-users, sessions)
    shared = (_least(np.where(users == UNKNOWN, last[sessions], users), sessions) != last)[sessions]
    events.put(user=np.where(shared, users, last[sessions]))
    if not shared.any():
        return sessions
    events.notes.append("Some session ids belong to several users, so a session is known by its id and its user.")
    return sessions.astype(np.int64) * (len(events.ids["user"]) + 1) + events["user"] + 1


def _gather_baskets(events: Events, options: Options) -> None:
    """Give the events of a basket one time and place, and a shuffled order among themselves."""
    orders = events["basket"].astype(np.int64)
    alone = np.flatnonzero(orders == UNKNOWN)
    salts = np.append(events.ids["basket"].values.cast(pl.String).hash().to_numpy(), np.uint64(0))[orders]
    orders[alone] = len(events.ids["basket"]) + np.arange(len(alone))
    baskets = _numbered(events["sequence"] * (orders.max() + 1) + orders)
    if "position" in events and not options.baskets_outrank_positions and _follow_positions(events, baskets):
        return
    for role in ("time", "position"):
        if role in events:
            events.put(**{role: _least(events[role], baskets)[baskets]})
    # A hash, not a draw: the order then depends on neither the file's order nor the rest of the log.
    spellings = events.ids["item"].values.cast(pl.String).hash().to_numpy()[events["item"]]
    events.put(group=baskets, within=pl.Series(spellings ^ salts).hash())
    if baskets.max() == events["sequence"].max():
        events.notes.append("No sequence has two orders, so the model learns what is bought together, in no order.")
    else:
        events.put(baskets=baskets)


def _follow_positions(events: Events, baskets: np.ndarray) -> bool:
    """Let positions order the events of a basket, if they differ within any."""
    first = _least(events["position"], baskets)[baskets]
    if (first == events["position"]).all():
        return False
    if events.frame.select(pl.struct("sequence", "position").is_duplicated().any()).item():  # each order counts afresh
        events.put(position=first, group=baskets, within=events.frame["position"])
    events.notes.append(
        f"Column {events.roles['position']!r} gives an order inside orders; --position none ignores it."
    )
    return True


def _sort(events: Events) -> None:
    """By sequence, oldest first; then by time, position and file order."""
    sequences = events["sequence"]
    if "time" in events:
        oldest_first = np.argsort(_least(events["time"], sequences), kind="stable")
        sequences = np.argsort(oldest_first).astype(np.int32)[sequences]
        events.put(sequence=sequences)
    keys = [key for key in ("time", "position", "group", "within") if key in events]
    if "time" not in events and "is_test" in events and any(part.is_test for part in events.parts):
        keys.insert(0, "is_test")  # a test file may count its positions afresh
    order = _stable_order(sequences)
    same = np.diff(sequences[order]) == 0
    if len(keys) > 1 or (keys and (same & _falls(events[keys[0]][order])).any()):
        order = np.arange(len(sequences), dtype=np.uint32)
        for key in reversed(keys):
            order = order[np.argsort(events[key][order], kind="stable")]
        order = order[_stable_order(sequences[order])]
    for column in events.frame.columns:  # one at a time, so that the table is never held twice
        events.put(**{column: events.frame[column].gather(order)})


def _falls(values: np.ndarray) -> np.ndarray:
    return values[1:] < values[:-1]


def _stable_order(codes: np.ndarray) -> np.ndarray:
    """As a stable argsort, but several times faster: NumPy sorts plain integers with vector instructions."""
    packed = codes.astype(np.int64) << 32
    packed |= np.arange(len(codes), dtype=np.uint32)
    packed.sort()
    return packed.astype(np.uint32)


def _drop_duplicates(events: Events) -> None:
    """Drop an item's second row in one basket, or at one instant. Days and minutes are too long to be instants."""
    if "time" in events and (events["time"] % (60 * SECOND)).any():
        moment = "time"
    elif "group" in events:
        moment = "group"
    else:
        return
    tied = (np.diff(events["sequence"]) == 0) & (np.diff(events[moment]) == 0)
    suspects = np.flatnonzero(np.append(tied, False) | np.append(False, tied))
    keys = [
        key
        for key in ("sequence", "time", "item", "event_type", "position", "group", "within", "is_test")
        if key in events
    ]
    repeated = np.zeros(len(events.frame), bool)
    repeated[suspects] = events.frame.select(keys)[suspects].select(~pl.struct(keys).is_first_distinct()).to_series()
    events.drop("logged twice", repeated)


def _split_at_gaps(events: Events, gap: int) -> None:
    if "time" not in events:
        raise InputError(f"--gap needs times, and {events.name} has no column for them. Name it with --time.")
    opens = (np.diff(events["sequence"]) != 0) | (np.diff(events["time"]) > gap)
    events.put(sequence=np.append(0, np.cumsum(opens)).astype(np.int32))
    _sort(events)


def _drop_robots(events: Events, options: Options) -> None:
    if options.max_length == 0:
        return
    starts = starts_of(events["sequence"])
    lengths = np.diff(starts, append=len(events.frame))
    limit = options.max_length or max(ROBOT_LENGTH, int(ROBOT_TIMES_MEDIAN * np.median(lengths)))
    robots = lengths > limit
    if options.max_length is None and "session" not in events and options.gap is None:
        if "time" not in events:
            return
        days = (events["time"][starts + lengths - 1] - events["time"][starts]) / DAY
        robots &= lengths > ROBOT_EVENTS_A_DAY * days
    events.drop(f"robot: a sequence of over {limit:,} events", np.repeat(robots, lengths))
