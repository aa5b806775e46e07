"""New events, merged into the buffer that a model keeps."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN
from nextitem.data.log import Log
from nextitem.data.reading.options import nanoseconds
from nextitem.data.sequences import Sequences, offsets_of

# A session id that comes back after this long has been used again, as by exports that each number from 1.
_LONGEST_PAUSE = "1d"
_CONVINCING = 5  # events in a row that do not match by chance


@dataclass(frozen=True, eq=False)
class Merged:
    log: Log  # stored items and users keep their indices
    is_new: np.ndarray  # [events]


def merge(stored: Log, new: Log, complete_since: int | None = None) -> Merged:
    """Leaves out the events that are stored already, and joins a visit that began in the stored log to its rest.

    Events up to `complete_since` may have left the buffer, so they are taken as counted.
    """
    item_ids = stored.item_ids.extended(new.item_ids)
    user_ids = stored.user_ids.extended(new.user_ids) if stored.user_ids and new.user_ids else stored.user_ids
    users = None if stored.sequences.users is None else np.full(len(new.sequences), UNKNOWN, np.int32)
    if user_ids and new.user_ids and new.sequences.users is not None:
        users = np.append(user_ids.indices(new.user_ids.as_list), np.int32(UNKNOWN))[new.sequences.users]
    items = item_ids.indices(new.item_ids.as_list)[new.sequences.items]
    old = _events(stored.sequences, stored.sequence_ids, 0)
    added = _events(replace(new.sequences, items=items, users=users), new.sequence_ids, len(stored.sequences))

    if stored.sequences.times is None:
        # Where each line is a sequence, the same id in another file is only the same line number.
        added = (
            added if new.reading.options.get("layout") == "sequences" else _continued(old, _past_overlap(old, added))
        )
    else:
        added = added if complete_since is None else added.filter(pl.col("time") > complete_since)
        pause = None if stored.by_user else nanoseconds(new.reading.options.get("gap", _LONGEST_PAUSE))
        added = _continued(old, _unstored(old, added), pause)

    events = pl.concat([old.with_columns(new=False), added.with_columns(new=True)])
    events = events.with_columns(start=pl.col("time").min().over("sequence"))
    events = events.sort("start", "sequence", "time", maintain_order=True)
    firsts = events.filter(pl.col("sequence").is_first_distinct())
    has_baskets = stored.sequences.baskets is not None or new.sequences.baskets is not None
    sequences = Sequences(
        events["item"].to_numpy(writable=True),
        offsets_of(events["sequence"].unique_counts().to_numpy()),
        None if users is None else firsts["user"].to_numpy(writable=True),
        None if stored.sequences.times is None else events["time"].to_numpy(writable=True),
        None if events["wanted"].all() else events["wanted"].to_numpy(writable=True),
        events.select(pl.struct("basket", "new").rle_id().cast(pl.Int64))[:, 0].to_numpy() if has_baskets else None,
    )
    return Merged(Log(sequences, item_ids, firsts["name"], user_ids, stored.by_user), events["new"].to_numpy())


def is_newer(stored: Log, new: Log) -> np.ndarray:
    """[events] of the new log: later than every stored one, or without times, past where they retrace stored ones."""
    before, after = stored.sequences, new.sequences
    if before.times is not None and after.times is not None:
        return after.times[after.history_ends()] > before.times.max(initial=np.iinfo(np.int64).min)
    item_ids = stored.item_ids.extended(new.item_ids)
    old = _events(Sequences(before.items, before.offsets), stored.sequence_ids, 0)
    renumbered = Sequences(item_ids.indices(new.item_ids.as_list)[after.items], after.offsets)
    added = _events(renumbered, new.sequence_ids, 0).with_row_index("event")
    newer = np.zeros(len(new), bool)
    newer[_past_overlap(old, added)["event"].to_numpy()] = True
    return newer


def _events(sequences: Sequences, names: pl.Series, first_number: int) -> pl.DataFrame:
    owners, count = sequences.owners, len(sequences.items)
    return pl.DataFrame(
        {
            "sequence": owners.astype(np.int64) + first_number,
            "name": names.cast(pl.String).gather(owners),
            "user": np.full(count, UNKNOWN, np.int32) if sequences.users is None else sequences.users[owners],
            "item": sequences.items,
            "time": np.zeros(count, np.int64) if sequences.times is None else sequences.times,
            "wanted": np.ones(count, bool) if sequences.wanted is None else sequences.wanted,
            "basket": sequences.history_ends(),
        }
    )


def _unstored(old: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """With coarse times one item can rightly occur twice at one time, so occurrences are matched one to one."""
    key = ["name", "user", "item", "time"]
    occurrence = pl.int_range(pl.len()).over(key).alias("occurrence")
    overlap = old.filter(pl.col("time") >= added["time"].min()) if len(added) else old.clear()
    return (
        added.with_columns(occurrence)
        .join(overlap.with_columns(occurrence), on=[*key, "occurrence"], how="anti", maintain_order="left")
        .drop("occurrence")
    )


def _past_overlap(old: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """Without times, a sequence's new events start where they stop retracing the stored ones."""
    stored = (
        old.join(added, on=["name", "user"], how="semi", maintain_order="left").group_by("name", "user").agg("item")
    )
    both = added.group_by("sequence", "name", "user").agg("item").join(stored, on=["name", "user"])
    overlaps = {
        number: _overlap(before, after) for number, after, before in both["sequence", "item", "item_right"].rows()
    }
    skipped = pl.col("sequence").replace_strict(overlaps, default=0, return_dtype=pl.Int64)
    return added.filter(pl.int_range(pl.len()).over("sequence") >= skipped)


def _overlap(before: list[int], after: list[int]) -> int:
    """How many events at the start of `after` are already in `before`."""
    if before[: len(after)] == after:
        return len(after)
    # The buffer may hold only the tail of a history that the export gives whole.
    starts = range(len(after) - len(before) + 1 if len(before) >= _CONVINCING else 0)
    retraced = (
        start + len(before)
        for start in starts
        if after[start] == before[0] and after[start : start + len(before)] == before
    )
    sizes = range(min(len(before), len(after)), 0, -1)
    shared = (size for size in sizes if before[-size] == after[0] and before[-size:] == after[:size])
    return next(chain(retraced, shared), 0)


def _continued(old: pl.DataFrame, added: pl.DataFrame, pause: int | None = None) -> pl.DataFrame:
    """Gives a new sequence the number of the stored one that it continues."""

    def spans(events: pl.DataFrame) -> pl.DataFrame:
        return events.group_by("sequence", "name", "user").agg(start=pl.col("time").min(), end=pl.col("time").max())

    pairs = spans(added).join(spans(old), on=["name", "user"], suffix="_stored")
    if pause is not None:
        pairs = pairs.filter(
            pl.col("start") - pl.col("end_stored") <= pause, pl.col("start_stored") - pl.col("end") <= pause
        )
    latest = pairs.group_by("sequence").agg(pl.col("sequence_stored").max())
    return added.with_columns(pl.col("sequence").replace(latest["sequence"], latest["sequence_stored"]))
