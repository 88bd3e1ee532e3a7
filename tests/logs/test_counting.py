import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import es_rank
from es_rank import Config, LogError
from es_rank.logs.files import find
from es_rank.logs.sources import count_files
from es_rank.tables.database import scratch_database
from tests.support.logs import count, counted, event, searches, write_csv, write_jsonl

BASE = searches()
FIRST, SECOND = searches(day="2026-03-19"), BASE


def on(day, hour=10):
    return f"2026-03-{day}T{hour:02}:00:00Z"


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 7), st.sampled_from("abc"), st.booleans()), min_size=1, max_size=30),
    st.randoms(),
)
@pytest.mark.slow
def test_one_vote_for_each_person_query_document_and_day(tmp_path, shown, rng):
    rows, votes = [], {}
    for search, doc_id, clicked in shown:
        user, query, day = f"u{search % 2}", f"q{search // 2 % 2}", 19 + search // 7
        rows += [
            event(search, doc_id, action, user=user, query=query, time=on(day))
            for action in ("impression", "click")[: 1 + clicked]
        ]
        vote = (f"2026-03-{day}", query, doc_id, user)
        votes[vote] = votes.get(vote, False) or clicked
    impressions, clicks = (
        Counter(vote[:3] for vote in votes),
        Counter(vote[:3] for vote, clicked in votes.items() if clicked),
    )
    rng.shuffle(rows)
    files = (
        write_csv(tmp_path / "a.csv", rows[: len(rows) // 2 + 1]),
        write_csv(tmp_path / "b.csv", rows[len(rows) // 3 :]),
    )
    assert counted(*files) == sorted((*cell, 1, impressions[cell], clicks[cell], 0, 0) for cell in impressions)


ATTACKS = {
    "click flood": [
        event(f"b{n}", "7", action, user="bot", query="red shoes")
        for n in range(5000)
        for action in ("impression", "click")
    ],
    "crawler": [event(f"b{n}", "7", user="bot", query=f"query {n}") for n in range(5000)],
    "one document, many queries": [event(f"b{n}", "7", "click", user="bot", query=f"query {n}") for n in range(30)],
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_a_bot_changes_nothing_and_is_reported(tmp_path, attack):
    attacked = write_csv(tmp_path / "attacked.csv", BASE + ATTACKS[attack])
    assert counted(attacked) == counted(write_csv(tmp_path / "clean.csv", BASE))
    assert es_rank.check(attacked).bots == 1


def test_where_everyone_is_busy_nobody_is_a_bot(tmp_path):
    rows = [event(f"{user}-{n}", f"d{n}", "click", user=f"u{user}") for user in range(5) for n in range(150)]
    assert es_rank.check(write_csv(tmp_path / "log.csv", rows)).bots == 0


def test_conversions_are_tied_to_their_search_within_the_window(tmp_path):
    rows = [
        event(doc_id, doc_id, action, user="u", time=on(18, 20))
        for doc_id in "abcd"
        for action in ("impression", "click")
    ]
    bare = {"query": None, "position": None}
    rows += [
        event("a", "a", "add_to_cart", user="u", time=on(18, 21), **bare),
        event(None, "b", "purchase", user="u", time=on(19, 9), **bare),
        event("c", "c", "purchase", user="u", time=on(21), **bare),
        event(None, "d", "purchase", user="someone else", time=on(18, 21), **bare),
    ]
    path = write_csv(tmp_path / "log.csv", rows)

    def tied(**settings):
        return {row[2]: row[6:] for row in counted(path, **settings) if row[:2] == ("2026-03-18", "shoes")}

    assert tied() == {"a": (1, 0), "b": (0, 1), "c": (0, 0), "d": (0, 0)}
    assert tied(attribution_hours=100)["c"] == (0, 1)
    assert es_rank.check(path).untied_conversions == 2


def test_overlapping_count_files_count_once(tmp_path):
    rows = [count("a", 10, 2, age=age) for age in range(3)]
    assert counted(write_csv(tmp_path / "a.csv", rows[:2]), write_csv(tmp_path / "b.csv", rows[1:])) == counted(
        write_csv(tmp_path / "c.csv", rows)
    )


MORNING = [row for row in SECOND if row["timestamp"] < on(20, 12)]
EVENING = [row for row in SECOND if row not in MORNING]
ROLLUPS = {
    "alone": ([FIRST + SECOND], []),
    "one for each day": ([FIRST, SECOND], []),
    "overlapping": ([FIRST + MORNING, SECOND, SECOND], []),
    "beside newer logs": ([FIRST], SECOND),
    "beside the same logs": ([FIRST + SECOND], FIRST + SECOND),
    "cut at noon": ([FIRST + MORNING], EVENING),
    "cut at noon, with a late search": ([FIRST + MORNING[3:], MORNING[:3] + EVENING], []),
    "stragglers only": ([FIRST + SECOND[:2] + SECOND[-2:]], SECOND),
    "beside stragglers": ([FIRST + SECOND], SECOND[:5]),
}


@pytest.mark.parametrize("name", ROLLUPS)
@pytest.mark.sampled(3)
def test_rollups_count_no_day_twice(tmp_path, name):
    rolled, raw = ROLLUPS[name]
    files = [
        es_rank.rollup(write_csv(tmp_path / "day.csv", rows), tmp_path / f"{n}.parquet").output
        for n, rows in enumerate(rolled)
    ]
    files += [write_csv(tmp_path / "raw.csv", raw)] if raw else []
    expected = counted(write_csv(tmp_path / "all.csv", FIRST + SECOND))
    assert counted(*files) == expected
    assert counted(es_rank.rollup(files, tmp_path / "merged.parquet").output) == expected


def test_a_rollup_gives_the_same_model_and_names_nobody(tmp_path, new_shop, client):
    rng, rows = random.Random(0), []
    for n in range(600):
        for position, doc_id in enumerate(rng.sample("abcde", 3), 1):
            shown = event(n, doc_id, position=position, time=on(10 + n % 9)) | {"model_version": f"v{n % 3}"}
            rows += [
                shown | {"action": action}
                for action in ("impression", "click", "purchase")[
                    : 1 + (rng.random() < 0.5 / position) * rng.randint(1, 2)
                ]
            ]
    raw, shop = write_csv(tmp_path / "raw.csv", rows), new_shop({key: {} for key in "abcde"})
    rolled = es_rank.rollup(raw, tmp_path / "rolled.parquet").output
    assert es_rank.update(client, shop.name, rolled).version == es_rank.update(client, shop.name, raw).version
    assert "user-" not in str(pq.read_table(rolled).to_pylist())


def test_a_rollup_never_replaces_a_raw_log_and_a_later_format_is_refused(tmp_path):
    pq.write_table(pa.Table.from_pylist(BASE), tmp_path / "raw.parquet")
    with pytest.raises(LogError, match="not a rollup"):
        es_rank.rollup(tmp_path / "raw.parquet", tmp_path / "raw.parquet")
    pq.write_table(pa.table({"es_rank_rollup": [99]}), tmp_path / "later.parquet")
    with pytest.raises(LogError, match="format 99"):
        es_rank.check(tmp_path / "later.parquet")


def test_counts_add_up_where_another_column_or_no_date_tells_them_apart(tmp_path):
    web, app = (write_csv(tmp_path / name, [count("a", 10, 2) | {"platform": name}]) for name in ("web", "app"))
    undated = write_csv(tmp_path / "undated", [{"doc_id": "a", "impressions": 10, "clicks": 2, "position": 1.4}] * 2)
    assert counted(web, app)[0][3:6] == counted(undated)[0][3:6] == (1, 20, 4)


@pytest.mark.parametrize("shown", [10, 5000])
def test_counts_beside_their_own_rollup_count_once(tmp_path, shown):
    path = write_csv(tmp_path / "counts.csv", [count("a", shown, 2)])
    assert counted(path, es_rank.rollup(path, tmp_path / "rolled.parquet").output) == counted(path)


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_equal_counts_in_one_file_are_copies_unless_it_lists_cells_in_parts(tmp_path, write):
    twice = [count("a", 10, 2)] * 2
    copies = es_rank.check(write(tmp_path / "copies", twice))
    parts = es_rank.check(write(tmp_path / "parts", [*twice, count("b", 3, 0), count("b", 4, 1)]))
    assert (copies.impressions, copies.clicks, copies.duplicates) == (10, 2, 1)
    assert (parts.impressions, parts.clicks, parts.duplicates) == (27, 5, 0)


def test_one_database_counts_many_times_silently_and_keeps_only_the_results(tmp_path, caplog):
    dated = write_csv(tmp_path / "dated.csv", FIRST + SECOND)
    undated = write_csv(tmp_path / "undated.csv", [{"doc_id": "a", "clicks": 2}])
    with scratch_database() as database, caplog.at_level("INFO", "es_rank"):
        first, second = (count_files(database, find([path]), Config()) for path in (dated, undated))
        assert (first.period(), second.period()) == (("2026-03-19", "2026-03-20"), (None, None))
        results = {table.name for each in (first, second) for table in (each.daily, each.dead_ends, each.person_clicks)}
        assert {name for (name,) in database.rows("SHOW TABLES")} == results
    assert not caplog.records
