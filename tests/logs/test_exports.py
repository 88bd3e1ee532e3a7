"""One simulated shop, as each analytics tool would export it."""

import json
import tomllib
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import es_rank
from es_rank import Config, LogError
from tests.support.logs import counted, write_csv, write_jsonl

START = int(datetime(2026, 3, 20, 9, tzinfo=UTC).timestamp())
HITS = ["A", "B", "C"]
CLICKS = [["A"], ["B"], [], ["A", "C"], [], []]
DAY = "2026-03-20"
EXPECTED = [
    (DAY, "red kettle", "A", 1, 6, 2, 0, 0),
    (DAY, "red kettle", "B", 2, 6, 1, 1, 1),
    (DAY, "red kettle", "C", 3, 6, 1, 0, 0),
]


class Step(NamedTuple):
    person: str
    second: int
    action: str
    ids: list
    list: str | None = None

    @property
    def time(self):
        return datetime.fromtimestamp(self.second, UTC).isoformat()

    @property
    def items(self):
        return [(key, HITS.index(key) + 1 if key in HITS else 1) for key in self.ids]


def steps():
    """Each person passes a carousel on the way to their search, and again after it."""
    for number, clicked in enumerate(CLICKS):
        visit = [("other", []), ("impression", ["Z", "C"], "Home carousel"), ("click", ["Z"], "Home carousel")]
        visit += [("search", []), ("impression", HITS, "Search results")]
        visit += [("click", [key], "Search results") for key in clicked]
        visit += [(action, ["B"]) for action in ("add_to_cart", "purchase") if clicked == ["B"]]
        visit += [("impression", ["Y"], "You may also like"), ("click", ["Y"], "You may also like")]
        yield from (Step(f"u{number}", START + 600 * number + 3 * n, *each) for n, each in enumerate(visit))


def ga4(step):
    names = {"impression": "view_item_list", "click": "select_item", "search": "view_search_results", "other": "click"}
    texts = {"page_title": "search_term", "term": "an advert"} | (
        {"search_term": "red kettle"} if step.action == "search" else {}
    )
    params = [{"key": key, "value": {"string_value": text, "int_value": None}} for key, text in texts.items()]
    return {
        "event_timestamp": str(step.second * 10**6),
        "event_name": names.get(step.action, step.action),
        "user_id": None,
        "user_pseudo_id": step.person,
        "event_params": [{"key": "ga_session_id", "value": {"string_value": None, "int_value": 7}}, *params],
        "items": [
            {
                "item_id": key,
                "item_list_name": step.list or "(not set)",
                "item_list_index": str(place - 1) if step.list else "(not set)",
            }
            for key, place in step.items
        ],
    }


def segment(step):
    names = {
        "search": "Products Searched",
        "impression": "Product List Viewed",
        "click": "Product Clicked",
        "add_to_cart": "Product Added",
        "purchase": "Order Completed",
    }
    products = [{"product_id": key, "position": place, "category": "Kitchen"} for key, place in step.items]
    properties = {"query": "red kettle"} if step.action == "search" else {"products": products, "list_id": step.list}
    return {
        "anonymousId": step.person,
        "messageId": f"m{step.second}",
        "event": names.get(step.action),
        "timestamp": step.time,
        "properties": products[0] if step.action in ("click", "add_to_cart") else properties,
    }


def snowplow(step):
    names = {"impression": "list_view", "click": "list_click", "purchase": "transaction"}
    return {
        "collector_tstamp": step.time,
        "derived_tstamp": step.time,
        "domain_userid": step.person,
        "event_name": {"search": "site_search", "other": "page_view"}.get(step.action, "snowplow_ecommerce_action"),
        "unstruct_event_com_snowplowanalytics_snowplow_site_search_1": {"terms": ["red", "kettle"]}
        if step.action == "search"
        else None,
        "unstruct_event_com_snowplowanalytics_snowplow_ecommerce_snowplow_ecommerce_action_1": (
            {"type": names.get(step.action, step.action), "name": step.list} if step.ids else None
        ),
        "contexts_com_snowplowanalytics_snowplow_ecommerce_product_1": [
            {"id": key, "position": place} for key, place in step.items
        ],
    }


def algolia(step):
    kinds = {"impression": "view", "click": "click"}
    row = {"eventType": kinds.get(step.action, "conversion"), "userToken": step.person, "timestamp": step.second * 1000}
    row |= {"eventName": step.list or "Done", "objectIDs": step.ids or None, "queryID": None, "positions": None}
    row["eventSubtype"] = {"add_to_cart": "addToCart", "purchase": "purchase"}.get(step.action)
    if (step.action, step.list) == ("click", "Search results"):
        row |= {"eventName": "Product Clicked", "queryID": f"q{step.person}", "positions": [step.items[0][1]]}
    return row


def write_parquet(path, rows):
    pq.write_table(pa.Table.from_struct_array(pa.array(rows)), path)
    return path


def write_json_cells(path, rows):
    cells = [
        {name: json.dumps(each) if isinstance(each, list | dict) else each for name, each in row.items()}
        for row in rows
    ]
    return write_csv(path, cells)


