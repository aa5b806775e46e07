import json
from itertools import pairwise

import numpy as np
import pytest

from nextitem.cli import main
from nextitem.data.sequences import Sequences
from nextitem.serving import schemas
from nextitem.testing.logs import ids, quick, ring_walks
from tests.serving.servers import ODD_IDS, client_of, listed, metric, saved, trained, with_large_integers, with_odd_ids

PREFIXES = [["i3"], ["i3", "i4"], ["i9", "i9", "i20"], [f"i{item}" for item in range(12)]]


@pytest.mark.parametrize("seen", ["yes", "no", "last"])
def test_the_evaluator_python_the_command_and_http_give_the_same_lists(client, shop, capsys, seen):
    model, rule = trained(), {"yes": True, "no": False, "last": "last"}[seen]
    ranked = model.rank(Sequences.from_lists(map(model.catalogue.ids.indices, PREFIXES)), 10, rule).items
    expected = [[model.catalogue.ids.as_list[item] for item in row] for row in ranked]
    batch = client.post("/recommend/batch", json={"queries": [{"items": p, "exclude_seen": rule} for p in PREFIXES]})
    for prefix, items, answer in zip(PREFIXES, expected, batch.json()["answers"], strict=True):
        with pytest.raises(SystemExit):
            main(["recommend", str(shop), *prefix, "--exclude-seen", seen, "--json"])
        for one in (answer, json.loads(capsys.readouterr().out)):
            assert [result["item"] for result in one["recommendations"]] == items
        assert ids(model.recommend(prefix, exclude_seen=rule)) == items
        assert listed(client, items=prefix, exclude_seen=rule) == items


def test_odd_ids_stay_apart_and_unchanged(tmp_path):
    client = client_of(saved(with_odd_ids(), tmp_path))
    assert sorted(listed(client, items=[])) == sorted(ODD_IDS)
    for item, follower in pairwise(ODD_IDS):
        client.post("/events", json={"session": item, "items": [item]})
        assert listed(client, items=[item], k=1) == listed(client, session=item, k=1) == [follower]


def test_integer_ids_are_taken_as_numbers_or_text_and_come_back_exact(tmp_path):
    client = client_of(saved(with_large_integers(), tmp_path))
    assert listed(client, items=[2**53 + 1], k=1) == listed(client, items=[str(2**53 + 1)], k=1) == [2**53]
    assert listed(client, items=[2**53], k=1.0) == [2**63 - 1]


def test_filters_hold_together(client):
    everything = listed(client, items=["i3"], k=1000)
    assert listed(client, items=["i3"], allow=["i9", "i4", "i4"]) == [i for i in everything if i in ("i4", "i9")]
    assert listed(client, items=["i3"], exclude=everything[:2], k=3) == everything[2:5]
    assert sorted(listed(client, items=["i0"], tags=["t2", "t3"], exclude_tags=["u3"], exclude=["i4"])) == ["i7"]
    assert listed(client, items=["i3"], allow=[]) == listed(client, items=["i3"], tags=[]) == []


def test_an_answer_is_that_of_python_with_the_version(client):
    options = {"explain": True, "diversity": 0.7, "k": 5}
    answer = client.post("/recommend", json={"items": ["i3", "NEW", "i4"], **options}).json()
    schemas.Answer.model_validate(answer)
    assert answer.pop("model_version") == client.get("/model").json()["model_version"]
    assert answer == trained().recommend(["i3", "NEW", "i4"], **options).to_json()
    assert answer["unknown"] == ["NEW"] and answer["recommendations"][0]["reasons"]["history"]


def test_similar_and_search(client):
    assert listed(client, "/similar", item="i3", k=4, exclude=["i4"]) == ids(trained().similar("i3", 4, exclude=["i4"]))

    def found(text):
        return [item["item"] for item in client.post("/search", json={"text": text, "k": 50}).json()["items"]]

    assert found("i1")[0] == "i1" and len(found("i1")) == 11 and len(found("")) == 40
    assert sorted(found("ACWARE u0")) == ["i0", "i39"] and found(".*") == []


def test_times_reach_the_model_from_a_request_and_from_a_session(client, monkeypatch):
    scorer, given = client.app.state.service.live.snapshot.model.scorer, []
    score = scorer.score
    monkeypatch.setattr(scorer, "score", lambda batch: given.append(batch.histories.times) or score(batch))
    events = {"items": ["i1", "NEW", "i2"], "times": [1, 2, 3.5]}
    listed(client, **events)
    for more in (events, {"items": ["i3"]}):
        client.post("/events", json={"session": "s", **more})
        listed(client, session="s")
    assert given[0].tolist() == given[1].tolist() == [1e9, 3.5e9] and given[2] is None


