"""A write changes no indexed value, and rejects no later edit."""

import json
import random
import threading
import time

import pytest

import es_rank
from es_rank import Config, RefusedError
from es_rank.engine.client import Engine
from tests.support.logs import count
from tests.support.proxy import error
from tests.support.shop import SHOES, graded, shoes

pytestmark = pytest.mark.sampled(2)

KEYWORD = {"type": "keyword"}
AWKWARD_FIELDS = {
    "version": KEYWORD,
    "big": KEYWORD,
    "when": {"type": "date", "format": "epoch_second"},
    "a": {"properties": {"b": KEYWORD}},
    "blob": {"type": "object", "enabled": False},
}
AWKWARD_SOURCES = [
    '"version":1.10',
    '"big":123456789012345678901234567890',
    '"when":1767225600.5',
    '"a.b":"x"',
    '"blob":{"p":0.123456789012345678901234,"e":1e400,"z":-0.0,"s":"\\ud83d\\ude00 \\u0000 é\\n"}',
    '"blob":{\r\n  "pretty": [1.50,\n 2]\n}',
]


def put_text(shop, key, fields):
    shop.client.index(index=shop.name, id=key, body='{"title":"shoes",' + fields + "}", refresh=True)


def text_of(shop, key):
    return Engine(shop.client).verbatim().once("GET", f"/{shop.name}/_source/{key}")


def versions(shop):
    return {hit["_id"]: hit["_version"] for hit in shop.search({"version": True, "size": 1000})["hits"]["hits"]}


def once_before_writing(action):
    once = threading.Lock()
    return lambda request: action() and None if request.updates and once.acquire(blocking=False) else None


def test_every_value_keeps_its_spelling_through_update_rollback_and_uninstall(new_shop, kit_client):
    shop = new_shop(shoes(10), fields=AWKWARD_FIELDS)
    for n, fields in enumerate(AWKWARD_SOURCES):
        put_text(shop, f"d{n}", fields)
    for job in (
        lambda: shop.update(graded(10)),
        lambda: shop.update([count(f"d{n}", 1000, 400 - 40 * n) for n in range(10)]),
        lambda: es_rank.rollback(kit_client, shop.name),
        lambda: es_rank.uninstall(kit_client, shop.name),
    ):
        assert job().written >= 9
        for n, fields in enumerate(AWKWARD_SOURCES):
            assert fields.replace("\r", " ").replace("\n", " ") in text_of(shop, f"d{n}")
        assert list(shop.scores({"query": {"term": {"version": "1.10"}}})) == ["d0"]


def test_a_source_that_is_not_standard_json_is_left_alone_and_named(new_shop):
    shop = new_shop(shoes(10))
    put_text(shop, "d4", '/* the engine allows this */ "price":1')
    before, result = text_of(shop, "d4"), shop.update(graded(10))
    assert (result.written, result.left_alone) == (9, 1)
    assert f"{shop.name}/d4" in result.notes[0]
    assert text_of(shop, "d4") == before


@pytest.mark.parametrize("kind", ["external", "external_gte"])
@pytest.mark.parametrize("first", [1, 2, 1_700_000_000_000])
@pytest.mark.sampled(4)
def test_the_applications_next_version_lands(new_shop, kit_client, kind, first):
    shop, rng = new_shop({}, shards=3), random.Random(first)
    counters = {key: first + rng.randrange(2) for key in shoes(40)}
    for key, source in shoes(40).items():
        shop.client.index(index=shop.name, id=key, body=source, version=counters[key], version_type=kind)
    assert shop.update(graded(40)).written == 40
    assert es_rank.uninstall(kit_client, shop.name).written == 40
    assert shop.update(graded(40)).written == 40
    assert versions(shop) == counters
    for key in list(counters)[:20]:
        shop.client.index(index=shop.name, id=key, body={"price": 1}, version=counters[key] + 1, version_type=kind)
    for key in list(counters)[20:]:
        shop.client.delete(index=shop.name, id=key, version=counters[key] + 1, version_type=kind)
    assert list(shop.sources().values()) == [{"price": 1}] * 20


