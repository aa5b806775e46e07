"""Lists for any number of histories, written as they are made."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from nextitem import storage
from nextitem.cluster import Cluster
from nextitem.data.spreadsheet import write_csv
from nextitem.errors import InputError
from nextitem.parallel import in_parallel
from nextitem.progress import note
from nextitem.recommender import Query, Recommender

FORMATS = (".parquet", ".csv", ".jsonl")
_RESULTS_AT_ONCE = 5_000
_ROWS_IN_A_PIECE = 200_000


@dataclass
class Tally:
    histories: int = 0
    rows: int = 0
    fallbacks: int = 0
    unknown_ids: int = 0


def check_output(out: Path) -> None:
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"--out {out} has no known format. End its name in {', '.join(FORMATS)}.")
    storage.check_writable(out)


def write_lists(
    model: Recommender, histories: Iterable[pl.DataFrame], query: Query, out: Path, cluster: Cluster | None = None
) -> Tally:
    """`query` holds what all the histories share. `out` is written whole, or not at all."""
    check_output(out)
    model.answer([query])  # a bad k or diversity is refused before anything is read
    tally = Tally()
    # Beside the output, which has room for them: the system's temporary folder may lie in memory.
    with tempfile.TemporaryDirectory(prefix=".nextitem-", dir=out.parent) as scratch:
        pieces = []
        for number, lists in enumerate(_pieces(_lists(model, histories, query, tally, cluster))):
            lists.write_parquet(path := Path(scratch, f"{number}.parquet"), compression="lz4")
            pieces.append(pl.scan_parquet(path, glob=False))
        if not tally.histories:
            raise InputError("The input holds no history: there are no rows below its header.")
        with storage.replacing(out) as draft:
            _sink(pl.concat(pieces, how="diagonal_relaxed", parallel=False), draft, out.suffix.lower())
    return tally


def _lists(
    model: Recommender, histories: Iterable[pl.DataFrame], query: Query, tally: Tally, cluster: Cluster | None
) -> Iterator[pl.DataFrame]:
    groups = _chunks(model, histories, min(max(_RESULTS_AT_ONCE // query.k, 1), 500))
    results: Iterator[tuple[pl.DataFrame, Tally]]
    if cluster is None:
        results = chain.from_iterable(in_parallel(partial(_answered, model, query), chunks) for chunks in groups)
    else:
        from nextitem.serving.bulk_on_ray import map_on

        results = map_on(cluster, model, lambda own, chunk: _answered(own, query, chunk), chain.from_iterable(groups))
    for lists, own in results:
        for name, count in vars(own).items():
            setattr(tally, name, getattr(tally, name) + count)
        yield lists


def _chunks(model: Recommender, histories: Iterable[pl.DataFrame], size: int) -> Iterator[list[pl.DataFrame]]:
    first = 0
    for table in histories:
        if "items" not in table.columns and model.users is None:
            raise InputError("The input names only users, and this model's log had none. Add a column named items.")
        yield list(table.with_row_index("query", first).cast({"query": pl.Int64}).iter_slices(size))
        first += len(table)


def _answered(model: Recommender, query: Query, chunk: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
    # A row with no items leaves the user's stored events to count.
    queries = [
        replace(query, items=row.get("items") or None, user=row.get("user"), times=row.get("times"))
        for row in chunk.to_dicts()
    ]
    answers = model.answer(queries)
    results = [result for answer in answers for result in answer]
    owners = chunk.drop("items", "times", strict=False).with_columns(
        fallback=pl.Series([one.fallback for one in answers])
    )
    lists = owners[np.repeat(np.arange(len(answers)), [len(answer) for answer in answers])].select(
        pl.exclude("fallback"),
        pl.Series("rank", [rank for answer in answers for rank in range(1, len(answer) + 1)], pl.Int64),
        pl.Series("item", [result.item for result in results], model.catalogue.ids.values.dtype),
        pl.Series("score", [result.score for result in results], pl.Float32),
        "fallback",
    )
    return lists, Tally(len(answers), len(lists), int(owners["fallback"].sum()), sum(len(a.unknown) for a in answers))


def _pieces(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _ROWS_IN_A_PIECE or len(held) >= 500:
            yield pl.concat(held, how="diagonal_relaxed")
            held = []
    if held:
        yield pl.concat(held, how="diagonal_relaxed")


def _sink(lists: pl.LazyFrame, path: Path, suffix: str) -> None:
    if suffix == ".parquet":
        return lists.sink_parquet(path)
    if suffix == ".jsonl":
        return lists.sink_ndjson(path)
    if write_csv(lists, path):
        note("Ids that a spreadsheet would run as formulas have a ' in front. Parquet and JSONL keep them as they are.")
