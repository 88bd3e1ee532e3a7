"""What only an engine or plugin that cannot be run here would show. A proxy plays its part, from its source."""

import json
import random

import pytest

import es_rank
from tests.support.logs import write_jsonl
from tests.support.proxy import Request, search_bodies
from tests.support.shop import SHOES, graded, ids, shoes


def play_ubi_plugin(proxy):
    """Each search with `ext.ubi` is recorded with its hits' ids, and its reply names the record."""
    records = []

    def record(request):
        if not any("ubi" in body.get("ext", {}) for body in search_bodies(request)):
            return None
        (body,) = search_bodies(request)
        ubi = {"query_id": f"generated-{len(records)}"} | body.pop("ext")["ubi"]
        reply = json.loads(
            proxy.forward(Request("POST", request.target, request.headers, json.dumps(body).encode()))[1]
        )
        hits = [hit["_source"][ubi["object_id_field"]] for hit in reply["hits"]["hits"]]
        records.append(ubi | {"timestamp": "2026-03-20T10:00:00Z", "query_response_hit_ids": hits})
        return 200, json.dumps(reply | {"ext": {"ubi": {"query_id": ubi["query_id"]}}}).encode()

    proxy.fault = record
    return records


def test_the_ubi_plugin_records_each_final_page_once(new_shop, proxy, tmp_path):
    shop = new_shop({key: source | {"family": key} for key, source in shoes(150).items()})
    shop.update(graded(30), settings={"id_field": "family"})
    records, ranker, rng = play_ubi_plugin(proxy), shop.ranker(proxy.client()), random.Random(0)
    shown, clicks = [], []
    for n in range(20):
        ubi = {"object_id_field": "family", "user_query": "shoes", "client_id": f"c{n}"} | (
            {"query_id": f"q{n}"} if n % 2 else {}
        )
        page = ranker.search(SHOES | {"ext": {"ubi": ubi}}, query="shoes", session_id=f"c{n}", enabled=n > 1)
        assert (len(records), page.ranked) == (n + 1, n > 1)
        assert records[-1]["query_response_hit_ids"] == ids(page.hits)
        assert page.response["ext"]["ubi"]["query_id"] == records[-1]["query_id"]
        shown += page.ubi_events()
        clicks.append(rng.choice(page.ubi_events()) | {"action_name": "click"})
    assert "null" not in json.dumps(shown)
    for name, events in {"with impressions": shown + clicks, "clicks alone": clicks}.items():
        found = es_rank.check(write_jsonl(tmp_path / f"{name}.jsonl", records + events))
        assert (found.impressions, found.clicks, found.clicks_without_impression) == (200, 20, 0)


@pytest.mark.parametrize("kind", ["semantic_text", "semantic"])
def test_a_query_on_an_inference_field_is_sent_once_and_the_documents_are_left_alone(new_shop, proxy, kind):
    shop = new_shop(shoes(150), fields={"about": {"type": "text"}})

    def claim_inference(request):
        if request.path != f"/{shop.name}":
            return None
        about = json.loads(proxy.forward(request)[1])
        about[shop.name]["mappings"]["properties"]["title"]["type"] = kind
        return 200, json.dumps(about).encode()

    proxy.fault = claim_inference
    result = shop.update(graded(30), client=proxy.client())
    assert (result.written, "inference for `title`" in result.notes[0]) == (0, True)
    ranker = shop.ranker(proxy.client())
    for query, is_inferred in (
        ({"bool": {"filter": SHOES["query"]}}, True),
        ({"multi_match": {"query": "shoes", "fields": ["ti*^2"]}}, True),
        ({"multi_match": {"query": "shoes", "fields": ["about"]}}, False),
    ):
        proxy.requests.clear()
        assert ranker.search({"query": query, "size": 7}, query="shoes").ranked
        sizes = [body["size"] for request in proxy.requests for body in search_bodies(request)]
        assert (sizes[0] == 100) == is_inferred


def test_a_learning_to_rank_window_covers_all_that_we_ask_for(new_shop, proxy):
    shop = new_shop(shoes(150))
    shop.update(graded(30))

    def learn_to_rank(request):
        for body in search_bodies(request):
            learned, *later = body["rescore"]
            assert max(body["size"], *(each["window_size"] for each in later)) <= learned["window_size"]
            body["rescore"] = later
            return proxy.forward(Request("POST", request.target, request.headers, json.dumps(body).encode()))
        return None

    proxy.fault = learn_to_rank
    body = SHOES | {"rescore": {"learning_to_rank": {"model_id": "m"}, "window_size": 15}}
    page = shop.ranker(proxy.client()).search(body, query="shoes")
    assert (page.ranked, len(page.hits)) == (True, 10)