def test_an_application_that_reuses_versions_is_seen_and_then_left_alone(new_shop, client, proxy):
    shop, once = new_shop({}), threading.Lock()
    shop.add(shoes(10), _version=7, _version_type="external_gte")

    def edit_after_the_scan(request):
        if request.path.endswith("_mget") and once.acquire(blocking=False):
            client.index(index=shop.name, id="d3", body={"title": "edited"}, version=7, version_type="external_gte")

    proxy.fault = edit_after_the_scan
    result = shop.update(graded(10), client=proxy.client())
    assert (result.published, result.written, result.left_alone) == (True, 0, 10)
    result = shop.update(graded(10))
    assert (result.written, "without raising their versions" in result.notes[0]) == (0, True)
    assert shop.sources() == shoes(10) | {"d3": {"title": "edited"}}


@pytest.mark.parametrize("moment", ["_mget", "_bulk"])
def test_an_index_that_is_replaced_meanwhile_stops_the_update(new_shop, client, proxy, moment):
    shop, once = new_shop(shoes(10)), threading.Lock()

    def replace_after(request):
        if not ((request.updates or moment == "_mget") and request.path.endswith(moment) and once.acquire(False)):
            return None
        reply = proxy.forward(request)
        client.indices.delete(index=shop.name)
        shop.add({key: {"title": "reloaded"} for key in shoes(10)})
        return reply

    proxy.fault = replace_after
    with pytest.raises(es_rank.WriteError, match="was deleted during the update"):
        shop.update(graded(10), client=proxy.client())
    assert list(shop.sources().values()) == [{"title": "reloaded"}] * 10


@pytest.mark.needs("opensearch3")
def test_an_index_with_a_derived_source_is_left_alone(new_shop):
    fields = {"stock": {"type": "integer", "fields": {"raw": KEYWORD}}}
    documents = {key: source | {"stock": "007"} for key, source in shoes(10).items()}
    shop = new_shop(documents, fields=fields, settings={"index.derived_source.enabled": True})
    result = shop.update(graded(10), settings={"internal_versions": True})
    assert (result.written, result.published, "derived" in result.notes[0]) == (0, True, True)
    assert len(shop.scores({"query": {"term": {"stock.raw": "007"}}})) == 10


def test_a_write_held_up_until_a_delete_is_forgotten_leaves_it_deleted(new_shop, client, proxy):
    shop = new_shop(shoes(10))

    def delete_and_forget():
        client.delete(index=shop.name, id="d2")
        client.indices.put_settings(index=shop.name, body={"index.gc_deletes": "0ms"})
        time.sleep(0.5)

    proxy.fault = once_before_writing(delete_and_forget)
    result = shop.update(graded(10), client=proxy.client())
    assert (result.written, result.deleted_meanwhile) == (9, 1)
    assert any(
        "delete" in line for request in proxy.requests if request.path.endswith("bulk") for line in request.lines
    )
    assert "d2" not in shop.sources()


def test_a_slow_read_is_not_written_back(new_shop, proxy, monkeypatch):
    monkeypatch.setattr("es_rank.engine.rewriting.FRESH_SECONDS", 1)
    shop, once = new_shop(shoes(10)), threading.Lock()
    proxy.fault = lambda request: time.sleep(1.2) if request.path.endswith("_mget") and once.acquire(False) else None
    assert shop.update(graded(10), client=proxy.client()).written == 10
    steps = [
        "read" if each.path.endswith("_mget") else "write"
        for each in proxy.requests
        if "_mget" in each.path or each.updates
    ]
    assert steps[:3] == ["read", "read", "write"]


def test_an_index_that_soon_forgets_deletes_is_ranked_without_writes_until_its_versions_are_known(new_shop):
    shop = new_shop(shoes(10), settings={"gc_deletes": "5s"})
    result = shop.update(graded(10))
    assert (result.written, result.published, shop.values()) == (0, True, {})
    assert "gc_deletes" in result.notes[0]
    assert shop.ranker(swap=0).search(SHOES, query="shoes").hits[0]["_id"] in ("d8", "d9")
    assert shop.update(graded(10), settings={"internal_versions": True}).written == 10


