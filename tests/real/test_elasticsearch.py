"""Elastic's own server, clients and the command line, at w = 0, where es_rank sends no script."""

import asyncio
import json

import pytest

import es_rank
from es_rank import AsyncRanker, Config, Ranker
from es_rank.cli.main import main
from tests.real.test_vectors import DENSE_VECTOR, NUMBER, TARGET, with_vectors
from tests.serving.test_personal import SETTINGS, history
from tests.support.lifecycle import own_sources, ranked_ids, reversed_grades
from tests.support.paging import by_offset, slots
from tests.support.shop import PLAIN_PAGE, SHOES, graded, ids, shoes, varied

pytestmark = pytest.mark.needs("elasticsearch")
EXACT = Config(w=0, **PLAIN_PAGE)
RED_SHOES = {"query": {"match": {"title": "red shoes"}}}


@pytest.fixture
def elastic(client_of):
    return client_of()


@pytest.fixture(scope="session")
def client_of(pytestconfig, request):
    if not pytestconfig.getoption("elasticsearch"):
        pytest.skip("needs the local Elasticsearch (--elasticsearch)")
    return request.getfixturevalue("node").own_client


@pytest.fixture(scope="module", params=[1, 3], ids="{}-shards".format)
def catalogue(module_shop, request):
    documents, rows = varied(900)
    shop = module_shop(documents, shards=request.param)
    assert shop.update(rows, settings={"w": 0}).published
    return shop


def expected_scores(shop, client, body, query):
    """Plain relevance times each document's multiplier, which is measured apart, where every relevance is 1."""
    flat = Ranker(client, shop.name, config=EXACT).rewrite({"query": {"match_all": {}}}, query=query)
    multipliers = shop.scores(flat)
    assert 1 <= min(multipliers.values()) < max(multipliers.values()) <= 8
    return {key: relevance * multipliers[key] for key, relevance in shop.scores(body).items()}


def assert_best_first(hits, expected):
    """Ties may fall either way, so the order is compared by score."""
    assert len(set(ids(hits))) == len(hits)
    best = sorted(expected.values(), reverse=True)[: len(hits)]
    assert [expected[key] for key in ids(hits)] == pytest.approx(best, rel=1e-5)
    assert [hit["_score"] for hit in hits] == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize(("body", "query"), [(SHOES, "shoes"), (RED_SHOES, "red shoes")])
def test_pages_are_exact(catalogue, elastic, body, query):
    ranker = Ranker(elastic, catalogue.name, config=EXACT)
    pages = [ranker.search(body | {"from": start, "size": 20}, query=query) for start in range(0, 160, 20)]
    assert all(page.ranked for page in pages)
    assert pages[0].response["hits"]["total"] == catalogue.search(body)["hits"]["total"]
    assert_best_first([hit for page in pages for hit in page.hits], expected_scores(catalogue, elastic, body, query))


def test_the_async_client_gets_the_same_pages(catalogue, client_of):
    config, visit = Config(w=0), {"query": "shoes", "session_id": "s"}

    async def search():
        async with client_of(is_async=True) as client:
            return await AsyncRanker(client, catalogue.name, config=config).search(SHOES, **visit)

    page = asyncio.run(search())
    assert page.ranked
    assert ids(page.hits) == ids(Ranker(client_of(), catalogue.name, config=config).search(SHOES, **visit).hits)


def test_a_point_in_time_pages_with_search_after(catalogue, elastic):
    ranker = Ranker(elastic, catalogue.name, config=EXACT)
    pit = elastic.open_point_in_time(index=catalogue.name, keep_alive="1m")["id"]
    body, cursor, hits = SHOES | {"size": 100, "sort": ["_score"], "pit": {"id": pit, "keep_alive": "1m"}}, {}, []
    while (page := ranker.search(body | cursor, query="shoes")).hits and len(hits) <= 900:
        assert page.ranked, page.reason
        hits += page.hits
        cursor = {"search_after": hits[-1]["sort"]}
    elastic.close_point_in_time(id=pit)
    assert len(hits) == 900
    assert_best_first(hits, expected_scores(catalogue, elastic, SHOES, "shoes"))


@pytest.mark.parametrize("lexical", [{}, {"query": {"term": {"category": "c1"}}}], ids=["alone", "with-a-query"])
def test_top_level_knn_is_reordered_within_its_own_hits(new_shop, elastic, lexical):
    shop = new_shop(with_vectors(), fields={"vector": DENSE_VECTOR})
    shop.update(graded(NUMBER), settings={"w": 0})
    body = lexical | {"size": 20, "knn": {"field": "vector", "query_vector": TARGET, "k": 8, "num_candidates": 100}}
    page = Ranker(elastic, shop.name, config=EXACT).search(body, query="shoes")
    expected = expected_scores(shop, elastic, body, "shoes")
    assert page.ranked, page.reason
    assert set(ids(page.hits)) == set(expected)
    assert_best_first(page.hits, expected)


NEAREST = {"field": "vector", "query_vector": TARGET, "k": 25, "num_candidates": 100}
RED_TOO = {"window_size": 25, "query": {"rescore_query": {"term": {"category": "c1"}}}}


