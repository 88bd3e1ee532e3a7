"""Under load the kit sheds its own work first."""

import asyncio
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from opensearchpy import AsyncOpenSearch, OpenSearch, TransportError

from es_rank import AsyncRanker, Config
from es_rank.serving import load
from tests.serving.test_personal import SETTINGS, history
from tests.support.nodes import quick_node
from tests.support.proxy import error
from tests.support.shop import SHOES, Shop, graded, ids, shoes, varied

FACETED = SHOES | {"aggs": {"c": {"terms": {"field": "category"}}}}


@pytest.fixture(scope="module")
def shop(module_shop):
    shop = module_shop(shoes(200))
    shop.update(graded(200))
    return shop


@pytest.fixture(scope="module")
def strict_shop(pytestconfig, tmp_path_factory):
    """On a node with a small search queue, which takes index names in URLs only."""
    settings = {
        "thread_pool.search.size": 2,
        "thread_pool.search.queue_size": 8,
        "rest.action.multi.allow_explicit_index": False,
    }
    with quick_node(pytestconfig.getoption("opensearch"), heap_mb=512, settings=settings) as node:
        node.wait()
        client = OpenSearch(node.url, timeout=60, pool_maxsize=32)
        yield lambda name, documents: filled(Shop(client, name, tmp_path_factory.mktemp(name), {}), documents)


def filled(shop, documents):
    lines = [line for key, source in documents.items() for line in ({"index": {"_id": key}}, source)]
    shop.client.bulk(index=shop.name, body=lines, refresh=True)
    return shop


@pytest.mark.sampled(0)
def test_ranked_traffic_sees_hardly_more_errors_than_plain(strict_shop):
    documents, rows = varied(10_000)
    shop = strict_shop("busy", documents)
    shop.update(rows)

    def outcomes(search, threads):
        def one(number):
            try:
                return search(number)
            except TransportError:
                return "error"

        with ThreadPoolExecutor(threads) as pool:
            return Counter(pool.map(one, range(400)))

    def ranked(threads):
        ranker = shop.ranker()
        return outcomes(lambda n: ranker.search(FACETED, query="shoes", session_id=str(n)).reason, threads)

    assert ranked(1) == {None: 400}
    plain, loaded = outcomes(lambda n: shop.search(FACETED) and None, 8), ranked(8)
    assert loaded["error"] <= plain["error"] + 4
    assert loaded.keys() <= {None, "overloaded", "error"}


def test_no_request_names_an_index_in_its_body(strict_shop):
    shop = strict_shop("strict", shoes(12))
    assert shop.update(history(), settings=SETTINGS).written
    page = shop.ranker(**SETTINGS).search(SHOES, query="shoes", user_id="fan@example.com", recent=["d1"])
    assert page.ranked
    assert any("interest" in hit["_es_rank"] for hit in page.hits)


def test_after_a_rejection_searches_go_plain_and_then_return_one_at_a_time(shop, proxy, monkeypatch):
    ranker = shop.ranker(proxy.client())
    ranked = ranker.search(FACETED, query="shoes", session_id="s")
    # The plain search is turned away once too, as it would be by a queue that our own searches filled.
    rejections = iter([error(429, "rejected_execution_exception")] * 2)
    proxy.fault = lambda request: next(rejections, None)
    assert ranker.search(FACETED, query="shoes", session_id="s").reason == "overloaded"
    proxy.requests.clear()
    page = ranker.search(FACETED, query="shoes", session_id="s")
    assert (page.ranked, page.reason, ids(page.hits)) == (
        False,
        "overloaded",
        ids(shop.search(FACETED)["hits"]["hits"]),
    )
    assert [request.lines for request in proxy.requests] == [[FACETED]]

    monkeypatch.setattr(load, "SHED_SECONDS", 0)
    assert ids(ranker.search(FACETED, query="shoes", session_id="s").hits) == ids(ranked.hits)
    assert "max_concurrent_searches=1" in proxy.requests[-1].target