@pytest.mark.needs("ingest", "painless")
def test_a_final_pipeline_never_runs_again_and_no_number_is_spelt_anew(new_shop, client, kit_client):
    shop = new_shop(shoes(10), fields={"version": KEYWORD})
    put_text(shop, "d4", '"version":1.10')
    before = shop.sources()
    client.ingest.put_pipeline(id=shop.name, body={"processors": [{"set": {"field": "title", "value": "clobbered"}}]})
    client.indices.put_settings(index=shop.name, body={"index.final_pipeline": shop.name})
    try:
        assert "final pipeline" in shop.update(graded(10)).notes[0]
        assert (shop.sources(), set(versions(shop).values())) == (before, {1, 2})
        result = shop.update(graded(10), settings={"internal_versions": True})
        assert (result.written, result.left_alone, len(shop.scores(SHOES))) == (9, 1, 10)
        assert list(shop.scores({"query": {"term": {"version": "1.10"}}})) == ["d4"]
        es_rank.uninstall(kit_client, shop.name)
        assert shop.sources() == before
    finally:
        client.indices.put_settings(index=shop.name, body={"index.final_pipeline": None})
        client.ingest.delete_pipeline(id=shop.name)


def test_no_typed_word_or_number_matches_our_fields(new_shop):
    shop = new_shop(shoes(20) | {"lash": {"title": "false eyelashes"}})
    shop.update(graded(20))
    lift = shop.values()["d3"]["lift"]
    for kind in ("simple_query_string", "query_string", "multi_match"):
        for text, expected in (("false eyelashes", ["lash"]), ("true", []), (str(lift), [])):
            assert list(shop.scores({"query": {kind: {"query": text}}})) == expected


def test_a_field_of_the_users_under_the_old_name_stays_theirs(new_shop):
    documents = {key: source | {"es_rank": {"mine": 1}} for key, source in shoes(5).items()}
    shop = new_shop(documents)
    assert shop.update(graded(5)).written == 5
    assert {hit["_id"]: hit["_source"] for hit in shop.ranker().search(SHOES).hits} == documents


@pytest.fixture
def storefronts(new_shop, client):
    shop = new_shop(shoes(30))
    prices = {"cheap": {"lt": 20}, "dear": {"gte": 10}, "dearest": {"gte": 20}}
    for name, limits in prices.items():
        client.indices.put_alias(
            index=shop.name, name=f"{shop.name}-{name}", body={"filter": {"range": {"price": limits}}}
        )
    yield shop
    for name in prices:
        client.indices.delete(index=f"{shop.side}-{name}", ignore_unavailable=True)


def test_names_that_share_documents_are_refused_before_any_write(storefronts, kit_client):
    shop = storefronts
    shop.update(graded(10), index=f"{shop.name}-cheap")
    before = shop.sources()
    for name in (f"{shop.name}-dear", shop.name, f"{shop.name[:-1]}*"):
        with pytest.raises(RefusedError, match=f"shares documents with '{shop.name}-cheap'"):
            shop.update(graded(30), index=name)
    es_rank.uninstall(kit_client, f"{shop.name}-dear")
    es_rank.uninstall(kit_client, shop.name)
    assert shop.sources() == before
    assert shop.update(graded(30), index=f"{shop.name}-dearest").written == 10
    es_rank.uninstall(kit_client, f"{shop.name}-dearest")
    assert shop.sources() == before
    es_rank.uninstall(kit_client, f"{shop.name}-cheap")
    assert shop.update(graded(30), index=f"{shop.name}-dear").written == 20


def test_a_role_that_cannot_see_other_names_overwrites_no_values_unasked(storefronts, proxy):
    shop = storefronts
    proxy.fault = lambda request: error(403, "security_exception") if "es_rank-*" in request.path else None
    for _ in range(2):
        shop.update(graded(20), index=f"{shop.name}-cheap", client=proxy.client())
    with pytest.raises(RefusedError, match="already hold"):
        shop.update(graded(30), index=f"{shop.name}-dear", client=proxy.client())


def test_uninstall_removes_the_side_index_of_an_index_that_is_gone(new_shop, client):
    shop = new_shop(shoes(5))
    shop.update(graded(5))
    client.indices.delete(index=shop.name)
    assert "no longer exists" in es_rank.uninstall(client, shop.name).notes[0]
    assert not client.indices.exists(index=shop.side)
    with pytest.raises(es_rank.EngineError, match="no index or alias"):
        es_rank.uninstall(client, shop.name)


