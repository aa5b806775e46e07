import bz2
import gzip
import io
import json
import lzma
import sys
import uuid
import zipfile
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from xopen import xopen

from nextitem import InputError, read
from nextitem.data.reading import files
from tests.data.reading.views import histories, lists, moments

CLEAN = "session,item,time\ns1,b,1700000002\ns2,c,1700000003\ns1,a,1700000001\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
RECORDS = [{"session": session, "item": item, "time": int(time)} for session, item, time in ROWS[1:]]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
RIGHT = ["a b", "c"]

SAVED_AS = {
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in [";", "\t", "|", "::", " ", ", ", "   ", "\x01"]},
    **{encoding: CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"]},
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": 'Clicks by item\nExported:,2024-01-01\n"User",anna\n\n' + CLEAN,
    "comments": "# -----\n# Report, all users\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "total row": CLEAN + "Total,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "all quoted": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "styled header": CLEAN.replace("session,item,time", " Session ID ,productId,EVENT_TIME (UTC)"),
    "index column": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "joined files": CLEAN.replace("s2", "session,item,time\ns2"),
    "inch marks": "title," + CLEAN.replace("\ns", '\n5" screen,s'),
    "unquoted tabs": "title\t" + CLEAN.replace(",", "\t").replace("\ns", '\n"Great" Cats\ts'),
    "line break in a cell": "title," + CLEAN.replace("\ns", '\n"two\n""lines"", here",s'),
    "Markdown": "| session | item | time |\n|---|---|---|\n" + "".join(f"| {' | '.join(r)} |\n" for r in ROWS[1:]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(LINES.encode()),
    "JSON Lines": LINES,
    "JSON Lines with a mark and a comment": ("// export\n" + LINES).encode("utf-8-sig"),
    "JSON Lines with NaN": LINES.replace("}", ', "price": NaN}'),
    "JSON Lines with a key of several shapes": LINES.replace('"b"', '"b", "x": {"y": 1}').replace(
        '"c"', '"c", "x": []'
    ),
    "JSON array": json.dumps(RECORDS, indent=2),
    "JSON document": json.dumps({"count": 3, "data": RECORDS}),
    "JSON from jq": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_reads_alike_however_it_was_saved(write, content):
    log = read(write(content, "export [1].dat"))
    assert histories(log) == RIGHT
    assert log.sequence_ids.to_list() == ["s1", "s2"]
    assert moments(log) == ["2023-11-14T22:13:21", "2023-11-14T22:13:22", "2023-11-14T22:13:23"]
    assert log.reading.rows == len(log) + sum(log.reading.dropped.values())


@pytest.mark.parametrize(
    ("encoding", "item"),
    [("cp1252", "Chaussures d'été légères à lacets"), ("cp1251", "Красное платье"), ("gb18030", "红色连衣裙夏季新款")],
)
def test_a_legacy_encoding_is_found_even_far_into_the_file(write, encoding, item):
    padding = "".join(f"{session},{'x' * 100}\n" for session in range(25_000))
    assert read(write(f"session,item\n{padding}last,{item}\n".encode(encoding))).item_ids.as_list[-1] == item


def test_binary_formats(tmp_path):
    table = pl.DataFrame(RECORDS)
    table.write_parquet(tmp_path / "a")
    table.write_ipc(tmp_path / "b")
    table.write_excel(tmp_path / "c.xlsx")
    with xopen(tmp_path / "d.zst", "wt") as file:
        file.write(CLEAN)
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
        archive.writestr("__MACOSX/export/._log.csv", b"\0\5")
    assert [histories(read(path)) for path in tmp_path.iterdir()] == [RIGHT] * 5


def test_a_workbook_with_a_cover_sheet_a_title_and_mixed_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Monthly report")
        sheet = book.add_worksheet("Data")
        rows = [["Orders"], [], ["Customer", "SKU", "Date"]]
        rows += [[17850, 7, datetime(2024, 2, 1, 10, 30)], [17850, "007", datetime(2024, 1, 2, 9)]]
        for number, row in enumerate(rows):
            sheet.write_row(number, 1, row)
    log = read(tmp_path / "log.xlsx")
    assert (lists(log), log.user_ids.as_list) == ([["007", "7"]], ["17850"])
    assert moments(log) == ["2024-01-02T09:00", "2024-02-01T10:30"]
    with pytest.raises(InputError, match="no sheet 'Dta'"):
        read(tmp_path / "log.xlsx", sheet="Dta")


def test_streams(monkeypatch):
    assert histories(read(io.StringIO(CLEAN))) == RIGHT
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert histories(read("-")) == RIGHT


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.Table.from_pylist, list])
def test_tables_in_memory(make):
    assert histories(read(make(RECORDS))) == RIGHT