def test_a_rejection_that_is_not_our_doing_reaches_the_caller_at_once(shop, proxy):
    proxy.fault = lambda request: error(429, "rejected_execution_exception") if "_search" in request.path else None
    with pytest.raises(TransportError):
        shop.ranker(proxy.client()).search(SHOES, enabled=False)
    assert sum("_search" in request.path for request in proxy.requests) == 1


def test_a_typed_word_is_no_sign_of_load(shop):
    ranker = shop.ranker(shop.client)
    with pytest.raises(TransportError):
        ranker.search({"query": {"query_string": {"query": "es_rejected_execution_exception: ["}}})
    assert ranker.search(SHOES).ranked


def test_a_cancelled_task_does_not_take_those_that_waited_with_it(shop, proxy):
    async def start():
        async with AsyncOpenSearch(proxy.url) as client:
            ranker = AsyncRanker(client, shop.name)
            first, *others = (asyncio.create_task(ranker.search(SHOES)) for _ in range(4))
            await asyncio.sleep(0.05)
            first.cancel()
            return [page.ranked for page in await asyncio.gather(*others)]

    proxy.fault = lambda request: time.sleep(0.2) if shop.side in request.path else None
    assert asyncio.run(start()) == [True] * 3


def test_our_slow_searches_give_way_to_the_users_and_then_stop(shop, proxy):
    ranker = shop.ranker(proxy.client(timeout=1))
    proxy.fault = lambda request: time.sleep(2) if "_msearch" in request.path else None
    reasons = [ranker.search(SHOES, query="shoes").reason for _ in range(5)]
    assert reasons == ["timed_out"] * 3 + ["overloaded"] * 2


def test_a_reply_that_timed_out_proves_nothing(shop, proxy):
    def cut_short(request):
        status, body = proxy.forward(request)
        return status, body.replace(b'"timed_out":false', b'"timed_out":true', "_msearch" in request.path)

    ranker, proxy.fault = shop.ranker(proxy.client()), cut_short
    for _ in range(5):
        page = ranker.search(SHOES | {"timeout": "1s"}, query="shoes")
        assert (page.reason, page.response["timed_out"]) == ("timed_out", False)


def test_a_cold_start_reads_the_model_its_lenders_and_each_query_once(shop, proxy):
    def reads():
        return sum(shop.side in request.path for request in proxy.requests)

    proxy.fault = lambda request: time.sleep(0.1) if shop.side in request.path else None
    ranker = shop.ranker(proxy.client(pool_maxsize=16))
    with ThreadPoolExecutor(16) as pool:
        bodies = list(pool.map(lambda _: ranker.rewrite(SHOES, query="shoes"), range(16)))
    assert (reads(), bodies) == (3, [shop.ranker().rewrite(SHOES, query="shoes")] * 16)

    async def start():
        async with AsyncOpenSearch(proxy.url) as client:
            cold = AsyncRanker(client, shop.name)
            return await asyncio.gather(*(cold.rewrite(SHOES, query="shoes") for _ in range(16)))

    assert (asyncio.run(start()), reads()) == (bodies, 6)


@pytest.mark.parametrize("kind", ["long queries", "much evidence"])
def test_the_cache_is_bounded_in_bytes(shop, client, monkeypatch, kind):
    limit = 1_500_000
    monkeypatch.setattr("es_rank.serving.published.CACHE_BYTES", limit)
    stored = {hit["_id"]: hit["_source"] for hit in client.search(index=shop.side)["hits"]["hits"]}
    (evidence,) = (
        text for key in stored if "queries" in key for name, text in stored[key].items() if name != "version"
    )

    class Replaying:
        """Every query has the same evidence, or none."""

        transport = client.transport

        def get(self, id, _source_includes=None, **_):
            if _source_includes is None:
                return {"_source": stored[id]}
            return {"_source": {_source_includes: evidence} if kind == "much evidence" else {}}

    ranker = type(shop.ranker())(Replaying(), shop.name, Config())
    ranker.rewrite(SHOES, query="first")
    tracemalloc.start()
    for n in range(100 if kind == "much evidence" else 1000):
        ranker.rewrite(SHOES, query=f"{n}" + "\ufdfa" * 300)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert limit / 4 < held < limit * 1.2
