"""Promise 4: the user's query answers whatever happens to the kit."""

import time

import pytest
from opensearchpy import NotFoundError, RequestError

from es_rank import Ranker
from tests.support.proxy import DROP, error
from tests.support.shop import SHOES, graded, ids, shoes

FAULTS = {
    "forbidden": lambda: error(403, "security_exception"),
    "broken": lambda: error(500, "exception"),
    "garbled": lambda: (200, b'{"_source": {"current": 7}}'),
    "dropped": lambda: DROP,
    "slow": lambda: time.sleep(3) or DROP,
}


@pytest.fixture(scope="module")
def shop(module_shop):
    shop = module_shop(shoes(30))
    shop.update(graded(30))
    return shop


def test_with_no_model_the_query_is_sent_as_it_came(new_shop, caplog):
    shop = new_shop({key: source | {"family": f"sku-{key}"} for key, source in shoes(12).items()})
    ranker = shop.ranker(id_field="family")
    page = ranker.search(SHOES, query="shoes")
    assert (page.reason, ids(page.hits)) == ("no_model", ids(shop.search(SHOES)["hits"]["hits"]))
    assert page.impressions[0]["doc_id"] == "sku-d0"
    assert ranker.rewrite(SHOES) == SHOES
    assert "No model is published" in caplog.text


@pytest.mark.parametrize("fault", FAULTS)
def test_an_unreadable_side_index_is_logged_and_then_left_alone(shop, proxy, caplog, fault):
    proxy.fault = lambda request: FAULTS[fault]() if shop.side in request.path else None
    ranker = shop.ranker(proxy.client())
    page = ranker.search(SHOES, query="shoes")
    assert (page.reason, ids(page.hits)) == ("model_unreadable", ids(shop.search(SHOES)["hits"]["hits"]))
    assert f"Cannot read '{shop.side}'" in caplog.text
    proxy.requests.clear()
    ranker.search(SHOES, query="shoes")
    assert [request.path for request in proxy.requests] == [f"/{shop.name}/_search"]


@pytest.mark.needs("painless")
def test_the_last_good_model_outlasts_a_fault(shop, proxy):
    ranker = shop.ranker(proxy.client(), swap=0)
    ranker.search(SHOES, query="shoes")
    proxy.fault = lambda request: error(500, "exception") if shop.side in request.path else None
    ranker.refresh()
    assert [ranker.search(SHOES, query=query).hits[0]["_id"] for query in ("shoes", None)] == ["d29", "d29"]


def test_a_page_without_its_querys_evidence_says_that_it_is_not_ranked(shop, proxy):
    ranker = shop.ranker(proxy.client())
    ranker.refresh()
    proxy.fault = lambda request: FAULTS["slow"]() if shop.side in request.path else None
    page = ranker.search(SHOES, query="shoes", session_id="s")
    assert (page.ranked, page.reason, page.impressions[0]["model_version"]) == (False, "model_unreadable", None)
    assert ids(page.hits) == ids(shop.search(SHOES)["hits"]["hits"])


def test_a_search_that_cannot_be_ranked_still_answers(shop):
    page = shop.ranker(shop.client).search({"sort": ["price", "_score"]}, q="price:3")
    assert (page.reason, ids(page.hits)) == ("unsupported_body", ["d3"])
    assert shop.ranker().search(SHOES | {"sort": ["price"]}).reason == "not_by_score"


def test_an_index_without_source_logs_its_ids_ranked_or_not(new_shop):
    documents = {key: source | {"family": f"sku-{key}"} for key, source in shoes(12).items()}
    shop = new_shop(documents, mappings={"_source": {"enabled": False}})
    settings = {"id_field": "family", "write_documents": False}
    shop.update([row | {"doc_id": f"sku-{row['doc_id']}"} for row in graded(12)], settings=settings)
    for enabled in (True, False):
        page = Ranker(shop.client, shop.name).search(SHOES, query="shoes", enabled=enabled)
        assert page.ranked == enabled
        assert [each["doc_id"] for each in page.impressions] == [f"sku-{key}" for key in ids(page.hits)] != []
        assert not any("fields" in hit for hit in page.hits)


def test_a_failing_kit_request_falls_back_to_the_users(shop, caplog):
    page = shop.ranker(promote_filter={"no_such_query": {}}).search(SHOES)
    assert (page.reason, ids(page.hits)) == ("failed", ids(shop.search(SHOES)["hits"]["hits"]))
    assert "sent as it came" in caplog.text


@pytest.mark.parametrize(
    "body",
    [
        {"query": {"no_such_query": {}}},
        SHOES | {"from": 20_000},
        SHOES | {"size": "many"},
        {"query": 7},
        {"sort": 7},
    ],
    ids=str,
)
def test_the_users_own_errors_reach_them_unchanged(shop, body):
    with pytest.raises(RequestError) as direct:
        shop.search(body)
    with pytest.raises(RequestError) as through:
        shop.ranker(shop.client).search(body)
    assert through.value.info == direct.value.info


def test_a_missing_index_is_the_clients_error(client):
    with pytest.raises(NotFoundError):
        Ranker(client, "no-such-index").search(SHOES)
