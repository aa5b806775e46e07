"""Whatever a caller hands over, as tables: paths, globs, folders, archives, streams and tables in memory."""

import glob
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from nextitem.data.reading import files
from nextitem.data.reading.delimited import open_delimited
from nextitem.data.reading.jsonfile import open_json, starts_json
from nextitem.data.reading.nested import flatten
from nextitem.data.reading.table import Hints, Table
from nextitem.data.reading.workbook import is_workbook, open_workbook
from nextitem.errors import InputError

# A path, a list of paths, an open file, or a Polars, pandas or Arrow table. Naming those types would import pandas.
Source = Any
MAX_FILES = 100_000
_DATA_SUFFIXES = r"csv|tsv|tab|psv|txt|dat|data|log|jsonl?|ndjson|parquet|pq|arrow|feather|xls[xmb]?|ods|inter|item|zip"
_DATA_FILE = re.compile(
    rf"(?!readme|licen[cs]e|[._~])([^.]+|.*\.({_DATA_SUFFIXES}))(\.(gz|bz2|xz|zst))?", re.IGNORECASE
)


@contextmanager
def opening(source: Source) -> Iterator[Path]:
    """A scratch folder for as long as a source is being read, in which libraries' errors become the user's."""
    try:
        with tempfile.TemporaryDirectory(prefix="nextitem-") as scratch:
            yield Path(scratch)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError) as error:
        name = os.fspath(source) if is_path(source) else "The source"
        cause = str(error).strip().partition("\n")[0][:200]
        advice = "Give its encoding with --encoding" if "utf" in cause.lower() else "Check that it is a complete table"
        raise InputError(f"{name} cannot be read: {cause}. {advice}.") from error


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def open_tables(source: Source, hints: Hints) -> tuple[list[Table], list[str]]:
    """The tables of a source, and notes on what was passed over."""
    notes: list[str] = []
    if is_path(source) and os.fspath(source) == "-":
        tables = _open_file(files.copy(sys.stdin.buffer, hints.scratch), "standard input", hints, notes)
    elif is_path(source):
        tables = _open_path(os.fspath(source), hints, notes)
    elif isinstance(source, list | tuple) and source and all(map(is_path, source)):
        tables = [table for path in source for table in _open_path(os.fspath(path), hints, notes)]
    elif hasattr(source, "read") and not hasattr(source, "columns"):
        tables = _open_file(files.copy(source, hints.scratch), "the stream", hints, notes)
    else:
        tables = [Table("the table", flatten(_in_memory(source), "the table", hints), exact=True)]
    return tables, notes


def _in_memory(source: Source) -> pl.LazyFrame:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        source = _from_pandas(source)
    elif not isinstance(source, pl.DataFrame | pl.LazyFrame):
        is_records = isinstance(source, list) and all(isinstance(row, dict) for row in source)
        if not (is_records or isinstance(source, dict) or hasattr(source, "__arrow_c_stream__")):
            raise InputError(
                f"This {type(source).__name__} is no table. Give a path, a Polars, pandas or Arrow table, or a dict "
                "of columns such as {'session': [1, 2], 'items': [['a', 'b'], ['c', 'a']]}."
            )
        try:
            source = pl.DataFrame(source, strict=False, infer_schema_length=None)
        except (TypeError, ValueError) as error:
            raise InputError(f"This {type(source).__name__} is no table: {error}") from error
    return source.lazy().with_columns(pl.col(pl.Object).map_elements(str, pl.String))  # such as UUIDs


def _from_pandas(table: Any) -> pl.DataFrame:
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(levels) if levels else table
    if table.columns.has_duplicates:
        raise InputError(f"The table has two columns named {table.columns[table.columns.duplicated()][0]!r}. Drop one.")
    return pl.DataFrame([_pandas_column(values).alias(str(name)) for name, values in table.items()])


