import copy
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

import es_rank
from es_rank.dsl import without
from tests.support.logs import count, write_jsonl
from tests.support.shop import PLAIN_PAGE, SHOES, graded, ids, own, shoes, varied

pytestmark = pytest.mark.sampled(2)

BUSINESS = {
    "margin": {"w": 0.2, "field": "price", "high": 100},
    "sale": {"w": 0.3, "filter": {"term": {"family": "f7"}}},
}
QUERIES = {
    "shoes": SHOES["query"],
    "red shoes": {"match": {"title": "red shoes"}},
    "leather kids": {"multi_match": {"query": "leather kids", "fields": ["title^2", "category"]}},
    "browse": {"bool": {"filter": {"term": {"category": "c1"}}}},
    "optional": {"bool": {"filter": {"term": {"category": "c1"}}, "should": {"term": {"family": "f1"}}}},
    "nested filter": {"bool": {"must": {"bool": {"filter": {"range": {"price": {"gt": 9}}}}}}},
    "everything": {"match_all": {}},
    "few": {"term": {"family": "f3"}},
    "nothing": {"term": {"family": "absent"}},
}


@pytest.fixture(scope="module", params=[1, 3], ids="{} shards".format)
def shop(module_shop, request):
    documents, rows = varied(6000)
    shop = module_shop(documents, shards=request.param)
    shop.update(rows)
    return shop


@pytest.fixture(autouse=True)
def no_silent_fallback(caplog, monkeypatch):
    # So that these small indices take the path that large ones do.
    monkeypatch.setattr("es_rank.page.exact.FEW_MATCHES", 0)
    yield
    assert not [
        each.message for each in caplog.get_records("call") if each.name == "es_rank" and each.levelname == "WARNING"
    ]


def tail_of(shop):
    return {key for key, source in shop.sources().items() if not source.get("_es_rank", {}).get("head")}


@pytest.mark.parametrize(
    "settings",
    [
        {"w": 0},
        {"w": 0, "business": {"sale": BUSINESS["sale"]}},
        *(
            pytest.param(settings, marks=pytest.mark.needs("painless"))
            for settings in (
                {},
                {"w": 5, "transform": "log"},
                {"business": BUSINESS},
                {"w": 1e-7, "business": {"sale": BUSINESS["sale"] | {"w": 0}}},
            )
        ),
    ],
    ids=str,
)
@pytest.mark.sampled(3)
def test_pages_equal_scoring_every_match(shop, settings):
    ranker = shop.ranker(**PLAIN_PAGE | settings)
    for text, query in QUERIES.items():
        for start, size in ((0, 20), (0, 20), (0, 1), (20, 20), (130, 10), (1400, 25)):
            body = {"query": query, "from": start, "size": size}
            page, expected = (
                ranker.search(body, query=text),
                shop.search(ranker.rewrite(body, query=text))["hits"],
            )
            assert ids(page.hits) == ids(expected["hits"]), (text, start)
            assert [hit["_score"] for hit in page.hits] == pytest.approx(
                [hit["_score"] for hit in expected["hits"]], abs=1e-9, rel=1e-6
            )
            assert [hit["_source"] for hit in page.hits] == [own(hit)["_source"] for hit in expected["hits"]]
            assert page.response["hits"]["total"] == expected["total"]


def test_ties_at_neutral_are_exact(new_shop):
    for shards in (1, 3):
        shop = new_shop(shoes(1500), shards=shards)
        shop.update([count(f"d{n}", 1000, 5 if n < 700 else 900, query=None) for n in (*range(0, 700, 2), 1400, 1450)])
        ranker = shop.ranker(**PLAIN_PAGE)
        for _ in range(2):
            assert ids(ranker.search(SHOES).hits) == ids(shop.search(ranker.rewrite(SHOES))["hits"]["hits"])


