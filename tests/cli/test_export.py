import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from packaging.requirements import Requirement

import nextitem
from nextitem.cli import main
from nextitem.models import MODELS
from nextitem.serving import tracing
from nextitem.serving.export import exported
from nextitem.testing.logs import ids, quick, ring_items, ring_walks
from tests.logs import random_sequences
from tests.serving.servers import listed, running, saved, trained

# Tracing takes ten seconds or more a network. `pytest -m slow` exports the others.
QUICK = [name for name, entry in MODELS.items() if name == "auto" or entry.home.startswith("counts.")]
SLOW = [name for name in MODELS if name not in QUICK]
HISTORIES = [[f"i{item}" for item in row] for row in random_sequences(0, count=30, items=40, longest=12)]


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("exports")


@pytest.fixture(scope="module")
def slim_python(folder):
    """An interpreter that sees only the packages which the written requirements bring, and so no PyTorch."""
    assert command("export", saved(trained("popular"), folder), "--requirements", folder / "requirements.txt") == 0
    wanted, packages = [*map(Requirement, (folder / "requirements.txt").read_text().splitlines())], folder / "packages"
    packages.mkdir()
    places = {"nextitem": Path(nextitem.__file__).parent}
    own = metadata.distribution("nextitem")
    places |= {file.parts[0]: own.locate_file(file.parts[0]) for file in own.files if file.name == "METADATA"}
    for requirement in wanted:
        found = metadata.distribution(requirement.name)
        tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
        if not tops <= places.keys():
            needs = map(Requirement, found.requires or [])
            wanted += [need for need in needs if need.marker is None or need.marker.evaluate({"extra": ""})]
        places |= {top: found.locate_file(top) for top in tops}
    assert "torch" not in places and "onnx" not in places
    for name, place in places.items():
        if name != "nextitem":
            (packages / name).symlink_to(place)
    paths = f"import sys; sys.path[:0] = [{str(packages)!r}, {str(places['nextitem'].parent)!r}]"
    return [sys.executable, "-S", "-c", f"{paths}; exec(sys.argv.pop(1))"]


@pytest.fixture(scope="module")
def exports(folder):
    """Each model's original and the path of its export, made once."""
    made = {}

    def export(name):
        if name not in made:
            log = ring_walks(by="user").with_columns(time=1_700_000_000 + pl.int_range(pl.len()) ** 2 // 7)
            model = quick(name, log, items=ring_items(), **({"time_weight": 0.5} if name == "sdesr" else {}))
            assert model.info.model == name
            assert command("export", saved(model, folder), "--out", folder / f"{name}.nextitem") == 0
            made[name] = model, folder / f"{name}.nextitem"
        return made[name]

    return export


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_an_export_gives_the_lists_of_its_original(exports, name):
    original, path = exports(name)
    loaded, users = nextitem.load(path), [None, 3, 11] * 10
    for diversity in (None, 0.5) if original.item_directions is not None else (None,):
        expected, found = (
            model.recommend_many(HISTORIES, 40, users=users, diversity=diversity) for model in (original, loaded)
        )
        both = expected.join(found, on=["query", "item"])
        assert len(both) == len(expected) == len(found)
        np.testing.assert_allclose(both["score_right"], both["score"], rtol=1e-3, atol=1e-3)
        assert (both["rank"] == both["rank_right"]).mean() > 0.98
    timed = [model.recommend(["i3", "i9", "i4"], times=[0, 9e4, 9e4 + 1])[0].score for model in (original, loaded)]
    assert timed[1] == pytest.approx(timed[0], rel=1e-3, abs=1e-3)
    assert ids(loaded.similar("i3")) == ids(original.similar("i3"))
    assert loaded.recommend(["i3", "i4"], explain=True)[0].reasons is not None
    assert exported(loaded).arrays().keys() == loaded.arrays().keys()
    assert str(Path(nextitem.__file__).parent).encode() not in path.read_bytes()


@pytest.mark.parametrize("names", [QUICK, pytest.param(SLOW, marks=pytest.mark.slow)])
def test_every_export_recommends_without_pytorch(exports, slim_python, names):
    script = """
import json, nextitem
print(json.dumps([nextitem.load(path).recommend(["i3", "i4"], 1, explain=True)[0].score for path in sys.argv[1:]]))
"""
    printed = subprocess.check_output([*slim_python, script, *(exports(name)[1] for name in names)])
    expected = [exports(name)[0].recommend(["i3", "i4"], 1)[0].score for name in names]
    assert json.loads(printed) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_an_export_is_served_without_pytorch_and_an_original_is_refused(exports, slim_python, tmp_path):
    original, path = exports("auto")
    (tmp_path / "stock.csv").write_text("sku,stock\ni4,0\ni5,1\né,1\n", "cp1252")
    program = [*slim_python, "from nextitem.cli import main; main()"]
    with running(path, "--available", tmp_path / "stock.csv", program=program) as client:
        assert listed(client, items=["i3"], explain=True) == ["i5"]
        assert client.get("/swagger/swagger-ui.css").status_code == 200
    refused = subprocess.run([*program, "recommend", saved(original, tmp_path)], capture_output=True, text=True)
    assert refused.returncode == 2 and "nextitem export" in refused.stderr


def test_a_graph_that_differs_from_its_network_is_refused(exports, monkeypatch):
    original, path = exports("auto")
    state = nextitem.load(path).scorer.network.state()
    monkeypatch.setattr(tracing, "traced", lambda scorer: state | {"frozen/catalogue": -state["frozen/catalogue"]})
    with pytest.raises(nextitem.ModelError, match="differ"):
        exported(original)


def test_vectors_are_written_by_id(exports, tmp_path, capsys):
    original, path = exports("auto")
    assert command("export", path, "--vectors", tmp_path / "vectors.parquet") == 0
    table = pl.read_parquet(tmp_path / "vectors.parquet")
    assert table["item"].to_list() == original.catalogue.ids.as_list
    np.testing.assert_array_equal(table["vector"].to_numpy(), original.scorer.item_vectors())
    assert command("export", exports("markov")[1], "--vectors", tmp_path / "vectors.parquet") == 2
    assert "no item vectors" in capsys.readouterr().err and pl.read_parquet(tmp_path / "vectors.parquet").equals(table)


def test_an_export_never_takes_the_place_of_its_original(exports, capsys):
    path = exports("markov")[1]
    assert command("export", path, "--out", path) == command("export", path) == 2
    assert "one of the inputs" in capsys.readouterr().err
