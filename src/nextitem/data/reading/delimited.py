"""Text with a separator between its cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal

import polars as pl

from nextitem.data.reading.files import TextFile, scratch_file
from nextitem.data.reading.headers import SEARCHED_ROWS, column_names, find_header, header_score
from nextitem.data.reading.table import FIELDS, OVERFLOW, Hints, Table
from nextitem.errors import InputError

SEPARATORS = ("\t", "::", ";", "|", ",", "\x01", " ")
MAX_COLUMNS = 20_000
MAX_CELL = 16 * 2**20
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_UNIT = "\x1f"  # stands in for a separator of several characters


def open_delimited(file: TextFile, name: str, hints: Hints) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    lines = list(islice(io.StringIO(file.head.replace("\0", ""), newline=""), 500))
    separator = _SPELT_OUT.get(hints.separator or "", hints.separator) or _find_separator(lines, hints)
    rows = list(_split(lines, separator))
    start, has_header = find_header(rows, hints)
    size = file.path.stat().st_size
    widths = {len(row) for row in rows[start:] if any(row)}
    if hints.of_events and _holds_lists(rows[start:], separator, hints):
        return Table(name, _scan_lists(file.path, separator), has_header=False, size=size)

    header = rows[start] if has_header else [""] * max(widths, default=1)
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{name} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}. Export fewer.")
    while len(header) > 1 and not any(any(row[len(header) - 1 :]) for row in rows[start:]):
        header = header[:-1]  # a separator at the end of each line
    skipped = start + has_header
    if _is_regular(file, separator, lines):
        frame = _scan(file.path, separator, column_names(header), skipped)
    else:
        frame = _scan(_rewritten(file.path, name, separator, skipped, hints.scratch), ",", column_names(header), 0)
    return Table(name, frame, has_header=has_header, first_row=skipped + 1, size=size)


def _find_separator(lines: list[str], hints: Hints) -> str:
    """The one that shows the most usual column names, or else that cuts the most lines alike."""

    def merit(separator: str) -> tuple[float, ...]:
        rows = [row for row in _split(lines, separator) if row]
        names = max((header_score(row, hints) for row in rows[:SEARCHED_ROWS]), default=0)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        cut, alike = sum(widths.values()) / len(rows), max(widths.values(), default=0) / len(rows)
        if separator == " ":  # it also stands between the words of names and titles
            return (names if names > 1 and alike > 0.8 else 0), min(cut, 0.25)
        return (names if names > 1 else 0), round(cut, 1), round(alike, 1), names

    text = "".join(lines)
    return max((separator for separator in SEPARATORS if separator in text), key=merit, default=",")


def _holds_lists(rows: list[list[str]], separator: str, hints: Hints) -> bool:
    """Whether lines are lists of ids: of differing lengths, under no header, and neither prose nor times."""
    if hints.layout is not None or header_score(rows[0], hints):
        return hints.layout in ("sequences", "user-sequences")
    widths = {len(row) for row in rows if any(row)}
    cells = [cell for row in rows for cell in row[1:100] if cell]
    ids = sum(bool(re.fullmatch(r"\w|(?=.*\d)[\w/-]+", cell)) for cell in cells)
    return len(widths) > (1 if separator == " " else 2) and ids > 0.9 * len(cells)


def _split(lines: Iterable[str], separator: str, *, strict: bool = False, quoted: bool = True) -> Iterator[list[str]]:
    if len(separator) > 1:
        return _split((line.replace(separator, _UNIT) for line in lines), _UNIT, quoted=False)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)


def _is_regular(file: TextFile, separator: str, lines: list[str]) -> bool:
    """Whether Polars reads the file as it is. It takes one-byte separators, and quotes only around whole cells."""
    if len(separator.encode()) > 1 or any(line.endswith("\r") for line in lines):
        return False
    if not file.has_quotes and separator != " ":
        return True
    between = rf"\x{ord(separator):02x}"
    cell = rf'("([^"]|"")*"|[^"{between}]{"+" if separator == " " else "*"})'
    line = pl.col("line")
    quotes = line.str.count_matches('"', literal=True)
    continues = (quotes.cum_sum() - quotes) % 2 == 1  # a cell that began on an earlier line
    whole = pl.when(continues).then('"' + line).otherwise(line)
    fits = whole.str.contains(f'^(({cell}{between})*({cell}|"([^"]|"")*))?$').all()
    regular = pl.scan_lines(file.path, glob=False).select(fits & (quotes.sum() % 2 == 0))
    return regular.collect(engine="streaming").item()


def _rewritten(path: Path, name: str, separator: str, skipped: int, scratch: Path, quoted: bool = True) -> Path:
    """The rows as plain CSV."""
    done = 0
    with (
        path.open(encoding="utf-8", newline="") as lines,
        scratch_file(scratch, "w", encoding="utf-8", newline="") as out,
    ):
        for done, _ in enumerate(islice(_split(lines, separator, quoted=quoted), skipped), 1):  # noqa: B007
            pass
        writer = csv.writer(out)
        try:
            for row in _split(lines, separator, strict=True, quoted=quoted):
                writer.writerow(row)
                done += 1
        except csv.Error as error:
            if quoted and separator in "\t|\x01":  # such files are as often written with no quoting at all
                return _rewritten(path, name, separator, skipped, scratch, quoted=False)
            raise InputError(
                f"{name}, row {done + 1}: {error}. A cell that opens with a double quote must end with one, and "
                f"hold under {MAX_CELL:,} characters; a quote inside it is written twice."
            ) from error
    return Path(out.name)


def _scan(path: Path, separator: str, names: list[str], skipped: int) -> pl.LazyFrame:
    frame = pl.scan_csv(
        path,
        has_header=False,
        separator=separator,
        skip_lines=skipped,
        schema=dict.fromkeys([*names, OVERFLOW], pl.String),
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        glob=False,
    )
    return frame.with_columns((pl.col(OVERFLOW).str.strip_chars() != "").fill_null(False))


def _scan_lists(path: Path, separator: str) -> pl.LazyFrame:
    cell = r"\S+" if separator == " " else f"[^{re.escape(separator)}]+"
    line = pl.when(~pl.col("line").str.starts_with("#")).then("line")
    return pl.scan_lines(path, glob=False).select(line.str.extract_all(cell).alias(FIELDS))
