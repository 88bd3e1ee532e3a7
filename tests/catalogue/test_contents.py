"""An update reads in full only what was written since the last one, and must see the same as if it read everything."""

import json
import random

import pytest

from es_rank import Config
from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.engine import scan
from es_rank.publish.installation import Installation
from es_rank.publish.storage import earlier_scan
from es_rank.tables.database import scratch_database
from tests.support.logs import count
from tests.support.shop import graded, ids, shoes


def contents(shop, settings):
    installation = Installation.read(Target.of(shop.client, shop.name, Config(**settings)))
    earlier = earlier_scan(installation)
    assert earlier
    with scratch_database() as database:
        wanted = database.create("ids", "SELECT 'd' || range AS doc_id FROM range(50)")
        documents = read_contents(installation.target, wanted, earlier).documents
        return database.rows(f"SELECT _id, category, round(lift::DOUBLE, 5) FROM {documents} ORDER BY ALL")


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("settings", [{}, {"category_field": "category"}], ids=str)
@pytest.mark.sampled(2)
@pytest.mark.slow
def test_every_write_and_delete_since_the_last_update_is_seen(new_shop, client, shards, settings):
    shop, rng = new_shop(shoes(60), shards=shards), random.Random(shards)
    for turn in range(3):
        shop.update(graded(30 + turn) + [count(f"d{n}", 1, 0) for n in range(40, 50)], settings=settings)
        for key in rng.sample(sorted(shoes(70)), 20):
            action = rng.choice(["index", "delete", "update"])
            source = {"category": f"c{rng.randrange(9)}"}
            rest = {"index": [source], "delete": [], "update": [{"doc": source}]}[action]
            client.bulk(body=[{action: {"_index": shop.name, "_id": key}}, *rest])
        expected = [
            (key, source["category"] if settings else None, source.get("_es_rank", {}).get("lift"))
            for key, source in sorted(shop.sources().items())
            if settings or "_es_rank" in source or int(key[1:]) < 50
        ]
        assert contents(shop, settings) == expected


def test_unchanged_documents_are_not_read_again(new_shop, proxy):
    shop = new_shop(shoes(40))
    shop.update(graded(40, age=1))
    shop.update(graded(40))
    shop.add({"d3": {"title": "shoes"}})
    read = []

    def note_ids(request):
        if b"docvalue_fields" in request.body:
            status, body = proxy.forward(request)
            read.extend(hit["_id"] for hit in json.loads(body)["hits"].get("hits", ()))
            return status, body
        return None

    proxy.fault = note_ids
    assert shop.update(graded(40), client=proxy.client()).written == 1
    assert read == ["d3"]


def test_a_document_edited_while_the_index_is_read_is_not_lost(new_shop, client, proxy):
    shop = new_shop(shoes(40))
    shop.update(graded(40))

    def edit(request):
        if b"docvalue_fields" in request.body:
            edited = {"doc": {"price": len(proxy.requests)}}
            client.update(index=shop.name, id="d3", body=edited, refresh=True, retry_on_conflict=3)

    proxy.fault = edit
    result = shop.update(graded(40), client=proxy.client())
    assert (result.written, result.unchanged, result.unknown) == (0, 40, 0)


def test_an_alias_that_routes_to_one_shard(new_shop, client):
    shop = new_shop({}, shards=3)
    shop.add(shoes(20), _routing="a")
    client.indices.put_alias(index=shop.name, name=f"{shop.name}-alias", body={"routing": "a"})
    first, again = (shop.update(graded(20), index=f"{shop.name}-alias") for _ in range(2))
    assert first.written == len(shop.values()) > 10
    assert (again.written, again.unchanged, again.unknown) == (0, 20, 0)


@pytest.mark.parametrize("size", [1, 2, 7])
def test_reading_without_a_scroll_finds_each_document_once(new_shop, client, monkeypatch, size):
    monkeypatch.setattr("es_rank.engine.index.Index.is_safe_to_scroll", False)
    shop = new_shop(shoes(20), shards=4)
    for routing in "abcd":
        shop.add({"twin": {"title": "shoes"}}, _routing=routing)
    target = Target.of(client, shop.name, Config())
    pages = scan.pages(target.engine, shop.name, target.indices, {}, size)
    assert sorted(hit["_id"] for hits in pages for hit in hits) == sorted(
        ids(shop.search({"size": 99})["hits"]["hits"])
    )
