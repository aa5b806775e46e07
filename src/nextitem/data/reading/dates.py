"""Dates and times of day as they are written out."""

from typing import Literal

import numpy as np
import polars as pl

from nextitem.data.reading.cells import Where, evaluate, first_unread
from nextitem.errors import InputError

SECOND = 10**9
DAY = 86_400 * SECOND
ORDERS = ("day-first", "month-first")

# Polars reads these far faster than it matches the general patterns below.
_ISO = [
    f"%Y-%m-%d{clock}"
    for between in "T "
    for fraction in ("", "%.f")
    for clock in (f"{between}%H:%M:%S{fraction}{zone}" for zone in ("", "Z", " UTC", "%#z"))
] + ["%Y-%m-%d"]
_CLOCK = (
    r"(?<hour>\d{1,2})[:.h]?(?<minute>\d\d)(?:[:.]?(?<second>\d\d)(?:[.,](?<fraction>\d+))?)? ?(?<half>[ap]\.? ?m\.?)?"
)
_ZONE = r" ?(?<zone>[a-z]{1,4})? ?(?:(?<sign>[-+])(?<zone_hours>\d{1,2}):?(?<zone_minutes>\d\d)?)?(?: ?[(\[].*[)\]])?"
_WEEKDAY = r"(?:\p{L}+\.?,? )??"
_YEAR = r"(?<year>\d{4}|\d\d)"
_SPELLINGS = {
    "year-first": r"(?<year>\d{4})[-/.年년] ?(?<month>\d{1,2})[-/.月월] ?(?<day>\d{1,2})[.日일]?",
    "compact": r"(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)",
    "dotted": r"(?<day>\d{1,2})\. ?(?<month>\d{1,2})\. ?" + _YEAR,  # nobody writes the month first with dots
    "day-first": r"(?<day>\d{1,2})[-/](?<month>\d{1,2})[-/]" + _YEAR,
    "month-first": r"(?<month>\d{1,2})[-/](?<day>\d{1,2})[-/]" + _YEAR,
    "day and month name": r"(?<day>\d{1,2})(?:st|nd|rd|th|\.)?[-/ ]?(?:de )?(?<month>\p{L}{3,})\.?,?[-/ ]?(?:de )?"
    + _YEAR,
    "month name and day": r"(?<month>\p{L}{3,})\.?[- ](?<day>\d{1,2})(?:st|nd|rd|th)?,?[- ]" + _YEAR,
    "short year first": r"(?<year>\d\d)[-/.](?<month>\d\d)[-/.](?<day>\d\d)",
}
# How month names start in English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTHS = (
    "jan ene gen jän|feb fév fev|mar mär mrz maa mrt|apr avr abr|may mai mag mei|jun juin giu|jul juil lug"
    "|aug aoû ago|sep set|oct okt ott out|nov|dec dez déc dic"
)
_MONTH_OF = {start: str(month) for month, starts in enumerate(_MONTHS.split("|"), 1) for start in starts.split()}
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONE_HOURS |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONE_HOURS |= {"msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11}


def parse_written(text: pl.Series, order: str | None, where: Where) -> tuple[pl.Series, str]:
    """The times in the one spelling that reads them all, and that spelling."""
    head = text.drop_nulls().head(100)
    for pattern in _ISO:
        if head.str.contains(r"^\d{4}-").all() and _by_pattern(head, pattern).null_count() == 0:
            times = _by_pattern(text, pattern)
            if first_unread(text, times) is None:
                return times, "year-first"
            break
    # MySQL and .NET write these for no time.
    text = evaluate(text, lambda cell: pl.when(~cell.str.contains("^(0000-00-00|0001-01-01)")).then(cell))
    distinct = text.unique(maintain_order=True).drop_nulls()
    spellings = [name for name in _SPELLINGS if name not in ORDERS or order in (None, name)]
    counts = {name: _by_spelling(distinct.head(1000), name).count() for name in spellings}
    best = max(counts, key=lambda name: counts[name])
    rivals = [name for name in spellings if name in ORDERS] if best in ORDERS else [best]
    parsed = {name: _by_spelling(distinct, name) for name in rivals}
    best = max(parsed, key=lambda name: parsed[name].count())
    if order is None and counts["short year first"] >= counts[best] > 0:
        # 24-01-15 reads either way, and the wrong way scatters a month over thirty years.
        other = _by_spelling(distinct, "short year first")
        if other.count() >= parsed[best].count() and 4 * _span(other) < _span(parsed[best]):
            parsed = {(best := "short year first"): other}

    def place(index: int) -> str:
        return f"{where((text == distinct[index]).arg_true()[0])}: {distinct[index][:60]!r}"

    if (index := first_unread(distinct, parsed[best])) is not None:
        example = distinct.filter(parsed[best].is_not_null()).head(1).to_list()
        problem = (
            f"is not a valid time in the format of {example[0]!r}" if example else "is not a time in a known format"
        )
        raise InputError(
            f"{place(index)} {problem}. Write every time in one format, give it with --time-format "
            "(as in '%d/%m/%Y %H:%M'), or choose another column with --time."
        )
    if len(parsed) == 2 and len({times.count() for times in parsed.values()}) == 1:
        differing = (parsed["day-first"] != parsed["month-first"]).arg_true()
        raise InputError(
            f"{place(differing[0] if len(differing) else 0)} could have the day or the month first, and no other row "
            "settles it. Pass --time-format day-first or --time-format month-first."
        )
    return text.replace_strict(distinct, parsed[best], default=None, return_dtype=pl.Int64), best


def parse_pattern(text: pl.Series, pattern: str, where: Where) -> pl.Series:
    text = text.str.strip_chars()
    try:
        if pattern.endswith("%H"):  # Polars wants minutes with an hour
            times = _by_pattern(text + " 00", pattern + " %M")
        else:
            times = _by_pattern(text, pattern.replace(".%f", "%.f"))  # Python's spelling of a fraction
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {pattern!r} is not a usable pattern: {error}") from error
    if (row := first_unread(text, times)) is not None:
        raise InputError(f"{where(row)}: {text[row][:60]!r} does not match --time-format {pattern!r}.")
    return times


def parse_clocks(text: pl.Series, where: Where) -> pl.Series:
    """Nanoseconds since midnight."""
    distinct = text.unique().drop_nulls()
    parsed = _parts(distinct, f"^{_CLOCK}{_ZONE}$").select(
        pl.when(pl.col("hour").is_not_null()).then(_since_midnight())
    )
    clocks = text.replace_strict(distinct, parsed.collect().to_series(), default=None, return_dtype=pl.Int64)
    if (row := first_unread(text, clocks)) is not None:
        raise InputError(f"{where(row)}: {text[row][:60]!r} is not a time of day, as the others are. Mend the cell.")
    return clocks


def _span(times: pl.Series) -> int:
    return int(np.ptp(times.drop_nulls().to_numpy() // DAY))


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    def parse(cell: pl.Expr) -> pl.Expr:
        def counted_in(unit: Literal["us", "ns"]) -> pl.Expr:
            return cell.str.to_datetime(pattern, time_unit=unit, strict=False, cache=False).to_physical()

        # Nanoseconds wrap round outside the years 1678 to 2261, where microseconds do not.
        coarse = counted_in("us")
        return pl.when(coarse.abs() < 2**63 // 1000).then(counted_in("ns") if "f" in pattern else coarse * 1000)

    return evaluate(text, parse)


def _by_spelling(text: pl.Series, spelling: str) -> pl.Series:
    pattern = f"^{_WEEKDAY}{_SPELLINGS[spelling]}(?:(?:[t ,:_-]+| at ){_CLOCK}{_ZONE})?$"
    year, month = _number("year"), pl.col("month")
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    if "name" in spelling:
        month = pl.coalesce(month.str.head(size).replace_strict(_MONTH_OF, default=None) for size in (4, 3))
    days = pl.concat_str(year, month, "day", separator="-").str.to_date("%Y-%m-%d", strict=False).to_physical()
    times = pl.when(year.is_between(1678, 2261)).then(days.cast(pl.Int64) * DAY + _since_midnight())
    return _parts(text, pattern).select(times).collect(engine="streaming").to_series()


def _parts(text: pl.Series, pattern: str) -> pl.LazyFrame:
    tidy = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(' "')
    tidy = tidy.str.replace_many(["−", "–"], ["-", "-"])
    tidy = tidy.str.replace(r"^(\w+ \w+ \d+) (\d\d:.*) (\d{4})$", "$1 $3 $2")  # Unix puts the year last
    return text.to_frame("text").lazy().select(tidy.str.extract_groups(pattern)).unnest("text")


def _number(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False).fill_null(0)


def _since_midnight() -> pl.Expr:
    """Nanoseconds from midnight UTC, or null for an impossible time or an unknown zone."""
    hour, minute, second, half = _number("hour"), _number("minute"), _number("second"), pl.col("half")
    possible = (hour <= 24) & (minute < 60) & (second <= 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.str.starts_with("p").cast(pl.Int64))
    east = (_number("zone_hours") * 60 + _number("zone_minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    named = pl.col("zone").fill_null("z").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * 60
    east = pl.when(pl.col("sign").is_null()).then(named).otherwise(east)
    fraction = pl.col("fraction").str.head(9).str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)
    return pl.when(possible).then(((hour * 60 + minute - east) * 60 + second) * SECOND + fraction)
