"""The list of items that may be recommended."""

from codecs import BOM_UTF8
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from nextitem.data.catalogue import Catalogue
from nextitem.data.ids import Id
from nextitem.data.reading.cells import NO_ITEM, Where, number_text, tidy_ids
from nextitem.data.reading.events import refuse_slipped_rows
from nextitem.data.reading.roles import ITEM_NAMES, header_names, listed, usual_columns, vocabulary
from nextitem.data.reading.sources import open_tables, opening
from nextitem.data.reading.table import OVERFLOW, Hints, Table
from nextitem.errors import InputError

_ROLES = vocabulary(
    item=ITEM_NAMES + " id code handle",
    stock="""available is_available availability in_stock is_in_stock stock stock_status stock_level stock_quantity
        inventory inventory_quantity quantity qty on_hand active is_active enabled published""",
    gone="sold_out is_sold_out out_of_stock unavailable delisted is_delisted discontinued",
)
_YES = ["true", "t", "yes", "y", "instock", "available", "preorder", "backorder", "onbackorder", "active"]
_NO = ["false", "f", "no", "n", "outofstock", "soldout", "unavailable", "discontinued", "inactive", ""]
_WHOLE_LINES = "\x1e"  # a separator that no id holds


def read_available(path: Path, catalogue: Catalogue) -> list[Id]:
    """The available ids of a list with one a line, or of a table, whose columns for stock count too."""
    with opening(path) as scratch:
        hints = Hints(header_names(_ROLES, ()), scratch, of_events=False)
        tables = _json_list(path) or open_tables(path, hints)[0]
        if not all(table.exact or usual_columns(table, _ROLES["item"]) for table in tables):
            tables = open_tables(path, replace(hints, separator=_WHOLE_LINES, layout="no-header"))[0]
        rows = pl.concat(map(_rows, tables), how="vertical_relaxed").drop_nulls("item")
    if not catalogue.mask(rows["item"]).any():
        raise InputError(
            f"{path} names none of the model's items: it has {rows['item'].head(3).to_list()}, and the model "
            f"{catalogue.ids.as_list[:3]}. Give one id a line, or a table with a column named item_id or sku."
        )
    # An item may have a row for each size or warehouse. One in stock is enough.
    return rows.filter("is_available")["item"].to_list()


def _json_list(path: Path) -> list[Table]:
    try:
        ids = TypeAdapter(list[str | int]).validate_json(path.read_bytes().removeprefix(BOM_UTF8))
    except ValidationError:
        return []
    return [Table(path.name, pl.LazyFrame({"item": list(map(str, ids))}, {"item": pl.String}), exact=True)]


def _rows(table: Table) -> pl.DataFrame:
    def where(index: int) -> str:
        return f"{table.name}, row {index + table.first_row}"

    found = {role: usual_columns(table, names) for role, names in _ROLES.items()}
    if not found["item"] and len(table.columns) != 1:
        raise InputError(f"{table.name} has the columns {listed(table.columns)}. Name the one with the ids item_id.")
    item = (found["item"] or table.columns)[0]
    wanted = {item, *found["stock"], *found["gone"]} | {OVERFLOW} & set(table.schema)
    cells = table.frame.select(pl.selectors.by_name(wanted)).collect()
    if OVERFLOW in cells.columns:
        refuse_slipped_rows(cells[OVERFLOW], where)
    is_available = np.ones(len(cells), bool)
    for role, wanted_flag in (("stock", True), ("gone", False)):
        for column in found[role]:
            is_available &= _flags(cells[column], where) == wanted_flag
    return pl.DataFrame({"item": tidy_ids(cells[item], NO_ITEM, table.exact, where), "is_available": is_available})


def _flags(values: pl.Series, where: Where) -> np.ndarray:
    text = pl.lit(values.cast(pl.String).fill_null(""))
    word = text.str.to_lowercase().str.replace_all(r"[\s_]|\b-\b", "")
    count = number_text(text).cast(pl.Float64, strict=False).fill_nan(0)
    flags = pl.select(pl.when(word.is_in(_YES)).then(True).when(word.is_in(_NO)).then(False).otherwise(count > 0))
    if len(unread := flags.to_series().is_null().arg_true()):
        raise InputError(
            f"{where(unread[0])}: {values.name!r} is {str(values[unread[0]])[:60]!r}. Write yes, no or a number."
        )
    return flags.to_series().to_numpy()