WRITERS = pytest.mark.parametrize("write", [write_jsonl, write_parquet, write_json_cells])


@WRITERS
@pytest.mark.parametrize("export", [ga4, segment, snowplow, algolia])
@pytest.mark.sampled(4)
def test_an_export_needs_no_settings_and_only_its_search_results_count(tmp_path, export, write):
    rows = list(map(export, steps()))
    # Algolia's events have no query text.
    expected = [(DAY, None, *row[2:]) for row in EXPECTED] if export is algolia else EXPECTED
    assert counted(write(tmp_path / "a", rows[::2]), write(tmp_path / "b", rows[1::2])) == expected


@pytest.mark.parametrize("export", [ga4, segment, snowplow])
def test_an_export_whose_first_rows_hold_no_search(tmp_path, export):
    rows = list(map(export, steps()))
    opening = [{name: each for name, each in rows[0].items() if name != "properties" and "_com_" not in name}] * 4000
    assert counted(write_jsonl(tmp_path / "log", opening + rows)) == EXPECTED


def test_lists_that_are_left_out_are_named_and_can_be_chosen(tmp_path):
    rows = [ga4(step._replace(list="Grid") if step.list == "Search results" else step) for step in steps()]
    path = write_jsonl(tmp_path / "log", rows)
    found = es_rank.check(path)
    assert found.other_lists == {"Grid": 22, "Home carousel": 18, "You may also like": 12}
    assert "search_lists" in found.findings[0].fix
    assert counted(path, search_lists=["grid"]) == EXPECTED


def test_a_carousel_may_have_any_name_or_none(tmp_path):
    names = [
        "Greatest Hits",
        "Research books",
        "No results recommendations",
        "Besökta produkter",
        "Recent searches",
        None,
    ]
    rows = list(map(ga4, steps()))
    rows += [ga4(Step("u0", START + 20, action, ["H"], name)) for name in names for action in ("impression", "click")]
    assert counted(write_jsonl(tmp_path / "log", rows)) == EXPECTED


def test_a_warehouses_table_for_each_event(tmp_path):
    tables = {}
    for row in map(segment, steps()):
        flat = {"anonymous_id": row["anonymousId"], "event_text": row["event"], "timestamp": row["timestamp"]}
        tables.setdefault(row["event"], []).append(flat | {"event": row["event"]} | row["properties"])
    assert counted(*(write_json_cells(tmp_path / name, rows) for name, rows in tables.items() if name)) == EXPECTED


def test_an_export_with_searches_and_clicks_but_no_impressions(tmp_path):
    rows = [ga4(step) for step in steps() if step.action in ("search", "click")]
    assert [row[1:3] + row[5:6] for row in counted(write_jsonl(tmp_path / "log", rows))] == [
        row[1:3] + row[5:6] for row in EXPECTED
    ]


def test_search_console(tmp_path):
    row = {
        "data_date": DAY,
        "url": "/a",
        "query": "kettle",
        "search_type": "WEB",
        "impressions": 10,
        "clicks": 2,
        "sum_position": 21,
    }
    bulk = write_csv(tmp_path / "bulk.csv", [row, row, row | {"search_type": "DISCOVER", "query": ""}])
    assert counted(bulk) == [(DAY, "kettle", "/a", 3, 20, 4, 0, 0)]
    pages = write_csv(
        tmp_path / "Pages.csv", [{"Top pages": "/a", "Clicks": 2, "Impressions": 10, "CTR": "20%", "Position": 1.125}]
    )
    assert counted(pages) == [(None, None, "/a", 1, 10, 2, 0, 0)]


PLAIN = [(*row[:6], 0, 0) for row in EXPECTED]
SEARCHES = [
    {"timestamp": f"{DAY}T09:0{n}:00Z", "search_id": f"s{n}", "query": "red kettle", "hits": HITS}
    for n in range(len(CLICKS))
]
CLICK_ROWS = [
    {"timestamp": f"{DAY}T09:0{n}:30Z", "search_id": f"s{n}", "doc_id": key}
    for n, keys in enumerate(CLICKS)
    for key in keys
]


@pytest.mark.parametrize("write", [write_jsonl, write_parquet, write_json_cells, write_csv])
def test_a_row_for_each_search_with_its_clicks_in_an_array_or_another_file(tmp_path, write):
    together = write(
        tmp_path / "together", [row | {"clicks": keys} for row, keys in zip(SEARCHES, CLICKS, strict=True)]
    )
    assert counted(together, columns={"doc_id": "hits", "clicked": "clicks"}) == PLAIN
    assert counted(together, columns={"doc_id": "hits"}) == PLAIN
    apart = write(tmp_path / "searches", SEARCHES), write(tmp_path / "clicks", CLICK_ROWS)
    assert counted(*apart, columns={"doc_id": ["hits", "doc_id"], "query": "query"}) == PLAIN