@pytest.mark.needs("painless")
def test_each_hit_reports_the_engines_own_score(shop):
    ranker = shop.ranker(business=BUSINESS)
    for text in ("red shoes", "browse"):
        body = {"query": QUERIES[text], "size": 20}
        plain, boosted = shop.scores(body), shop.scores(ranker.rewrite(body, query=text))
        page = ranker.search(body, query=text, session_id="s")
        assert page.response["hits"]["max_score"] == pytest.approx(max(boosted.values()), abs=1e-9)
        for hit in page.hits:
            about = hit["_es_rank"]
            assert about["relevance"] == pytest.approx(plain[hit["_id"]])
            assert (
                hit["_score"]
                == pytest.approx(about["relevance"] * about["multiplier"])
                == pytest.approx(boosted[hit["_id"]], rel=1e-6, abs=1e-9)
            )
            assert list(about["signals"]) == ["popularity", "query", "margin", "sale"]
            assert hit.keys() == {"_index", "_id", "_score", "_source", "_es_rank"}


@pytest.mark.needs("painless")
def test_a_warm_query_is_one_round_trip_and_does_not_score_every_match(shop, proxy):
    ranker = shop.ranker(proxy.client())
    for text in ("shoes", "red shoes", "browse"):
        body = {"query": QUERIES[text], "size": 20, "aggs": {"c": {"terms": {"field": "category"}}}}
        ranker.search(body, query=text, session_id="first")
        proxy.requests.clear()
        ranker.search(body, query=text, session_id="second")
        (request,) = proxy.requests
        assert "rescore" in request.lines[1]


@pytest.mark.parametrize("text", ["shoes", "red shoes", "browse"])
@pytest.mark.parametrize("settings", [{}, {"explore": 0, "tail_floor": 0.5}], ids=str)
@pytest.mark.sampled(2)
def test_paging_neither_repeats_nor_skips_and_the_first_hundred_places_keep_their_floor(shop, text, settings):
    query = {
        "bool": {
            "must": QUERIES[text],
            "filter": {"range": {"price": {"lte": 50 if text == "browse" else 15}}},
        }
    }
    matches, tail, seen = shop.scores({"query": query}), tail_of(shop), []
    for start in range(0, len(matches), 60):
        # A fresh ranker each time, as on another server.
        page = shop.ranker(**settings).search({"query": query, "from": start, "size": 60}, query=text, session_id="s")
        promoted = ids(page.hits)[: max(100 - start, 0)]
        assert len(tail.intersection(promoted)) >= int(len(promoted) * settings.get("tail_floor", 0.15))
        assert [each["position"] for each in page.impressions] == list(range(start + 1, start + 1 + len(page.hits)))
        seen += ids(page.hits)
    assert sorted(seen) == sorted(matches)


def test_the_same_session_gets_the_same_page_on_any_path_and_thread(shop):
    ranker, body = shop.ranker(), SHOES | {"size": 20}
    with ThreadPoolExecutor(8) as pool:
        pages = list(
            pool.map(
                lambda n: tuple(ids(ranker.search(body, query="shoes", session_id=f"s{n % 8}").hits)),
                range(64),
            )
        )
    assert pages == pages[:8] * 8
    assert len(set(pages)) > 4


def test_the_floor_is_met_from_far_beyond_the_window(new_shop):
    documents = shoes(2500) | {f"t{n}": {"title": "shoes lace", "category": "niche"} for n in range(4)}
    filler = {f"x{n}": {"title": "other"} for n in range(10_000)}
    shop = new_shop(documents | filler | {"weak": {"title": "shoes" + " lace" * 60}}, shards=2)
    shop.update([count(f"d{n}", 100, 10 + n % 20, query=None) for n in range(2500)])
    for explore in (0, 0.1):
        page = shop.ranker(explore=explore, tail_floor=0.3).search(SHOES | {"size": 20}, session_id="s")
        promoted = {hit["_id"] for hit in page.hits if hit["_es_rank"]["slot"] != "organic"}
        assert promoted == {"t0", "t1", "t2", "t3"}


