"""The marked clause, on a real engine. Every click here is simulated."""

import asyncio
import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opensearchpy import AsyncOpenSearch

import es_rank
from es_rank import Config
from tests.support.shop import PLAIN_PAGE, ids
from tests.support.visits import visits, written

pytestmark = pytest.mark.needs("painless")

MARK = {"_name": "es_rank"}
GAMES = {f"d{n}": {"title": "battlefield" + " edition" * (n % 3)} for n in range(6)}
OTHERS = {f"d{n}": {"title": "field hockey" + " stick" * (n % 4)} for n in range(6, 40)}
DOCUMENTS = {
    key: source | {"category": f"c{n % 3}", "price": n, "family": f"f{n // 2}", "owner": ("acme", "zeta")[n % 2]}
    for n, (key, source) in enumerate((GAMES | OTHERS).items())
}
CHOSEN = {"d0", "d1", "d2", "d3"}
PHRASE = {"match_phrase": {"title": "batlefeild"}}
LOG = visits({"d0": 0.5, "d1": 0.5, "d2": 0.4, "d3": 0.4, "d4": 0, "d5": 0}, [1, 2], 200, query="battlefield")


def typed(text, **options):
    return {"match": {"title": {"query": text, **options}}}


def marked(text):
    return typed(text, **MARK)


def learned(page):
    return {hit["_id"] for hit in page.hits if hit["_es_rank"]["slot"] == "learned"}


@pytest.fixture(scope="module")
def shop(module_shop, client):
    shop = module_shop(DOCUMENTS, shards=2)
    es_rank.update(client, shop.name, written(shop.folder, LOG), config=Config())
    return shop


@pytest.mark.parametrize(
    "clause",
    [
        marked("batlefeild"),
        typed("Batlefeild!", operator="and", **MARK),
        {"multi_match": {"query": "batlefeild", "fields": ["title^2", "owner"], "type": "phrase", **MARK}},
        {"simple_query_string": {"query": "batlefeild", "default_operator": "and", **MARK}},
        {"bool": {"should": [typed("batlefeild"), {"match": {"owner": "batlefeild"}}], **MARK}},
        {"bool": {"must": [{"dis_max": {"queries": [typed("batlefeild")]}}, {"exists": {"field": "price"}}], **MARK}},
        {"bool": {"should": [{"function_score": {"query": typed("batlefeild")}}, PHRASE], **MARK}},
        {"function_score": {"query": {"bool": {"must": [marked("batlefeild")]}}, "weight": 3}},
    ],
)
def test_a_marked_clause_finds_what_people_chose_for_a_like_query_and_says_why(shop, clause):
    body = {"query": clause}
    before, page = copy.deepcopy(body), shop.ranker().search(body)
    assert (body, shop.scores(body)) == (before, {})
    assert page.ranked
    assert set(ids(page.hits)) == learned(page) == CHOSEN
    assert {hit["_es_rank"]["learned_from"] for hit in page.hits} == {"battlefield"}
    assert not any("matched_queries" in hit for hit in page.hits)
    assert {(each["slot"], each["query"].lower()[:10]) for each in page.events} == {("learned", "batlefeild")}


def test_no_mark_no_new_match(shop):
    ranker, body = shop.ranker(), {"query": typed("batlefeild")}
    assert ranker.search(body, query="batlefeild").hits == []
    assert shop.scores(ranker.rewrite(body, query="batlefeild")) == {}
    assert ranker.search({"query": marked("batlefeild")}, enabled=False).hits == []
    assert ranker.search({"query": marked("quilt cover")}).hits == []
    excluding = {"query": {"bool": {"must_not": marked("batlefeild")}}, "size": 50}
    assert len(ranker.search(excluding, query="batlefeild").hits) == len(DOCUMENTS)
    assert (
        ranker.search(
            {"query": {"simple_query_string": {"query": "batlefeild -edition", "default_operator": "and", **MARK}}}
        ).hits
        == []
    )


