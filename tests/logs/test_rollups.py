"""Rollups give what their raw logs give, however the logs were cut, or say that they cannot."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq
import pytest

import es_rank
from es_rank.dsl import without
from es_rank.logs import spans
from tests.logs.test_visits import write_format_1
from tests.support.logs import count, counted, event, everything, log_notes, searches, write_csv, write_jsonl

pytestmark = pytest.mark.sampled(2)

START = datetime(2026, 3, 10, tzinfo=UTC)
DAYS, SERVERS = 4, 3


def traffic(seed, *, late=0.0, spread=False, searches_a_day=60, people=25):
    """Events by the day of the file that they land in, and their server. With `spread`, any server takes any event."""
    rng, files = random.Random(seed), defaultdict(list)
    for n in range(DAYS * searches_a_day):
        day, user = n // searches_a_day, rng.randrange(people)
        # A fifth of the searches come just before midnight.
        time = START + timedelta(day + 1, -rng.uniform(0, rng.choice([90, 80_000, 80_000, 80_000, 80_000])))
        query, scope = rng.choice(["shoes", "boots"]), rng.choice([None, "ca"])
        slot = rng.choice(["organic", "organic", "sorted"])
        rows = []
        for position, number in enumerate(rng.sample(range(3), 2), 1):
            # Each day has its own documents, so no purchase has two days' clicks to choose from.
            shown = event(f"s{n}", f"{day}-{number}", position=position, user=f"user-{user}", query=query, time=time)
            rows.append(shown | {"scope": scope, "slot": slot, "propensity": rng.choice([1, 0.25])})
            if rng.random() < 0.4:
                clicked = time + timedelta(seconds=rng.uniform(1, 200))
                bare = shown | {"query": None, "position": None}
                rows.append(bare | {"action": "click", "timestamp": clicked})
                if rng.random() < 0.5:
                    bought = clicked + timedelta(hours=rng.uniform(0, 23))
                    rows.append(
                        bare | {"action": "purchase", "timestamp": bought, "search_id": rng.choice([f"s{n}", None])}
                    )
        for row in rows:
            landed = (row["timestamp"] - START).days + (rng.random() < late)
            server = rng.randrange(SERVERS) if spread else user % SERVERS
            files[landed, server].append(row | {"timestamp": row["timestamp"].isoformat()})
    return files


def saved(folder, files):
    return {key: write_jsonl(folder / "{}-{}.jsonl".format(*key), rows) for key, rows in sorted(files.items())}


def roll(folder, logs, last_day, days, servers=range(SERVERS)):
    chosen = [path for (day, server), path in logs.items() if last_day - days < day <= last_day and server in servers]
    return es_rank.rollup(chosen, folder / "rollups" / f"{last_day}-{min(servers)}.parquet") if chosen else None


def rolled(folder, *parts, write=write_csv):
    return [
        es_rank.rollup(write(folder / "part", rows), folder / f"{n}.parquet").output for n, rows in enumerate(parts)
    ]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sampled(1)
@pytest.mark.slow
def test_the_nightly_recipe_gives_the_raw_logs_in_silence(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(spans, "SAMPLE_SIZE", 8)  # as when a day has millions of events
    logs = saved(tmp_path, traffic(seed, late=0.1, spread=True))
    for night in range(DAYS + 2):
        result = roll(tmp_path, logs, night, days=3)
        assert not result or result.notes == []
        if night in (2, DAYS + 1):
            so_far = [path for (day, _), path in logs.items() if day <= night]
            assert everything(tmp_path / "rollups") == everything(*so_far)
            assert log_notes(tmp_path / "rollups") == []

    recent = [path for (day, _), path in logs.items() if day >= 2]
    assert everything(tmp_path / "rollups", *recent) == everything(*logs.values())
    assert log_notes(tmp_path / "rollups", *recent) == []


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.sampled(1)
@pytest.mark.slow
def test_two_day_rollups_count_once_and_keep_the_next_days_purchases(tmp_path, apart):
    logs = saved(tmp_path, traffic(7))
    for servers in [[server] for server in range(SERVERS)] if apart else [range(SERVERS)]:
        for night in range(DAYS + 1):
            assert roll(tmp_path, logs, night, 2, servers).notes == []
    merged = es_rank.rollup(tmp_path / "rollups", tmp_path / "merged.parquet").output
    expected = everything(*logs.values())
    assert everything(tmp_path / "rollups") == everything(merged, tmp_path / "rollups") == expected
    assert log_notes(tmp_path / "rollups") == []


ROWS = searches(200)
FORMS = {
    "events": ROWS,
    "one time": [row | {"timestamp": "2026-03-20"} for row in ROWS],
    "no search ids": [without(row, "search_id") for row in ROWS],
    "clicks only": [row for row in ROWS if row["action"] == "click"],
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.sampled(1)
def test_servers_rolled_up_apart_add_up_and_repeats_do_not(tmp_path, name):
    servers = [[row for row in FORMS[name] if row["user_id"][-1] in digits] for digits in ("012", "345", "67", "89")]
    files, raw = rolled(tmp_path, *servers, servers[0]), write_csv(tmp_path / "all", FORMS[name])
    one_server = write_csv(tmp_path / "one", servers[1])
    assert everything(*files) == everything(*files, raw) == everything(*files, one_server) == everything(raw)
    assert es_rank.check([*files, one_server]).overlapping_days == 0


@pytest.mark.parametrize("sample_size", [4, 1000])
def test_late_events_in_the_next_days_rollup_are_kept(tmp_path, monkeypatch, sample_size):
    monkeypatch.setattr(spans, "SAMPLE_SIZE", sample_size)
    late = [row for row in ROWS if row["search_id"].endswith("7")]
    following = searches(50, "2026-03-21")
    files = rolled(tmp_path, [row for row in ROWS if row not in late], late + following)
    assert everything(*files) == everything(write_csv(tmp_path / "all", ROWS + following))
    assert log_notes(*files) == []


def between(first_hour, last_hour):
    return [row for row in ROWS if first_hour <= int(row["timestamp"][11:13]) <= last_hour]


def test_rollups_that_share_part_of_a_day_are_named(tmp_path):
    (note,) = log_notes(*rolled(tmp_path, between(0, 15), between(8, 23)))
    assert "may be lost or count twice: 1." in note


@pytest.mark.parametrize("hours", [(0, 15), (0, 10), (0, 20)])
def test_raw_logs_add_the_hours_that_a_rollup_lacks(tmp_path, hours):
    files = *rolled(tmp_path, between(*hours)), write_csv(tmp_path / "raw", between(8, 23))
    assert everything(*files) == everything(write_csv(tmp_path / "all", ROWS))


def test_rollups_of_counts_add_up_by_platform(tmp_path):
    web, app = ([count("a", 10, 2) | {"platform": name}] for name in ("web", "app"))
    files = rolled(tmp_path, web, app, web)
    assert (counted(*files)[0][4:6], log_notes(*files)) == ((20, 4), [])


def test_format_1_rollups_that_may_be_servers_are_named(tmp_path):
    first, copy, other = (write_format_1(tmp_path / name, shown) for name, shown in (("a", 40), ("b", 40), ("c", 39)))
    assert (counted(first, copy), log_notes(first, copy)) == (counted(first), [])
    assert (counted(first, other), es_rank.check([first, other]).overlapping_days) == (counted(first), 1)


def test_samples_of_another_hash_function_are_not_taken_for_other_events(tmp_path, monkeypatch):
    (first,) = rolled(tmp_path, ROWS)
    monkeypatch.setattr(spans, "hashing_of", lambda _: 1)
    monkeypatch.setattr(spans, "MARKS", 2**43 - 1)
    assert counted(first, write_csv(tmp_path / "raw", ROWS)) == counted(first)


def test_strays_inside_the_history_are_still_noted(tmp_path):
    rows = [row for day in range(17, 22) for row in searches(day=f"2026-03-{day}")]
    rows += [event(f"lost-{day}", "x", "click", time=f"2026-03-{day}T00:00:01Z") for day in (17, 19)]
    assert log_notes(*rolled(tmp_path, rows)) == ["Clicks with no impression: 1."]
    assert log_notes(write_csv(tmp_path / "raw", rows)) == ["Clicks with no impression: 2."]


def test_a_rollup_notes_clicks_that_never_find_their_impressions(tmp_path):
    rows = [
        row | {"search_id": f"x{n}", "user_id": ""} if row["action"] == "click" else row for n, row in enumerate(ROWS)
    ]
    (note,) = es_rank.rollup(write_csv(tmp_path / "raw", rows), tmp_path / "out.parquet").notes
    assert note.startswith("Clicks with no impression: 150.")


@pytest.mark.parametrize("search_id", [lambda _: None, lambda user: user, lambda _: "s1"])
def test_a_rollup_cannot_confirm_a_guess_at_a_person(tmp_path, search_id):
    """People who share a bit, as one in 62 do, give the same file."""
    guesses = [f"person-{n}" for n in range(70)]
    bits = everything(write_csv(tmp_path / "bits", [event(user, user, user=user) for user in guesses]))
    by_bit = defaultdict(list)
    for row in bits:
        by_bit[row[-3]].append(row[3])
    twins = max(by_bit.values(), key=len)[:2]
    first, second = rolled(tmp_path, *([event(search_id(user), "a", "click", user=user)] for user in twins))
    assert pq.read_table(first).sort_by("doc_id") == pq.read_table(second).sort_by("doc_id")


def test_the_columns_of_a_rollup_are_those_of_format_2(tmp_path):
    stored = pq.read_table(*rolled(tmp_path, ROWS))
    assert " ".join(stored.column_names) == (
        "date query scope doc_id position version slot swapped searched impressions engaged_impressions clicks carts "
        "purchases propensity viewer_bits clicker_bits buyer_bits next_query is_empty searches first_ms last_ms "
        "hour_rows shown_actions searched_actions events events_before sample sample_below sample_hashing "
        "es_rank_rollup"
    )
    assert set(stored["es_rank_rollup"].to_pylist()) == {2}
