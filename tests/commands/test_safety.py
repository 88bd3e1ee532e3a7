"""Promise 5, on indices of every awkward kind."""

import json

import pytest
from opensearchpy import helpers

import es_rank
from es_rank import Config, ConfigError, Ranker, RefusedError
from tests.support.logs import count
from tests.support.shop import PLAIN_PAGE, SHOES, graded, shoes


def lift_mapped(spec):
    return {"fields": {"_es_rank": {"properties": {"lift": spec}}}}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mappings": {"_source": {"excludes": ["price"]}}}, "_source.excludes"),
        ({"mappings": {"_source": {"includes": ["title"]}}}, "_source.includes"),
        ({"mappings": {"_source": {"enabled": False}}}, "disabled"),
        (lift_mapped({"type": "long"}), "mapped as long"),
        (lift_mapped({"type": "half_float"}), "half_float"),
        (lift_mapped({"type": "float", "doc_values": False}), "doc values"),
        ({"fields": {"_es_rank": {"type": "keyword"}}}, "plain object"),
        ({"fields": {"_es_rank": {"type": "nested"}}}, "plain object"),
        ({"fields": {"_es_rank": {"properties": {"mine": {"type": "text"}}}}}, "not one of"),
    ],
)
def test_refuses_a_mapping_that_would_lose_data(new_shop, options, cause):
    shop = new_shop(shoes(5), **options)
    with pytest.raises(RefusedError, match=cause):
        shop.update(graded(5))
    assert shop.is_untouched()


@pytest.mark.parametrize("block", ["write", "read_only_allow_delete"])
def test_refuses_a_blocked_index(new_shop, client, block):
    shop = new_shop(shoes(5))
    client.indices.put_settings(index=shop.name, body={f"index.blocks.{block}": True})
    with pytest.raises(RefusedError, match=block):
        shop.update(graded(5))
    assert shop.is_untouched()


def test_refuses_closed_and_append_only_indices(new_shop, client, is_elasticsearch):
    closed = new_shop(shoes(5))
    client.indices.close(index=closed.name)
    with pytest.raises(RefusedError, match="Open the index"):
        closed.update(graded(5))
    if not is_elasticsearch:
        with pytest.raises(RefusedError, match="append_only"):
            new_shop({}, settings={"index.append_only.enabled": True}).update(graded(5))


@pytest.mark.parametrize("dynamic", ["strict", False])
@pytest.mark.needs("painless")
def test_adds_its_own_mapping(new_shop, dynamic):
    shop = new_shop(shoes(5), mappings={"dynamic": dynamic})
    shop.update(graded(5))
    assert shop.multipliers()["d4"] > shop.multipliers()["d0"]


def test_the_users_own_indexer_can_carry_the_values(new_shop, client, tmp_path):
    shop, written = new_shop({}, mappings={"_source": {"excludes": ["price"]}}), new_shop(shoes(12))
    shop.add(shoes(12), _version=1000, _version_type="external")
    assert es_rank.current_values(client, shop.name).add_to({"a": 1}, "d1") == {"a": 1}
    assert shop.update(graded(10), settings={"write_documents": False}).written == 0
    values = es_rank.current_values(client, shop.name)
    shop.add(
        {key: values.add_to(source, key) for key, source in shoes(12).items()},
        _version=1001,
        _version_type="external",
    )
    written.update(graded(10))
    assert shop.values() == written.values()
    assert shop.multipliers(query="shoes") == pytest.approx(written.multipliers(query="shoes"))
    values.save(tmp_path / "values.jsonl")
    lines = map(json.loads, (tmp_path / "values.jsonl").read_text().splitlines())
    assert {line["doc_id"]: line["_es_rank"] for line in lines} == written.values()


def test_routed_documents_are_found_and_never_duplicated(new_shop):
    shop = new_shop({}, shards=4, mappings={"_routing": {"required": True}})
    for key, source in shoes(12).items():
        shop.add({key: source}, _routing=source["category"])
    assert shop.update(graded(12)).written == 12
    assert shop.search({})["hits"]["total"]["value"] == len(shop.values()) == 12