def test_the_async_ranker_finds_the_same(shop, url):
    async def search():
        async with AsyncOpenSearch(url) as client:
            return await es_rank.AsyncRanker(client, shop.name).search({"query": marked("batlefeild")})

    assert learned(asyncio.run(search())) == CHOSEN


RULES = st.lists(
    st.sampled_from(
        [
            ({"term": {"category": "c0"}}, lambda source: source["category"] == "c0"),
            ({"range": {"price": {"gte": 2}}}, lambda source: source["price"] >= 2),
            ({"match": {"owner": "acme"}}, lambda source: source["owner"] == "acme"),
            ({"match": {"title": "edition"}}, lambda source: "edition" in source["title"]),
        ]
    ).flatmap(
        lambda rule: st.tuples(
            st.just(rule),
            st.sampled_from(["must", "filter", "must_not", "should"]),
            st.sampled_from(["inside", "around", "after"]),
        )
    ),
    max_size=3,
)


@given(RULES, st.sampled_from(["battle field", "batlefeild"]), st.sampled_from(["must", "filter"]))
def test_every_other_clause_and_filter_still_holds(shop, rules, text, occurrence):
    def ruled(query, place, **options):
        parts = {"must": [], "filter": [], "must_not": [], "should": []}
        parts[occurrence if place == "around" else "must"].append(query)
        for (rule, _), how, where in rules:
            if where == place:
                parts["filter" if how == "should" else how].append(
                    {"bool": {"should": [rule]}} if how == "should" else rule
                )
        return {"bool": parts | options}

    body = {
        "query": ruled(ruled(typed(text), "inside", **MARK), "around"),
        "post_filter": ruled({"match_all": {}}, "after"),
        "size": 50,
    }
    allowed = {
        key
        for key, source in DOCUMENTS.items()
        if all(passes(source) != (how == "must_not") for (_, passes), how, _ in rules)
    }
    ranker, plain = shop.ranker(), set(shop.scores(body))
    page = ranker.search(body, query=text)
    assert page.ranked
    assert set(ids(page.hits)) == set(shop.scores(ranker.rewrite(body, query=text))) == plain | learned(page)
    # A marked bool that requires two texts cannot say which was typed, and gains nothing.
    is_unclear = any("match" in rule and (how, where) == ("must", "inside") for (rule, _), how, where in rules)
    assert learned(page) == (set() if is_unclear else CHOSEN & allowed)


@pytest.mark.parametrize("query", ["battlefield", None])
@pytest.mark.parametrize("occurrence", ["must", "should"])
@pytest.mark.parametrize(
    "text",
    [
        {"match_phrase": {"title": "battlefield"}},
        {"query_string": {"query": "battlefield"}},
        {"dis_max": {"queries": [typed("battlefield")]}},
        {"function_score": {"query": typed("battlefield")}},
    ],
)
def test_a_rule_is_never_taken_for_the_typed_text(shop, text, occurrence, query):
    parts = {"must": [{"match": {"owner": "acme"}}], "should": []}
    parts[occurrence].append(text)
    page = shop.ranker().search({"query": {"bool": parts | MARK}}, query=query)
    assert {hit["_source"]["owner"] for hit in page.hits} == {"acme"}
    assert {each["query"] for each in page.events} == {query}


def test_of_two_marked_texts_only_the_query_gains_matches(shop):
    body = {"query": {"bool": {"must": [marked("batlefeild"), marked("edition")]}}}
    assert learned(shop.ranker().search(body, query="batlefeild")) == {"d1", "d2"}


def test_an_alias_filter_still_holds(new_shop, client):
    shop = new_shop(DOCUMENTS)
    alias = f"{shop.name}-alias"
    client.indices.put_alias(index=shop.name, name=alias, body={"filter": {"range": {"price": {"lt": 30}}}})
    es_rank.update(client, alias, written(shop.folder, LOG), config=Config())
    client.indices.put_alias(index=shop.name, name=alias, body={"filter": {"term": {"category": "c0"}}})
    assert ids(es_rank.Ranker(client, alias, Config(**PLAIN_PAGE)).search({"query": marked("batlefeild")}).hits) in (
        ["d0", "d3"],
        ["d3", "d0"],
    )


