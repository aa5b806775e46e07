import numpy as np
import polars as pl
import pytest

import nextitem
from nextitem.data.batch import Batch
from nextitem.data.sequences import Sequences
from nextitem.data.training_data import TrainingData
from nextitem.models.auto.counts import Counts
from nextitem.models.auto.features import ALL_FLOORS, COLUMNS
from nextitem.models.auto.newcomers import Newcomers
from nextitem.models.auto.settings import AutoSettings
from nextitem.models.auto.shortlist import Shortlister
from nextitem.testing.logs import RING, ids, quick, ring_items, ring_walks
from nextitem.training import auto
from nextitem.training.assembly import gather
from tests.logs import random_sequences


@pytest.fixture(scope="module")
def model():
    return quick("auto", shortlist=8, holdout=0.25)


def raw_features(data, history, signal, scores=None):
    """item: its columns of one signal, without the floor and the logarithm."""
    scores = np.zeros((1, data.items), np.float32) if scores is None else scores
    shortlister = Shortlister(AutoSettings(), data.context, Counts.of(data))
    items, features = shortlister(Batch(Sequences.from_lists([history])), scores)
    return dict(zip(items[0].tolist(), (np.exp(features[0]) - ALL_FLOORS)[:, COLUMNS[signal]], strict=True))


def assert_close(features, expected):
    np.testing.assert_allclose(features, expected, atol=1e-4, rtol=1e-4)


def test_history_and_network_features_by_hand():
    data = TrainingData(Sequences.from_lists([[0, 1, 2, 3]]), 4)
    history = raw_features(data, [1, 0, 2, 2, 1], "history")
    assert_close(history[0], [1, 1 / 4, 1 / 3, 0, 1 / 2, 1, 1 / 4])
    assert_close(history[3], 0)
    network = raw_features(data, [1], "network", np.log(np.array([[1, 4, 2, 3]], np.float32)))
    assert_close(network[2], [0.2, 2, 0.5])


@pytest.mark.parametrize("seed", range(4))
def test_pair_and_neighbour_features_match_plain_counting(seed):
    sequences = random_sequences(seed, count=30)
    visits, last = [sequences[number].tolist() for number in range(30)], 3
    pairs, votes, total = np.zeros((12, 5)), np.zeros(12), 0
    for number, visit in enumerate(visits):
        places = [place for place, item in enumerate(visit) if item == last]
        for place, (other, item) in ((place, event) for place in places for event in enumerate(visit)):
            if gap := other - place:
                pairs[item] += [abs(gap) ** -0.5, gap == 1, gap == -1, (gap > 1) / gap, (gap < -1) / -gap]
        if places:
            total += (similarity := np.exp((number + 1) / 30 - 1) / len(visit) ** 0.5)
            np.add.at(votes, visit[: places[-1]] + visit[places[-1] + 1 :], similarity)
    data = TrainingData(sequences, 12)
    assert_close([row[:5] for _, row in sorted(raw_features(data, [last], "pairs").items())], pairs)
    assert_close([row[0] for _, row in sorted(raw_features(data, [last], "neighbours").items())], votes / total)


def test_content_features_and_neighbours_are_the_cosines():
    _, data, _ = gather(nextitem.read(ring_walks(60)), ring_items(), reads_item_table=True)
    cosines = (data.content @ data.content.T).toarray()
    for item, features in raw_features(data, [7, 2], "content").items():
        last, before = cosines[item, [2, 7]]
        assert_close(features, [last, before, (last + 0.8 * before) / 1.8, max(last, before)])
    np.fill_diagonal(cosines, 0)
    assert_close(Counts.of(data).content.likeness, -np.sort(-cosines)[:, :20])


def test_the_rest_follow_the_shortlist_in_the_networks_order(model):
    batch = Batch(Sequences.from_lists([model.catalogue.known(["i3", "i4"])]), exclude_seen=True)
    first, final = model.scorer.network.score(batch), model.scorer.score(batch)[0]
    shortlist = model.scorer.shortlister(batch, first).items[0]
    rest = np.setdiff1d(np.arange(RING), shortlist)
    assert len(set(shortlist) - set(batch.histories.items)) == 8 and final[shortlist].min() > final[rest].max()
    assert np.exp(final[shortlist]).sum() == pytest.approx(1, abs=1e-4)
    assert np.argsort(final[rest]).tolist() == np.argsort(first[0, rest]).tolist()


def test_the_ranker_mends_a_network_that_has_learnt_nothing():
    model = quick("auto", learning_rate=1e-9, epochs=1, holdout=0.3, ranker_epochs=8)
    assert model.info.model == "auto" and model.info.held_out["quality"]["auto"]["mrr"] > 0.7
    reasons = model.recommend(["i3", "i9"], 1, explain=True)[0].reasons
    assert reasons.history[0].item == "i9" and next(iter(reasons.signals)) in ("pairs", "neighbours")


def test_the_ranker_learns_from_inputs_that_never_saw_its_targets(monkeypatch):
    def spy(earlier, holdout, *rest):
        held_out, network, shortlister = holdout.is_held_out.sum(), earlier.network, earlier.shortlister
        seen.extend([network.network.counts.sum() + held_out, shortlister.counts.traits[:, 0].sum() + held_out])
        return examples(earlier, holdout, *rest)

    seen, examples = [], auto._examples
    monkeypatch.setattr(auto, "_examples", spy)
    model = quick("auto", epochs=1)
    assert seen == [len(ring_walks())] * 2 == [model.scorer.shortlister.counts.traits[:, 0].sum()] * 2


@pytest.mark.parametrize("sessions", [1, 12, 100])
def test_a_tiny_log_gets_counts_and_is_told(sessions):
    model = nextitem.train(ring_walks(sessions))
    assert model.info.model in ("markov", "sessionknn") and f"auto is {model.info.model}" in model.info.notes[0]


def test_counts_stand_in_when_they_clearly_win(monkeypatch):
    monkeypatch.setattr(auto, "_add_ranker", lambda *_: None)
    assert "Counts beat the network" in quick("auto", learning_rate=1e-9, epochs=1).info.notes[-1]


def test_a_newcomer_loses_by_how_much_less_like_the_history_it_is():
    _, data, _ = gather(nextitem.read(ring_walks(60)), ring_items(), reads_item_table=True)
    new, cosines = np.arange(0, RING, 3), (data.content @ data.content.T).toarray()
    likeness = (cosines[2, new] + 0.7 * cosines[7, new]) / 1.7
    penalties = Newcomers(new, Counts.of(data).content).penalties(Sequences.from_lists([[7, 2]]))
    assert_close(penalties[0], 12 * (likeness.max() - likeness))


def test_an_item_with_no_events_is_recommended_by_its_text():
    twins = ring_items()[[5, 25]].with_columns(item=pl.Series(["like5", "like25"]))
    model = quick("auto", ring_walks(), items=pl.concat([twins, ring_items().filter(pl.col("item") != "i9")]))
    assert "lacks 1 of" in model.info.notes[0] and "2 items of the item table have no events" in model.info.notes[1]
    assert ids(model.recommend(["i3", "i4"], allow=twins["item"])) == ["like5", "like25"]
    assert ids(model.recommend(["i23", "i24"], allow=twins["item"])) == ["like25", "like5"]
    assert set(ids(model.recommend(["like25"], 3, exclude_seen=True))) & {"i25", "i26", "i27"}