@pytest.mark.needs("painless")
def test_an_alias_over_several_indices_and_then_a_fresh_one(new_shop, client):
    documents = list(shoes(10).items())
    first, second, fresh = (
        new_shop(dict(documents[:6])),
        new_shop(dict(documents[4:])),
        new_shop(dict(documents)),
    )
    alias = f"{first.name}-alias"
    client.indices.put_alias(index=f"{first.name},{second.name}", name=alias)
    assert first.update(graded(10), index=alias).written == 12
    client.indices.delete_alias(index=f"{first.name},{second.name}", name=alias)
    client.indices.put_alias(index=fresh.name, name=alias)
    assert first.update(graded(10), index=alias).written == 10
    assert fresh.values()["d9"] == second.values()["d9"]
    assert Ranker(client, alias, config=Config(**PLAIN_PAGE)).search(SHOES).hits[0]["_id"] == "d9"


def test_a_filtered_alias_reaches_only_its_own_documents(new_shop, client):
    shop = new_shop(shoes(9))
    client.indices.put_alias(index=shop.name, name=f"{shop.name}-alias", body={"filter": {"term": {"category": "c0"}}})
    shop.update(graded(9), index=f"{shop.name}-alias")
    assert shop.values().keys() == {"d0", "d3", "d6"}


@pytest.mark.needs("opensearch")
def test_a_data_stream_is_updated_in_its_backing_index(new_shop, client):
    shop = new_shop({})
    name = f"{shop.name}-alias"
    client.indices.put_index_template(name=name, body={"index_patterns": [name], "data_stream": {}, "priority": 900})
    try:
        actions = [
            {"_op_type": "create", "_index": name, "_id": key, "@timestamp": 0} | each for key, each in shoes(5).items()
        ]
        helpers.bulk(client, actions)
        assert shop.update(graded(5), index=name).written == 5
    finally:
        client.indices.delete_data_stream(name=name)
        client.indices.delete_index_template(name=name)


