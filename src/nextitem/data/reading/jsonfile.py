"""JSON: a record a line, an array of records, or one document that holds them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nextitem.data.reading.files import TextFile, scratch_file
from nextitem.data.reading.nested import TOO_DEEP, flatten
from nextitem.data.reading.table import Hints, Table
from nextitem.errors import InputError

_REMARKS = re.compile(r"(?:\s|(?:#|//|```)[^\r\n]*+)*+")


def starts_json(head: str) -> bool:
    return re.match(_REMARKS.pattern + r"""(\[\s*[{\[\]]|\{\s*["}'])""", head) is not None


def open_json(file: TextFile, name: str, hints: Hints) -> Table:
    by_line = re.match(_REMARKS.pattern + r"\{[^\r\n]*\}[ \t]*([\r\n]|$)", file.head) is not None
    try:
        frame = _scan(file.path, by_line)
    except (pl.exceptions.PolarsError, RuntimeError):
        # Polars refuses the NaN that Python writes, and does not say on which line JSON breaks.
        try:
            frame = _scan(_rewritten(file.path, name, by_line, hints.scratch), by_line=True)
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"{name} is no table: it needs records, in which no key is both a list and an object."
            ) from error
    return Table(name, flatten(frame, name, hints), size=file.path.stat().st_size)


def _scan(path: Path, by_line: bool) -> pl.LazyFrame:
    """Every record is searched for keys and types: a field may first appear in the last one."""
    if not by_line:
        return pl.read_json(path, infer_schema_length=None).lazy()
    source = path.read_bytes() if re.search(r"[*?[]", str(path)) else path  # Polars would take the name for a glob
    schema = pl.scan_ndjson(source, infer_schema_length=None).collect_schema()
    # The syntax has now been checked. What can still fail is a key that changes shape, as free-form properties do.
    return pl.scan_ndjson(source, schema=schema, ignore_errors=True)


def _rewritten(path: Path, name: str, by_line: bool, scratch: Path) -> Path:
    with path.open(encoding="utf-8", errors="replace") as file, scratch_file(scratch, "w") as out:
        for line, text in enumerate(file if by_line else [file.read()], 1):
            try:
                for record in _records(text.rstrip()):
                    if not isinstance(record, dict):
                        raise InputError(f"{name}, line {line}: each record must be an object with named fields.")
                    print(json.dumps(record), file=out)
            except json.JSONDecodeError as error:
                where = f"{name}, line {line + error.lineno - 1}"
                raise InputError(f"{where}, is not valid JSON: {error.msg}. Mend or remove it.") from error
            except RecursionError as error:
                raise InputError(f"{name}, line {line}: {TOO_DEEP}") from error
    return Path(out.name)


def _records(text: str) -> Iterator[object]:
    decoder, place = json.JSONDecoder(object_hook=_without_empties, parse_constant=lambda _: None, strict=False), 0
    while (remarks := _REMARKS.match(text, place)) and remarks.end() < len(text):
        value, place = decoder.raw_decode(text, remarks.end())
        yield from value if isinstance(value, list) else [value]


def _without_empties(record: dict[str, object]) -> dict[str, object]:
    """PHP writes an empty object as an empty list, which gives its key two shapes."""
    return {key: value for key, value in record.items() if value not in ([], {})}
