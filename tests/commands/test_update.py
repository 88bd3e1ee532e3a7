import gzip
import json

import pytest

import es_rank
from es_rank import Config, EngineError, LogError, Ranker, RefusedError
from es_rank.dsl import without
from tests.support.logs import count, event, searches
from tests.support.shop import SHOES, graded, ids, shoes


@pytest.mark.needs("painless")
def test_position_bias_is_corrected(new_shop):
    shop = new_shop(shoes(12))
    shop.update([*graded(10), count("d10", 2000, 200, position=1), count("d11", 2000, 100, position=10)])
    multipliers = shop.multipliers()
    assert multipliers["d11"] > multipliers["d10"]


@pytest.mark.needs("painless")
def test_no_evidence_is_neutral_and_two_lucky_clicks_do_not_win(new_shop):
    shop = new_shop(shoes(12))
    shop.update([*graded(10), count("d10", 2, 2)])
    for query in (None, "shoes"):
        multipliers = shop.multipliers(query=query)
        assert multipliers["d0"] < multipliers["d11"] < multipliers["d10"] < multipliers["d9"]


@pytest.mark.needs("painless")
def test_old_clicks_fade(new_shop):
    shop = new_shop(shoes(12))
    rows = [
        count("d10", 500, 300, age=200),
        count("d10", 500, 20),
        count("d11", 500, 20, age=200),
        count("d11", 500, 300),
    ]
    shop.update(graded(10) + rows)
    assert shop.multipliers()["d11"] > shop.multipliers()["d10"] + 0.1
    shop.update(graded(10) + rows, now="2030-01-01")
    assert max(shop.multipliers(query="shoes").values()) == pytest.approx(
        min(shop.multipliers(query="shoes").values()), abs=0.03
    )


@pytest.mark.needs("painless")
def test_a_document_without_evidence_starts_from_its_category(new_shop):
    shop = new_shop(shoes(63))
    shop.update(
        [count(f"d{n}", 500, (10, 60, 200)[n % 3] + n % 7) for n in range(60)],
        settings={"category_field": "category"},
    )
    multipliers = shop.multipliers()
    assert multipliers["d60"] < multipliers["d61"] < multipliers["d62"]


@pytest.mark.parametrize(
    ("dropped", "note"),
    [("impressions", "no impressions"), ("position", "no position"), ("date", "no timestamp")],
)
def test_thin_logs_still_rank_and_say_what_is_missing(new_shop, dropped, note):
    shop = new_shop(shoes(11))
    result = shop.update([without(row, dropped) for row in graded(10)])
    assert note in " ".join(result.notes)
    multipliers = shop.multipliers(query="shoes")
    assert multipliers["d9"] > multipliers["d5"] > multipliers["d1"]
    assert multipliers["d9"] > multipliers["d10"] > 1


def test_clicks_from_before_impressions_were_logged_are_not_perfect_rates(new_shop):
    shop = new_shop(shoes(11))
    result = shop.update([*graded(10), count("d10", 0, 300, age=3)])
    assert "hardly any impressions" in " ".join(result.notes)
    assert "d10" not in shop.values()


def test_a_future_event_does_not_age_the_rest(new_shop):
    result = new_shop(shoes(10)).update([*graded(10), count("d1", 10, 5, age=-20_000)])
    assert result.date == "2026-03-20"
    assert "future" in " ".join(result.notes)


def test_a_rerun_writes_nothing(new_shop, proxy):
    shop = new_shop(shoes(30))
    first = shop.update(graded(20))
    again = shop.update(graded(20), client=proxy.client())
    assert (first.written, again.written, again.unchanged, again.version) == (20, 0, 20, first.version)
    assert not [each for each in proxy.requests if each.method == "PUT" or each.path.endswith("/_bulk")]


def test_only_documents_that_move_past_the_tolerance_are_written(new_shop):
    shop, exact = new_shop(shoes(40)), new_shop(shoes(40))
    shop.update(graded(40))
    later = [*graded(40), count("d3", 300, 100), count("d20", 10, 3)]
    assert shop.update(later).written == 1
    exact.update(later, settings={"tolerance": 0})
    assert shop.multipliers() == pytest.approx(exact.multipliers(), abs=0.3 * Config().tolerance)


def test_only_es_rank_changes_and_no_document_is_created(new_shop):
    documents = {key: source | {"nested": {"ü": [1, None]}} for key, source in shoes(5).items()}
    shop = new_shop(documents | {'q"\n\\': {"title": "shoes"}}, mappings={"_meta": {"mine": 1}})
    result = shop.update([*graded(8), count('q"\n\\', 1000, 900), count("x" * 600, 5, 1)])
    assert (result.unknown, result.written) == (4, 6)
    assert {key: without(source, "_es_rank") for key, source in shop.sources().items()} == documents | {
        'q"\n\\': {"title": "shoes"}
    }
    assert shop.client.indices.get_mapping(index=shop.name)[shop.name]["mappings"]["_meta"] == {"mine": 1}