def test_clicks_beside_each_hit_a_click_on_no_hit_and_an_empty_page(tmp_path):
    pairs = list(zip(SEARCHES, CLICKS, strict=True))
    inside = [row | {"hits": [{"id": key, "on": key in keys} for key in HITS]} for row, keys in pairs]
    assert (
        counted(write_jsonl(tmp_path / "inside", inside), columns={"doc_id": "hits.id", "clicked": "hits.on"}) == PLAIN
    )
    flags = [row | {"clicked": [int(key in keys) for key in HITS]} for row, keys in pairs]
    assert counted(write_jsonl(tmp_path / "flags", flags), columns={"doc_id": "hits"}) == PLAIN
    odd = [SEARCHES[0] | {"clicks": ["X"]}, SEARCHES[1] | {"hits": [], "clicks": []}]
    found = es_rank.check(write_jsonl(tmp_path / "odd", odd), config=Config(columns={"doc_id": "hits"}))
    assert (found.impressions, found.clicks, found.clicks_without_impression, found.files[0].malformed) == (3, 1, 1, 0)


@pytest.mark.parametrize("spelling", ["{%s}", "[%s]"])
def test_lists_that_are_not_json(tmp_path, spelling):
    separator = "," if spelling == "{%s}" else " "
    rows = [
        row | {"hits": spelling % separator.join(HITS), "clicks": spelling % separator.join(keys)}
        for row, keys in zip(SEARCHES, CLICKS, strict=True)
    ]
    assert counted(write_csv(tmp_path / "log", rows), columns={"doc_id": "hits"}) == PLAIN


def test_clicks_that_are_objects_or_one_id_or_start_late_or_are_unclear(tmp_path):
    def clicked(rows, **columns):
        found = counted(write_jsonl(tmp_path / "log", rows), columns={"doc_id": "hits"} | columns)
        return {row[2]: row[5] for row in found if row[5]}

    first, second = SEARCHES[:2]
    assert clicked([first | {"clicks": []}, second | {"clicks": [{"id": "C"}]}], clicked="clicks.id") == {"C": 1}
    assert clicked([first | {"clicked": "C"}, second | {"clicked": None}]) == {"C": 1}
    assert clicked([first | {"clicked": [0, 1, 0]}] * 2 + [second | {"clicked": []}]) == {"B": 1}
    assert clicked([first] * 4000 + [second | {"clicked": ["A"]}]) == {"A": 1}
    for unclear in ({"clicked": 1}, {"clicks": 2}, {"hits": "A,B,C"}):
        with pytest.raises(LogError, match="array"):
            clicked([first | unclear])


def test_a_path_passes_through_a_key_value_list(tmp_path):
    rows = [
        {"timestamp": row["timestamp"], "ids": HITS, "clicks": keys, "search_id": row["search_id"]}
        | {"fields": [{"name": "lang", "value": "en"}, {"name": "typed", "value": "red kettle"}]}
        for row, keys in zip(SEARCHES, CLICKS, strict=True)
    ]
    assert counted(write_jsonl(tmp_path / "log", rows), columns={"doc_id": "ids", "query": "fields.typed"}) == PLAIN


def test_a_plain_table_is_of_clicks_unless_it_lists_whole_pages(tmp_path):
    unclicked = {"timestamp": f"{DAY}T09:09:00Z", "search_id": "s9", "doc_id": ""}
    clicks = write_csv(tmp_path / "clicks", [*CLICK_ROWS, unclicked])
    found = es_rank.check(clicks)
    assert (found.clicks, found.impressions, found.files[0].ignored) == (4, 0, 1)
    shown = [
        {name: row[name] for name in ("timestamp", "search_id", "query")} | {"doc_id": key, "position": place}
        for row in SEARCHES
        for place, key in enumerate(HITS, 1)
    ]
    assert counted(write_csv(tmp_path / "shown", shown), clicks) == PLAIN


@pytest.mark.parametrize("other", [{"what": "viewed"}, {"rating": 3}, {"is_click": 0}, {"count": 12}])
def test_a_table_that_may_not_be_of_clicks_is_refused(tmp_path, other):
    with pytest.raises(LogError, match="no column action"):
        counted(write_csv(tmp_path / "log", [row | other for row in CLICK_ROWS]))


def test_the_suggested_settings_read_an_unknown_export(tmp_path):
    names = {"impression": 'Results "seen"', "click": "result_tapped"}
    rows = [
        {"created_at": step.time, "kind": names[step.action], "visitor_id": step.person, "q": "red kettle"}
        | {"products": [{"sku": key, "rank": place} for key, place in step.items]}
        for step in steps()
        if step.list == "Search results"
    ]
    path = write_jsonl(tmp_path / "log", rows)
    with pytest.raises(LogError) as refusal:
        es_rank.check(path)
    settings = tomllib.loads(str(refusal.value).partition("es-rank.toml:")[2])
    assert counted(path, **settings) == PLAIN
    partly = Config(columns={"doc_id": "products.sku", "action": "kind"})
    rest = tomllib.loads(es_rank.check(path, config=partly).suggestion)
    assert counted(path, columns=partly.columns | rest["columns"], actions=rest["actions"]) == PLAIN