def _pandas_column(values: Any) -> pl.Series:
    try:
        return pl.Series("", values)
    except (TypeError, ValueError, NotImplementedError, ImportError, OverflowError, pl.exceptions.PolarsError):
        # Arrow is not installed, or refuses a column that mixes numbers with text.
        cells = values.astype(object).where(values.notna(), None).tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds not in ({int}, {float}, {list}):
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells, strict=False)


def _open_path(text: str, hints: Hints, notes: list[str]) -> list[Table]:
    path = Path(text).expanduser()
    if text and path.is_dir():
        return _open_folder(path, text, hints, notes)
    if text and path.exists():
        if not path.is_file():  # a pipe can be read only once
            with path.open("rb") as pipe:
                path = files.copy(pipe, hints.scratch)
        return _open_file(path, Path(text).name, hints, notes)
    matches = [Path(match) for match in glob.glob(str(path), recursive=True)] if text else []  # noqa: PTH207
    if found := [match for match in matches if match.is_file()]:
        return _open_files(found, Path(os.path.commonpath([file.parent for file in found])), text, hints, notes)
    if re.match(r"\w+://", text):
        raise InputError(f"{text} is not on this machine. Download it first, or pipe it in and give - as the path.")
    raise InputError(f"No file matches {text}." if glob.has_magic(text) else f"There is no file or folder {text!r}.")


def _open_folder(folder: Path, name: str, hints: Hints, notes: list[str]) -> list[Table]:
    found, passed_over = [], []
    for parent, folders, names in os.walk(folder):
        folders[:] = [child for child in folders if not child.startswith((".", "_"))]
        found += [
            Path(parent, child) for child in names if _DATA_FILE.fullmatch(child) and Path(parent, child).is_file()
        ]
        passed_over += [child for child in names if not _DATA_FILE.fullmatch(child) and child[0] not in "._~"]
        if len(found) > MAX_FILES:
            break
    if unexpected := sorted(child for child in passed_over if not re.match("(?i)readme|licen[cs]e", child)):
        notes.append(f"Not read, as their names are not those of tables: {', '.join(unexpected[:10])}.")
    return _open_files(found, folder, name, hints, notes)


def _open_files(paths: list[Path], root: Path, name: str, hints: Hints, notes: list[str]) -> list[Table]:
    if len(paths) > MAX_FILES:
        raise InputError(f"{name} holds more than {MAX_FILES:,} files. Choose some of them with a glob.")
    tables = []
    for path in sorted(paths, key=_counting_order):
        try:
            tables += _open_file(path, path.relative_to(root).as_posix(), hints, notes)
        except files.NoTable as reason:
            notes.append(f"Not read: {reason}")
    if not tables:
        raise InputError(f"{name} holds no table: no CSV, JSON, Parquet or Excel file with anything in it.")
    return tables


def _counting_order(path: Path) -> str:
    """`day-2` stands before `day-10`: without times, the order of files is the order of events."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())


def _open_file(path: Path, name: str, hints: Hints, notes: list[str]) -> list[Table]:
    """A file's content says what it is. Its name often does not."""
    path = files.unpacked(path, name, hints.scratch)
    start, size = files.first_bytes(path, 8), path.stat().st_size
    if start.startswith((b"PAR1", b"ARROW1")):
        frame = (pl.scan_parquet if start.startswith(b"PAR1") else pl.scan_ipc)(path, glob=False)
        return [Table(name, flatten(frame, name, hints), exact=True, size=size)]
    if is_workbook(path):
        return open_workbook(path, name, hints)
    if start.startswith(b"PK\x03\x04"):
        if path.is_relative_to(hints.scratch) and path.parent != hints.scratch:
            raise files.NoTable(f"{name} is an archive inside an archive. Unpack it first.")
        return _open_folder(files.extracted(path, name, hints.scratch), name, hints, notes)
    text = files.as_utf8(path, name, hints)
    table = open_json(text, name, hints) if starts_json(text.head) else open_delimited(text, name, hints)
    if text.guessed_encoding:
        option = "--encoding" if hints.of_events else "--items-encoding"
        table.notes.append(f"The text is read as {text.guessed_encoding}; {option} chooses another.")
    return [table]