def test_a_user_is_answered_from_the_log_until_the_session_has_events(tmp_path):
    model = quick("markov", ring_walks(by="user"))
    client = client_of(saved(model, tmp_path))
    assert listed(client, user=5, session="s") == ids(model.recommend(user=5)) != ids(model.recommend([]))
    client.post("/events", json={"session": "s", "items": ["i1"]})
    assert listed(client, user=5, session="s") == ids(model.recommend(["i1"], user=5))
    for field, value in (("diversity", 0.5), ("tags", ["t1"])):
        assert client.post("/recommend", json={field: value}).json()["field"] == field


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("/recommend", {"k": 0}, 422, "k"),
        ("/recommend", {"k": schemas.MOST_K + 1}, 422, "k"),
        ("/recommend", {"k": True}, 422, "k"),
        ("/recommend", {"items": "i1"}, 422, "items"),
        ("/recommend", {"items": ["i1", None]}, 422, "items[1]"),
        ("/recommend", {"items": ["x" * (schemas.LONGEST_ID + 1)]}, 422, "items[0]"),
        ("/recommend", {"items": ["i1"] * (schemas.MOST_HISTORY + 1)}, 422, "items"),
        ("/recommend", {"allow": ["i1"] * (schemas.MOST_FILTER_IDS + 1)}, 422, "allow"),
        ("/recommend", {"items": ["i1"], "times": [1, 2]}, 422, "times"),
        ("/recommend", {"items": ["i1"], "times": [1.7e12]}, 422, "times[0]"),
        ("/events", {"session": "s", "items": ["i1"], "times": []}, 422, "times"),
        ("/recommend", {"exclude_seen": "yes"}, 422, "exclude_seen"),
        ("/recommend", {"diversity": 1.5}, 422, "diversity"),
        ("/recommend", {"itmes": []}, 422, "itmes"),
        ("/recommend", {"bool": 1}, 422, "bool"),
        ("/recommend", {"items": ["x" * 2000] * 600}, 413, "body"),
        ("/recommend", [], 422, "body"),
        ("/recommend/batch", {"queries": [{}, {"k": -1}]}, 422, "queries[1].k"),
        ("/recommend/batch", {"queries": [{}] * (schemas.MOST_IN_BATCH + 1)}, 422, "queries"),
        ("/events", {"session": "", "items": ["i1"]}, 422, "session"),
        ("/events", {"session": "s"}, 422, "items"),
    ],
)
def test_a_refusal_names_its_field(client, path, body, status, field):
    response = client.post(path, json=body)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert field in response.json()["error"] and len(response.text) < 400


def test_requests_at_the_limits_are_answered(client):
    at_limits = {"items": ["i1"] * schemas.MOST_HISTORY, "exclude": ["i2"] * schemas.MOST_FILTER_IDS}
    assert len(listed(client, k=schemas.MOST_K, exclude_seen=True, explain=True, **at_limits)) == 38


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000, b'{"items": ["\\ud800"]}', b'{"diversity": NaN}'])
def test_a_body_that_is_no_json_is_refused(client, body):
    assert client.post("/recommend", content=body).status_code in (400, 422)


def test_a_body_of_no_stated_length_has_the_same_limit(client):
    assert client.post("/recommend", content=iter([b" " * 2**19] * 3)).status_code == 413


def test_a_wrong_path_or_method_is_answered_in_json(client):
    assert "/docs" in client.get("/recomend").json()["error"]
    assert (client.get("/recommend").status_code, client.get("/recommend").headers["allow"]) == (405, "POST")


def test_metrics_count_unknown_ids_and_fallbacks(client):
    for items in (["i1", "NEW"], ["NEW"], ["i2"]):
        listed(client, items=items)
    client.post("/recommend", json={"k": 0})
    assert client.get("/ready").json() == {"status": "ready"}
    counts = [metric(client, f"{name}_total") for name in ("lists", "fallbacks", "history_ids", "unknown_ids")]
    assert counts == [3, 1, 4, 2]
    assert metric(client, 'responses_total{path="/recommend",status="422"}') == 1
    assert metric(client, "model_age_seconds") >= 0 and metric(client, "available_items") == 40


def test_a_model_that_gives_no_numbers_is_an_error_and_no_list(client, monkeypatch):
    scorer = client.app.state.service.live.snapshot.model.scorer
    monkeypatch.setattr(scorer, "score", lambda batch: np.full((len(batch), 40), np.nan, np.float32))
    assert client.post("/recommend", json={"items": ["i1"]}).status_code == 500


def test_a_key_guards_all_but_the_probes_and_the_pages(shop):
    client = client_of(shop, key="sesame")
    for operation in client.app.state.service.operations():
        for header in (b"", b"Bearer", b"Bearer wrong", b"Basic sesame", "Bearer é".encode()):
            response = client.request(operation.method, operation.path, headers={b"Authorization": header})
            assert response.status_code == (200 if operation.path in ("/health", "/ready") else 401)
    assert client.get("/").status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "shop.example"}, 403),
        ({"Host": "localhost.shop.example"}, 403),
        ({"Origin": "http://shop.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "127.0.0.1:8000"}, 200),
    ],
)
def test_without_a_key_other_sites_pages_are_refused(shop, client, headers, status):
    assert client.post("/recommend", json={}, headers=headers).status_code == status
    assert client_of(shop, no_auth=True).post("/recommend", json={}, headers=headers).status_code == 200
