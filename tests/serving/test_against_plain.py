"""Promise 3, on random bodies: only the order differs from the plain search, before and after an update."""

import copy
import random

import pytest

from es_rank.dsl import without
from tests.support.logs import count

WORDS = ["red", "blue", "trail", "leather", "true", "false", "1", "1.5"]
BODIES = 60
FIELDS = {
    "sku": {"type": "keyword", "store": True},
    "completion": {"type": "completion"},
    "code": {"type": "keyword"},
    "stock": {"type": "integer"},
    "sizes": {"type": "nested", "properties": {"eu": {"type": "integer"}}},
}
SETTINGS = {
    "id_field": "sku",
    "category_field": "category",
    "explore": 0.2,
    "tail_floor": 0.3,
    "promote_filter": {"terms": {"category": ["c0", "c1", "c2"], "_name": "ours"}},
    "business": {"sale": {"w": 0.3, "filter": {"match": {"title": "leather"}}}},
}


def catalogue(rng):
    return {
        f"d{n}": {
            "title": " ".join(["shoes", *rng.choices(WORDS, k=rng.randint(0, 4))]),
            "sku": f"sku-{n}",
            "code": rng.choice(["1.10", "x"]),
            "category": f"c{n % 4}",
            "family": f"f{n % 170}",
            "price": rng.randint(1, 100),
            "stock": n,
            "completion": {"input": f"item {n}", "weight": n},
            "sizes": [{"eu": size} for size in rng.sample(range(38, 44), 2)],
        }
        for n in range(500)
    }


def random_query(rng, depth=0):
    text = " ".join(rng.sample(WORDS, rng.randint(1, 2)))
    leaves = [
        {"match": {"title": {"query": text, "_name": "typed"}}},
        {"match": {"title": {"query": f"shoes {text}", "boost": rng.choice([1e-18, 1, 1e13])}}},
        {"simple_query_string": {"query": text}},
        {"query_string": {"query": f"shoes -{rng.choice(WORDS)}"}},
        {"multi_match": {"query": text}},
        {"term": {"code": "1.10"}},
        {"range": {"price": {"lt": rng.randint(20, 100)}}},
        {"nested": {"path": "sizes", "query": {"term": {"sizes.eu": 40}}} | ({} if depth else {"inner_hits": {}})},
    ]
    if depth > 1 or rng.random() < 0.5:
        return rng.choice(leaves)
    parts = rng.sample(["must", "should", "filter", "must_not"], rng.randint(1, 2))
    return {"bool": {part: random_query(rng, depth + 1) for part in parts}}


def random_body(rng):
    facets = {"terms": {"field": "category"}, "aggs": {"first": {"top_hits": {"size": 1, "sort": ["stock"]}}}}
    options = [
        {"aggs": {"c": facets, "p": {"stats": {"field": "price"}}}},
        {"post_filter": rng.choice([{"range": {"price": {"gt": 30}}}, {"term": {"category": "c1"}}])},
        {"highlight": {"fields": {"*": {}}, "require_field_match": rng.random() < 0.5}},
        {"_source": rng.choice([False, ["price", "title"], {"excludes": ["title"]}, "*"])},
        {"fields": rng.choice([["*"], ["sku", "price"], ["s*"]])},
        {"docvalue_fields": rng.choice([["price"], ["sk*"]]), "version": True},
        {"suggest": {"items": {"prefix": "item 4", "completion": {"field": "completion"}}}},
        {"track_total_hits": rng.choice([True, 50])},
    ]
    rarer = [
        {"stored_fields": rng.choice([["sku"], ["*"]])},
        {"sort": rng.choice([["_score"], ["_score", "stock"], [{"price": "desc"}, "stock"]])},
        {"collapse": {"field": "family", "inner_hits": {"name": "all", "size": 5, "sort": ["stock"]}}},
        {"rescore": {"window_size": 500, "query": {"rescore_query": {"match": {"title": "red"}}}}},
    ]
    chosen = [each for each in options if rng.random() < 0.35] + rng.sample(rarer, rng.random() < 0.3)
    body = {"query": random_query(rng)} | {key: value for each in chosen for key, value in each.items()}
    return without(body, "suggest") if "collapse" in body else body  # the engine fails on the two together


def unscored(part):
    """Scores change with the boost, and with the statistics of any write."""
    if isinstance(part, dict):
        kept = without(part, "_score", "max_score", "_es_rank", "sort").items()
        return {key: sorted(value) if key == "matched_queries" else unscored(value) for key, value in kept}
    return list(map(unscored, part)) if isinstance(part, list) else part


def summary(responses, body):
    hits = [hit for response in responses for hit in response["hits"]["hits"]]
    if "collapse" in body:  # which of a family leads it depends on the order
        shown = sorted((hit["fields"]["family"], unscored(hit["inner_hits"]["all"])) for hit in hits)
    else:
        shown = sorted(map(unscored, hits), key=lambda hit: hit["_id"])
    total = responses[0]["hits"]["total"]
    # Past its limit, the engine may stop counting anywhere.
    return (
        shown,
        min(total["value"], 50) if body.get("track_total_hits") == 50 else total,
        unscored([responses[0].get("aggregations"), responses[-1].get("suggest")]),
    )


def every_page(ranker, body, rng, **visit):
    responses, start = [], 0
    while not responses or responses[-1]["hits"]["hits"]:
        size = rng.choice([7, 24, 60, 150, 150])
        paged = body | {"from": start, "size": size}
        given, page = copy.deepcopy(paged), ranker.search(paged, **visit)
        assert paged == given
        assert page.reason in (None, "no_model", "not_by_score"), body
        assert [each["doc_id"] for each in page.impressions] == [f"sku-{hit['_id'][1:]}" for hit in page.hits], body
        responses.append(page.response)
        start += size
    return responses


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.sampled(1)
@pytest.mark.slow
def test_ranked_searches_differ_from_plain_ones_only_in_order(new_shop, shards, monkeypatch):
    monkeypatch.setattr("es_rank.page.exact.FEW_MATCHES", 0)
    rng = random.Random(shards)
    shop = new_shop(catalogue(rng), shards=shards, fields=FIELDS)
    bodies = [random_body(rng) for _ in range(BODIES)]
    expected = [summary([shop.search(body | {"size": 500})], body) for body in bodies]
    assert sum(bool(shown) for shown, _, _ in expected) > BODIES * 0.8

    ranker = shop.ranker(**SETTINGS)
    for body, plain in list(zip(bodies, expected, strict=True))[:10]:
        assert summary(every_page(ranker, body, rng), body) == plain, body

    rows = [count(f"sku-{n}", 300, rng.randint(0, 150), query=rng.choice("ab")) for n in rng.sample(range(500), 250)]
    assert shop.update(rows, settings=SETTINGS).written > 200
    ranker.refresh()
    for body, plain in zip(bodies, expected, strict=True):
        visit = {"query": rng.choice(["a", "unseen", None]), "session_id": rng.choice(["s", None])}
        responses = every_page(ranker, body, rng, **visit)
        assert summary(responses, body) == plain, body
        assert "_es_rank" not in str([without(hit, "_es_rank") for each in responses for hit in each["hits"]["hits"]])
        assert "_es_rank" not in str(responses[0].get("aggregations"))
        # A plain client gets our object with the source, and is otherwise unaffected.
        if body.get("fields") != ["*"]:
            assert summary([shop.search(body | {"size": 500})], body) == plain, body
