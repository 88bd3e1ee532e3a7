"""The exported search template, against plain searches."""

import pytest
from opensearchpy import TransportError

import es_rank
from tests.support.shop import SHOES, graded, ids, shoes

pytestmark = pytest.mark.needs("painless", "mustache")

TERMS = {"terms": {"field": "category"}}
BODIES = [
    {},
    {"from": 3, "size": 4},
    {"size": 0, "aggs": {"aggs": TERMS, "size": TERMS | {"aggs": {"inner": TERMS}}}},
    {"aggregations": {"kinds": TERMS}},
    {"sort": [{"category": "desc"}, "price"], "search_after": ["c1", 4], "track_scores": False},
    {"sort": [{"sort": "desc"}]},
    {"sort": {"price": "desc"}},
    {"sort": [], "fields": [], "_source": []},
    {"collapse": {"field": "category"}},
    {"_source": False},
    {"_source": True},
    {"_source": ["title", "a*/b"]},
    {"_source": {"excludes": ["price"]}},
    {"track_total_hits": False},
    {"track_total_hits": 5},
    {"fields": ["price", {"field": "category"}], "docvalue_fields": ["sort"]},
    {"stored_fields": "_none_"},
    {"stored_fields": ["title"]},
    {"script_fields": {"twice": {"script": "2 * doc['price'].value"}}},
    {"highlight": {"fields": {"title": {}}}},
    {"post_filter": {"range": {"price": {"gte": 20}}}},
    {"suggest": {"suggest": {"text": "shoos", "term": {"field": "title"}}}},
    {"version": True, "seq_no_primary_term": True, "timeout": "10s", "stats": ["a", "b"]},
    {"version": False, "explain": False, "terminate_after": 3},
]


@pytest.fixture(scope="module")
def shop(module_shop):
    documents = {
        key: source | {"title": "shoes" + " lace" * (n % 4), "sort": n}
        for n, (key, source) in enumerate(shoes(30).items())
    }
    shop = module_shop(documents)
    shop.update(graded(30))
    return shop


@pytest.fixture(scope="module")
def templated(shop, client):
    bundle = es_rank.export(client, shop.name, install=True)

    def search(params):
        return client.search_template(index=shop.name, body={"id": bundle["template"], "params": params})

    yield search
    for name in bundle["scripts"]:
        client.delete_script(id=name)


def by_hand(shop, client, body):
    """A plain search with the exported functions around its query."""
    query = {"function_score": {"query": body["query"], "functions": es_rank.export(client, shop.name)["functions"]}}
    reply = shop.search(body | {"query": query})
    for hit in reply["hits"]["hits"] if "_source" not in body else ():
        hit.get("_source", {}).pop("_es_rank", None)
    return reply


def content(reply):
    return {key: value for key, value in reply.items() if key not in ("took", "status")}


@pytest.mark.parametrize("body", BODIES, ids=str)
def test_a_key_does_what_it_does_in_a_plain_search(shop, client, templated, body):
    assert content(templated(SHOES | body)) == content(by_hand(shop, client, SHOES | body))


@pytest.mark.parametrize("body", [{"sort": "price"}, {"_source": "title"}], ids=str)
@pytest.mark.needs("opensearch3")
def test_a_bare_string_in_place_of_a_list(shop, client, templated, is_elasticsearch, body):
    if is_elasticsearch:
        pytest.skip("Elasticsearch's Mustache cannot tell a string from an object")
    assert content(templated(SHOES | body)) == content(by_hand(shop, client, SHOES | body))


def test_min_score_sees_the_users_own_scores(shop, templated):
    plain = shop.scores(SHOES)
    least = max(plain.values()) * 0.999
    found = templated(SHOES | {"min_score": least, "size": 30})["hits"]["hits"]
    assert set(ids(found)) == {key for key, score in plain.items() if score >= least}
    assert found[0]["_score"] > plain[found[0]["_id"]]


def test_indices_boost(shop, templated):
    boosted = templated(SHOES | {"indices_boost": [{shop.name: 2}]})
    assert boosted["hits"]["max_score"] == pytest.approx(2 * templated(SHOES)["hits"]["max_score"])


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ({"rescore": [{"window_size": 5}, {"window_size": 3}]}, "rescore.*after"),
        ({"knn": {"field": "vector"}}, "knn.*after"),
        ({"retriever": {"rrf": {}}}, "retriever.*after"),
        ({"rank": {"rrf": {}}}, "rank.*after"),
        ({"query": {"hybrid": {"queries": []}}}, "hybrid.*after"),
        ({"query": {"pinned": {"ids": []}}}, "pinned.*overflow"),
        ({"explain": True}, "explain.*beside"),
        ({"profile": True}, "profile.*beside"),
        ({"search_pipeline": "mine"}, "search_pipeline.*default_pipeline"),
    ],
)
def test_a_key_that_cannot_work_fails_and_says_why(templated, body, why):
    with pytest.raises(TransportError, match=f"es_rank cannot take (query.)?{why}"):
        templated(SHOES | body)
