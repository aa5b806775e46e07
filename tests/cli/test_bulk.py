import io
import json

import polars as pl
import pytest

from nextitem.cli import main
from nextitem.serving import bulk, histories
from nextitem.testing.logs import ids, quick, ring_walks, table
from tests.serving.servers import ODD_IDS, saved, trained, with_odd_ids

HISTORIES = [["i1", "i2"], ["i7"], ["i30", "NEW", "i31", "i5"]]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(histories, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(bulk, "_ROWS_IN_A_PIECE", 7)


@pytest.fixture
def run(tmp_path, capsys):
    def run(source, *options, model=None, out="top.parquet", status=0):
        path = saved(model or trained("markov"), tmp_path)
        with pytest.raises(SystemExit) as stop:
            main(["recommend", str(path), "--input", source, "--out", out, "-k", "3", "--json", *options])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return run


def lists_by(key):
    return dict(pl.read_parquet("top.parquet").group_by(key, maintain_order=True).agg("item").iter_rows())


def test_lists_are_those_of_recommend_many(run, tmp_path):
    given = [*HISTORIES, [], ["NEW"], None]
    pl.DataFrame({"items": given}).write_parquet("visits.parquet")
    (tmp_path / "stock.txt").write_text("".join(f"i{item}\n" for item in range(1, 30)))
    options = ["--exclude", "i3", "--exclude-seen", "last", "--diversity", "0.5", "--available", "stock.txt"]
    tally = run("visits.parquet", *options, model=trained())
    allow = [f"i{item}" for item in range(1, 30)]
    expected = trained().recommend_many(given, 3, allow=allow, exclude=["i3"], exclude_seen="last", diversity=0.5)
    written = pl.read_parquet("top.parquet")
    assert written.columns == ["query", "rank", "item", "score", "fallback"]
    assert written["query", "rank", "item"].equals(expected.drop("score"))
    assert written["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-4)
    assert tally == {"out": "top.parquet", "histories": 6, "rows": 18, "fallbacks": 3, "unknown_ids": 2}


FILES = {
    "json lines": "".join(json.dumps({"id": f"s{n}", "items": items}) + "\n" for n, items in enumerate(HISTORIES)),
    "printed lists": "session,history\n" + "".join(f's{n},"{items}"\n' for n, items in enumerate(HISTORIES)),
    "spaces": "session;items\r\n" + "".join(f"s{n};{' '.join(items)}\r\n" for n, items in enumerate(HISTORIES)),
    "a log": "time,visit,sku\n4,s2,i5\n2,s0,i2\n1,s1,i7\n1,s2,i30\n2,s2,NEW\n1,s0,i1\n3,s2,i31\n",
    "a log under a plural": "session,items\ns0,i1\ns0,i2\ns1,i7\ns2,i30\ns2,NEW\ns2,i31\ns2,i5\n",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FILES)
def test_files_as_people_save_them(run, tmp_path, kind, encoding):
    (tmp_path / "visits").write_text(FILES[kind], encoding)
    run("visits")
    assert lists_by("session") == {f"s{n}": ids(trained("markov").recommend(h, 3)) for n, h in enumerate(HISTORIES)}


@pytest.mark.parametrize(
    ("layout", "text"), [("sequences", "i1 i2\ni7\ni30 NEW i31 i5\n"), ("header", FILES["a log under a plural"])]
)
def test_standard_input(run, monkeypatch, layout, text):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    run("-", "--layout", layout)
    assert lists_by("query") == {n: ids(trained("markov").recommend(h, 3)) for n, h in enumerate(HISTORIES)}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_log_that_is_dealt_into_shares_gives_the_same_lists(run, monkeypatch, suffix):
    log = ring_walks(60).with_row_index("step").sample(fraction=1, shuffle=True, seed=0)
    getattr(log.rename({"session": "who"}), f"write_{suffix}")(f"log.{suffix}")
    run(f"log.{suffix}", "--user", "who")
    whole = lists_by("user")
    monkeypatch.setattr(histories, "EVENTS_AT_ONCE", 100)
    assert run(f"log.{suffix}", "--user", "who")["histories"] == 60
    assert lists_by("user") == whole and list(lists_by("user")) != list(whole)


def test_users_alone_get_lists_from_their_stored_events(run, tmp_path):
    model = quick("markov", ring_walks(by="user"))
    (tmp_path / "users.csv").write_text("customer_id\n5\n9\nnobody\n")
    assert run("users.csv", model=model)["fallbacks"] == 1
    assert lists_by("user") == {user: ids(model.recommend(k=3, user=user)) for user in ("5", "9", "nobody")}
    assert "only users" in run("users.csv", status=2)


def test_ids_are_unchanged_but_never_a_formula_in_a_csv(run, tmp_path):
    pl.DataFrame({"item": ODD_IDS[:-1]}).write_csv("pages.csv")
    run("pages.csv", "-k", "1", model=with_odd_ids(), out="top.jsonl")
    assert pl.read_ndjson("top.jsonl")["item"].to_list() == ODD_IDS[1:]
    pl.DataFrame({"session": ["@cmd"], "items": [["a"]]}).write_parquet("visits.parquet")
    run("visits.parquet", "-k", "2", model=quick("markov", table("a =1+1 -5"), holdout=0), out="top.csv")
    assert pl.read_csv("top.csv")["session", "item"].rows() == [("'@cmd", "'=1+1"), ("'@cmd", "-5")]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("session,items\n" + "".join(f"s{n},i1 i2\n" for n in range(600)) + "s,i1,i2\n", [], "row 602"),
        ("session,items\n", [], "no"),
        ("who,item\na,i1\na,i2\n", [], "--session"),
        ("colour,size\nred,1\n", [], "--item"),
        (FILES["spaces"], ["-k", "0"], "k is 0"),
        (FILES["spaces"], ["--explain"], "one history"),
        (FILES["spaces"], ["--out", "visits.csv"], "one of the inputs"),
        (FILES["spaces"], ["--out", "top.xml"], ".parquet"),
    ],
    ids=range(8),
)
def test_a_fault_leaves_every_file_as_it_was(run, tmp_path, monkeypatch, text, options, message):
    monkeypatch.setattr(histories, "ROWS_AT_ONCE", 300)
    (tmp_path / "visits.csv").write_bytes(text.encode())
    (tmp_path / "top.parquet").write_text("old")
    assert message in run("visits.csv", *options, status=2)
    assert (tmp_path / "top.parquet").read_text() == "old" and (tmp_path / "visits.csv").read_bytes() == text.encode()
    assert len(list(tmp_path.iterdir())) == 3
