"""The values in cells: blanks, numbers and ids."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from nextitem.data.ids import UNKNOWN, Ids
from nextitem.errors import InputError

# What databases, spreadsheets and trackers write for no value. `NA` and `None` may name an item, but never a visitor.
NO_ITEM = ("", "null", "\\n", "(not set)", "#n/a", "undefined", "#ref!", "#value!", "#name?", "#div/0!")
NO_VALUE = (*NO_ITEM, "na", "n/a", "<na>", "nan", "nat", "none", "-")
Where = Callable[[int], str]  # says where a column's nth value stands, for a message


def is_blank(cell: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.String:
        return cell.str.strip_chars().str.to_lowercase().is_in(NO_VALUE).fill_null(True)
    return cell.is_nan().fill_null(True) if dtype.is_float() else cell.is_null()


def evaluate(values: pl.Series, expression: Callable[[pl.Expr], pl.Expr]) -> pl.Series:
    """Apply an expression on every core, a piece at a time, so that its intermediate columns stay small."""
    frame = values.to_frame("value").lazy()
    return frame.select(expression(pl.col("value")).alias(values.name)).collect(engine="streaming").to_series()


def first_unread(values: pl.Series, parsed: pl.Series) -> int | None:
    """The index of the first cell that holds something, yet was parsed to nothing."""
    if parsed.null_count() == values.null_count():
        return None
    suspects = parsed.is_null().arg_true()
    unread = suspects.filter(~evaluate(values.gather(suspects), lambda cell: is_blank(cell, values.dtype)))
    return unread[0] if len(unread) else None


def number_text(cell: pl.Expr) -> pl.Expr:
    """A number as people write it, with grouped thousands or a decimal comma, as a program writes it."""
    text = cell.str.normalize("NFKC").str.replace_all(r"[\s'’_]", "").str.replace("−", "-", literal=True)
    text = text.str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^(.*\d)-$", "-$1")
    return (
        pl.when(text.str.contains(r"^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"))
        .then(text.str.replace_all(",", "", literal=True))
        .when(text.str.contains(r"^-?\d{1,3}((\.\d{3}){2,}(,\d*)?|\.\d{3},\d*)$"))
        .then(text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .otherwise(text.str.replace(",", ".", literal=True))
    )


def read_numbers(values: pl.Series, role: str, where: Where) -> pl.Series:
    """Numbers, and null for blanks. Whole numbers stay exact."""
    if values.dtype.is_integer() or values.dtype.is_temporal():
        return values.to_physical()
    if values.dtype.is_numeric():
        return values.cast(pl.Float64).fill_nan(None)
    text = values.cast(pl.String)
    for parse in (
        lambda cell: cell.cast(pl.Int64, strict=False),
        lambda cell: cell.cast(pl.Float64, strict=False).fill_nan(None),
        lambda cell: number_text(cell).cast(pl.Float64, strict=False).fill_nan(None),
    ):
        numbers = evaluate(text, parse)
        if (row := first_unread(text, numbers)) is None:
            return numbers
    raise InputError(
        f"{where(row or 0)}: the {role} {text[row or 0][:60]!r} is not a number. Mend the cell, or pass --{role} none."
    )


def encode_ids(values: pl.Series, missing: Collection[str], exact: bool, where: Where) -> tuple[np.ndarray, Ids]:
    """A code for each cell, UNKNOWN where it is missing, and the ids that the codes stand for."""
    distinct = values.unique(maintain_order=True).drop_nulls()
    codes = _codes(values, distinct)
    tidied = tidy_ids(distinct, missing, exact, lambda index: where(int(np.argmax(codes == index))))
    if tidied.null_count() == 0 and (tidied.cast(pl.String) == distinct.cast(pl.String)).all():
        return codes, Ids(tidied)
    ids = tidied.unique(maintain_order=True).drop_nulls()
    return np.append(_codes(tidied, ids), np.int32(UNKNOWN))[codes], Ids(ids)


def tidy_ids(values: pl.Series, missing: Collection[str], exact: bool, where: Where) -> pl.Series:
    """Ids as text or as integers, and null where they are missing."""
    if values.dtype.is_nested() or values.dtype == pl.Duration:
        raise InputError(f"{where(0)}: an id must be text or a whole number, and this is a {values.dtype}.")
    if values.dtype.is_integer():
        return values.cast(pl.Int64) if values.cast(pl.Int64, strict=False).count() == values.count() else values
    if values.dtype.is_float():
        return _ids_of_floats(values.fill_nan(None), where)
    if values.dtype == pl.Binary:
        values = values.bin.encode("hex")
    text = values.cast(pl.String)
    if exact:
        return evaluate(text, lambda cell: pl.when(cell != "").then(cell))
    return _without_number_format(_stripped(text, missing), where)


def _stripped(text: pl.Series, missing: Collection[str]) -> pl.Series:
    blank = f"(?i)^({'|'.join(map(pl.escape_regex, missing))}|:?-{{3,}}:?)$"  # or the rule under a header
    if text.str.contains(r'^[\s="]').any() or text.str.contains(r"\s$").any():
        text = text.str.strip_chars().str.replace(r'^=?"([^"]*)"$', "$1")  # ="007" keeps a spreadsheet off its zeros
    return evaluate(text, lambda cell: pl.when(~cell.str.contains(blank)).then(cell))


def _without_number_format(text: pl.Series, where: Where) -> pl.Series:
    """Undo what happens to whole numbers on the way: 17850.0 from pandas, 17,850 from a spreadsheet."""
    if not text.str.contains(r"^\d+[.,\xa0\u202f]").any():
        return text
    if len(rounded := text.str.contains(r"^\d[.,]\d+E\+\d\d$|^\d\.\d+e\+\d\d$").arg_true()):
        raise InputError(
            f"{where(rounded[0])}: the id {text[rounded[0]]!r} has been rounded as a number, so that different ids "
            "look alike. Export it again with this column as text."
        )
    if text.str.contains(r"^-?\d+([.,]00?)?$").all():
        return text.str.replace(r"[.,]00?$", "")
    if text.str.contains(r"^[1-9]\d{0,2}([,\xa0\u202f]\d{3})*$").all():
        return text.str.replace_all(r"\D", "")
    return text


def _ids_of_floats(values: pl.Series, where: Where) -> pl.Series:
    if not (values == values.floor()).all():
        return values.cast(pl.String)
    exact_below = 2**24 if values.dtype == pl.Float32 else 2**53
    if len(rounded := (values.abs() >= exact_below).arg_true()):
        raise InputError(
            f"{where(rounded[0])}: the id {values[rounded[0]]:.0f} is stored as a floating-point number, which has "
            "lost its last digits. Load or export this column as text or as integers."
        )
    return values.cast(pl.Int64)


def _codes(values: pl.Series, distinct: pl.Series) -> np.ndarray:
    """The place of each value among the distinct ones."""
    if not len(distinct):
        return np.full(len(values), UNKNOWN, np.int32)
    if isinstance(values.dtype, pl.Categorical):
        known = distinct.to_physical().to_numpy()
        place = np.full(int(known.max()) + 2, UNKNOWN, np.int32)
        place[known] = np.arange(len(known))
        return place[values.to_physical().fill_null(len(place) - 1).to_numpy()]
    places = distinct.to_frame("id").with_row_index("code").lazy()
    joined = values.to_frame("id").lazy().join(places, on="id", how="left", maintain_order="left")
    return joined.select(pl.col("code").cast(pl.Int32).fill_null(UNKNOWN)).collect().to_series().to_numpy()
