"""Each event finds its search, whatever is missing from its row or wrong in it."""

import pytest

import es_rank
from es_rank import Config, LogError
from es_rank.dsl import without
from es_rank.logs import sources
from es_rank.tables.database import scratch_database
from tests.logs.test_reading import CLICKS, EXPECTED, ROWS, ubi_event
from tests.logs.test_visits import act, page
from tests.support.logs import counted, daily, event, log_notes, searches, write_csv, write_jsonl

CHOSEN = "query, doc_id, sum(impressions), sum(clicks), sum(purchases)"


def chosen(path):
    return [row for row in daily(CHOSEN, path) if any(row[3:])]


def with_clicks(change, rows=ROWS):
    return [row | change if row["action"] == "click" else row for row in rows]


@pytest.mark.parametrize("as_ubi", [False, True])
@pytest.mark.parametrize("guest", [None, "guest-17"])
def test_a_guest_who_logs_in_at_checkout_keeps_the_purchase(tmp_path, guest, as_ubi):
    rows = [row | {"user_id": guest, "session_id": "s"} for row in (*page("1"), act("1", "click", 1))]
    rows += [act(None, "purchase", 9, user) | {"session_id": session} for user, session in (("ann", "s"), ("bo", "t"))]
    if as_ubi:
        rows = [
            ubi_event(row, 1, user_query=row["query"], user_id=row["user_id"], session_id=row["session_id"])
            for row in rows
        ]
    assert chosen(write_jsonl(tmp_path / "log", rows)) == [("shoes", "a", 1, 1, 1), (None, "a", 0, 0, 1)]


def test_a_profile_gets_the_click_of_one_who_was_named_only_then(tmp_path):
    rows = [
        row | {"session_id": f"s{n}"}
        for n in range(9)
        for row in (*page(str(n), user=""), act(str(n), "click", 1, f"u{n}"))
    ]
    with scratch_database() as database:
        counts = sources.count(database, write_csv(tmp_path / "log", rows), Config(lambda_max=0.5))
        assert sorted(counts.person_clicks.arrow()["user_id"].to_pylist()) == [f"u{n}" for n in range(9)]


@pytest.mark.parametrize("search_ids", [("1", "2", "3"), (None, None, None)])
def test_a_bare_click_joins_the_persons_latest_impression(tmp_path, search_ids):
    first, second, third = search_ids
    rows = page(first, 0, query="boots") + page(second, 2) + page(third, 4, query="socks") + page("4", 3, "v")
    assert chosen(write_csv(tmp_path / "log", [*rows, act(None, "click", 3)])) == [("shoes", "a", 2, 1, 0)]


def test_a_click_for_another_query_or_from_long_after_joins_nothing(tmp_path):
    other, late = act(None, "click", 1) | {"query": "boots"}, act(None, "click", 1) | {"timestamp": "2026-03-23"}
    assert chosen(write_csv(tmp_path / "log", [*page("1"), other, late])) == [
        ("boots", "a", 0, 1, 0),
        (None, "a", 0, 1, 0),
    ]


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("cell", ["NULL", "\\N", "undefined", "(not set)"])
def test_a_placeholder_on_a_click_is_no_query(tmp_path, cell, has_ids):
    rows = [row if has_ids else without(row, "search_id") for row in with_clicks({"query": cell})]
    assert counted(write_csv(tmp_path / "log", rows)) == EXPECTED


def test_the_impressions_query_wins(tmp_path):
    assert counted(write_csv(tmp_path / "log", with_clicks({"query": "zebra"}))) == EXPECTED


@pytest.mark.parametrize("search_ids", [("1", "2"), (None, None)])
@pytest.mark.parametrize("typed", ["null", "na"])
def test_a_person_may_search_for_null(tmp_path, typed, search_ids):
    first, second = search_ids
    click = act(first, "click", 2) | {"query": typed}
    rows = [*page(first, query=typed), *page(second, 1), click]
    assert chosen(write_csv(tmp_path / "log", rows)) == [(typed, "a", 1, 1, 0)]
    assert chosen(write_csv(tmp_path / "log", [click])) == [(typed, "a", 0, 1, 0)]


