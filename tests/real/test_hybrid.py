"""Hybrid search on the real plugins: the engine's fused scores, multiplied. Clicks are simulated."""

import random

import pytest

from tests.real.test_vectors import KNN_VECTOR, knn, vector
from tests.support.logs import count
from tests.support.paging import by_offset, slots
from tests.support.proxy import search_bodies
from tests.support.semantic import FUSIONS
from tests.support.shop import PLAIN_PAGE, ids

pytestmark = pytest.mark.needs("neural")
VISIT = {"query": "shoes", "session_id": "s"}


@pytest.fixture(scope="module", params=[1, 3], ids="{}-shards".format)
def shop(module_shop, request):
    rng = random.Random(0)
    documents = {
        f"d{n}": {"title": "shoes " * rng.randint(1, 4) + "x " * n, "vector": vector(n), "category": f"c{n % 3}"}
        for n in range(400)
    }
    shop = module_shop(documents, shards=request.param, fields={"vector": KNN_VECTOR}, settings={"index.knn": True})
    shop.update([count(f"d{n}", 1000, rng.randint(5, 400)) for n in range(0, 400, 3)])
    return shop


@pytest.fixture(params=FUSIONS)
def pipeline(shop, client, request):
    client.search_pipeline.put(id=shop.name, body={"phase_results_processors": [FUSIONS[request.param]]})
    yield {"search_pipeline": shop.name}
    client.search_pipeline.delete(id=shop.name)


def hybrid(**options):
    return {"query": {"hybrid": {"queries": [{"match": {"title": "shoes"}}, knn(k=60)], **options}}}


def test_final_scores_are_multiplied_after_one_fusion_and_all_else_is_the_engines(shop, pipeline, proxy):
    body = hybrid() | {
        "size": 20,
        "aggs": {"categories": {"terms": {"field": "category"}}},
        "post_filter": {"terms": {"category": ["c0", "c1"]}},
        "highlight": {"fields": {"title": {}}},
        "_source": ["category"],
    }
    plain, multipliers = shop.search(body | {"size": 100}, **pipeline), shop.multipliers(query="shoes")
    window = {hit["_id"]: hit for hit in plain["hits"]["hits"]}
    expected = {key: hit["_score"] * multipliers[key] for key, hit in window.items()}
    ranker = shop.ranker(proxy.client(), **PLAIN_PAGE)
    ranker.search(body, **VISIT, **pipeline)
    proxy.requests.clear()
    page = ranker.search(body, **VISIT, **pipeline)

    fused, sources = (each for request in proxy.requests for each in search_bodies(request))
    assert (fused["query"], fused["_source"], sources["size"]) == (body["query"], False, 20)
    assert [hit["_score"] for hit in page.hits] == pytest.approx(sorted(expected.values())[:-21:-1], rel=1e-5)
    assert ids(page.hits) != list(window)[:20]
    for hit in page.hits:
        assert hit["_score"] == pytest.approx(expected[hit["_id"]], rel=1e-5)
        assert hit | {"_score": 0, "_es_rank": 0} == window[hit["_id"]] | {"_score": 0, "_es_rank": 0}
    assert page.response["aggregations"] == plain["aggregations"]
    assert page.response["hits"]["total"] == plain["hits"]["total"]
    assert [each["position"] for each in page.impressions] == list(range(1, 21))


@pytest.mark.parametrize("depth", [{}, {"pagination_depth": 150}], ids=["no-depth", "depth"])
def test_pages_get_the_floor_and_exploration_and_neither_repeat_nor_skip(shop, pipeline, depth):
    ranker = shop.ranker(shop.client, tail_floor=0.6, promote_filter={"terms": {"category": ["c1"]}})
    hits = by_offset(ranker, hybrid(**depth), (24, 12), limit=120, **VISIT, **pipeline)
    engines = shop.search(hybrid(**{"pagination_depth": 100} | depth) | {"size": len(hits)}, **pipeline)
    assert len(hits) > 100
    assert sorted(ids(hits)) == sorted(ids(engines["hits"]["hits"]))
    head = {key for key, values in shop.values().items() if values["head"]}
    assert all(len(set(ids(hits[:end])) - head) > 0.6 * end - 1 for end in (24, 36))
    assert "explore" in slots(hits[:36])
    assert {hit["_source"]["category"] for hit in hits if hit["_es_rank"]["slot"] == "explore"} == {"c1"}
