from datetime import date, time

import polars as pl
import pytest

from nextitem import InputError, read
from tests.data.reading.views import histories, moments


def log_of(times, **options):
    return read({"session": [1] * len(times), "item": list("abcdef"[: len(times)]), "time": times}, **options)


@pytest.mark.parametrize("first", [8, 1_700_000_000, 1_700_000_000_000, 1_700_000_000_000_000_000])
@pytest.mark.parametrize("kind", [int, str])
def test_times_one_unit_apart_keep_their_order(first, kind):
    assert histories(log_of([kind(first + 2), kind(first), kind(first + 1)])) == ["b c a"]


@pytest.mark.parametrize(
    "written",
    [
        *[1706710500 * scale for scale in (1, 10**3, 10**6, 10**9)],
        *[1706710500.0, "1706710500.000", "1,706,710,500", "1.7067105e9", 45322.59375, "45322,59375"],
        *[20240131141500, "202401311415", "20240131T141500Z"],
        *["2024-01-31T14:15:00Z", "2024-01-31 14:15:00 UTC", "2024-01-31T15:15:00.000+01:00", "2024-01-31 19:45+0530"],
        *["2024/1/31 14:15", "2024年1月31日 14:15", "31/01/2024 14:15", "1/31/24 2:15 PM", "31.01.2024, 14:15:00"],
        *["31-Jan-24 14:15", "January 31, 2024 at 9:15am EST", "31. Januar 2024 14:15", "31/Jan/2024:07:15:00 -0700"],
        *["Wed, 31 Jan 2024 14:15:00 GMT", "Wed Jan 31 14:15:00 UTC 2024", "Wed Jan 31 2024 15:15:00 GMT+0100 (CET)"],
    ],
)
def test_spellings_of_one_moment(written):
    assert moments(log_of([written])) == ["2024-01-31T14:15"]


def test_fractions_are_exact():
    assert log_of(["1396860669.277000001"]).sequences.times[0] == 1396860669_277000001
    assert log_of([1396860669.277]).sequences.times[0] == 1396860669_277000000


def test_mixed_zones_are_ordered_by_the_instant():
    times = ["2024-03-31T01:30:00+02:00", "2024-03-30 20:00:00-0500", "2024-03-31T00:00:00Z"]
    assert histories(log_of(times)) == ["a c b"]


def test_one_late_row_settles_day_and_month_and_is_remembered():
    days = [f"01/02/2024 10:{second // 60:02}:{second % 60:02}" for second in range(3000)] + ["02/13/2024"]
    log = read({"session": range(len(days)), "item": [1] * len(days), "time": days})
    assert moments(log)[0] == "2024-01-02T10:00"
    assert moments(log_of(["03/04/2024"], **log.reading.options)) == ["2024-03-04"]


def test_a_two_digit_year_is_where_the_dates_lie_close_together():
    assert moments(log_of(["24-01-15", "24-02-01"])) == moments(log_of(["15-01-24", "01-02-24"]))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/01/2024", "03/04/2024"], "row 2, column 'time': '03/04/2024' could have .* --time-format day-first"),
        (["13/02/2024", "04/13/2024"], "row 2, column 'time'.* --time-format"),
        (["2024-01-02", "2024-01-03", "13/04/2024"], "row 3, column 'time'.* --time-format"),
        (["2024-01-02", "2024-02-30"], "row 2"),
        (["2024-01-02", "9999-12-31"], "row 2"),
        (["2024-01-02 10:00 IST"], "not a time in a known format"),
        ([1700000000, 1700000001, 1700000002000], "row 3, .* not in the unit"),
        (["1700000000", "1700000001", "soon"], "row 3, .* not a number"),
        (pl.Series([1.7e9], dtype=pl.Float32), "32-bit"),
    ],
)
def test_doubtful_times_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        log_of(times)


def test_a_given_format():
    assert moments(log_of(["03/04/2024"], time_format="day-first")) == ["2024-04-03"]
    assert moments(log_of(["04 3, 2024"], time_format="%m %d, %Y")) == ["2024-04-03"]
    assert moments(log_of([60_000], time_format="ms")) == ["1970-01-01T00:01"]
    with pytest.raises(InputError, match="Did you mean 'day-first'"):
        log_of(["03/04/2024"], time_format="dayfirst")


@pytest.mark.parametrize("times", [["2024-01-01", "", "NaT", "0000-00-00 00:00:00"], [0, None, 1700000000, 1700000001]])
def test_rows_without_a_time_are_counted(times):
    log = log_of(times)
    assert log.reading.dropped == {"no time": 4 - len(log)} and moments(log)[0] > "2023"


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"Date": ["13.01.2024"] * 2, "Time": ["10:00", "9:00:05"]}, "2024-01-13T09:00:05"),
        ({"date": [date(2024, 1, 13)] * 2, "time": [time(10), time(9)]}, "2024-01-13T09:00"),
        ({"eventdate": ["2024-01-13", "2024-01-14"], "timeframe": [9000, 5000]}, "2024-01-13T00:00:05"),
        ({"date": ["2024-01-13"] * 2, "hour": [10, 9]}, "2024-01-13"),
        ({"date": ["2024-01-13"] * 2, "timestamp": [1700000002, 1700000001]}, "2023-11-14T22:13:21"),
        ({"year": [2024, 2024], "month": [2, 1], "day": [1, 30]}, "2024-01-30"),
    ],
)
def test_a_time_in_several_columns(columns, first):
    log = read({"session": [1, 1], "item": ["b", "a"], **columns})
    assert (histories(log), moments(log)[0]) == (["a b"], first)


def test_times_of_day_alone_give_order_but_no_times():
    log = log_of(["10:00", "9:00"])
    assert (histories(log), log.sequences.times) == (["b a"], None)