def test_a_dry_run_writes_nothing(new_shop):
    shop = new_shop(shoes(5))
    assert shop.update(graded(5), dry_run=True).written == 5
    assert shop.is_untouched()


def test_a_mistyped_index_is_not_created(new_shop, client):
    shop = new_shop(shoes(5))
    with pytest.raises(EngineError, match="no index or alias"):
        shop.update(graded(5), index=f"{shop.name}-typo")
    assert not client.indices.exists(index=f"{shop.name}-typo")


def test_logs_without_a_click_are_refused(new_shop):
    with pytest.raises(LogError, match="no click"):
        new_shop(shoes(2)).update([event("s", "d1")])


def test_a_collapsed_feed_is_published_only_by_force(new_shop):
    shop = new_shop(shoes(20))
    shop.update(graded(20))
    before = shop.values()
    with pytest.raises(RefusedError, match="collapsed"):
        shop.update(graded(20)[:5])
    assert shop.values() == before
    assert shop.update(graded(20)[:5], force=True).published


def test_logs_about_other_ids_are_refused(new_shop):
    shop = new_shop(shoes(1))
    with pytest.raises(RefusedError, match="id_field"):
        shop.update(graded(50))
    assert shop.is_untouched()


def test_a_query_is_stored_only_once_several_people_use_it(new_shop):
    shop = new_shop(shoes(4))
    rows = []
    for n in range(30):
        for query, user in (("common words", f"u{n}"), ("my ailment", "only-me")):
            about = {"query": query, "user": user, "time": f"2026-03-{n % 20 + 1:02}T10:00:00Z"}
            rows += [event(f"{query}{n}", f"d{d}", **about) for d in range(4)] + [
                event(f"{query}{n}", "d2", "click", **about)
            ]
    assert shop.update(rows).queries == 1
    assert shop.multipliers(query="my ailment") == shop.multipliers(query="never typed")
    assert shop.multipliers(query="Common  Words")["d2"] > 3 * shop.multipliers(query="common words")["d1"]
    stored = shop.side_text() + json.dumps(shop.sources())
    assert '"doc_id": "d2"' in stored  # from inside a compressed part
    assert not any(secret in stored for secret in ("ailment", "only-me"))


def test_old_query_evidence_leaves_the_side_index(new_shop, client):
    shop = new_shop(shoes(10))
    old = graded(10, query="old", age=400)
    assert shop.update(old).queries == 1
    assert shop.update(old + graded(10, query=None, age=1)).queries == 0
    shop.update(old + graded(10, query=None))
    assert not [each for each in ids(client.search(index=shop.side)["hits"]["hits"]) if "queries" in each]


def test_logs_are_read_from_an_index(new_shop, client):
    rows = searches()
    store = new_shop(dict(enumerate(rows)))
    from_index, from_file = (
        es_rank.check(f"index:{store.name}", client=client),
        es_rank.check(store.log(rows)),
    )
    assert (from_index.impressions, from_index.clicks) == (from_file.impressions, from_file.clicks) == (120, 30)


@pytest.mark.needs("painless")
def test_public_ubi_logs_boost_the_public_catalogue(new_shop, client, shared_data):
    with gzip.open(shared_data / "esci/products.jsonl.gz") as lines:
        shop = new_shop({each["_id"]: {"title": each["title"]} for each in map(json.loads, lines)})
    result = es_rank.update(client, shop.name, shared_data / "ubi")
    assert (result.unknown, result.failed) == (903, 0)
    body = {"query": {"match": {"title": "wireless earbuds"}}}
    boosted = shop.search(Ranker(client, shop.name).rewrite(body, query="wireless earbuds"))["hits"]["hits"]
    assert ids(boosted)[0] == "B071HMM81V" != ids(shop.search(body)["hits"]["hits"])[0]
    assert max(shop.multipliers(SHOES).values()) <= 1.3


def test_one_person_cannot_outrank_a_crowds_favourites(new_shop):
    shop, rows = new_shop(shoes(11)), []
    for n in range(300):
        rows += [event(n, f"d{d}") for d in range(10)] + [event(n, f"d{0 if n % 2 else n % 10 + 1}", "click")]
    rows = [row for row in rows if row["doc_id"] != "d10"]
    for day in range(15, 21):
        about = {"user": "seller", "time": f"2026-03-{day}T10:00:00Z"}
        rows += [
            event(f"own{day}", "d10", action, **about) for action in ("impression", "click", "add_to_cart", "purchase")
        ]
    shop.update(rows)
    multipliers = shop.multipliers(query="shoes")
    assert multipliers["d10"] < multipliers["d0"] / 2


def test_a_rollup_has_the_published_settings(new_shop, client, tmp_path):
    shop = new_shop({"7": {"title": "shoes"}})
    rows = [row | {"action": row["action"].replace("click", "tap")} for row in searches()]
    shop.update(rows, settings={"actions": {"tap": "click"}})
    es_rank.rollup(shop.log(rows), tmp_path / "rolled.parquet", client=client, index=shop.name)
    assert es_rank.check(tmp_path / "rolled.parquet").clicks == 30
