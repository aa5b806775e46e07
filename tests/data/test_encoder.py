import json
import sys

import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.cli import main
from nextitem.data.items import read_items
from nextitem.testing.logs import table

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TITLES = {"sofa": "Sofa", "drill": "Cordless drill", "apple": "Apples", "couch": "<b>Couch</b>", "blank": "<br>"}
ITEMS = pl.DataFrame({"item": [*TITLES], "title": [*TITLES.values()]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    library = pytest.importorskip("sentence_transformers")
    try:
        model = library.SentenceTransformer(ENCODER)
    except OSError:
        pytest.skip("the model hub cannot be reached")
    model.save(str(path := tmp_path_factory.mktemp("encoder")), create_model_card=False)
    return path


def test_a_hub_name_and_a_folder_give_vectors_that_know_synonyms(folder):
    vectors = read_items(ITEMS, encoder=ENCODER).vectors
    np.testing.assert_allclose(read_items(ITEMS, encoder=folder).vectors, vectors, atol=1e-5)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1, 1, 0], abs=1e-4)
    assert np.argmax(vectors[:3] @ vectors[3]) == 0


def test_the_command_line_finds_a_new_items_neighbour_without_a_shared_word(folder, tmp_path, capsys):
    log, items, model = (str(tmp_path / name) for name in ("log.csv", "items.csv", "model"))
    table("sofa drill", "drill apple", "apple sofa").write_csv(log)
    ITEMS.write_csv(items)
    training = ["train", log, "--out", model, "--model", "sdesr", "--preset", "paper", "--set", "epochs=1"]
    for arguments in (
        [*training, "--items", items, "--items-encoder", str(folder)],
        ["similar", model, "couch", "--json"],
    ):
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
    nearest = json.loads(capsys.readouterr().out.splitlines()[-1])["recommendations"][0]
    assert (nearest["item"], nearest["title"]) == ("sofa", "Sofa")
    assert nextitem.load(model).similar("couch", 1)[0].item == "sofa"


def test_a_folder_without_an_encoder_is_named(folder, tmp_path):
    with pytest.raises(InputError, match="did not load"):
        read_items(ITEMS, encoder=tmp_path)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"\[encoder\]"):
        read_items(ITEMS, encoder=ENCODER)