def test_an_untidy_pandas_table_is_read_and_left_untouched():
    table = pd.DataFrame(
        {
            "user": [1.0, None, 1.0],
            "item": [1, "a", "b"],
            "time": pd.to_datetime(["2024-01-02", "2024-01-01", "2024-01-01"]).tz_localize("Europe/Berlin"),
            "other": [object(), {}, uuid.uuid4()],
        }
    ).set_index("user")
    before = table.copy()
    log = read(table)
    assert (lists(log), log.user_ids.as_list, moments(log)[0]) == ([["b", "1"]], [1], "2023-12-31T23:00")
    assert table.equals(before)


def test_a_folder_or_glob_is_one_log_in_counting_order(write, tmp_path):
    write("item;Session\nc;1\n", "days/day-10.csv")
    write("session,item,country\n1,a,FR\n1,b,FR\n", "days/day-9.csv")
    write("", "days/day-11.csv")
    write("item,title\na,Hat\n", "days/products.csv")
    write("Notes 1\n", "days/README")
    log = read(tmp_path / "days")
    assert histories(log) == histories(read(str(tmp_path / "**" / "day-*.csv"))) == ["a b c"]
    assert "products.csv" in " ".join(log.reading.notes)


def test_a_folder_with_logs_of_two_kinds_gives_the_main_one(write, tmp_path):
    write("userId,movieId,rating,timestamp\n1,5,4.0,964982703\n", "ratings.csv")
    write("userId,movieId,tag,timestamp\n1,6,a long and thoughtful tag,964982704\n", "tags.csv")
    assert lists(read(tmp_path)) == [["5"]]


def test_a_damaged_file_in_a_series_is_not_passed_over(write, tmp_path):
    write(CLEAN, "day-1.csv")
    write("session,thing,time\n1,a,5\n", "day-2.csv")
    with pytest.raises(InputError, match=r"day-2\.csv has other columns"):
        read(tmp_path)


def test_train_and_test_files_keep_their_sessions_apart(write, tmp_path):
    test, train = write("session,item\n1,c\n1,d\n", "clicks_test.txt"), write("session,item\n1,a\n1,b\n", "train.txt")
    for log in (read(tmp_path), read(train, test=test)):
        assert (histories(log), log.is_test.tolist()) == (["a b", "c d"], [False, False, True, True])
    assert read(tmp_path, split="none").is_test is None


def test_a_users_test_events_follow_their_training_events():
    train, test = (
        {"user": [1, 1], "item": ["a", "b"], "position": [0, 1]},
        {"user": [1], "item": ["c"], "position": [0]},
    )
    assert histories(read(train, test=test)) == ["a b c"]


