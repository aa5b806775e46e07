import csv
import io
import json
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from nextitem import InputError, read
from nextitem.data.items import read_items
from tests.data.reading.views import lists

examples = settings(max_examples=40, deadline=None, derandomize=True, database=None)
small = st.integers(0, 4)
events = st.lists(st.tuples(small, small, small, small), min_size=1, max_size=30)
# Ids that no rule tidies, with every character that CSV has to quote.
ids = st.text('ab7é红,;"\n\t |', max_size=6).map(lambda text: f"x{text}y")


def table_of(rows):
    return pl.DataFrame(rows, schema=["session", "item", "time", "position"], orient="row")


@examples
@given(events, st.sets(st.sampled_from(["time", "position"])))
def test_order_matches_a_plain_sort(rows, keys):
    table = table_of(rows).select("session", "item", *keys)
    sessions = {}
    for row in table.iter_rows(named=True):
        sessions.setdefault(row["session"], []).append(row)
    ordered = [sorted(own, key=lambda row: (row.get("time"), row.get("position"))) for own in sessions.values()]
    ordered.sort(key=lambda own: own[0].get("time", 0))

    log = read(table, keep_duplicates=True)
    assert lists(log) == [[row["item"] for row in own] for own in ordered]
    assert log.sequence_ids.to_list() == [own[0]["session"] for own in ordered]
    assert log.item_ids.as_list == list(dict.fromkeys(row["item"] for own in ordered for row in own))


@examples
@given(events, st.permutations(range(5)))
def test_the_spelling_of_ids_changes_no_array(rows, names):
    renamed = [(f"s{names[session]}", f"i{names[item]}", *rest) for session, item, *rest in rows]
    first, second = (read(table_of(table)).sequences.arrays() for table in (rows, renamed))
    assert {name: array.tolist() for name, array in first.items()} == {n: a.tolist() for n, a in second.items()}


@examples
@given(st.lists(st.tuples(ids, ids), min_size=1, max_size=8), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]))
def test_ids_survive_any_csv(rows, separator, line_end):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=line_end).writerows([("session", "item"), *rows])
    file.seek(0)
    assert lists(read(file)) == lists(read(pl.DataFrame(rows, schema=["session", "item"], orient="row")))


ROLES = ["session", "user", "time", "position", "order_id", "quantity"]


@examples
@given(
    st.lists(st.tuples(*[st.none() | st.integers(-1, 3)] * 7), min_size=1, max_size=20), st.sets(st.sampled_from(ROLES))
)
def test_every_row_is_kept_or_counted_and_the_options_read_it_again(rows, absent):
    table = pl.DataFrame(rows, schema=dict.fromkeys(["item", *ROLES], pl.Int64), orient="row").drop(absent)
    with suppress(InputError):
        log = read(table)
        assert len(log) + sum(log.reading.dropped.values()) == log.reading.rows == len(rows)
        assert log.sequences.lengths.min() > 0 and log.sequence_ids.null_count() == 0
        assert lists(read(table, **json.loads(json.dumps(log.reading.options)))) == lists(log)


PIECES = ["session", "item", "time", "title", ",", ";", " ", "\n", "\r", '"', "1", "1.5", "2024-01-31", "é", "\0", "#"]
PIECES += ["{", "}", "[", "]", ":", '"item":', '"user":', "null"]


@examples
@given(st.sampled_from(["", "user,item,time\n", "id;title;tags\n"]), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_is_read_or_refused_clearly(header, pieces):
    for reader in (read, read_items):
        with suppress(InputError):
            assert len(reader(io.StringIO(header + "".join(pieces)))) > 0


CELLS = [1, 2**63, 1.5, float("inf"), "a1", True, None, b"1", [1], ["a"], {"a": 1}]
CELLS += [date(2024, 1, 1), datetime(9999, 1, 1), time(1), timedelta(1)]
NAMES = [*ROLES, "item", "date", "timeframe", "type", "is_bot", "split", "title", "text", "tags", "vector"]


@examples
@given(st.dictionaries(st.sampled_from(NAMES), st.sampled_from(CELLS), max_size=3))
def test_any_column_type_is_read_or_refused_clearly(cells):
    table = pl.DataFrame({name: [cell] for name, cell in ({"user": 1, "item": 1, "title": "a"} | cells).items()})
    for reader in (read, read_items):
        with suppress(InputError):
            assert len(reader(table)) == 1
