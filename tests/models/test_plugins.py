"""The guide's own model, in processes that know it only by its file."""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import nextitem
from nextitem import InputError, plugin
from nextitem.models import edition, find, plugins
from nextitem.testing import ModelContract
from nextitem.testing.logs import ring_walks
from tests.serving.servers import listed, running

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "fading.py"


def test_the_guide_shows_the_examples_that_are_tested():
    guide = (ROOT / "docs" / "own-models.md").read_text("utf-8")
    assert EXAMPLE.read_text() in guide and EXAMPLE.with_name("test_fading.py").read_text() in guide
    assert len(EXAMPLE.read_text().splitlines()) < 40


def test_it_trains_evaluates_saves_and_serves(tmp_path):
    def run(line):
        command = [sys.executable, "-m", "nextitem", *line.split(), "--json"]
        return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)

    ring_walks().write_csv(tmp_path / "log.csv")
    ring_walks(440).write_csv(tmp_path / "later.csv")
    assert run(f"train log.csv --plugin {EXAMPLE} --model fading --set epochs=3 --out m.nextitem").returncode == 0
    results = json.loads(run(f"evaluate later.csv --plugin {EXAMPLE} --model m.nextitem -k 5").stdout)["results"]
    assert results[0]["value"] > 0.7
    refused = run("recommend m.nextitem i1")
    assert refused.returncode == 2 and "--plugin" in refused.stderr
    with running(tmp_path / "m.nextitem", "--plugin", str(EXAMPLE), "--workers", "2", "--store", "none") as client:
        assert "i3" in listed(client, items=["i1", "i2"], k=3, exclude_seen=True)


@plugin.register("successors")
class Successors(plugin.CountModel):
    @classmethod
    def count(cls, settings, data, before):
        pairs, targets = np.zeros((data.items, data.items), np.float32), np.flatnonzero(data.sequences.is_target())
        np.add.at(pairs, (data.sequences.items[targets - 1], data.sequences.items[targets]), 1)
        return super().count(settings, data, before) | {"pairs": pairs}

    def add_evidence(self, histories, scores):
        scores += self.arrays["pairs"][histories.items[histories.offsets[1:] - 1]]


class TestACountModel(ModelContract):
    name = "successors"


def test_editing_the_file_makes_a_new_edition(tmp_path, monkeypatch):
    monkeypatch.setenv(plugins.VARIABLE, "")
    (file := tmp_path / "own.py").write_text(EXAMPLE.read_text().replace('"fading"', '"edited"'))
    plugins.add_files([file])
    before = edition("edited")
    file.write_text(file.read_text().replace("0.6", "0.7"))
    assert edition("edited") != before


def test_an_installed_package_registers_by_entry_point(monkeypatch):
    entry = metadata.EntryPoint("packaged", "nextitem.models.counts.markov:Markov", plugins.ENTRY_POINTS)
    monkeypatch.setattr(metadata, "entry_points", lambda group: metadata.EntryPoints([entry]).select(group=group))
    assert find("packaged") is find("markov")


@pytest.mark.parametrize("name", ["auto", "a.b", ""])
def test_a_name_that_would_mislead_is_refused(name):
    with pytest.raises(InputError, match="cannot be called"):
        nextitem.register(name)
