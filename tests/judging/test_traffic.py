"""Judgments from logs that have scopes, exploration and crawlers."""

import csv
import json
import random

import pytest

import es_rank
from es_rank import Config, ConfigError
from tests.support.logs import count, event, write_csv
from tests.support.shop import shoes
from tests.support.traffic import crawl, scoped, visits
from tests.support.visits import visits as pages
from tests.support.visits import written

pytestmark = pytest.mark.sampled(2)

CONFIG = Config(examination=[1, 1 / 2, 1 / 3])
DISAGREEING = [
    *scoped([count("a", 1000, 300), count("b", 1000, 10)], "us"),
    *scoped([count("a", 200, 2), count("b", 200, 60)], "ca"),
    *scoped([count("a", 200, 60, query="tuque")], "ca"),
]


def judged(tmp_path, rows, **options):
    result = es_rank.judgments(write_csv(tmp_path / "log.csv", rows), tmp_path / "out", config=CONFIG, **options)
    with (tmp_path / "out").open(newline="") as file:
        return result, list(csv.DictReader(file))


def column(rows, name):
    return {(row["query"], row.get("scope"), row["doc_id"]): float(row[name]) for row in rows}


def test_scopes_that_disagree_are_judged_apart(tmp_path):
    result, rows = judged(tmp_path, DISAGREEING, estimator="ips")
    assert column(rows, "relevance") == {
        ("shoes", "ca", "a"): 0.01,
        ("shoes", "ca", "b"): 0.3,
        ("shoes", "us", "a"): 0.3,
        ("shoes", "us", "b"): 0.01,
        ("tuque", "ca", "a"): 0.3,
    }
    assert (result.queries, result.pairs) == (2, 5)
    judged(tmp_path, DISAGREEING, form="svmlight")
    assert (tmp_path / "out").read_text().splitlines() == [
        "0 qid:1 # a shoes [ca]",
        "3 qid:1 # b shoes [ca]",
        "3 qid:2 # a shoes [us]",
        "0 qid:2 # b shoes [us]",
        "3 qid:3 # a tuque [ca]",
    ]
    assert sum(row["scope"] == "ca" for row in judged(tmp_path, DISAGREEING, form="weights")[1]) == 600


@pytest.mark.parametrize("form", ["csv", "weights"])
def test_logs_without_scopes_give_no_scope_column(tmp_path, form):
    assert "scope" not in judged(tmp_path, [count("a", 100, 30)], form=form)[1][0]


def test_a_form_that_cannot_say_a_scope_takes_each_querys_busiest(tmp_path, new_shop, client):
    result, rows = judged(tmp_path, DISAGREEING, form="quepid")
    assert [tuple(row.values()) for row in rows] == [("shoes", "a", "3"), ("shoes", "b", "0"), ("tuque", "a", "3")]
    assert "other scopes, left out: 2." in result.notes[-1]
    judged(tmp_path, DISAGREEING, form="workbench", estimator="ips")
    ratings = json.loads((tmp_path / "out").read_text())["judgmentRatings"][0]["ratings"]
    assert ratings == [{"docId": "a", "rating": "0.300"}, {"docId": "b", "rating": "0.010"}]
    shop = new_shop(dict(zip("ab", shoes(2).values(), strict=True)))
    judged(tmp_path, DISAGREEING, form="rank-eval", client=client, index=shop.name)
    requests = json.loads((tmp_path / "out").read_text())["requests"]
    assert [[each["rating"] for each in request["ratings"]] for request in requests] == [[3, 0], [3]]


@pytest.mark.sampled(1)
def test_one_scope_can_be_asked_for(tmp_path):
    _, rows = judged(tmp_path, DISAGREEING, form="quepid", scope="CA")
    assert [tuple(row.values()) for row in rows] == [("shoes", "a", "0"), ("shoes", "b", "3"), ("tuque", "a", "3")]
    with pytest.raises(ConfigError, match=r"no scope 'uk'\. They have: us, ca\."):
        judged(tmp_path, DISAGREEING, scope="uk")
    with pytest.raises(ConfigError, match="They have none"):
        judged(tmp_path, [count("a", 100, 30)], scope="uk")


@pytest.mark.parametrize("form", ["csv", "weights", "svmlight"])
def test_a_common_query_is_withheld_in_a_scope_where_few_used_it(tmp_path, form):
    alone = [row | {"user_id": "jane"} for row in visits("own", 1, {"a": 1}, scope="acme", days=range(10, 20))]
    result, _ = judged(tmp_path, [*visits("people", 50, {"a": 0.5}, scope="us"), *alone], form=form)
    assert "acme" not in (tmp_path / "out").read_text()
    assert (result.pairs, result.withheld) == (1, 1)