TWO_DAYS = searches(day="2026-03-19") + ROWS
TWO_DAYS += [row | {"action": "purchase"} for row in TWO_DAYS if row["action"] == "click"][::3]
REUSES = {
    "each day": lambda row: row["search_id"][11:],
    "by all": lambda _: "1",
    "for each query": lambda row: row["query"],
    "for each person": lambda row: row["user_id"][16:],
}
ROW_FORMS = {
    "full": lambda row: row,
    "no people": lambda row: without(row, "user_id"),
    "bare clicks": lambda row: row if row["action"] == "impression" else row | {"query": None, "user_id": None},
}


@pytest.mark.parametrize("form", ROW_FORMS)
@pytest.mark.parametrize("reuse", REUSES)
@pytest.mark.sampled(4)
def test_reused_search_ids_lose_nothing(tmp_path, reuse, form):
    reused = [ROW_FORMS[form](row | {"search_id": REUSES[reuse](row)}) for row in TWO_DAYS]
    assert counted(write_csv(tmp_path / "reused", reused)) == counted(write_csv(tmp_path / "unique", TWO_DAYS))


@pytest.mark.parametrize("hit_lists", [True, False])
def test_reused_ubi_query_ids_lose_nothing(tmp_path, hit_lists):
    hits = {"query_response_hit_ids": ["007", "7", "1e3"]} if hit_lists else {}
    records = [
        {"query_id": "q", "user_query": row["query"], "timestamp": row["timestamp"]} | hits
        for row in ROWS
        if (row["action"], row["position"]) == ("impression", 1)
    ]
    events = [ubi_event(row, row["position"], query_id="q") for row in (CLICKS if hit_lists else ROWS)]
    assert counted(write_jsonl(tmp_path / "log", records + events)) == EXPECTED


def test_reuse_that_nothing_can_undo_is_named(tmp_path):
    rows = [event("1", key, user="", time="2026-03-20") for _ in range(50) for key in "ab"]
    (note,) = log_notes(write_csv(tmp_path / "log", [*rows, event("1", "a", "click", user="")]))
    assert "repeat another's search id" in note


@pytest.mark.parametrize("stray", ["1970-01-01", "2001-01-01", "2026-03-29", "2099-01-01"])
def test_a_stray_date_on_a_click_moves_nothing(tmp_path, stray):
    assert counted(write_csv(tmp_path / "log", with_clicks({"timestamp": stray}))) == EXPECTED


@pytest.mark.parametrize("stray", ["1970-01-01", "2026-03-29", "2099-01-01"])
def test_a_stray_date_on_an_impression_moves_only_that_one(tmp_path, stray):
    number = ROWS.index(CLICKS[0]) + 1
    rows = [row | {"timestamp": stray} if n == number else row for n, row in enumerate(with_clicks({"query": None}))]
    path = write_csv(tmp_path / "log", rows)
    rollup = es_rank.rollup(path, tmp_path / "out.parquet").output
    sums = "(DATE '1970-01-01' + day)::VARCHAR, sum(impressions), sum(clicks)"
    assert daily(sums, path) == daily(sums, rollup) == sorted([("2026-03-20", 119, 30), (stray, 1, 0)])


def renamed(*names, rows=ROWS):
    return [without(row, "query") | dict.fromkeys(names, row["query"]) for row in rows]


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
@pytest.mark.parametrize("name", ["search_term", "Search Query", "q", "keywords", "queryText", "properties.query"])
def test_the_query_is_found_under_its_usual_other_names(tmp_path, name, write):
    assert counted(write(tmp_path / "log", renamed(name, "query_time", "utm_term"))) == EXPECTED


def test_two_columns_that_could_be_the_query_are_refused(tmp_path):
    path = write_csv(tmp_path / "log", renamed("raw_query", "search_term"))
    with pytest.raises(LogError, match="any of raw_query, search_term could be it"):
        counted(path)
    assert counted(path, columns={"query": "search_term"}) == EXPECTED


def test_impressions_with_no_query_are_noted_with_the_columns_that_were_not_read(tmp_path):
    found = es_rank.check(write_csv(tmp_path / "log", renamed("suchbegriff")))
    assert found.impressions == 120
    assert found.findings[0].problem.startswith("No impression has a query")
    assert "suchbegriff" in found.findings[0].example
    assert "query" not in str(log_notes(write_csv(tmp_path / "clicks", renamed(rows=CLICKS))))


def test_a_logger_that_stops_filling_the_query_is_noted(tmp_path):
    rows = searches(day="2026-03-19") + [row | {"query": ""} for row in ROWS]
    assert log_notes(write_csv(tmp_path / "log", rows)) == [
        "Days on which no impression has a query: 1, the first being 2026-03-20."
    ]
