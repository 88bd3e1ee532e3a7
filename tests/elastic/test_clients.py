"""Elasticsearch's own clients and API model. The server behind the proxy is whichever engine is under test."""

import asyncio
import json
import sys
from pathlib import Path

import elasticsearch
import elasticsearch.dsl
import pytest
from opensearchpy import AsyncOpenSearch

import es_rank
from es_rank import AsyncRanker, Config, Ranker
from tests.serving.test_personal import SETTINGS, history
from tests.support.api_model import ApiModel
from tests.support.logs import count
from tests.support.proxy import Request
from tests.support.shop import SHOES, ids, shoes

BUSINESS = {"margin": {"w": 0.1, "field": "price"}, "sale": {"w": 0.1, "filter": {"term": {"price": 3}}}}
CONFIG = Config(**SETTINGS, business=BUSINESS, promote_filter={"match_all": {}})
VISIT = {"query": "shoes", "session_id": "s", "user_id": "fan@example.com"}


@pytest.fixture
def shop(new_shop):
    shop = new_shop(shoes(700), shards=2)
    shop.update(history(), settings=SETTINGS)
    return shop


@pytest.mark.parametrize("make", [elasticsearch.AsyncElasticsearch, AsyncOpenSearch])
def test_async_rankers_agree_with_sync_ones(shop, proxy, make):
    sync = Ranker(shop.client, shop.name, config=CONFIG)
    expected = ids(sync.search(SHOES, **VISIT).hits)

    async def use():
        async with make(proxy.url) as client:
            ranker = AsyncRanker(client, shop.name, config=CONFIG)
            await ranker.refresh()
            pages = await asyncio.gather(*(ranker.search(SHOES, **VISIT) for _ in range(5)))
            assert [ids(page.hits) for page in pages] == [expected] * 5
            assert type(pages[0].response) is dict
            assert await ranker.rewrite(SHOES, query="shoes") == sync.rewrite(SHOES, query="shoes")
            assert await ranker.interests("fan@example.com")
            await ranker.dismiss("user-s0", "category=c0")
            await ranker.forget("fan@example.com")

    asyncio.run(use())
    assert sync.interests("fan@example.com") == sync.interests("user-s0") == {}


def test_search_objects_keep_their_parameters_and_errors_stay_the_clients(shop, proxy):
    ranker = Ranker(elasticsearch.Elasticsearch(proxy.url), shop.name)
    page = ranker.search(elasticsearch.dsl.Search().query("match", title="shoes").params(routing="a")[:5])
    assert len(page.hits) == 5
    assert page.response["hits"]["total"] == shop.search(SHOES, routing="a")["hits"]["total"]
    with pytest.raises(elasticsearch.BadRequestError):
        ranker.search({"query": {"no_such_query": {}}})


@pytest.fixture(scope="module")
def models():
    paths = sorted(Path(sys.prefix).glob("elastic-api-*.json"))
    if not paths:
        pytest.skip("Elastic's API model is absent; scripts/test fetches it where npm is installed")
    return list(map(ApiModel, paths))


@pytest.mark.needs("painless", "mustache")
@pytest.mark.slow
def test_every_kind_of_request_fits_elastics_api_model(shop, proxy, models, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("es_rank.page.exact.FEW_MATCHES", 0)
    client, name = elasticsearch.Elasticsearch(proxy.url), shop.name
    log = shop.log([count(f"d{n}", 100, n % 50, age=n % 4) for n in range(700)])
    es_rank.init(client, name, tmp_path / "es-rank.toml")
    ranker = Ranker(client, name, config=CONFIG)
    for extra in (
        {},
        {"from": 110},
        {"collapse": {"field": "category"}},
        {"sort": ["_score", "price"]},
        {"min_score": 0},
    ):
        ranker.search(SHOES | extra, recent=["d1"], **VISIT)
    rescore = {"window_size": 5, "query": {"rescore_query": {"match_all": {}}}}
    ranker.search(SHOES | {"rescore": rescore, "aggs": {"n": {"max": {"field": "price"}}}}, **VISIT)
    ranker.dismiss("someone", "category=c1")
    ranker.forget("fan@example.com")
    for _ in range(2):  # the second reads only what the first wrote
        es_rank.update(client, name, log, config=CONFIG.replace(category_field=None, lambda_max=0))
    Ranker(client, name, config=Config(explore=0)).search(SHOES)
    bundle = es_rank.export(client, name, install=True)
    es_rank.tune(client, name, log)
    es_rank.judgments(log, tmp_path / "rated.json", form="rank-eval", estimator="mips", client=client, index=name)
    es_rank.rollback(client, name)
    es_rank.uninstall(client, name)
    es_rank.update(client, name, log, config=Config(id_field="category"), force=True)
    assert not [each.message for each in caplog.records if each.name == "es_rank" and each.levelname == "WARNING"]

    def request(target, body):
        return Request("POST", f"/{name}/{target}", {}, json.dumps(body).encode())

    pinned = {"query": {"pinned": {"ids": ["d1"], "organic": SHOES["query"]}}}
    never_sent = [
        *(
            request("_search", ranker.rewrite(body))
            for body in (pinned, {"knn": {"field": "v", "query_vector": [1.0]}})
        ),
        request("_search", {"query": {"function_score": {"functions": bundle["functions"]}}}),
        request("_rank_eval", json.loads((tmp_path / "rated.json").read_text())),
    ]
    assert len(models) == 2
    for model in models:
        assert {problem for each in proxy.requests + never_sent for problem in model.problems(each)} == set()
        assert len({model.endpoint(each)["name"] for each in proxy.requests}) >= 16
        assert model.problems(request("_search", {"query": {"function_score": {"boost_mode": "times"}}}))
        assert model.problems(request("_search", {"rescore": {"window": 3}}))
