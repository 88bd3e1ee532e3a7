"""Files as people really save them give the same counts as clean ones, or a message that names the cause."""

import bz2
import csv
import gzip
import json
import lzma
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import es_rank
from es_rank import LogError
from es_rank.dsl import without
from tests.support.logs import count, counted, event, searches, write_csv, write_jsonl

ROWS = searches()
DAY = "2026-03-20"
EXPECTED = [
    (DAY, "boots, tall", "007", 1, 20, 10, 0, 0),
    (DAY, "boots, tall", "1e3", 3, 20, 10, 0, 0),
    (DAY, "boots, tall", "7", 2, 20, 0, 0, 0),
    (DAY, "red shoes", "007", 1, 20, 0, 0, 0),
    (DAY, "red shoes", "1e3", 3, 20, 0, 0, 0),
    (DAY, "red shoes", "7", 2, 20, 10, 0, 0),
]
CLICKED = {(row["search_id"], row["doc_id"]) for row in ROWS if row["action"] == "click"}
SHOWN = [
    without(row, "action") | {"clicked": (row["search_id"], row["doc_id"]) in CLICKED}
    for row in ROWS
    if row["action"] != "click"
]


def changed(column, change, rows=ROWS):
    return [row | {column: change(row[column])} for row in rows]


def timed(spell):
    return changed("timestamp", lambda text: spell(datetime.fromisoformat(text)))


CELLS = {
    "clean": ROWS,
    "reversed and doubled": ROWS[::-1] + ROWS,
    "positions from 0": changed("position", lambda n: n - 1),
    "positions as floats": changed("position", float),
    "upper-case actions": changed("action", str.upper),
    "padded ids": changed("doc_id", " {} ".format),
    "query spellings": [
        row | {"query": row["query"].upper().replace(" ", "  ") if n % 3 else row["query"]}
        for n, row in enumerate(ROWS)
    ],
    "epoch seconds": timed(datetime.timestamp),
    "epoch milliseconds": timed(lambda time: int(time.timestamp() * 1000)),
    "a zone": timed(lambda time: time.astimezone(timezone(timedelta(hours=-11))).isoformat()),
    "a zone after a space": timed(lambda time: f"{time.astimezone(timezone(timedelta(hours=9))):%Y-%m-%d %H:%M:%S %z}"),
    "day first": timed(lambda time: f"{time:%d/%m/%Y %H:%M}"),
    "month first": timed(lambda time: f"{time:%m/%d/%y %I:%M:%S %p}"),
    "dotted": timed(lambda time: f"{time:%d.%m.%Y %H:%M:%S}"),
    "no user ids": [without(row, "user_id") for row in ROWS],
    "a placeholder user": changed("user_id", lambda _: "anonymous"),
    "no ids at all": [without(row, "user_id", "search_id") for row in ROWS],
    "bare clicks": [
        row | {"query": None, "position": None, "user_id": None} if row["action"] == "click" else row for row in ROWS
    ],
    "True": SHOWN,
    "1": changed("clicked", int, SHOWN),
    "1.0": changed("clicked", float, SHOWN),
    "yes": changed("clicked", lambda clicked: "Yes" if clicked else "", SHOWN),
    "counts": [count(row[2], *row[4:6], position=row[3], query=row[1]) for row in EXPECTED],
}


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
@pytest.mark.parametrize("name", CELLS)
@pytest.mark.sampled(15)
def test_cells_however_they_are_spelt(tmp_path, name, write):
    assert counted(write(tmp_path / "log", CELLS[name])) == EXPECTED


FILES = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "title rows": lambda text: 'Clicks, March\r\n"Exported\r\ntoday"\r\n\r\n' + text,
    "blank rows": lambda text: "\r\n" + text.replace("\r\n", "\r\n\r\n,,,,,,\r\n  \r\n", 3),
    "header spelling": lambda text: (
        text.replace("doc_id", " Doc ID ").replace("search_id", "searchId").replace("action", "ACTION")
    ),
    "joined files": lambda text: text + text,
    "mixed line ends": lambda text: text.replace("\r\n", "\n", 5),
    "a hint for spreadsheets": lambda text: "sep=,\r\n" + text,
}


