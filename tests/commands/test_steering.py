"""`explain`, a dry run's pages and `caps`, against what the engine then does. Clicks are simulated."""

import json

import pytest

import es_rank
from es_rank import Config, RefusedError
from es_rank.cli.main import main
from es_rank.scoring.body import with_query
from tests.support.logs import count
from tests.support.shop import PLAIN_PAGE, SHOES, ids

TEMPLATE = {"query": {"match": {"title": "{{query}}"}}}
DOCUMENTS = {f"d{n}": {"title": "shoes" + " x" * (n // 10), "family": f"f{n // 2}"} for n in range(60)} | {
    "remote": {"title": "shoes" + " x" * 900},
    "lamp": {"title": "lamp"},
}
CLICKS = [count(f"d{n}", 400, 20 + 4 * n) for n in range(20)]


@pytest.fixture(scope="module")
def shop(module_shop):
    shop = module_shop(DOCUMENTS)
    shop.update(CLICKS)
    return shop


def page(shop, query="shoes"):
    return ids(shop.ranker(**PLAIN_PAGE).search(SHOES | {"size": 100}, query=query).hits)


def test_a_place_and_its_multipliers_are_those_of_the_search(shop, client):
    order, relevance, multipliers = page(shop), shop.scores(SHOES), shop.multipliers(query="shoes")
    for key in ("d19", "d2", "d45"):
        found = es_rank.explain(client, shop.name, "shoes", key, body=TEMPLATE)
        assert found.position == order.index(key) + 1
        assert (found.relevance, found.score) == pytest.approx((relevance[key], relevance[key] * multipliers[key]))
        assert (found.score_needed is None) == (found.position <= 10)
    evidence = es_rank.explain(client, shop.name, "shoes", "d19").evidence
    assert (evidence.people, evidence.examinations) == pytest.approx((96, 400), rel=0.01)


def test_the_people_that_it_asks_for_do_lift_a_document_to_page_one(new_shop, client):
    shop = new_shop(DOCUMENTS)
    shop.update(CLICKS, settings={"w": 0})
    needed = es_rank.explain(client, shop.name, "shoes", "d2", body=TEMPLATE).people_needed
    assert needed > 10
    for people, is_there in ((round(0.8 * needed), False), (round(1.2 * needed), True)):
        shop.update([*CLICKS[:2], count("d2", 400 + people, 28 + people), *CLICKS[3:]], settings={"w": 0})
        ranker = shop.ranker(**PLAIN_PAGE, w=0)
        assert ("d2" in ids(ranker.search(SHOES, query="shoes").hits)) == is_there


@pytest.mark.parametrize(
    ("key", "extra", "words"),
    [
        ("lamp", {}, "does not match"),
        ("remote", {}, "No clicks could lift it"),
        ("d19", {}, "96.0 people chose it in 400.0 examinations"),
        ("d18", {"collapse": {"field": "family"}}, "is collapsed under 'd19'"),
        ("d19", {"sort": ["family", "_score"], "size": 5}, "only a pin could"),
        ("d2", {"query": {"bool": {"filter": SHOES["query"]}}}, "more people saw it"),
    ],
)
def test_the_command_says_it_in_words(shop, url, tmp_path, capsys, key, extra, words):
    (tmp_path / "body.json").write_text(json.dumps(TEMPLATE | extra))
    flags = ["--url", url, "--index", shop.name, "--body", str(tmp_path / "body.json")]
    assert main(["explain", "shoes", "--doc", key, *flags]) == 0
    assert words in capsys.readouterr().out


def test_an_unknown_id_is_not_taken_for_a_miss(shop, client):
    with pytest.raises(RefusedError, match="no document"):
        es_rank.explain(client, shop.name, "shoes", "d404")


@pytest.mark.parametrize(
    "extra",
    [{}, {"sort": ["family", "_score"]}, {"query": {"bool": {"filter": TEMPLATE["query"]}}}],
    ids=["text", "sorted", "browse"],
)
@pytest.mark.sampled(1)
def test_a_dry_run_shows_the_pages_that_the_update_then_gives(new_shop, extra):
    shop, body = new_shop(DOCUMENTS), TEMPLATE | extra

    def first_page():
        return ids(shop.ranker(**PLAIN_PAGE).search(with_query(body, "shoes"), query="shoes").hits)

    for rows in (CLICKS, [count(f"d{n}", 400, 150 - 4 * n) for n in range(25)]):
        before, sources = first_page(), shop.sources()
        (change,) = shop.update(rows, dry_run=True, body=body, settings={"tolerance": 0}).pages
        assert shop.sources() == sources
        shop.update(rows, settings={"tolerance": 0})
        assert (change.query, change.before, change.after) == ("shoes", before, first_page())
        assert change.after != change.before


def test_caps_names_the_boosts_that_popularity_can_outweigh():
    sale, own, old = ({"term": {name: True}} for name in ("sale", "own_brand", "discontinued"))
    typed = {"multi_match": {"query": "shoes", "fields": ["title^3"], "boost": 2}}
    added = {"term": {"new": {"value": True, "boost": 5}}}
    weighted = {
        "query": {"bool": {"must": typed, "should": added}},
        "functions": [{"filter": sale, "weight": 3}, {"filter": own, "weight": 20}],
    }
    body = {"query": {"boosting": {"positive": {"function_score": weighted}, "negative": old, "negative_boost": 0.25}}}
    found = [(json.loads(each.clause), each.times) for each in es_rank.caps(body=body).outweighed]
    assert found == [(old, 4), (sale, 3), (added, None)]
    assert es_rank.caps(Config(w=0, w_query=0), body).outweighed == []