def test_promotion_respects_filters(shop):
    body = {"query": QUERIES["shoes"], "post_filter": {"range": {"price": {"gt": 30}}}, "size": 20}
    for extra in ({}, {"collapse": {"field": "family"}}):
        ranker = shop.ranker(promote_filter={"term": {"category": "c2"}}, explore=0.3)
        hits = [hit for n in range(10) for hit in ranker.search(body | extra, query="shoes", session_id=str(n)).hits]
        assert all(hit["_source"]["price"] > 30 and "matched_queries" not in hit for hit in hits)
        assert {hit["_source"]["category"] for hit in hits if hit["_es_rank"]["slot"] != "organic"} == {"c2"}


@pytest.mark.parametrize("query", [None, "shoes"])
@pytest.mark.needs("painless")
def test_exploration_goes_to_uncertain_documents(new_shop, query):
    shop = new_shop(shoes(40))
    shop.update(graded(35))
    ranker = shop.ranker(tail_floor=0)
    shown = [each for n in range(60) for each in ranker.search(SHOES, query=query, session_id=str(n)).impressions]
    explored = Counter(each["doc_id"] for each in shown if each["slot"] == "explore")
    assert explored.total() == 60
    assert explored.keys() == {f"d{n}" for n in range(35, 40)}


def test_a_new_document_is_explored_at_once_and_its_allowance_ends(new_shop):
    shop = new_shop(shoes(400), shards=2)
    shop.update(graded(40, age=30))
    shop.add({"new": {"title": "shoes"}})

    def share():
        ranker = shop.ranker()
        return sum("new" in ids(ranker.search(SHOES, query="shoes", session_id=str(n)).hits) for n in range(60)) / 60

    assert share() > 0.05
    shop.update(graded(40, age=30) + graded(40, age=29))
    assert share() > 0.05
    shop.update(graded(40, age=30) + graded(40, age=29) + graded(40))
    assert share() == 0


def test_impressions_feed_the_next_update(new_shop, tmp_path):
    shop = new_shop(shoes(14))
    shop.update(graded(3, query="other"))
    ranker, rng, native, ubi = shop.ranker(), random.Random(0), [], []
    for n in range(150):
        page = ranker.search(SHOES, query="shoes", session_id=f"s{n}")
        for shown, event in zip(page.impressions, page.ubi_events(), strict=True):
            native.append(shown)
            ubi.append(event)
            if rng.random() < (0.9 if shown["doc_id"] == "d8" else 0.1) / shown["position"]:
                native.append(shown | {"action": "click"})
                ubi.append(event | {"action_name": "click"})
    files = (
        write_jsonl(tmp_path / "native.jsonl", native),
        write_jsonl(tmp_path / "ubi.jsonl", ubi),
        shop.log(native),
    )
    results = [es_rank.update(shop.client, shop.name, file, force=True) for file in files]
    assert len({result.version for result in results}) == 1
    ranker.refresh()
    assert ranker.search(SHOES, query="shoes", session_id="last").response["hits"]["hits"][0]["_id"] == "d8"


BODIES = {
    "aggregations": {
        "aggs": {
            "c": {"terms": {"field": "category"}, "aggs": {"best": {"top_hits": {"size": 1, "_source": ["price"]}}}}
        }
    },
    "post_filter": {
        "post_filter": {"term": {"category": "c1"}},
        "aggs": {"c": {"terms": {"field": "category"}}},
    },
    "highlight": {"highlight": {"fields": {"title": {}}}, "_source": ["price"]},
    "fields": {
        "_source": False,
        "docvalue_fields": ["price", "_es_rank.lift"],
        "fields": ["title"],
        "version": True,
    },
    "min_score": {"min_score": "median", "aggs": {"n": {"value_count": {"field": "price"}}}},
    "collapse": {
        "collapse": {
            "field": "family",
            "inner_hits": {"name": "more", "size": 1, "sort": ["price", "_doc"], "_source": ["price"]},
        }
    },
    "rescore": {
        "rescore": {
            "window_size": 50,
            "query": {"rescore_query": {"match": {"title": "kids"}}, "query_weight": 0.7},
        }
    },
    "score sort": {"sort": ["_score"]},
    "tie-break sort": {"sort": ["_score", {"price": "desc"}]},
    "named": {"query": {"bool": {"must": {"match": {"title": {"query": "red shoes", "_name": "text"}}}}}},
    "suggest": {"suggest": {"s": {"text": "shoez", "term": {"field": "title"}}}, "track_total_hits": 100},
    "deep": {"from": 150, "highlight": {"fields": {"title": {}}}},
}