@pytest.mark.parametrize("name", FILES)
def test_files_however_they_are_saved(tmp_path, name):
    path = write_csv(tmp_path / "it's [a] log.csv", ROWS)
    path.write_bytes(FILES[name](path.read_bytes().decode()).encode())
    assert counted(path) == EXPECTED


@pytest.mark.parametrize(
    "dialect",
    [{"delimiter": ";"}, {"delimiter": "\t"}, {"delimiter": "|"}, {"quoting": csv.QUOTE_ALL}],
    ids=str,
)
def test_other_separators(tmp_path, dialect):
    assert counted(write_csv(tmp_path / "log.csv", ROWS, **dialect)) == EXPECTED


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_in_folders_and_globs(tmp_path, suffix, pack):
    plain = write_jsonl(tmp_path / "plain", ROWS)
    (tmp_path / "logs/day=1").mkdir(parents=True)
    (tmp_path / f"logs/day=1/a.jsonl.{suffix}").write_bytes(pack(b"\xef\xbb\xbf" + plain.read_bytes()))
    (tmp_path / "logs/README").write_text("Not a log.")
    assert counted(tmp_path / "logs") == counted(f"{tmp_path}/logs/**/*.{suffix}") == EXPECTED


def test_parquet_keeps_its_types(tmp_path):
    pq.write_table(
        pa.Table.from_pylist(changed("timestamp", lambda text: datetime.fromisoformat(text).astimezone(UTC), SHOWN)),
        tmp_path / "a.parquet",
    )
    pq.write_table(pa.Table.from_pylist([count(12.0, 5, 1), count(13.0, 5, None)]), tmp_path / "b.parquet")
    assert counted(tmp_path / "a.parquet") == EXPECTED
    assert [row[2] for row in counted(tmp_path / "b.parquet")] == ["12", "13"]


def test_own_column_and_action_names(tmp_path):
    rows = [
        without(row, "doc_id", "action")
        | {"item": {"sku": row["doc_id"]}, "it's": {"click": "Tap'd", "impression": "seen"}[row["action"]]}
        for row in ROWS
    ]
    settings = {
        "columns": {"doc_id": "item.sku", "action": "it's"},
        "actions": {"seen": "impression", "tap'd": "click"},
    }
    assert counted(write_jsonl(tmp_path / "log", rows), **settings) == EXPECTED


def ubi_event(row, ordinal, **more):
    attributes = {"object": {"object_id": row["doc_id"]}, "position": {"ordinal": ordinal}}
    return {
        "action_name": row["action"],
        "query_id": row["search_id"],
        "timestamp": row["timestamp"],
        "event_attributes": attributes,
    } | more


def ubi_queries(hit_list=None):
    hits = {hit_list: ["007", "7", "1e3"]} if hit_list else {}
    return [
        {"query_id": row["search_id"], "user_query": row["query"], "timestamp": row["timestamp"]} | hits
        for row in SHOWN[::3]
    ]


CLICKS = [row for row in ROWS if row["action"] == "click"]
UBI = {
    "events": ubi_queries() + [ubi_event(row, row["position"]) for row in ROWS],
    "both": ubi_queries("query_response_hit_ids") + [ubi_event(row, {"index": row["position"] - 1}) for row in ROWS],
    "two bases": ubi_queries()
    + [ubi_event(row, row["position"] - (row["query"] == "red shoes"), application=row["query"]) for row in ROWS],
    **{
        name: ubi_queries(name) + [ubi_event(row, -1, action_name="item_click") for row in CLICKS]
        for name in ("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids")
    },
}


@pytest.mark.parametrize("name", UBI)
def test_ubi_in_every_form(tmp_path, name):
    noise = [
        {"index": {"_index": "ubi_events"}},
        {"action_name": "page_exit", "event_attributes": None, "timestamp": 1},
    ]
    queries, events = (
        write_jsonl(tmp_path / "queries", UBI[name][:40]),
        write_jsonl(tmp_path / "events", noise + UBI[name][40:]),
    )
    assert counted(events, queries) == EXPECTED


