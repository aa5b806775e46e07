"""A column of times, in one format, to nanoseconds since 1970."""

from dataclasses import dataclass

import polars as pl

from nextitem.data.reading.cells import Where, evaluate, first_unread, is_blank, number_text
from nextitem.data.reading.dates import DAY, ORDERS, SECOND, parse_clocks, parse_pattern, parse_written
from nextitem.errors import InputError, suggest

UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1, "serial": DAY}
_SERIAL_OF_1970 = 25_569
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_NUMBER = r"^[-+]?(\d+|\d{1,3}([\s,.'_]\d{3})+)([.,]\d*)?([eE][-+]?\d+)?$"
_EXACT = pl.Decimal(38, 9)


@dataclass(frozen=True)
class Times:
    values: pl.Series  # Int64, null where the cell is blank
    form: str  # how they were written: a unit, an order of day and month, or a pattern


def read_times(values: pl.Series, time_format: str | None, where: Where) -> Times:
    if time_format is not None and "%" not in time_format and time_format not in (*UNITS, *ORDERS):
        raise InputError(
            f"--time-format {time_format!r} is neither a pattern such as '%d/%m/%Y %H:%M' nor a known name. "
            + suggest(time_format, [*UNITS, *ORDERS])
        )
    if values.dtype.is_temporal():
        return Times(_from_temporal(values, where), "typed")
    if time_format is not None and "%" in time_format:
        return Times(parse_pattern(values.cast(pl.String), time_format, where), time_format)
    if not values.dtype.is_numeric():
        values = values.cast(pl.String)
        if time_format not in UNITS and not is_mostly(values, _NUMBER):
            return Times(*parse_written(values, time_format, where))
    return _from_numbers(_exact_numbers(values, where), time_format, where)


def is_mostly(values: pl.Series, pattern: str) -> bool:
    """Whether most of a spread of the filled cells match."""
    spread = values.gather_every(len(values) // 1000 + 1).cast(pl.String)
    filled = spread.filter(~evaluate(spread, lambda cell: is_blank(cell, pl.String())))
    filled = filled if len(filled) else values.drop_nulls().head(1000).cast(pl.String)
    return 2 * filled.str.normalize("NFKC").str.strip_chars().str.contains(pattern).sum() > len(filled)


def holds_clocks(values: pl.Series) -> bool:
    """Whether a column holds times of day with no date. A spreadsheet stores those on the last day of 1899."""
    return not values.dtype.is_numeric() and is_mostly(values, r"^(1899-12-3[01] )?\d{1,2}:\d\d")


def read_clocks(values: pl.Series, where: Where) -> pl.Series:
    return parse_clocks(values.cast(pl.String).str.replace(r"^1899-12-3[01] ", ""), where)


def _from_temporal(values: pl.Series, where: Where) -> pl.Series:
    unit = DAY if values.dtype == pl.Date else UNITS[getattr(values.dtype, "time_unit", "ns")]
    return _scaled(values.to_physical().cast(pl.Int64), unit, where)


def _exact_numbers(values: pl.Series, where: Where) -> pl.Series:
    """Integers where they all are, else decimals: a float would blur nanoseconds."""
    if values.dtype == pl.Float32 and (values.abs() > 2**24).any():
        raise InputError(
            f"{where(0)}: these times are 32-bit floats, which are rounded to minutes. "
            "Load the column as 64-bit numbers, or pass --time none to use the order of the rows."
        )
    if values.dtype.is_integer():
        return values
    text = (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String)
    for parse in (
        lambda cell: cell.cast(pl.Int64, strict=False),
        lambda cell: cell.cast(_EXACT, strict=False),
        lambda cell: number_text(cell).cast(_EXACT, strict=False),
    ):
        numbers = evaluate(text, parse)
        if (row := first_unread(text, numbers)) is None:
            return numbers
    raise InputError(
        f"{where(row or 0)}: {text[row or 0][:60]!r} is not a number, as the other times are. Write every time in one "
        "format, or choose another column with --time."
    )


def _from_numbers(numbers: pl.Series, time_format: str | None, where: Where) -> Times:
    if numbers.count() == 0:
        return Times(numbers.cast(pl.Int64), "s")
    if time_format in UNITS:
        unit = time_format
    elif pattern := _compact_pattern(numbers):
        return Times(parse_pattern(numbers.cast(pl.String), pattern, where), pattern)
    else:
        numbers, unit = _with_unit(numbers, where)
    if unit != "serial":
        return Times(_scaled(numbers, UNITS[unit], where), unit)
    # A serial's fraction is a rounded count of milliseconds.
    milliseconds = ((numbers.cast(pl.Float64) - _SERIAL_OF_1970) * (DAY // UNITS["ms"])).round()
    whole_seconds = (milliseconds / 1000).round() * 1000
    if ((milliseconds - whole_seconds).abs() < 50).all():  # written with too few digits to hit the second
        milliseconds = whole_seconds
    return Times(_scaled(milliseconds.clip(-1e18, 1e18).cast(pl.Int64), UNITS["ms"], where), unit)


def _compact_pattern(numbers: pl.Series) -> str | None:
    """The pattern of numbers that are all dates, such as 20240131."""
    low, high = str(numbers.min()), str(numbers.max())
    if not (
        numbers.dtype.is_integer() and len(low) == len(high) and len(low) in _COMPACT and "1990" <= low <= high < "21"
    ):
        return None
    digits = numbers.drop_nulls().unique().cast(pl.String).str.pad_end(14, "0")
    return None if digits.str.to_datetime(_COMPACT[14], strict=False).null_count() else _COMPACT[len(low)]


def _with_unit(numbers: pl.Series, where: Where) -> tuple[pl.Series, str]:
    """The unit that puts the times between 1973 and 5138, where they are large enough to tell."""
    sizes = numbers.cast(pl.Float64)
    if sizes.is_between(25_569, 73_051).all():  # 1970 to 2100
        return numbers, "serial"
    middle = sizes.drop_nulls().gather_every(sizes.count() // 1001 + 1).sort()
    typical = middle[len(middle) // 2]
    power = sum(typical >= bound for bound in (1e11, 1e14, 1e17))
    unit, low = list(UNITS)[power], 1e8 * 1000**power
    if typical >= 5 * low:  # real dates, among which 0 and -1 stand for none
        strays = ((sizes > 0) & ~sizes.is_between(low, 1000 * low)).arg_true()
        if len(strays):
            raise InputError(
                f"{where(strays[0])}: {sizes[strays[0]]:.0f} is not in the unit of the other times, such as "
                f"{typical:.0f} ({unit}). Write every time in one unit, or pass --time-format {unit} if it is right."
            )
        if (sizes <= 0).any():
            numbers = evaluate(numbers, lambda cell: pl.when(cell > 0).then(cell))
    return numbers, unit


def _scaled(numbers: pl.Series, unit: int, where: Where) -> pl.Series:
    if len(beyond := (numbers.cast(pl.Float64).abs() * unit >= 9.2e18).arg_true()):
        raise InputError(
            f"{where(beyond[0])}: this time is not between the years 1678 and 2261. Mend the cell, or give the "
            "column's unit with --time-format."
        )
    if numbers.dtype.is_integer():
        return numbers.cast(pl.Int64) * unit
    return evaluate(numbers, lambda cell: (cell.cast(_EXACT).to_physical() * unit // 10**9).cast(pl.Int64))