@pytest.mark.parametrize(
    "mappings", [{}, {"_routing": {"required": True}}, {"_source": {"excludes": ["current"]}}], ids=str
)
def test_an_index_template_does_not_reach_into_the_side_index(new_shop, client, is_elasticsearch, mappings):
    shop = new_shop(shoes(5))
    template = {
        "mappings": {"_meta": {"team": "search"}} | mappings,
        "settings": {"index.default_pipeline": "absent"},
        "aliases": {f"{shop.name}-everything": {}},
    }
    client.indices.put_index_template(name=shop.name, body={"index_patterns": [f"{shop.side}*"], "template": template})
    try:
        if is_elasticsearch and mappings:
            with pytest.raises(RefusedError, match="index template sets"):
                shop.update(graded(5))
            assert shop.is_untouched()
        else:
            assert [shop.update(graded(5)).written for _ in range(2)] == [5, 0]
            assert shop.ranker().search(SHOES).ranked
        assert not client.indices.exists_alias(name=f"{shop.name}-everything")
    finally:
        client.indices.delete_index_template(name=shop.name)


def test_a_cluster_that_chooses_its_own_shards(new_shop, proxy):
    shop = new_shop(shoes(5))
    proxy.fault = lambda request: (
        error(400, "illegal_argument_exception") if b"number_of_shards" in request.body else None
    )
    assert shop.update(graded(5), client=proxy.client()).published


def test_an_index_without_sequence_numbers_is_ranked_with_its_own_indexer(new_shop, proxy):
    """Only Elasticsearch 9.4 has the setting, so the proxy claims it and refuses what it bars."""
    shop = new_shop(shoes(5))

    def without_sequence_numbers(request):
        if request.path == f"/{shop.name}":
            about = json.loads(proxy.forward(request)[1])
            about[shop.name]["settings"]["index.disable_sequence_numbers"] = "true"
            return 200, json.dumps(about).encode()
        uses_them = b'"_seq_no"' in request.body or b'"seq_no_primary_term":true' in request.body
        return error(400, "illegal_argument_exception") if uses_them and shop.side not in request.path else None

    proxy.fault = without_sequence_numbers
    for age in (1, 0):
        assert shop.update(graded(5, age=age), client=proxy.client(), settings={"write_documents": False}).published
    assert shop.ranker(proxy.client()).search(SHOES, query="shoes").ranked


def test_a_shrunk_index_that_does_not_say_so_is_read_rightly(new_shop, client, proxy):
    shop = new_shop(shoes(40), shards=2)
    shrunk, settings = f"{shop.name}-alias", {"category_field": "category"}
    client.indices.put_settings(index=shop.name, body={"index.blocks.write": True})
    client.indices.shrink(index=shop.name, target=shrunk, body={"settings": {"index.blocks.write": None}})

    def hide_the_shrink(request):
        return (
            (200, proxy.forward(request)[1].replace(b"index.resize", b"hidden"))
            if request.path == f"/{shrunk}"
            else None
        )

    proxy.fault = hide_the_shrink
    try:
        shop.update(graded(40), index=shrunk, client=proxy.client(), settings=settings | {"write_documents": False})
        for n in range(10):
            client.delete(index=shrunk, id=f"d{n}")
        result = shop.update(graded(40), index=shrunk, client=proxy.client(), settings=settings)
        assert (result.unknown, result.written) == (10, 30)
    finally:
        client.indices.delete(index=shrunk)


def test_settings_travel_with_the_model(new_shop, kit_client):
    shop = new_shop(shoes(12))

    def most(config=None):
        page = es_rank.Ranker(kit_client, shop.name, config).search(SHOES, query="shoes")
        return max(hit["_es_rank"]["signals"]["query"] for hit in page.hits)

    rows = [*graded(10), count("d10", 1000, 950)]
    first = shop.update(rows, settings={"w_query": 1, "promote_filter": {"match_all": {}}})
    assert (most(), most(Config(w=0))) == (pytest.approx(2, rel=0.02), pytest.approx(8, rel=0.04))
    assert es_rank.update(kit_client, shop.name, shop.log(rows)).version == first.version
    second = shop.update(rows, settings={"w_query": 3})
    assert (second.written, most()) == (0, pytest.approx(4, rel=0.03))
    assert es_rank.rollback(kit_client, shop.name).version == first.version != second.version
    assert most() == pytest.approx(2, rel=0.02)
