"""CSV in which users' text stays text."""

from pathlib import Path

import polars as pl

_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[+-]?\d+(\.\d+)?$"


def write_csv(table: pl.LazyFrame, path: Path) -> bool:
    """Puts a ' before any text that a spreadsheet would run as a formula, and says whether there was some."""
    texts = [pl.col(name) for name, dtype in table.collect_schema().items() if dtype == pl.String]
    marks = [text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER) for text in texts]
    shielded = (
        pl.when(mark).then(text.str.replace("^", "'")).otherwise(text) for text, mark in zip(texts, marks, strict=True)
    )
    table.with_columns(shielded).sink_csv(path)
    return bool(marks) and table.select(pl.any_horizontal(marks).any()).collect(engine="streaming").item()
