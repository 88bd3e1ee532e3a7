import json

import pytest
from opensearchpy import OpenSearch

from es_rank import Config, LogError
from es_rank.catalogue.target import Target
from es_rank.tuning.querying import matches_for
from tests.support.shop import shoes

BODY = {"query": {"match": {"title": "{{query}}"}}}
LOWERING = {"query": {"rescore_query": {"match_all": {"boost": 0.1}}, "score_mode": "multiply"}}
LEARNED = {"learning_to_rank": {"model_id": "mine"}}


@pytest.fixture(scope="module")
def shop(module_shop):
    return module_shop(shoes(250))


@pytest.mark.parametrize(
    ("rescore", "seen"),
    [
        (LOWERING, 10),
        ([LOWERING | {"window_size": 30}, LOWERING | {"window_size": 5}], 30),
        (LOWERING | {"window_size": 500}, 200),
    ],
)
def test_only_hits_that_a_rescorer_saw_are_replayed(shop, rescore, seen):
    target = Target.of(shop.client, shop.name, Config())
    matches = matches_for(target, BODY | {"rescore": rescore}, ["shoes"])["shoes"]
    unrescored = shop.search({"query": {"match": {"title": "shoes"}}})["hits"]["max_score"]
    assert len(matches) == seen
    assert max(each.relevance for each in matches) == pytest.approx(unrescored / 10)


def test_no_more_hits_are_asked_for_than_learning_to_rank_covers(shop, proxy):
    target = Target.of(OpenSearch(proxy.url), shop.name, Config())
    proxy.fault = lambda request: (200, b'{"hits": {"hits": []}}')  # the rescorer needs a paid licence
    rescore = [LOWERING | {"window_size": 100}, LEARNED | {"window_size": 50}, LEARNED | {"window_size": 20}]
    with pytest.raises(LogError, match="No logged query matches"):
        matches_for(target, BODY | {"rescore": rescore}, ["shoes"])
    assert json.loads(proxy.requests[-1].body)["size"] == 20
