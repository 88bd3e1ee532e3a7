"""`neural` inside `hybrid`, with a real embedding model, on Amazon's ESCI products. Clicks are simulated."""

import json

import pytest

from tests.support import semantic
from tests.support.logs import count
from tests.support.paging import by_offset, slots
from tests.support.shop import ids

pytestmark = pytest.mark.needs("neural")


@pytest.fixture(scope="module")
def judged(shared_data):
    ratings = json.loads((shared_data / "esci/esci_us_judgments.json").read_text())["judgmentRatings"]
    return {each["query"]: [rating["docId"] for rating in each["ratings"]] for each in ratings[:12]}


@pytest.fixture(scope="module")
def shop(module_shop, shared_data, judged):
    documents = semantic.products(shared_data, {key for keys in judged.values() for key in keys})
    return module_shop(documents, fields=semantic.FIELDS, settings={"index.knn": True})


@pytest.fixture(scope="module")
def model(client):
    with semantic.connected_model(client) as connected:
        yield connected


@pytest.mark.parametrize("fusion", semantic.FUSIONS)
def test_a_page_runs_inference_once_and_clicks_lift_a_result_from_the_second_page(shop, judged, model, fusion):
    (model_id, inferred), text = model, next(iter(judged))
    body = semantic.hybrid(text, model_id) | {
        "search_pipeline": {"phase_results_processors": [semantic.FUSIONS[fusion]]}
    }
    window = ids(shop.search(body | {"size": 100})["hits"]["hits"])
    favourite = window[15]
    shop.update([count(key, 1000, 400 if key == favourite else 30, query=text) for key in window[:20]], force=True)
    ranker = shop.ranker(shop.client, swap=0)

    inferred.clear()
    page = ranker.search(body, query=text, session_id="s")
    assert inferred == [text]
    assert page.hits[0]["_id"] == favourite
    assert page.hits[0]["_es_rank"]["multiplier"] <= 1.3 * 8
    hits = by_offset(ranker, body, (25,), limit=100, query=text, session_id="s")
    assert sorted(ids(hits)) == sorted(window)
    assert "explore" in slots(hits)