@pytest.mark.parametrize("name", BODIES)
def test_the_users_body_keeps_working(shop, features, name):
    body = {"query": QUERIES["red shoes"]} | BODIES[name]
    if name == "min_score":
        body["min_score"] = sorted(shop.scores({"query": body["query"]}).values())[5000] * 0.9999
    given, plain = copy.deepcopy(body), shop.search(body)
    exact = shop.ranker(**PLAIN_PAGE)
    assert ids(exact.search(body, query="red shoes").hits) == ids(
        shop.search(exact.rewrite(body, query="red shoes"))["hits"]["hits"]
    )

    business = BUSINESS if "painless" in features else without(BUSINESS, "margin")
    page = shop.ranker(business=business).search(body, query="red shoes", session_id="s")
    assert body == given
    assert without(page.response, "hits", "took") == without(plain, "hits", "took")
    assert page.response["hits"]["total"] == plain["hits"]["total"]
    assert len(set(ids(page.hits))) == 10
    for hit in page.hits:
        alone = without(body, "aggs", "from") | {"post_filter": {"ids": {"values": [hit["_id"]]}}}
        (plain_hit,) = map(own, shop.search(alone)["hits"]["hits"])
        assert hit.keys() - {"_es_rank"} == plain_hit.keys()
        assert without(hit, "_es_rank", "_score", "sort", "inner_hits") == without(
            plain_hit, "_score", "sort", "inner_hits"
        )
        if name != "rescore":
            assert hit["_es_rank"]["relevance"] == pytest.approx(plain_hit["_score"])
    if name == "collapse":
        assert len({hit["fields"]["family"][0] for hit in page.hits}) == 10
        assert all(hit["inner_hits"]["more"]["hits"]["total"]["value"] == 40 for hit in page.hits)


def test_the_users_rescore_is_multiplied_last(shop):
    body = {"query": QUERIES["red shoes"]} | BODIES["rescore"]
    plain = shop.scores(body)
    for hit in shop.ranker().search(body, query="red shoes").hits:
        assert hit["_es_rank"]["relevance"] == pytest.approx(plain[hit["_id"]])


def test_explain_shows_no_scaling(shop):
    for hit in shop.ranker().search(SHOES | {"explain": True}, query="shoes").hits:
        assert hit["_explanation"]["value"] == pytest.approx(hit["_score"], rel=1e-5)


@pytest.mark.parametrize(
    "extra",
    [{"sort": [{"price": "desc"}, "_doc"]}, {"size": 0, "aggs": {"n": {"max": {"field": "price"}}}}],
    ids=str,
)
def test_field_sorts_and_empty_pages_are_left_alone(shop, extra):
    response = shop.ranker().search(SHOES | extra, query="shoes").response
    for hit in response["hits"]["hits"]:
        assert hit.pop("_es_rank")["multiplier"] == 1
    plain = shop.search(SHOES | extra)
    plain["hits"]["hits"] = list(map(own, plain["hits"]["hits"]))
    assert without(response, "took") == without(plain, "took")


def test_search_after_walks_every_match_once(shop):
    body = {
        "query": {"range": {"price": {"lt": 4}}},
        "sort": ["_score", "family", "price", "category", "_seq_no"],
        "size": 40,
    }
    ranker, seen = shop.ranker(), []
    while hits := ranker.search(body, query="shoes", session_id="s").hits:
        seen += ids(hits)
        body["search_after"] = hits[-1]["sort"]
    assert sorted(seen) == sorted(shop.scores({"query": body["query"]}))


