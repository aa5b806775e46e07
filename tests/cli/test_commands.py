import json
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

import nextitem
from nextitem.cli import COMMANDS, main
from nextitem.data import shop
from nextitem.testing.logs import ids, ring_items, ring_walks, table


@pytest.fixture
def run(capsys, tmp_path, tmp_path_factory, monkeypatch):
    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output = capsys.readouterr()
        assert stop.value.code == code, output.err
        return output.err if code else json.loads(output.out) if "--json" in line else output.out

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTITEM_PLUGINS", "")
    monkeypatch.setenv("NEXTITEM_CACHE", str(tmp_path_factory.mktemp("cache")))
    ring_walks().write_csv("log.csv")
    ring_items().write_parquet("items.parquet")
    return run


def test_train_reports_quality_and_recommend_gives_pythons_lists(run):
    printed = run("train log.csv --out m.nextitem --model markov --items items.parquet --set reach=3")
    assert "before the model took them in" in printed and "popular" in printed
    model = nextitem.load("m.nextitem")
    assert model.info.settings["reach"] == 3
    assert run("recommend m.nextitem i1 NEW i2 -k 3 --json") == model.recommend(["i1", "NEW", "i2"], 3).to_json()
    best = model.recommend(["i2"], 1, exclude_seen="last")[0]
    row = run("recommend m.nextitem i2 -k 1 --exclude-seen last --explain").splitlines()[-1]
    assert best.item in row and best.title in row


def test_evaluate_prints_what_python_computes(run):
    results = run("evaluate log.csv --model markov --model popular -k 5 --json")["results"]
    assert results == nextitem.evaluate("log.csv", ["markov", "popular"], k=5).table.to_dicts()
    assert f"{results[0]['value']:.4f} ±" in run("evaluate log.csv --model markov -k 5")


def test_evaluate_writes_reports_and_reads_a_log_as_a_saved_model_did(run, tmp_path):
    events = ring_walks().rename({"item": "thing"})
    events.head(900).write_csv("old.csv"), events.write_csv("all.csv")
    run("train old.csv --item thing --out m.nextitem --model markov")
    printed = run("evaluate all.csv --model m.nextitem --model popular --report r.json --report r.md")
    assert "Protocol newer" in printed and "against m.nextitem" in (tmp_path / "r.md").read_text("utf-8")
    assert json.loads((tmp_path / "r.json").read_text())["windows"][0]["train_events"] == 900


def test_tune_writes_what_train_and_evaluate_read(run):
    found = run("tune log.csv --model markov --out best.json --trials 3 --set window=2 --search reach=[1,2] --json")
    trained = run("train log.csv --settings best.json --set decay=0.3 --out m.nextitem --json")
    assert trained["model"] == "markov" and trained["settings"].items() >= (found["settings"] | {"decay": 0.3}).items()
    assert run("evaluate log.csv --model best.json --json")["models"][0]["settings"]["window"] == 2
    assert "is for markov" in run("train log.csv --settings best.json --model auto --out m.nextitem", code=2)


def test_update_takes_in_events_and_forgets(run):
    run("train log.csv --out m.nextitem --model markov")
    table("i1 fresh", "fresh i2").with_columns(pl.col("session") + 1000).write_csv("new.csv")
    answer = run("update m.nextitem new.csv --forget 1001 --json")
    assert (answer["new_events"], answer["new_items"]) == (4, 1)
    model = nextitem.load("m.nextitem")
    assert ids(model.recommend(["fresh"], 1)) == ["i2"] and model.recent_ids[-1] == "1000"


def test_models_lists_models_and_settings(run):
    assert "auto" in [row["model"] for row in run("models --json")]
    assert "taps" in run("models dconvsa") and "paper" in run("models dconvsa --json")["presets"]


def test_the_demo_names_products(run, monkeypatch):
    small = shop.simulate_shop(sessions=100, items=30)
    monkeypatch.setattr(shop, "simulate_shop", lambda seed: small)
    assert "simulated" in run("demo --out kept")
    example = run("demo --json")["examples"][0]
    assert example["recommendations"][0]["title"] in small[1]["title"]
    assert run(f"recommend kept/shop.nextitem {example['history'][0]} --json")["recommendations"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train absent.csv --out m.nextitem", "absent.csv"),
        ("train empty.csv --out m.nextitem", "empty.csv"),
        ("train log.csv --item product --out m.nextitem", "product"),
        ("train log.csv --out m.nextitem --set learnig_rate=1", "learning_rate"),
        ("train log.csv --out m.nextitem --set dim", "dim=VALUE"),
        ("train log.csv --out m.nextitem --model sasrec --set learning_rate=1e30", "diverged"),
        ("train log.csv --out log.csv", "not a nextitem model"),
        ("train log.csv --out nowhere/m.nextitem", "does not exist"),
        ("recommend log.csv i1", "damaged"),
        ("recommend m.nextitem i1 -k 0", "k is 0"),
        ("evaluate log.csv --report log.csv", "one of the inputs"),
        ("evaluate log.csv --report r.pdf", ".html"),
        ("tune log.csv --model popular --out best.json", "left to search"),
        ("tune log.csv --out best.json --metric auc", "ndcg@10"),
        ("tune log.csv --out best.json --search dim=[0]", "dim=0"),
        ("train log.csv --out m.nextitem --settings log.csv", "not JSON"),
        ("train log.csv --out m.nextitem --plugin absent.txt", "not a Python file"),
        ("update m.nextitem", "new events"),
    ],
)
def test_a_mistake_exits_2_and_changes_no_file(run, tmp_path, line, message):
    run("train log.csv --out m.nextitem --model popular")
    (tmp_path / "empty.csv").write_text("session,item\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(line, code=2).splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_killed_training_leaves_a_checkpoint_that_resumes(run, tmp_path):
    line = "train log.csv --out m.nextitem --model sasrec --device cpu --set epochs=10 --set dim=8 --set holdout=0"
    eager = "from nextitem.training import loop; loop._SECONDS_BETWEEN_CHECKPOINTS = 0; import nextitem.__main__"
    with subprocess.Popen([sys.executable, "-c", eager, *line.split()], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (tmp_path / "m.nextitem.checkpoint").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "m.nextitem").exists()
    run(line)
    run(line.replace("m.nextitem", "unbroken.nextitem"))
    assert run("recommend m.nextitem i1 --json") == run("recommend unbroken.nextitem i1 --json")
    assert not (tmp_path / "m.nextitem.checkpoint").exists()


def test_help_imports_no_heavy_library_and_every_command_has_json(run):
    script = "import sys, nextitem.cli; print({'torch', 'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    for command in COMMANDS:
        assert "--json" in run(f"{command.__name__} --help")