@pytest.mark.parametrize(
    "retriever",
    [
        {"knn": NEAREST},
        {"standard": SHOES | {"filter": {"range": {"price": {"lt": 25}}}}},
        {"rescorer": {"retriever": {"knn": NEAREST}, "rescore": RED_TOO}},
    ],
    ids=["knn", "standard", "rescorer"],
)
def test_a_retriever_gets_the_whole_page(new_shop, elastic, retriever):
    shop = new_shop(with_vectors(), fields={"vector": DENSE_VECTOR})
    shop.update(graded(20), settings={"w": 0})
    body, exact = {"retriever": retriever}, Ranker(elastic, shop.name, config=EXACT)
    multipliers = shop.scores(exact.rewrite({"query": {"match_all": {}}}, query="shoes"))
    plain = shop.search(body | {"size": 25})["hits"]["hits"]
    expected = {hit["_id"]: hit["_score"] * multipliers[hit["_id"]] for hit in plain}
    assert_best_first(by_offset(exact, body, (10,), query="shoes"), expected)
    hits = by_offset(Ranker(elastic, shop.name, config=Config(w=0)), body, (10,), query="shoes", session_id="s")
    assert sorted(ids(hits)) == sorted(expected)
    assert "explore" in slots(hits)


@pytest.mark.parametrize("place", ["query", "top level"])
def test_a_knn_with_no_k_keeps_its_candidates(new_shop, elastic, place):
    shop = new_shop(with_vectors(), fields={"vector": DENSE_VECTOR})
    shop.update(graded(NUMBER), settings={"w": 0})
    knn = {"knn": {"field": "vector", "query_vector": TARGET}}
    body = ({"query": knn} if place == "query" else knn) | {"size": 6}
    page, plain = Ranker(elastic, shop.name, config=EXACT).search(body, query="shoes"), shop.search(body)["hits"]
    assert page.ranked, page.reason
    assert page.response["hits"]["total"] == plain["total"]
    assert sorted(ids(page.hits)) == sorted(ids(plain["hits"]))


def test_people_can_dismiss_and_be_forgotten(new_shop, client_of):
    shop, config = new_shop(shoes(12)), Config(w=0, **SETTINGS)
    log, ranker = shop.log(history()), Ranker(client_of(), shop.name, config=config)
    es_rank.update(client_of(), shop.name, log, config=config)
    assert "category=c2" in ranker.interests("fan@example.com")
    assert ranker.interests("user-s0")
    ranker.dismiss("fan@example.com", "category=c2")

    async def forget():
        async with client_of(is_async=True) as client:
            await AsyncRanker(client, shop.name, config=config).forget("user-s0")

    asyncio.run(forget())
    for _ in range(2):  # an update must not bring them back
        fresh = Ranker(client_of(), shop.name, config=config)
        assert fresh.interests("fan@example.com") == fresh.interests("user-s0") == {}
        es_rank.update(client_of(), shop.name, log, config=config)


def test_rollback_and_uninstall(new_shop, elastic):
    shop = new_shop(shoes(12))

    def page():
        return Ranker(elastic, shop.name, config=EXACT).search(SHOES, query="shoes")

    es_rank.update(elastic, shop.name, shop.log(graded(12)), config=EXACT)
    first = shop.sources()
    es_rank.update(elastic, shop.name, shop.log(reversed_grades(12)), config=EXACT)
    assert ids(page().hits)[0] == "d0"
    es_rank.rollback(elastic, shop.name)
    assert (ids(page().hits)[0], shop.sources()) == ("d11", first)
    es_rank.uninstall(elastic, shop.name)
    assert shop.sources() == shoes(12)
    assert not elastic.indices.exists(index=shop.side)
    assert ids(page().hits) == ids(shop.search(SHOES)["hits"]["hits"])


def test_the_command_line(new_shop, client_of, node, tmp_path, monkeypatch, capsys):
    shop = new_shop(shoes(12))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    if node.admin:
        for name, value in zip(("USERNAME", "PASSWORD", "CA_CERTS"), (*node.admin, node.ca_file), strict=True):
            monkeypatch.setenv(f"ES_RANK_{name}", value)
    (tmp_path / "es-rank.toml").write_text("w = 0\nexplore = 0\ntail_floor = 0\nswap = 0")

    def run(*arguments):
        status = main([*map(str, arguments), "--url", node.url, "--index", shop.name, "--json"])
        output, errors = capsys.readouterr()
        assert status == 0, errors
        return json.loads(output)

    def best():
        return run("search", "shoes")["response"]["hits"]["hits"][0]["_id"]

    log = shop.log([row for age in range(4) for row in graded(12, age=age)])
    run("check", log)
    assert (run("update", log)["written"], best()) == (12, "d11")
    assert (own_sources(shop), len(ranked_ids(shop))) == (shoes(12), 12)
    run("report", log)
    run("judgments", log, "--output", "judged.csv")
    run("update", shop.log(reversed_grades(12)), "--force")
    assert best() == "d0"
    run("rollback")
    assert best() == "d11"
    run("uninstall")
    assert shop.sources() == shoes(12)