@pytest.mark.parametrize(
    "params",
    [
        {"routing": "a"},
        {"_source_includes": "price", "routing": "b"},
        {"size": 3, "from_": 3, "typed_keys": True},
    ],
    ids=str,
)
def test_request_parameters_apply(shop, params):
    ranker = shop.ranker(**PLAIN_PAGE)
    body = SHOES | {"aggs": {"c": {"terms": {"field": "category"}}}}
    page, expected = (
        ranker.search(body, query="shoes", **params),
        shop.search(ranker.rewrite(body, query="shoes"), **params),
    )
    assert [(hit["_id"], hit["_source"]) for hit in page.hits] == [
        (hit["_id"], own(hit)["_source"]) for hit in expected["hits"]["hits"]
    ]
    assert page.response["aggregations"] == expected["aggregations"]


def test_the_kit_can_be_switched_off_for_one_request(shop):
    page = shop.ranker().search(SHOES, query="shoes", enabled=False)
    assert [without(hit, "_es_rank") for hit in page.hits] == list(map(own, shop.search(SHOES)["hits"]["hits"]))
    assert (page.ranked, page.reason) == (False, "disabled")
    assert len(page.impressions) == 10


@pytest.mark.parametrize("factor", [1e-25, 1e-12, 1e11])
def test_scores_on_any_scale_keep_their_order_and_their_caps(shop, factor):
    body = {"query": {"function_score": {"query": QUERIES["red shoes"], "weight": factor}}}
    plain, ranker = shop.scores(body), shop.ranker(**PLAIN_PAGE)
    hits = ranker.search(body, query="red shoes").hits
    assert ids(hits) == ids(shop.search(ranker.rewrite(body, query="red shoes"))["hits"]["hits"])
    assert [hit["_es_rank"]["relevance"] / plain[hit["_id"]] for hit in hits] == pytest.approx([1] * 10)


@pytest.mark.parametrize("boost", [1e-28, 1e-16, 1e-12, 1e5, 1e12, 1e30])
@pytest.mark.sampled(2)
def test_boosts_of_any_size_give_the_stated_order(shop, boost):
    typed = {"match": {"title": {"query": "red shoes", "boost": boost}}}
    family = {"constant_score": {"filter": {"term": {"family": "f3"}}, "boost": boost}}
    ranker = shop.ranker(**PLAIN_PAGE)
    multipliers = shop.multipliers({}, query="red shoes")
    for query in (
        typed,
        {"bool": {"must": QUERIES["red shoes"], "should": family}},
        {"bool": {"filter": QUERIES["shoes"], "should": typed}},
        {"bool": {"should": [typed, {"term": {"family": "f3"}}]}},
    ):
        expected = {key: score * multipliers[key] for key, score in shop.scores({"query": query}).items()}
        for _ in range(2):
            hits = ranker.search({"query": query, "size": 50}, query="red shoes").hits
            best = sorted(expected.values(), reverse=True)[:50]
            assert [hit["_score"] for hit in hits] == pytest.approx(best, rel=1e-5, abs=0)
            assert [expected[hit["_id"]] for hit in hits] == pytest.approx(best, rel=1e-5, abs=0)


@pytest.mark.parametrize("window", [8, 35])
def test_a_rescorer_that_lowers_scores_keeps_the_hits_that_it_never_saw_off_the_page(new_shop, window):
    shop = new_shop(shoes(100))
    shop.update(graded(100))
    lowering = {"rescore_query": {"match_all": {"boost": 0.001}}, "score_mode": "multiply"}
    body = SHOES | {"rescore": {"window_size": window, "query": lowering}, "size": 5}
    seen = ids(shop.search(body | {"size": window})["hits"]["hits"])
    ranker = shop.ranker()
    assert set(ids(ranker.search(body, query="shoes").hits)) <= set(seen)
    assert set(ids(shop.search(ranker.rewrite(body, query="shoes"))["hits"]["hits"])) <= set(seen)