def plugin_records(id_field, hits):
    """As OpenSearch's UBI plugin writes them: `query` is the search's source, as text."""
    source = {"query": {"match_all": {"boost": 1.0}}, "ext": {"client_id": None, "object_id_field": id_field}}
    about = {"query": json.dumps(source), "query_response_hit_ids": hits}
    return [record | about | {"client_id": record["query_id"]} for record in ubi_queries()]


@pytest.mark.parametrize("id_field", [None, ""])
def test_lucene_numbers_in_a_ubi_hit_list_are_no_impressions(tmp_path, id_field):
    records = plugin_records(id_field, ["7", "12", "-1"])
    log = write_jsonl(tmp_path / "log", records + [ubi_event(row, row["position"]) for row in CLICKS])
    found = es_rank.check(log)
    assert (found.impressions, found.clicks, found.queries, found.people) == (0, 30, 2, 30)
    assert "Lucene" in found.findings[0].problem
    assert found.findings[0].problem.endswith(": 40.")
    assert "object_id_field" in found.findings[0].fix

    # With impression events, the hit list is not missed.
    log = write_jsonl(tmp_path / "log", records + [ubi_event(row, row["position"]) for row in ROWS])
    assert counted(log) == EXPECTED
    assert "Lucene" not in str(es_rank.check(log).findings)


@pytest.mark.parametrize(("id_field", "hits"), [("sku", ["7", "12", "3"]), (None, ["007", "7", "1e3"])])
def test_a_ubi_hit_list_of_ids_counts(tmp_path, id_field, hits):
    assert es_rank.check(write_jsonl(tmp_path / "log", plugin_records(id_field, hits))).impressions == 120


def test_ubi_straight_from_the_cluster(new_shop, client):
    queries, events = (new_shop(dict(enumerate(part))) for part in (UBI["events"][:40], UBI["events"][40:]))
    found = es_rank.check([f"index:{queries.name}", f"index:{events.name}"], client=client)
    assert (found.impressions, found.clicks, found.queries) == (120, 30, 2)


