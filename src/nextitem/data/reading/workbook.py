"""Spreadsheets: a table for each sheet."""

import zipfile
from pathlib import Path

import polars as pl

from nextitem.data.reading.files import NoTable, check_expansion, first_bytes
from nextitem.data.reading.headers import SEARCHED_ROWS, column_names, find_header
from nextitem.data.reading.table import Hints, Table
from nextitem.errors import InputError, suggest

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def is_workbook(path: Path) -> bool:
    start = first_bytes(path, 4)
    if start != b"PK\x03\x04":
        return start == _OLD_EXCEL
    with zipfile.ZipFile(path) as archive:
        return any(member.startswith("xl/workbook.") or member == "content.xml" for member in archive.namelist())


def open_workbook(path: Path, name: str, hints: Hints) -> list[Table]:
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_expansion(name, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheets = book.sheet_names if hints.sheet is None else [_sheet(book.sheet_names, hints.sheet, name)]
        # As text, a column that mixes 7 with 007, or dates with numbers, loses none of them.
        grids = {
            sheet: pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string"))
            for sheet in sheets
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} cannot be read: {cause}. Save it again as .xlsx or .csv, with no password."
        ) from error
    tables = [
        _table(grid, f"{name}, sheet {sheet}" if len(grids) > 1 else name, hints)
        for sheet, grid in grids.items()
        if not grid.is_empty()
    ]
    if not tables:
        raise NoTable(f"{name} is empty.")
    return tables


def _sheet(sheets: list[str], wanted: str, name: str) -> str:
    for sheet in sheets:
        if sheet.strip().casefold() == wanted.strip().casefold():
            return sheet
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return sheets[int(wanted) - 1]
    raise InputError(f"{name} has no sheet {wanted!r}. {suggest(wanted, sheets)}")


def _table(grid: pl.DataFrame, name: str, hints: Hints) -> Table:
    grid = grid.cast(pl.String)
    rows = grid.head(2 * SEARCHED_ROWS).fill_null("").rows()
    start, has_header = find_header(rows, hints)
    grid.columns = column_names(rows[start] if has_header else [""] * grid.width)
    skipped = start + has_header
    size = int(grid.estimated_size())
    return Table(name, grid.slice(skipped).lazy(), has_header=has_header, first_row=skipped + 1, size=size)
