"""Whatever a caller hands over, as tables."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from nextitem.data.reading.table import Hints, Table

Source = Any


@contextmanager
def opening(source: Source) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nextitem-") as scratch:
        yield Path(scratch)


def open_table(source: Source, hints: Hints) -> Table:
    if not isinstance(source, str | Path):
        frame = source if isinstance(source, pl.DataFrame | pl.LazyFrame) else pl.DataFrame(source)
        return Table("the table", frame.lazy(), exact=True)
    path = Path(source)
    if path.suffix == ".parquet":
        return Table(path.name, pl.scan_parquet(path), exact=True)
    with path.open() as file:
        separator = max(",;\t", key=file.readline().count)
    return Table(path.name, pl.scan_csv(path, separator=separator, infer_schema=False), first_row=2)