def test_totals_facets_sorts_and_paging_agree_with_the_hits(shop):
    ranker, expected = shop.ranker(), CHOSEN | OTHERS.keys()
    body = {"query": marked("battle field"), "aggs": {"categories": {"terms": {"field": "category"}}}}
    counts = {name: sum(DOCUMENTS[key]["category"] == name for key in expected) for name in ("c0", "c1", "c2")}
    pages = [ranker.search(body | {"from": start, "size": 7}, session_id="s") for start in range(0, 42, 7)]
    assert sorted(hit["_id"] for page in pages for hit in page.hits) == sorted(expected)
    assert set(ids(pages[0].hits[:2])) <= CHOSEN
    by_price = ranker.search(body | {"sort": ["price"]})
    assert (ids(by_price.hits)[:5], learned(by_price)) == (["d0", "d1", "d2", "d3", "d6"], CHOSEN)
    assert {each["slot"] for each in by_price.events} == {"sorted"}
    counted, rewritten = ranker.search(body | {"size": 0}), shop.search(ranker.rewrite(body | {"sort": ["price"]}))
    for response in (*(page.response for page in (*pages, by_price, counted)), rewritten):
        assert response["hits"]["total"]["value"] == len(expected)
        assert {each["key"]: each["doc_count"] for each in response["aggregations"]["categories"]["buckets"]} == counts


@pytest.mark.parametrize(
    "query",
    [
        marked("battle field"),
        {"bool": {"should": [marked("battle field"), {"term": {"category": {"value": "c0", "_name": "theirs"}}}]}},
        {"dis_max": {"queries": [{"term": {"category": "c1"}}, marked("battle field")], "tie_breaker": 0.5}},
    ],
)
def test_what_matched_anyway_keeps_its_relevance_names_and_highlights(shop, query):
    body = {"query": query, "size": 50, "highlight": {"fields": {"title": {}}}}
    ranker, plain = shop.ranker(**PLAIN_PAGE), {hit["_id"]: hit for hit in shop.search(body)["hits"]["hits"]}
    page = ranker.search(body)
    assert learned(page) == CHOSEN - plain.keys() != set()
    assert [hit["_score"] for hit in page.hits] == pytest.approx(list(shop.scores(ranker.rewrite(body)).values()))
    for hit in page.hits:
        if own := plain.get(hit["_id"]):
            assert hit["_es_rank"]["relevance"] == pytest.approx(own["_score"], rel=1e-5)
            assert hit.get("highlight") == own.get("highlight")
            assert set(hit.get("matched_queries", ())) == set(own.get("matched_queries", ()))


def test_collapse_and_a_rescorer_keep_the_learned_matches(shop):
    body = {"query": marked("batlefeild")}
    groups = shop.ranker().search(body | {"collapse": {"field": "family", "inner_hits": {"name": "all"}}}).hits
    assert {each["_id"] for hit in groups for each in hit["inner_hits"]["all"]["hits"]["hits"]} == CHOSEN
    assert "es_rank.learned" not in str(groups)
    rescored = body | {"rescore": {"query": {"rescore_query": {"term": {"category": "c0"}}}}}
    assert learned(shop.ranker().search(rescored)) == CHOSEN


def test_a_few_ids_put_no_stranger_on_a_busy_querys_page(new_shop, client):
    shop, busy = new_shop(DOCUMENTS), visits({"d0": 0.5, "d1": 0.4}, range(1, 11), 1000, query="battlefield")
    hostile = visits({"d30": 1}, range(1, 11), 10, users="attacker", query="battlefield")
    es_rank.update(client, shop.name, written(shop.folder, busy, hostile), config=Config())
    for text in ("battlefield", "batlefeild"):
        assert "d30" not in ids(shop.ranker().search({"query": marked(text)}).hits)


def test_a_first_seen_query_takes_one_read_beside_its_search(shop, proxy):
    ranker = shop.ranker(proxy.client())
    ranker.refresh()
    proxy.requests.clear()
    assert learned(ranker.search({"query": marked("battlefeeld")})) == CHOSEN
    assert len(proxy.requests) == 2