def test_metarank(tmp_path):
    items = [{"id": key} for key in ("007", "7", "1e3")]
    lines = [{"event": "item", "id": "i", "item": "7", "timestamp": "1774000000000"}]
    lines += [
        {
            "event": "ranking",
            "id": row["search_id"],
            "timestamp": row["timestamp"],
            "items": items,
            "fields": [{"name": "query", "value": row["query"]}],
        }
        for row in SHOWN[::3]
    ]
    lines += [
        {
            "event": "interaction",
            "id": "x",
            "type": "click",
            "ranking": row["search_id"],
            "item": row["doc_id"],
            "timestamp": 1774000000000 + 10**8,
        }
        for row in CLICKS
    ]
    assert counted(write_jsonl(tmp_path / "log", lines)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sku,clicked\na,1", "no column 'doc_id'"),
        ("doc_id,position\na,1", "no column action, clicked or clicks"),
        ("doc_id,clicked\na,maybe", "clicked 'maybe'"),
        ("doc_id,clicked,position\na,1,2.5", "position '2.5'"),
        ("doc_id,clicked,position\na,1,99999", "limit of 10000"),
        ("doc_id,clicks\na,-3", "clicks '-3'"),
        ("doc_id,clicks\na,1.000", "clicks '1.000'"),
        ("doc_id,clicked,date\na,1,soon", "timestamp 'soon'"),
        ("doc_id,clicked,date\na,1,03/04/2026", "ambiguous"),
        ("doc_id,clicked,date\na,1,13/04/2026\na,1,04/13/2026", "day first and some the month"),
        ("doc_id,clicked\na,1\nb,1,extra\n", "line 3"),
        ("doc_id,clicked\n,1", "doc_id is empty"),
        ('{"doc_id": "a", "clicked": 1}\n{"doc_id": ', "not a JSON object"),
        ("doc_id,clicked\n1.23457E+12,1", "doc_id '1.23457E"),
        ("date,doc_id,what\n2026-03-20,a,viewed", "no column action"),
        ("doc_id,clicked\na,1\n" + "x" * 3_000_000 + ",1\n", "line"),
        (b"doc_id,clicked\ncaf\xe9,1", "not UTF-8"),
        ("", "None of the files"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unreadable_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "log.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(LogError, match=cause):
        counted(tmp_path / "log.csv")


def test_day_first_settles_an_ambiguous_date_and_thousands_are_read(tmp_path):
    (tmp_path / "log.csv").write_text('doc_id,impressions,clicks,date\na,"1,200",1.234,03/04/2026\n')
    assert counted(tmp_path / "log.csv", day_first=True) == [("2026-04-03", None, "a", None, 1200, 1234, 0, 0)]


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_a_rare_malformed_row_is_skipped_and_reported(tmp_path, write):
    path = write(tmp_path / "log", ROWS)
    path.write_bytes(path.read_bytes() + b'{"timestamp": 2026-03\r\n')
    assert counted(path) == EXPECTED
    assert "Malformed rows skipped" in es_rank.check(path).findings[0].problem


def test_a_truncated_archive_is_an_error(tmp_path):
    packed = gzip.compress(write_csv(tmp_path / "plain", searches(9000)).read_bytes())
    (tmp_path / "log.csv.gz").write_bytes(packed[: len(packed) * 9 // 10])
    with pytest.raises(LogError):
        counted(tmp_path / "log.csv.gz")


JUNK = st.text("0123456789-/:.,;eE \"'{}[]\n\t\\TZ+é\x00", max_size=14) | st.sampled_from(
    ["1e999", "NaN", "inf", "9" * 30, "9999-12-31", "infinity", "epoch"]
)


@given(
    st.lists(
        st.tuples(st.sampled_from(list(event("s", "d"))), JUNK | st.integers() | st.none() | st.lists(st.none())),
        max_size=3,
    ),
    st.sampled_from(["csv", "json", "ubi"]),
    st.binary(max_size=8),
)
@pytest.mark.slow
def test_fuzzed_files_are_read_or_refused_and_never_crash(tmp_path, damage, kind, tail):
    row = event("s", "d", "click") | dict(damage)
    path = (write_csv if kind == "csv" else write_jsonl)(
        tmp_path / "log", [ubi_event(row, row["position"]) if kind == "ubi" else row] * 2
    )
    path.write_bytes(path.read_bytes() + tail)
    try:
        assert es_rank.check(path).clicks <= 2
    except LogError as error:
        assert not any(leak in str(error) for leak in ("Binder", "Conversion Error", "Out of Range", "Parser"))


def test_every_count_in_the_public_ubi_sample_is_explained(shared_data):
    with gzip.open(shared_data / "ubi/ubi_queries_events.ndjson.gz") as lines:
        records = list(map(json.loads, lines))

    def pairs(*actions):
        return [
            (each["query_id"], str(each["event_attributes"]["object"]["object_id"]))
            for each in records
            if each.get("action_name") in actions
        ]

    events, clicks, conversions = (
        pairs("impression"),
        pairs("click", "item_click"),
        (pairs("add_to_cart"), pairs("purchase")),
    )
    with_events = {search for search, _ in events}
    listed = {
        (each["query_id"], key)
        for each in records
        for key in each.get("query_response_hit_ids", ())
        if each["query_id"] not in with_events
    }
    found = es_rank.check(shared_data / "ubi")
    assert (found.impressions, found.clicks) == (len(set(events) | listed), len(set(clicks)))
    assert (found.carts, found.purchases) == tuple(len(set(each)) for each in conversions)
    assert found.clicks_without_impression == len(set(clicks) - set(events) - listed)
    assert found.duplicates == sum(len(each) - len(set(each)) for each in (events, clicks, *conversions))
    searches = [each for each in records if each.get("action_name") == "search"]
    assert sum(found.other_actions.values()) + sum(map(len, (events, clicks, searches, *conversions))) == 3448
    assert found.files[0].position_bases == [0, 1]