@pytest.mark.parametrize("kind", ["dynamic", "long"])
def test_variants_that_share_a_logged_id(new_shop, kind):
    variants = {f"v{n}": {"title": "shoes", "sku": str(n // 2)} for n in range(10)}
    shop = new_shop(variants, fields={"sku": {"type": "long"}} if kind == "long" else {})
    rows = [count(str(n), 1000, 10 + 100 * n) for n in range(5)] + [count("not-a-number", 5, 1), count("9" * 19, 5, 1)]
    result = shop.update(rows, settings={"id_field": "sku"})
    assert (result.written, result.unknown) == (10, 2)
    shop.add({"v8": variants["v8"]})
    assert shop.update(rows, settings={"id_field": "sku"}).written == 1
    page = shop.ranker(**PLAIN_PAGE).search(SHOES, query="shoes")
    assert [each["doc_id"] for each in page.impressions] == list("4433221100")
    assert "fields" not in page.hits[0]
    ranker = shop.ranker()
    ranker.refresh()
    assert {each["doc_id"] for each in ranker.search(SHOES, enabled=False).impressions} == set("01234")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id_field": "title"}, "keyword or integer"),
        ({"category_field": "catgory"}, "Did you mean 'category'"),
        ({"business": {"margin": {"w": 0.1, "field": "title"}}}, "not a numeric field"),
        ({"lambda_max": 0.3}, "category_field"),
    ],
)
def test_an_unusable_field_is_named(new_shop, settings, message):
    with pytest.raises(ConfigError, match=message):
        new_shop(shoes(3)).update(graded(3), settings=settings)


def test_an_overwritten_document_is_healed(new_shop):
    shop = new_shop(shoes(10))
    shop.update(graded(10))
    before = shop.values()
    shop.add({"d9": {"title": "shoes"}, "d2": {"title": "shoes", "_es_rank": {"lift": -7}}})
    assert shop.update(graded(10)).written == 2
    assert {key: each["lift"] for key, each in shop.values().items()} == {
        key: each["lift"] for key, each in before.items()
    }


@pytest.mark.needs("ingest")
def test_ingest_pipelines_do_not_run_and_nested_documents_survive(new_shop, client):
    shop = new_shop(
        {key: source | {"sizes": [{"eu": 40}]} for key, source in shoes(5).items()},
        fields={"sizes": {"type": "nested"}},
    )
    client.ingest.put_pipeline(id=shop.name, body={"processors": [{"set": {"field": "title", "value": "clobbered"}}]})
    client.indices.put_settings(index=shop.name, body={"index.default_pipeline": shop.name})
    try:
        shop.update(graded(5))
        assert (
            len(shop.scores(SHOES))
            == len(shop.scores({"query": {"nested": {"path": "sizes", "query": {"term": {"sizes.eu": 40}}}}}))
            == 5
        )
        es_rank.uninstall(client, shop.name)
        assert len(shop.scores(SHOES)) == 5
    finally:
        client.indices.put_settings(index=shop.name, body={"index.default_pipeline": None})
        client.ingest.delete_pipeline(id=shop.name)


def test_rollback_returns_exactly_the_previous_ranking(new_shop, client):
    shop = new_shop(shoes(30))
    first = shop.update(graded(20))
    with pytest.raises(RefusedError, match="no previous"):
        es_rank.rollback(client, shop.name)
    before = shop.sources(), shop.multipliers(query="shoes")
    shop.update([count(f"d{n}", 1000, 400 - 12 * n) for n in range(30)])
    assert shop.multipliers(query="shoes") != pytest.approx(before[1])
    assert es_rank.rollback(client, shop.name).version == first.version
    assert shop.sources() == before[0]
    assert shop.multipliers(query="shoes") == pytest.approx(before[1])


@pytest.mark.needs("painless", "mustache")
def test_uninstall_removes_what_is_ours_and_nothing_else(new_shop, client):
    shop, neighbour = new_shop(shoes(10)), new_shop(shoes(10))
    for each in (shop, neighbour):
        each.update(graded(8))
    scripts = es_rank.export(client, shop.name, install=True)["scripts"]
    assert es_rank.uninstall(client, shop.name).written == 8
    assert shop.sources() == shoes(10)
    assert not client.indices.exists(index=shop.side)
    assert not any(client.get_script(id=name, ignore=404)["found"] for name in scripts)
    assert neighbour.multipliers()["d7"] > 1.15


def test_someone_elses_index_is_never_taken_for_the_side_index(new_shop, client):
    shop = new_shop(shoes(5))
    client.index(index=shop.side, id="mine", body={"a": 1})
    for job in (lambda: shop.update(graded(5)), lambda: es_rank.uninstall(client, shop.name)):
        with pytest.raises(RefusedError, match="is not es_rank's"):
            job()
    assert client.get(index=shop.side, id="mine")["found"]


def test_a_model_from_a_later_release_is_refused_and_searches_go_on(new_shop, client):
    shop = new_shop(shoes(5))
    shop.update(graded(5))
    client.update(index=shop.side, id="model", body={"doc": {"current": {"format": 99}}})
    with pytest.raises(RefusedError, match="format 99"):
        shop.update(graded(5))
    assert len(shop.ranker().search(SHOES).hits) == 5


@pytest.mark.parametrize(("resize", "shards"), [("split", 4), ("shrink", 1)])
def test_a_resized_index_is_an_ordinary_one(new_shop, client, resize, shards):
    shop = new_shop(shoes(30), shards=2)
    client.indices.put_settings(index=shop.name, body={"index.blocks.write": True})
    settings = {"index.number_of_shards": shards, "index.blocks.write": None}
    getattr(client.indices, resize)(index=shop.name, target=f"{shop.name}-alias", body={"settings": settings})
    try:
        assert shop.update(graded(30), index=f"{shop.name}-alias").written == 30
    finally:
        client.indices.delete(index=f"{shop.name}-alias")
