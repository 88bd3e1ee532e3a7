"""Paging neither repeats nor skips, whatever happens between two pages."""

import itertools
import time

import pytest

import es_rank
from tests.support.logs import count
from tests.support.shop import SHOES, graded, ids, shoes


def test_across_the_hour_with_no_session_and_with_changing_sizes(new_shop, monkeypatch):
    shop = new_shop(shoes(200), shards=2)
    shop.update(graded(60))
    now, seen = time.time(), []
    for hour, size in enumerate(itertools.islice(itertools.cycle([24, 12, 5, 33]), 12)):
        monkeypatch.setattr("time.time", lambda hour=hour: now + 3600 * hour)
        seen += ids(shop.ranker().search(SHOES | {"from": len(seen), "size": size}, query="shoes").hits)
    assert sorted(seen) == sorted(shoes(200))


@pytest.mark.parametrize("server", ["the same", "another"])
def test_across_an_update_inside_a_point_in_time(new_shop, client, is_elasticsearch, server):
    def point():
        target = f"/{shop.name}/{'_pit' if is_elasticsearch else '_search/point_in_time'}"
        opened = client.transport.perform_request("POST", target, params={"keep_alive": "1m"})
        return {"pit": {"id": opened.get("id") or opened["pit_id"]}}

    shop = new_shop(shoes(60), shards=2)
    first = shop.update(graded(60)).version
    ranker, body = shop.ranker(), SHOES | point() | {"size": 20}
    pages = [ranker.search(body, query="shoes", session_id="s")]
    second = shop.update([count(f"d{n}", 1000, 410 - 6 * n) for n in range(60)]).version
    ranker = ranker if server == "the same" else shop.ranker()
    ranker.refresh()
    pages += [ranker.search(body | {"from": start}, query="shoes", session_id="s") for start in (20, 40)]
    assert sorted(key for page in pages for key in ids(page.hits)) == sorted(shoes(60))
    assert {page.impressions[0]["model_version"] for page in pages} == {first}
    later = SHOES | point()
    assert ranker.search(later, query="shoes").impressions[0]["model_version"] == second
    es_rank.rollback(client, shop.name)
    ranker.refresh()
    assert ranker.search(later | {"from": 10}, query="shoes").impressions[0]["model_version"] == second


def test_a_ranker_that_has_not_heard_of_a_rollback_still_finds_its_evidence(new_shop, client):
    shop = new_shop(shoes(20))
    shop.update(graded(10))
    shop.update(graded(20))
    stale, expected = shop.ranker(), shop.ranker().rewrite(SHOES, query="shoes")
    stale.refresh()
    es_rank.rollback(client, shop.name)
    assert stale.rewrite(SHOES, query="shoes") == expected