@pytest.mark.parametrize("form", ["csv", "weights"])
def test_no_scope_becomes_a_formula(tmp_path, form):
    rows = [count("a", 9, 3) | {"scope": name} for name in ("=1+1", "-cmd")]
    assert {row["scope"] for row in judged(tmp_path, rows, form=form)[1]} == {"'=1+1", "'-cmd"}


def test_weights_undo_both_position_and_the_chance_of_being_picked(tmp_path):
    """Simulated: the second place explores two results, one of them four times as often as the other."""
    rng, rows, searches = random.Random(0), [], 6000
    for n in range(searches):
        doc_id, chance = ("often", 0.8) if rng.random() < 0.8 else ("seldom", 0.2)
        for shown, click_chance in (
            (event(n, "first") | {"slot": "organic", "propensity": 1}, 0.3),
            (event(n, doc_id, position=2) | {"slot": "explore", "propensity": chance}, 0.6 / 2),
        ):
            rows += [shown, shown | {"action": "click"}][: 1 + (rng.random() < click_chance)]
    _, weights = judged(tmp_path, rows, form="weights")
    names = ("doc_id", "pick_chance", "propensity", "weight")
    assert {tuple(row[name] for name in names) for row in weights} == {
        ("first", "1.0", "1.0", "1.0"),
        ("often", "0.8", "0.4", "2.5"),
        ("seldom", "0.2", "0.1", "10.0"),
    }
    for doc_id, appeal in {"first": 0.3, "often": 0.6, "seldom": 0.6}.items():
        weighted = sum(int(row["clicked"]) * float(row["weight"]) for row in weights if row["doc_id"] == doc_id)
        assert weighted / searches == pytest.approx(appeal, rel=0.1)


APPEAL = {"a": 0.5, "b": 0.25, "c": 0.02}
PEOPLE = [row for query in ("shoes", "boots") for row in visits("people", 500, APPEAL, query=query, days=(19, 20))]


def test_relevance_is_still_the_chance_of_a_click_once_examined(tmp_path):
    found = column(judged(tmp_path, PEOPLE, estimator="ips")[1], "relevance")
    assert found == pytest.approx({key: APPEAL[key[2]] for key in found}, abs=0.05)
    assert len(found) == 6


@pytest.mark.parametrize("estimator", ["dr", "ips", "naive"])
@pytest.mark.parametrize("queries", [["shoes"], ["shoes", "boots"]])
def test_a_crawler_changes_no_grade(tmp_path, estimator, queries):
    flood = [row for query in queries for row in crawl(6000, ["a", "deep"], query=query, days=(19, 20))]
    _, honest = judged(tmp_path, PEOPLE, estimator=estimator)
    result, flooded = judged(tmp_path, PEOPLE + flood, estimator=estimator)
    assert column(flooded, "grade") == column(honest, "grade")
    assert column(flooded, "relevance") == pytest.approx(column(honest, "relevance"), abs=0.1)
    assert column(flooded, "impressions")["shoes", None, "a"] == 13_000
    assert result.unjudged == len(queries)


def test_weights_say_which_impressions_came_from_visits_with_a_click(tmp_path):
    _, weights = judged(tmp_path, visits("people", 10, {"a": 1, "b": 0}) + crawl(30, "ab"), form="weights")
    assert sorted(row["engaged"] for row in weights if row["doc_id"] == "b") == ["0"] * 30 + ["1"] * 10
    assert {row["engaged"] for row in judged(tmp_path, [count("a", 9, 3)], form="weights")[1]} == {""}


def test_a_result_in_poor_company_is_not_flattered(tmp_path):
    """A filter leaves "alone" by itself, so that every visit which clicks there clicks on it."""
    usual = pages({"a": 0.6, "b": 0.5, "c": 0.5}, [1, 2], 2000)
    filtered = pages({"alone": 0.1}, [1, 2], 500)
    es_rank.judgments(written(tmp_path, usual, filtered), tmp_path / "out", config=CONFIG, estimator="ips")
    with (tmp_path / "out").open(newline="") as file:
        found = {row["doc_id"]: float(row["relevance"]) for row in csv.DictReader(file)}
    assert found["alone"] / found["a"] == pytest.approx(0.1 / 0.6, rel=0.3)
