"""Pins and burials always win, within the user's matches, and teach nothing. Clicks are simulated."""

import pytest

from es_rank import BodyError
from tests.support.logs import count
from tests.support.paging import by_cursor, by_offset
from tests.support.shop import PLAIN_PAGE, SHOES, graded, ids
from tests.support.visits import learned_from, visits, written

pytestmark = pytest.mark.sampled(2)
VISIT = {"query": "shoes", "session_id": "s"}
NUMBER = 130
PINS, BURIALS = ["d3", "d120", "d1", "d7"], ["d59", "d58", "d2"]
WANTED = {"pin": [*PINS, "lamp", "gone"], "bury": BURIALS}


@pytest.fixture(scope="module")
def shop(module_shop):
    documents = {f"d{n}": {"title": "shoes", "price": n, "family": f"f{n // 2}", "sku": n} for n in range(NUMBER)}
    shop = module_shop(documents | {"lamp": {"title": "lamp"}}, shards=2, fields={"sku": {"type": "long"}})
    shop.update(graded(60))
    return shop


def assert_around(hits):
    assert (ids(hits[:4]), ids(hits[-3:])) == (PINS, BURIALS)
    assert sorted(ids(hits)) == sorted(f"d{n}" for n in range(NUMBER))


@pytest.mark.parametrize("sizes", [(24,), (3, 40), (64, 2), (127, 1, 1, 5)])
def test_numbered_pages_start_with_the_pins_and_end_with_the_burials(shop, sizes):
    assert_around(by_offset(shop.ranker(), SHOES, sizes, **VISIT, **WANTED))


@pytest.mark.parametrize("with_offset", [True, False])
@pytest.mark.parametrize("sizes", [(24,), (3, 40), (4, 124, 1)])
def test_so_does_a_scroll(shop, sizes, with_offset):
    body = SHOES | {"sort": ["_score", "price"]}
    assert_around(by_cursor(shop.ranker(), body, sizes, with_offset=with_offset, **VISIT, **WANTED))


def test_filters_totals_and_facets_are_the_users_own(shop):
    body = SHOES | {"post_filter": {"range": {"price": {"gte": 2}}}, "aggs": {"n": {"stats": {"field": "price"}}}}
    page, plain = shop.ranker().search(body, **VISIT, **WANTED), shop.search(body)
    assert ids(page.hits[:3]) == ["d3", "d120", "d7"]
    assert (page.response["hits"]["total"], page.response["aggregations"]) == (
        plain["hits"]["total"],
        plain["aggregations"],
    )
    assert [(each["position"], each["slot"]) for each in page.impressions[2:4]] == [(3, "pinned"), (4, "organic")]
    assert page.hits[0]["_source"] == {"title": "shoes", "price": 3, "family": "f1", "sku": 3}


@pytest.mark.parametrize("how", [{"enabled": False}, {"sort": ["price"]}, {"q": "title:shoes"}])
def test_they_hold_on_any_page(shop, how):
    assert_around(shop.ranker(shop.client).search(SHOES | {"size": 200}, **VISIT, **WANTED, **how).hits)


def test_with_collapse_they_move_the_whole_family(shop):
    body = SHOES | {"collapse": {"field": "family", "inner_hits": {"name": "all"}}}
    hits = by_offset(shop.ranker(), body, (20,), **VISIT, pin=["d3", "d2", "d120"], bury=["d59", "d121"])
    families = [hit["fields"]["family"][0] for hit in hits]
    assert (families[:2], families[-1], len(families), len(set(families))) == (["f1", "f60"], "f29", 65, 65)
    assert {hit["inner_hits"]["all"]["hits"]["total"]["value"] for hit in hits} == {2}


def test_ids_are_the_logged_ones_and_need_no_model(new_shop):
    shop = new_shop({f"d{n}": {"title": "shoes", "sku": n} for n in range(9)}, fields={"sku": {"type": "long"}})
    page = shop.ranker(id_field="sku", **PLAIN_PAGE).search(SHOES, pin=[7, "no number"], bury="0")
    assert (page.reason, page.impressions[0]["doc_id"], page.impressions[-1]["doc_id"]) == ("no_model", "7", "0")
    assert not any("fields" in hit for hit in page.hits)


def test_every_document_with_a_shared_id_is_placed(new_shop):
    shop = new_shop({f"d{n}": {"title": "shoes", "family": f"f{n // 8}"} for n in range(32)})
    page = shop.ranker(id_field="family").search(SHOES | {"size": 40}, pin=["f3"], bury=["f0"])
    assert [each["doc_id"] for each in page.impressions[::8]] == ["f3", "f1", "f2", "f0"]
    assert len(page.hits) == page.response["hits"]["total"]["value"] == 32


def test_a_learned_match_can_be_pinned_and_buried(new_shop):
    shop = new_shop({f"d{n}": {"title": "shoes"} for n in range(12)} | {"sneaker": {"title": "sneakers"}})
    shop.update([*graded(12), count("sneaker", 1000, 600)])
    ranker, body = shop.ranker(), {"query": {"match": {"title": {"query": "shoes", "_name": "es_rank"}}}, "size": 20}
    pinned, buried = (ranker.search(body, **{how: ["sneaker"]}).impressions for how in ("pin", "bury"))
    assert [(each["doc_id"], each["slot"]) for each in (pinned[0], buried[-1])] == [
        ("sneaker", "pinned"),
        ("sneaker", "buried"),
    ]
    assert len(pinned) == len(buried) == 13


def test_a_scroll_goes_on_when_its_pins_are_withdrawn(shop):
    ranker, body = shop.ranker(), SHOES | {"sort": ["_score", "price"], "size": 2}
    cursor = ranker.search(body, **VISIT, **WANTED).hits[-1]["sort"]
    assert ids(ranker.search(body | {"search_after": cursor}, **VISIT).hits) == ids(ranker.search(body, **VISIT).hits)


@pytest.mark.parametrize("wanted", [{"pin": ["a"], "bury": ["a"]}, {"pin": [{"_id": "a"}]}, {"bury": range(201)}])
def test_what_cannot_be_meant_is_refused(shop, wanted):
    with pytest.raises(BodyError, match=r"`(pin|bury)`"):
        shop.ranker().search(SHOES, **wanted)


def test_what_a_pin_causes_is_not_learnt(tmp_path):
    month, about = range(2, 20), {"users": "visitor"}
    organic = visits({"d1": 0.4, "d2": 0.2, "d3": 0.1}, month, 100, first=2, slot="organic", **about)
    pinned = visits({"d9": 0.9}, month, 100, slot="pinned", seed=1, **about)
    without, with_pin = (learned_from(written(tmp_path, *each)) for each in ([organic], [organic, pinned]))
    assert "d9" not in with_pin.documents
    assert with_pin.evidence == without.evidence
