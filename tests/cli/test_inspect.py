import json

import pytest

from nextitem.cli import main

LOG = """user,item,time
u,a,2024-01-01 10:00:01
u,b,2024-01-01 10:00:01
u,a,2024-01-03 10:00:00
v,[red]\x1b[2J,2024-01-03 11:00:00
v,,2024-01-03 11:00:00
"""


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(log, *options, status=0):
        (tmp_path / "log.csv").write_text(log)
        with pytest.raises(SystemExit) as stop:
            main(["inspect", str(tmp_path / "log.csv"), *options])
        assert stop.value.code == status
        return capsys.readouterr()

    return run


def test_the_figures(inspect):
    summary = json.loads(inspect(LOG, "--json").out)
    assert summary["reading"]["roles"] == {"item": "item", "user": "user", "time": "time"}
    assert summary["reading"]["dropped"] == {"no item": 1}
    assert [summary[name] for name in ("events", "sequences", "items", "targets")] == [4, 2, 3, 2]
    assert (summary["repeat_share"], summary["tie_share"], summary["lengths"]["longest"]) == (0.5, 0.5, 3)
    assert [(day["from"], day["events"]) for day in summary["time"]["activity"]] == [
        ("2024-01-01", 2),
        ("2024-01-02", 0),
        ("2024-01-03", 2),
    ]


@pytest.mark.parametrize(
    ("log", "options", "protocol"),
    [
        (LOG, [], "time"),
        (LOG, ["--time", "none"], "leave-one-out"),
        ("user,item,split\n1,a,train\n1,b,test\n", [], "given"),
    ],
)
def test_the_protocol_that_suits(inspect, log, options, protocol):
    assert json.loads(inspect(log, "--json", *options).out)["protocol"] == protocol
    assert f"{protocol}: " in inspect(log, *options).out


def test_only_the_options_given_reach_the_reader(inspect):
    summary = json.loads(inspect(LOG, "--json", "--gap", "1h", "--keep-duplicates").out)
    roles = {"session": "none", "item": "item", "user": "user", "time": "time"}
    assert (summary["sequences"], summary["reading"]["options"]) == (3, roles | {"gap": "1h", "keep_duplicates": True})


def test_ids_cannot_drive_the_terminal(inspect):
    shown = inspect(LOG).out
    assert "[red]\\x1b[2J" in shown and "\x1b" not in shown and "Dropped 1 of 5 rows: no item (1)." in shown


def test_an_item_table_is_checked_against_the_log(inspect, tmp_path):
    (tmp_path / "items.csv").write_text("ref,title\na,Hat\nz,Cap\n")
    shown = inspect(LOG, "--items", str(tmp_path / "items.csv"), "--items-id", "ref").out
    assert "lacks 2 logged items, and has 1 with no events" in shown


def test_a_mistake_exits_with_one_message(inspect):
    result = inspect(LOG, "--item", "sku", status=2)
    assert (result.out, result.err.count("\n")) == ("", 1) and "no column 'sku'" in result.err