def test_paging_runs_on_past_a_closed_rescore_window(shop):
    tripling = {"rescore_query": {"match_all": {"boost": 3}}, "score_mode": "multiply"}
    body = {"query": QUERIES["few"], "rescore": {"window_size": 7, "query": tripling}}
    plain, ranker = shop.scores(body), shop.ranker()
    hits = [
        hit for start in range(0, 40, 5) for hit in ranker.search(body | {"from": start, "size": 5}, query="shoes").hits
    ]
    assert sorted(ids(hits)) == sorted(plain)
    assert {hit["_id"]: hit["_es_rank"]["relevance"] for hit in hits} == pytest.approx(plain)
    assert {hit["_es_rank"]["multiplier"] > 1 for hit in hits} == {True, False}


@pytest.mark.needs("painless")
def test_a_bare_range_loses_no_hit(new_shop, client):
    rng = random.Random(0)
    documents = {f"d{n}": {"title": "shoes", "price": rng.random() * 100} for n in range(30_000)}
    shop, cheap = new_shop(documents), {"range": {"price": {"lt": 90}}}
    best = [key for key, source in documents.items() if 85 < source["price"] < 90][:10]
    shop.update(
        [count(key, 100, 90) for key in best] + [count(f"d{n}", 100, 1, query="other") for n in range(5000, 5100)]
    )
    client.indices.forcemerge(index=shop.name, max_num_segments=1)
    client.indices.refresh(index=shop.name)
    ranker = shop.ranker(**PLAIN_PAGE)
    for body in (SHOES | {"post_filter": cheap}, {"query": cheap}):
        for query in ("shoes", None):
            rewritten = shop.search(ranker.rewrite(body, query=query))["hits"]["hits"]
            assert set(ids(ranker.search(body, query=query).hits)) == set(ids(rewritten)) == set(best)


@pytest.mark.parametrize("enabled", [True, False])
def test_filter_path_is_honoured_and_impressions_stay_whole(shop, enabled):
    ranker = shop.ranker()
    page = ranker.search(SHOES, query="shoes", enabled=enabled, filter_path="hits.hits._id")
    assert page.response == {"hits": {"hits": [{"_id": each["doc_id"]} for each in page.impressions]}}
    page = ranker.search(SHOES, query="shoes", enabled=enabled, filter_path=["-hits.hits._source.price"])
    assert [hit["_source"].keys() for hit in page.hits] == [{"title", "category", "family"}] * 10


def test_no_script_is_sent_when_w_is_0(shop, proxy):
    ranker = shop.ranker(proxy.client(), w=0, business={"margin": {"w": 0, "field": "price"}})
    assert all(ranker.search(SHOES | extra, query="shoes").ranked for extra in ({}, {"sort": ["_score", "price"]}))
    assert not any(b"script" in request.body for request in proxy.requests)


@pytest.mark.needs("painless")
def test_body_fields_given_as_keywords_are_part_of_the_body(shop):
    body = {"query": QUERIES["red shoes"]}
    more = {"min_score": max(shop.scores(body).values()) * 0.9, "aggs": {"best": {"max": {"script": "_score"}}}}
    for sort in ({}, {"sort": ["_score", "price"]}):
        response = shop.ranker().search(body | sort, query="red shoes", q=None, **more).response
        plain = shop.search(body | more)
        assert (response["hits"]["total"], response["aggregations"]) == (plain["hits"]["total"], plain["aggregations"])
    with pytest.raises(es_rank.BodyError, match="the person typed"):
        shop.ranker().search({}, query=body["query"])


def test_values_are_encoded_as_the_users_client_would(shop):
    def priced_from(lowest):
        return shop.ranker(**PLAIN_PAGE).search({"query": {"range": {"price": {"gte": lowest}}}}, query="shoes")

    assert ids(priced_from(Decimal("90.5")).hits) == ids(priced_from(90.5).hits)
    with pytest.raises(Exception, match="NaN"):
        priced_from(float("nan"))
