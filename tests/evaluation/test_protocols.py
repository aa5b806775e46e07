import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem import InputError
from nextitem.cli import main
from nextitem.evaluation.protocols import sampled_candidates, split
from nextitem.metrics import list_gains
from nextitem.testing.logs import ids, ring_items, ring_walks, table

LOG = nextitem.read(ring_walks(60, by="user", noise=0.4))


def named(indices):
    return [LOG.item_ids.as_list[item] for item in indices]


def test_several_targets_by_hand():
    figures = list_gains(np.array([1, 3, np.inf, 2, 4]), np.array([0, 0, 0, 1, 2]), k=3)
    expected = {"hit": [1, 1, 0], "recall": [2 / 3, 1, 0], "mrr": [1, 0.5, 0], "ndcg": [1.5 / 2.1309, 0.6309, 0]}
    for metric, values in expected.items():
        assert figures[metric] == pytest.approx(values, abs=1e-4)
    assert list_gains(np.array([1.0, 2, 3]), np.zeros(3, int), k=2)["ndcg"] == pytest.approx([1])


def test_cold_items_are_in_no_training_event_and_no_history():
    part = split(LOG, "cold-items", seed=3)
    cold = set(named(part.ranked))
    assert len(cold) == 4 and set(part.train.item_ids.as_list) == set(LOG.item_ids.as_list) - cold
    expected = [
        (warm, item)
        for visit in map(named, LOG.sequences)
        for place, item in enumerate(visit)
        if item in cold and (warm := [earlier for earlier in visit[:place] if earlier not in cold])
    ]
    assert [*zip(map(named, part.cases.histories()), named(part.cases.targets), strict=True)] == expected
    assert set(named(split(LOG, "cold-items", seed=4).ranked)) != cold


def test_a_model_that_reads_no_text_misses_every_cold_item():
    evaluation = nextitem.evaluate(LOG, "markov", protocol="cold-items", items=ring_items())
    assert evaluation.value("markov", "hit@10") == 0
    assert evaluation.outcomes[0].unknown_targets == len(evaluation.cases)
    with pytest.raises(InputError, match="--items"):
        nextitem.evaluate(LOG, "markov", protocol="cold-items")


def test_the_random_protocol_scores_one_list_a_user_against_the_hidden_items():
    part = split(LOG, "random")
    assert len(part.train) == len(LOG) - round(0.3 * len(LOG))
    model, recalls = nextitem.train(part.train, "itemknn"), []
    for owner, history in zip(part.queries.owners, part.queries.histories(), strict=True):
        targets = part.cases.targets[part.cases.owners == owner]
        assert {*history, *targets} == set(LOG.sequences[owner]) and len(set(targets)) == len(targets)
        top = ids(model.recommend(named(history), 5, exclude_seen=True))
        recalls.append(np.mean([target in top for target in named(targets)]))
    evaluation = nextitem.evaluate(LOG, "itemknn", protocol="random", k=5, exclude_seen=True)
    assert evaluation.value("itemknn", "recall@5") == pytest.approx(np.mean(recalls))


def test_sampled_candidates_hold_all_of_a_lists_targets():
    part = split(LOG, "random")
    for row, owner in zip(
        sampled_candidates(LOG, part, 7, 0, np.ones(len(LOG.item_ids), bool)), part.queries.owners, strict=True
    ):
        others = set(row[row >= 0]) - set(LOG.sequences[owner])
        assert len(others) == 7 and set(row[row >= 0]) - others == set(part.cases.targets[part.cases.owners == owner])


def test_new_users_are_unknown_and_asked_for_their_last_items():
    long = " ".join(f"i{item}" for item in range(30))
    log = nextitem.read(table(*[long] * 10, by="user"))
    part = split(log, "new-users")
    assert len(part.train.user_ids) == 8 and part.queries.lengths.tolist() == [20, 20]
    assert part.cases.targets.tolist() == [*range(20, 30)] * 2


def test_a_users_visits_fall_on_one_side():
    log = nextitem.read(ring_walks(60).with_columns(user=pl.col("session") // 3))
    part = split(log, "new-users")
    tested = log.user_ids.take(log.sequences.users[part.cases.owners]).as_list
    assert len(set(tested)) == 4 and not set(tested) & set(part.train.user_ids.as_list)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--protocol", "random", "--negatives", "20", "--distances"], ["sampled20_recall@2", "accuracy@2", "lists"]),
        (["--protocol", "cold-items"], ["the 4 withheld items", "hit@2 of 0.5000"]),
    ],
)
def test_the_command_prints_what_its_figures_mean(options, expected, tmp_path, capsys):
    log, items = tmp_path / "log.csv", tmp_path / "items.parquet"
    ring_walks(60, by="user").write_csv(log)
    ring_items().write_parquet(items)
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", str(log), "--items", str(items), "--model", "random", "-k", "2", *options])
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == []
