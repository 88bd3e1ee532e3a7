"""Cursors, tie-breaks, collapsed families, deep pages and pipelines all get the whole page. Clicks are simulated."""

import itertools
import random

import pytest

from es_rank.dsl import without
from tests.support.logs import count
from tests.support.paging import by_cursor, by_offset, slots
from tests.support.proxy import search_bodies
from tests.support.shop import PLAIN_PAGE, SHOES, graded, ids, shoes, varied

pytestmark = pytest.mark.sampled(2)
VISIT = {"query": "shoes", "session_id": "s"}
NUMBER, CLICKED = 420, 150
FIELDS = {"sku": {"type": "keyword"}, "brand": {"type": "keyword"}, "rating": {"type": "float"}, "host": {"type": "ip"}}
TIE_BREAK = {"sort": ["_score", "sku"]}
FAMILIES = {"collapse": {"field": "family"}}
GROUPED = {"collapse": {"field": "family", "inner_hits": {"name": "all", "size": 5, "sort": ["sku"]}}}


@pytest.fixture(scope="module", params=[1, 3], ids="{}-shards".format)
def shop(module_shop, request):
    """The first hundred places all go to the head, so the floor has to reach past them."""
    rng = random.Random(0)
    documents = {
        f"d{n}": {"title": "shoes" + " x" * rng.randint(0, 2), "sku": f"s{n:03}", "family": f"f{n // 2}", "price": n}
        | ({"brand": rng.choice("abc"), "rating": n % 7} if n % 3 else {})
        | {"host": f"10.0.0.{n % 120}"}
        for n in range(NUMBER)
    }
    others = {f"lamp{n}": {"title": "lamp"} for n in range(1000)}
    shop = module_shop(documents | others, shards=request.param, fields=FIELDS)
    shop.update([count(f"d{n}", 1000, 200 + n) for n in range(CLICKED)] + [count(f"d{n}", 300, 0) for n in (200, 201)])
    return shop


def is_tail(hit):
    return int(hit["_id"][1:]) >= CLICKED


def every_match(shop, body=SHOES):
    return shop.search(body | {"size": 1000})["hits"]["hits"]


@pytest.mark.parametrize("with_offset", [True, False])
@pytest.mark.parametrize(
    "sort",
    [
        ["_score", "sku"],
        [{"_score": "desc"}, {"brand": {"order": "desc", "missing": "_first"}}, {"price": "desc"}],
        ["_score", {"rating": "desc"}, "sku"],
        ["_score", "host", "sku"],
    ],
    ids=["keyword", "missing-values", "missing-numbers", "addresses"],
)
def test_infinite_scroll_shows_what_numbered_pages_show(shop, sort, with_offset):
    body, sizes = SHOES | {"sort": sort}, (24, 7, 60)
    scrolled = by_cursor(shop.ranker(), body, sizes, with_offset=with_offset, **VISIT)
    assert ids(scrolled) == ids(by_offset(shop.ranker(), body, sizes, **VISIT))
    assert sorted(ids(scrolled)) == sorted(ids(every_match(shop)))
    assert slots(scrolled[24:91]) == {"organic", "explore", "tail"}
    assert sum(map(is_tail, scrolled[:91])) >= 0.15 * 91 - 1


def test_with_promotion_off_a_cursor_gives_the_order_of_scoring_every_match(shop):
    ranker, body = shop.ranker(**PLAIN_PAGE), SHOES | TIE_BREAK
    multipliers, plain = shop.multipliers(query="shoes"), every_match(shop, body)
    expected = sorted(plain, key=lambda hit: (-round(hit["_score"] * multipliers[hit["_id"]], 9), hit["sort"][1]))
    assert ids(by_cursor(ranker, body, (33,), with_offset=True, **VISIT)) == ids(expected)


@pytest.mark.parametrize("extra", [TIE_BREAK, FAMILIES, GROUPED | TIE_BREAK], ids=["tie-break", "families", "both"])
@pytest.mark.parametrize("query", ["shoes", None])
@pytest.mark.slow
def test_a_shortlist_gives_the_page_of_scoring_every_match(new_shop, proxy, monkeypatch, extra, query):
    monkeypatch.setattr("es_rank.page.exact.FEW_MATCHES", 0)
    documents, rows = varied(1500)
    shop = new_shop({key: source | {"sku": key} for key, source in documents.items()}, shards=2, fields=FIELDS)
    shop.update(rows)
    ranker, was_shortlisted = shop.ranker(proxy.client(), **PLAIN_PAGE), []
    for text, start, _ in itertools.product(["shoes", "red shoes", "blue trail wide"], [0, 20, 60], range(2)):
        body = {"query": {"match": {"title": text}}, "from": start, "size": 20, "track_total_hits": True} | extra
        expected = shop.search(ranker.rewrite(body, query=query))["hits"]
        proxy.requests.clear()
        found = ranker.search(body, query=query).response["hits"]
        assert (found["total"], ids(found["hits"])) == (expected["total"], ids(expected["hits"]))
        assert [hit.get("sort") for hit in found["hits"]] == [hit.get("sort") for hit in expected["hits"]]
        was_shortlisted.append("rescore" in search_bodies(proxy.requests[0])[0])
    assert any(was_shortlisted[1::2])


def test_a_cursor_outlives_its_document_and_a_wrong_offset(new_shop, client):
    shop = new_shop(shoes(60))
    shop.update(graded(20))
    ranker, body = shop.ranker(**PLAIN_PAGE), {"query": {"match_all": {}}, "sort": ["_score", "price"], "size": 25}
    whole, first = ids(ranker.search(body | {"size": 60}, **VISIT).hits), ranker.search(body, **VISIT).hits
    client.delete(index=shop.name, id=first[-1]["_id"], refresh=True)
    for offset in (None, 1, 25, 90):
        assert (
            ids(ranker.search(body | {"search_after": first[-1]["sort"]}, offset=offset, **VISIT).hits) == whole[25:50]
        )


@pytest.mark.parametrize("failing", [0, 1, 5])
@pytest.mark.parametrize("query", [SHOES["query"], {"bool": {"filter": SHOES["query"]}}], ids=["text", "browse"])
def test_a_page_that_fails_in_mid_scroll_skips_nothing_that_is_still_to_come(shop, proxy, query, failing):
    ranker, body, pages = shop.ranker(proxy.client()), {"query": query, "size": 24} | TIE_BREAK, []
    while not pages or pages[-1].hits:
        proxy.fault = lambda request: (500, b"{}") if len(pages) == failing and "_msearch" in request.path else None
        pages.append(ranker.search(body | ({"search_after": pages[-1].hits[-1]["sort"]} if pages else {}), **VISIT))
    assert [page.reason for page in pages[: failing + 2]] == [None] * failing + ["failed", "unranked_cursor"]
    shown = {key for page in pages for key in ids(page.hits)}
    assert len(shown) >= NUMBER - 0.25 * 24 * failing  # but for those that promoted hits had pushed down


@pytest.mark.parametrize("params", [{}, {"q": "title:shoes"}], ids=["proved", "window"])
def test_a_cursor_gets_full_pages_past_a_small_result_window(new_shop, params):
    shop = new_shop(shoes(130), settings={"index.max_result_window": 55})
    shop.update(graded(40))
    ranker, body, hits = shop.ranker(), SHOES | {"sort": ["_score", "price"], "size": 24}, []
    for expected in (24, 24, 24, 24, 24, 10):
        page = ranker.search(body | ({"search_after": hits[-1]["sort"]} if hits else {}), **VISIT, **params)
        assert (page.ranked, len(page.hits)) == (True, expected)
        hits += page.hits
    assert sorted(ids(hits)) == sorted(shoes(130))


@pytest.mark.parametrize("extra", [FAMILIES, GROUPED, GROUPED | TIE_BREAK], ids=["bare", "inner-hits", "tie-break"])
def test_collapsed_pages_show_each_family_once_with_the_floor_and_exploration(shop, extra):
    def by_family(hits):
        return sorted(
            (hit["fields"]["family"], ids(hit["inner_hits"]["all"]["hits"]["hits"]) if extra != FAMILIES else 0)
            for hit in hits
        )

    hits = by_offset(shop.ranker(), SHOES | extra, (20, 45), **VISIT)
    assert by_family(hits) == by_family(every_match(shop, SHOES | extra))
    assert slots(hits[:20]) == {"organic", "explore", "tail"}
    assert sum(map(is_tail, hits[:20])) >= 2


@pytest.mark.parametrize("id_field", [None, "sku"])
def test_a_family_keeps_its_place_when_the_colour_that_was_clicked_sells_out(new_shop, id_field):
    documents = {f"d{n}": {"title": "shoes", "sku": f"d{n}", "family": f"f{n // 2}", "price": n} for n in range(60)}
    del documents["d50"]["family"]
    shop = new_shop(documents, fields=FIELDS)
    clicks = {"d40": 400, "d50": 300, "d20": 200, "d10": 100}
    shop.update(
        [count(f"d{n}", 1000, clicks.get(f"d{n}", 5)) for n in range(0, 60, 2)], settings={"id_field": id_field}
    )
    ranker = shop.ranker(**PLAIN_PAGE, w=0)
    in_stock = {"query": {"bool": {"must": SHOES["query"], "must_not": {"term": {"sku": "d40"}}}}, "size": 4}
    page = ranker.search(in_stock | FAMILIES, query="shoes")
    assert [each["doc_id"] for each in page.impressions] == ids(page.hits)
    assert ids(page.hits)[:2] == ["d41", "d50"]
    assert [hit["fields"]["family"] for hit in page.hits[2:]] == [["f10"], ["f5"]]
    assert ids(shop.search(ranker.rewrite(in_stock | FAMILIES, query="shoes"))["hits"]["hits"]) == ids(page.hits)
    assert "d41" not in ids(ranker.search(in_stock, query="shoes").hits)


@pytest.mark.parametrize("extra", [{}, FAMILIES], ids=["plain", "families"])
def test_every_hit_says_that_it_matched_a_named_range(shop, extra):
    body = SHOES | extra | {"size": 24, "post_filter": {"range": {"price": {"gt": 30, "_name": "dear"}}}}
    assert [hit.get("matched_queries") for hit in shop.ranker().search(body, **VISIT).hits] == [["dear"]] * 24


def test_families_that_a_format_spells_alike_stay_apart(shop):
    body = SHOES | {"collapse": {"field": "price"}, "docvalue_fields": [{"field": "price", "format": "0E0"}]}
    hits = by_offset(shop.ranker(), body, (60,), **VISIT)
    assert sorted(ids(hits)) == sorted(ids(every_match(shop)))


def test_a_deep_page_asks_for_no_more_hits_than_a_shallow_one(shop, proxy):
    def hits_asked(start):
        ranker = shop.ranker(proxy.client())
        ranker.search(SHOES | {"from": start}, **VISIT)
        proxy.requests.clear()
        assert len(ranker.search(SHOES | {"from": start}, **VISIT).hits) == 10
        return sum(body.get("size", 10) for request in proxy.requests for body in search_bodies(request))

    assert hits_asked(400) <= hits_asked(100) + 10


@pytest.fixture
def pipeline(shop, client):
    """Names one that renames a field, which shows that every hit went through it."""
    renaming = {"response_processors": [{"rename_field": {"field": "title", "target_field": "name"}}]}
    client.search_pipeline.put(id=shop.name, body=renaming)
    yield {"search_pipeline": shop.name}
    client.search_pipeline.delete(id=shop.name)


@pytest.mark.needs("opensearch")
def test_a_pipeline_runs_once_and_its_window_is_ranked(shop, pipeline, proxy):
    body = SHOES | {"size": 20, "aggs": {"prices": {"stats": {"field": "price"}}}}
    plain = shop.search(body | {"size": 100}, **pipeline)
    multipliers = shop.multipliers(query="shoes")
    expected = sorted((hit["_score"] * multipliers[hit["_id"]] for hit in plain["hits"]["hits"]), reverse=True)
    ranker = shop.ranker(proxy.client(), **PLAIN_PAGE)
    ranker.search(body, **VISIT, **pipeline)
    proxy.requests.clear()
    page = ranker.search(body, **VISIT, **pipeline)
    assert len(proxy.requests) == 1
    assert [hit["_score"] for hit in page.hits] == pytest.approx(expected[:20], rel=1e-5)
    assert all(without(hit, "_es_rank").keys() == {"_index", "_id", "_score", "_source"} for hit in page.hits)
    assert all("name" in hit["_source"] for hit in page.hits)
    assert (page.response["aggregations"], page.response["hits"]["total"]) == (
        plain["aggregations"],
        plain["hits"]["total"],
    )


@pytest.mark.needs("opensearch")
@pytest.mark.parametrize("paging", ["from", "cursor", "cursor and offset"])
def test_paging_runs_on_past_a_window(shop, pipeline, paging):
    ranker, body = shop.ranker(shop.client, window=70), SHOES | TIE_BREAK
    if paging == "from":
        hits = by_offset(ranker, body, (24, 7), **VISIT, **pipeline)
    else:
        hits = by_cursor(ranker, body, (24, 7), with_offset="offset" in paging, **VISIT, **pipeline)
    plain = ids(every_match(shop, body))
    assert sorted(ids(hits)) == sorted(plain)
    assert ids(hits[:70]) != plain[:70]
    assert ids(hits[86:]) == plain[86:]
    assert "explore" in slots(hits[:70])


@pytest.mark.needs("opensearch")
@pytest.mark.parametrize("size", [24, 20])
def test_a_default_pipeline_that_cuts_the_window_short_loses_no_hit(new_shop, client, request, size):
    shop = new_shop(shoes(90))
    client.search_pipeline.put(id=shop.name, body={"response_processors": [{"truncate_hits": {"target_size": 24}}]})
    request.addfinalizer(lambda: client.search_pipeline.delete(id=shop.name))
    client.indices.put_settings(index=shop.name, body={"index.search.default_pipeline": shop.name})
    assert shop.update(graded(90)).unknown == 0
    ranker, unpiped = shop.ranker(client), {"search_pipeline": "_none"}
    hits = shop.search(SHOES | {"size": 90}, **unpiped)["hits"]["hits"]
    boosted = shop.search(ranker.rewrite(SHOES | {"size": 90}, query="shoes"), **unpiped)["hits"]["hits"]
    multipliers = {hit["_id"]: hit["_score"] / hits[0]["_score"] for hit in boosted}
    assert sorted(ids(by_offset(ranker, SHOES, (size,), **VISIT))) == sorted(shoes(90))
    reranked = ranker.rerank(hits, size=90, **VISIT).hits
    assert {hit["_id"]: hit["_es_rank"]["multiplier"] for hit in reranked} == pytest.approx(multipliers, rel=1e-5)


def test_a_window_gives_new_documents_their_allowance(new_shop):
    shop = new_shop(shoes(60))
    shop.update(graded(10))
    shop.add({"new": {"title": "shoes"}})
    shop.update(graded(10, age=-1))
    ranker, body = shop.ranker(), SHOES | {"explain": True}
    pages = [ranker.search(body, query="shoes", session_id=str(n)) for n in range(40)]
    assert sum("new" in ids(page.hits) for page in pages) >= 5
    assert not any("_seq_no" in hit for page in pages for hit in page.hits)
