"""A benchmark's published files, as tables in its standard split."""

import hashlib
import pickle
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from nextitem.data.datasets.registry import Dataset
from nextitem.data.ids import UNKNOWN
from nextitem.data.items import read_items
from nextitem.data.log import Log
from nextitem.data.reading import read
from nextitem.errors import InputError


def prepare(dataset: Dataset, paths: list[Path]) -> dict[str, pl.DataFrame]:
    """The `events` table, and the `items` table where there is one."""
    if dataset.layout == "pickled":
        return {"events": _from_pickles(*paths)}
    # A benchmark keeps every row that the papers kept.
    log = read(paths[0], test=paths[1] if paths[1:] else None, keep_duplicates=True, max_length=0)
    log = log.select((np.bincount(log.sequences.items) >= dataset.min_item_events)[log.sequences.items])
    tables = {"events": _as_table(log)}
    if dataset.layout == "log and items":
        items = read_items(paths[0])
        columns = {"item": items.ids.values, "title": items.titles, "tags": items.tags}
        tables["items"] = pl.DataFrame(columns, schema_overrides={"tags": pl.List(pl.String)})
    return tables


def sequences_checksum(events: pl.DataFrame) -> str:
    """SHA-256 of the sorted sequences, each as its split and its items in order."""
    keys = [column for column in ("split", "session", "user") if column in events.columns]
    sequences = events.group_by(keys).agg(pl.col("item").cast(pl.String).str.join(" "))
    lines = sequences.select(pl.concat_str(pl.exclude("session", "user"), separator=" ")).to_series().sort()
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _as_table(log: Log) -> pl.DataFrame:
    sequences = log.sequences
    owners = log.sequence_ids.gather(sequences.owners)
    if sequences.users is not None:
        owners = owners.scatter(np.flatnonzero(sequences.users[sequences.owners] == UNKNOWN), None)
    columns = {"user" if log.by_user else "session": owners, "item": log.item_ids.values.gather(sequences.items)}
    if sequences.times is not None:
        columns["time"] = pl.Series(sequences.times).cast(pl.Datetime("ns", "UTC"))
    if sequences.baskets is not None:
        columns["basket"] = pl.Series(sequences.baskets)
    else:
        columns["position"] = pl.Series(np.arange(len(log)) - sequences.offsets[sequences.owners])
    if log.is_test is not None:
        columns["split"] = pl.Series(["train", "test"]).gather(log.is_test.astype(np.int8))
    return pl.DataFrame(columns)


class _ListsOnly(pickle.Unpickler):
    """A pickle runs code only through the globals that it names, and lists of integers name none."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}")


def _from_pickles(train: Path, test: Path) -> pl.DataFrame:
    training, cases = _unpickled(train), _unpickled(test)
    try:
        testing = _whole_sequences(*cases)
        splits = ["train"] * len(training) + ["test"] * len(testing)
        items = pl.Series([*training, *testing], dtype=pl.List(pl.Int64))
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{train.name} and {test.name} do not hold lists of item numbers.") from error
    table = pl.DataFrame({"item": items, "split": splits}).with_row_index("session")
    return table.explode("item").with_columns(position=pl.int_range(pl.len()).over("session"))


def _unpickled(path: Path) -> list:
    try:
        with path.open("rb") as file:
            return list(_ListsOnly(file).load())
    except Exception as error:  # a damaged pickle can raise almost anything
        raise InputError(f"{path.name} is not a plain list of item numbers: {error}.") from error


def _whole_sequences(histories: list[list[int]], targets: list[int]) -> list[list[int]]:
    """The test file holds every prefix of each sequence, longest first."""
    sequences, shorter = [], None
    for history, target in zip(histories, targets, strict=True):
        if (case := [*history, target]) != shorter:
            sequences.append(case)
        shorter = list(history)
    return sequences
