"""Scopes, sorted pages, swaps, propensities, and which impressions belong to a visit with a click."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import es_rank
from es_rank.dsl import without
from es_rank.stored.model import SLOTS
from tests.logs.test_reading import ubi_event
from tests.support.logs import count, daily, event, everything, searches, write_csv, write_jsonl

ORGANIC, SORTED = SLOTS.index("organic"), SLOTS.index("sorted")


def at(minute):
    return f"2026-03-20T10:{minute:02}:00Z"


def page(search, minute=0, user="u", **logged):
    return [event(search, key, position=n, user=user, time=at(minute)) | logged for n, key in enumerate("ab", 1)]


def act(search, action, minute, user="u", doc_id="a"):
    return event(search, doc_id, action, user=user, time=at(minute), query=None, position=None)


def as_ubi(row):
    made = ubi_event(row, row["position"], user_query=row["query"], user_id=row["user_id"])
    made["event_attributes"]["es_rank"] = {key: row.get(key) for key in ("scope", "slot", "swapped", "propensity")}
    return made


def as_table(rows):
    return [dict.fromkeys(("scope", "slot", "swapped", "propensity")) | row for row in rows]


def as_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(as_table(rows)), path)
    return path


FORMS = {
    "json": write_jsonl,
    "csv": lambda path, rows: write_csv(path, as_table(rows)),
    "parquet": as_parquet,
    "ubi": lambda path, rows: write_jsonl(path, map(as_ubi, rows)),
    "no search ids": lambda path, rows: write_jsonl(path, [without(row, "search_id") for row in rows]),
    "one search id": lambda path, rows: write_jsonl(path, [row | {"search_id": "s"} for row in rows]),
    "rollup": lambda path, rows: es_rank.rollup(write_jsonl(path, rows), path.with_suffix(".parquet")).output,
}
SCOPED = [*page("1", scope=" CA"), act("1", "click", 1), act("1", "purchase", 2), *page("2", 3, scope="NA")]
RESORTED = [*page("1"), *page("2", 1, slot="sorted"), act("2", "click", 2), act(None, "purchase", 3)]
SWAPPED = [
    row
    for n, (swapped, propensity) in enumerate([(True, 0.5), (True, 0.1), (False, 0.0), (None, 7.0), (False, None)])
    for row in page(str(n), user=f"u{n}", swapped=swapped, propensity=propensity)
] + [act("0", "click", 1, "u0")]
SUMS = "sum(impressions), sum(engaged_impressions), sum(clicks), sum(purchases)"


@pytest.fixture(params=FORMS)
def saved(request, tmp_path):
    return lambda rows: FORMS[request.param](tmp_path / "log", rows)


def test_each_scope_has_its_own_votes_and_keeps_its_clicks_and_purchases(saved):
    assert daily(f"scope, doc_id, {SUMS}", saved(SCOPED)) == [
        ("ca", "a", 1, 1, 1, 1),
        ("ca", "b", 1, 1, 0, 0),
        ("na", "a", 1, 0, 0, 0),
        ("na", "b", 1, 0, 0, 0),
    ]


def test_a_sorted_page_keeps_its_clicks_from_the_default_page(saved):
    assert daily(f"slot, {SUMS}", saved(RESORTED)) == [(ORGANIC, 2, 0, 0, 0), (SORTED, 2, 2, 1, 1)]


def test_swaps_are_apart_and_propensity_is_the_harmonic_mean(saved):
    found = daily("swapped, propensity, sum(impressions), sum(clicks)", saved(SWAPPED))
    assert found == [(False, 1, 6, 0), (True, 0.166667, 4, 1)]


def test_a_click_engages_every_page_of_its_visit_and_no_other(tmp_path):
    second_page = [event("2", "c", position=3, user="u", time=at(1)), act("2", "click", 2, doc_id="c")]
    others = page("3", query="boots") + page("4", user="v") + page("5", user="")
    nobody = [*page("6", user=""), act("6", "add_to_cart", 1, "")]
    log = write_csv(tmp_path / "log", page("1") + second_page + others + nobody)
    assert daily("query, sum(impressions), sum(engaged_impressions)", log) == [("boots", 2, 0), ("shoes", 9, 5)]


UNTOLD = {
    "counts": [count("a", 10, 2)],
    "no ids": [{"doc_id": "a", "clicked": 1}, {"doc_id": "b", "clicked": 0}],
    "clicks with no ids": [*page("1"), act(None, "click", 1, "")],
}


@pytest.mark.parametrize("name", UNTOLD)
def test_engagement_is_unknown_where_clicks_cannot_be_traced_to_pages(tmp_path, name):
    assert daily("sum(clicks) > 0, sum(engaged_impressions)", write_csv(tmp_path / "log", UNTOLD[name])) == [
        (True, None)
    ]


def test_counts_have_scopes_and_slots_under_any_name(tmp_path):
    files = [
        write_csv(tmp_path / region, [count("a", 10, 2) | {"region": region, "slot": slot}])
        for region, slot in (("CA", ""), ("us", ""), ("US", "sorted"))
    ]
    found = daily("scope, slot, propensity, sum(impressions)", *files, columns={"scope": "region"})
    assert found == [("ca", ORGANIC, 1, 10), ("us", ORGANIC, 1, 10), ("us", SORTED, 1, 10)]


def test_a_buyer_has_one_bit_on_every_day(tmp_path):
    rows = [*page("1"), act("1", "purchase", 1), *page("2", user="v"), act("2", "click", 1, "v")]
    rows += [event("3", "a", action, user="u", time="2026-03-21T10:00:00Z") for action in ("click", "add_to_cart")]
    (_, clickers, buyers), (_, _, next_day) = daily(
        "day, bit_or(clicker_bits), bit_or(buyer_bits)", write_csv(tmp_path / "log", rows)
    )
    assert (clickers.bit_count(), buyers.bit_count(), next_day) == (2, 1, buyers)


def test_clickless_traffic_makes_no_clicker_a_bot(tmp_path):
    busy = [event(f"{user}-{n}", f"d{n}", "click", user=f"u{user}") for user in range(5) for n in range(150)]
    assert es_rank.check(write_csv(tmp_path / "log", busy + [event(n, "d1") for n in range(50)])).bots == 0


def write_format_1(path, impressions=40):
    shared = {
        "date": pa.array([20531] * 2, pa.date32()),
        "query": ["shoes"] * 2,
        "doc_id": ["a", "b"],
        "position": pa.array([1, 2], pa.int32()),
        "version": pa.array([None] * 2, pa.int64()),
        "slot": pa.array([0, 0], pa.int8()),
        "searched": [True] * 2,
        "impressions": [impressions] * 2,
        "clicks": [3, 2],
        "carts": [0, 0],
        "purchases": [1, 0],
        "crowd": [255, 255],
        "fans": [7, 3],
        "first_ms": [20531 * 86_400_000] * 2,
        "last_ms": [20531 * 86_400_000 + 1000] * 2,
        "hour_rows": [[2 * impressions] + [0] * 23] * 2,
        "es_rank_rollup": pa.array([1, 1], pa.int32()),
    }
    pq.write_table(pa.table(shared), path)
    return path


def test_format_1_opens_whole_alone_and_beside_format_2(tmp_path):
    old = write_format_1(tmp_path / "old.parquet")
    assert everything(old) == [
        (20531, "shoes", None, "a", 1, None, 0, False, True, 40, None, 3, 0, 1, 40, 255, 7, 7),
        (20531, "shoes", None, "b", 2, None, 0, False, True, 40, None, 2, 0, 0, 40, 255, 3, 0),
    ]
    new = es_rank.rollup(write_csv(tmp_path / "log", searches()), tmp_path / "new.parquet").output
    merged = es_rank.rollup([old, new], tmp_path / "merged.parquet").output
    assert everything(old, new) == everything(merged) == everything(merged, old) == everything(old) + everything(new)