@pytest.mark.parametrize(
    ("content", "options", "expected", "by_user"),
    [
        ("1::20::5::978300760\n1::10::3::978300100\n", {}, ["10 20"], True),
        ("user_id:token\titem_id:token\ttimestamp:float\n1\t20\t9\n1\t10\t8\n", {}, ["10 20"], True),
        ("1 20\n1 10\n2 30\n", {}, ["20 10", "30"], True),
        ("1,2014-04-07T10:51:09.277Z,20,0\n1,2014-04-07T10:50:00.000Z,10,S\n", {}, ["10 20"], False),
        ("1 5 6 7\n2 6 7\n3 1 2 7 6\n", {}, ["5 6 7", "6 7", "1 2 7 6"], True),
        ("a b c\nb c\nc a b d\n", {}, ["a b c", "b c", "c a b d"], False),
        ("11 12 13\n14 15 16\n", {"layout": "sequences"}, ["11 12 13", "14 15 16"], False),
        ("1,2,9,pv,1511544070\n1,3,9,pv,1511544060\n", {"user": "1", "item": "2", "time": "5"}, ["3 2"], True),
        ("session,items\n1,\"['a', 'b']\"\n2,[]\n", {}, ["a b"], False),
        ("user,product_ids\n1,a|b\n", {}, ["a b"], True),
        ('{"session":0,"events":[{"aid":5,"ts":9},{"aid":6,"ts":8}]}\n', {}, ["6 5"], False),
        ('{"session":0,"items":[5,6],"ts":[9,8],"tags":["x"]}\n', {}, ["6 5"], False),
        ('{"user":{"id":1},"product":{"id":"a"}}\n{"user":{"id":1},"product":{"id":7}}\n', {}, ["a 7"], True),
    ],
)
def test_other_layouts(write, content, options, expected, by_user):
    log = read(write(content), **options)
    assert (histories(log), log.by_user) == (expected, by_user)
    assert histories(read(write(content), **log.reading.options)) == expected


def test_a_google_analytics_export(write):
    def event(time, name, items):
        parameters = [
            {"key": "ga_session_id", "value": {"string_value": None, "int_value": 55}},
            {"key": "page_location", "value": {"string_value": "/shop", "int_value": None}},
        ]
        fields = {"event_date": "20240101", "event_timestamp": str(1704100000_000000 + time), "event_name": name}
        fields |= {"event_params": parameters, "user_id": None, "user_pseudo_id": "123.4560"}
        return json.dumps(fields | {"items": [{"item_id": item, "item_name": "Hat"} for item in items]}) + "\n"

    events = [(3, "add_to_cart", "b"), (1, "view_item", "a"), (2, "page_view", ""), (0, "view_item_list", "xy")]
    log = read(write("".join(event(*fields) for fields in events)))
    assert (histories(log), log.sequence_ids.to_list(), log.user_ids.as_list) == (["a b"], ["55"], ["123.4560"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("session,item\n", "no rows below its header"),
        ("session,title,item\n1,x,a\n1,big, red,b\n", "row 3 has more cells than the header"),
        ('session,title,item\n1,"big,a\n1,x,b\n', "row 2: .* must end with one"),
        ("10 11 12\n16 17 18\n", "--layout sequences"),
        ("Dear all,\nthe export of 2024 is late.\nSorry\n", "--item"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
        (b"PAR1 cut short", "cannot be read"),
        (gzip.compress(CLEAN.encode() * 9)[:-12], "cut short"),
        (LINES + '{"session": 1\n', "line 4, is not valid JSON"),
        ('{"a":' * 40 + "1" + "}" * 40, "32 levels"),
        ("[" * 100_000, "32 levels"),
        ("session,item" + ",x" * 20_000 + "\n", "limit is 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_is_refused_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


def test_a_missing_source_is_named(tmp_path):
    for source, message in [(tmp_path / "a.csv", "no file"), (f"{tmp_path}/*.csv", "matches"), (tmp_path, "no table")]:
        with pytest.raises(InputError, match=message):
            read(source)
    with pytest.raises(InputError, match="is no table"):
        read([[1, 2], [3]])


def test_a_file_that_unpacks_without_end_is_refused(write, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FREE_EXPANSION", 0)
    with zipfile.ZipFile(tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", bytes(2**22))
    for path in (tmp_path / "log.zip", write(gzip.compress(bytes(2**22)))):
        with pytest.raises(InputError, match="200 times its size"):
            read(path)
