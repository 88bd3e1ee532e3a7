"""Reduce loaded events to the table `counts`: daily votes by query, document and position."""

from dataclasses import dataclass

import pyarrow as pa

from es_rank.config import Config
from es_rank.logs.overlaps import drop_overlaps
from es_rank.stored.queries import normalise_query
from es_rank.tables.database import Database, statement

# A person's day is a bot's when it passes one of these limits and is far above that day's median too.
BOT_LIMITS = {"max_shown": 2000, "max_engaged": 100, "max_repeats": 10, "times_typical": 10}
# The templates in sql/reduce, in order. Spark runs the same ones, so they keep to plain SQL.
TO_SHOWINGS = ("identified", "documents_seen", "conversions", "showings")
TO_COUNTS = ("people", "counts", "event_spans")


@dataclass(frozen=True)
class Totals:
    """What was counted and what was set aside. Impressions and clicks are those left without duplicates."""

    impressions: int
    clicks: int
    carts: int
    purchases: int
    duplicates: int
    clicks_without_impression: int
    untied_conversions: int
    people: int
    bots: int
    bot_rows: int
    overlapping_days: int


def step_values(config: Config, *, has_rankings: bool) -> dict[str, int]:
    return BOT_LIMITS | {"window_ms": int(config.attribution_hours * 3_600_000), "rankings": has_rankings}


def prepare(database: Database) -> None:
    """What needs nothing from other files."""
    if database.value("SELECT count(*) - count(search) FROM events"):
        database.run("logs/unsearched")
    _normalise_queries(database)


def reduce(database: Database, config: Config) -> Totals:
    values = step_values(config, has_rankings=bool(database.value("SELECT count(*) FROM rankings")))

    def run(steps: tuple[str, ...]) -> None:
        for step in steps:
            kind = "VIEW" if step == "identified" else "TABLE"
            database.execute(f"CREATE {kind} {step} AS {statement(f'logs/reduce/{step}', **values)}")

    prepare(database)
    run(TO_SHOWINGS)
    logged, kept = (
        database.value(f"SELECT sum(bit_count(kinds)) FROM {table}") or 0 for table in ("identified", "showings")
    )
    database.execute(
        """CREATE TABLE user_ids AS SELECT person, user_id FROM events WHERE person = person_of(user_id)
           UNION SELECT person, user_id FROM rankings WHERE person = person_of(user_id);
           DROP TABLE events"""
    )
    ((repeated_rows,),) = database.run("logs/drop_repeated_counts").fetchall()
    overlapping_days = drop_overlaps(database)
    run(TO_COUNTS)
    database.execute(f"CREATE TABLE person_clicks AS {statement('logs/person_clicks')}")
    database.run("logs/add_counted")
    overlapping_days |= {day for (day,) in database.rows("SELECT DISTINCT ms // 86400000 FROM shared WHERE merged")}
    totals = database.arrow(statement("logs/totals")).to_pylist()[0]
    database.execute("DROP TABLE showings; DROP TABLE rolled; DROP TABLE tallies; DROP TABLE shared")
    totals = {name: int(total or 0) for name, total in totals.items()}
    return Totals(**totals, duplicates=logged - kept + repeated_rows, overlapping_days=len(overlapping_days))


def _normalise_queries(database: Database) -> None:
    """Number the queries, so that the large tables carry no text."""
    spellings = database.arrow(
        "SELECT query FROM events UNION SELECT query FROM rankings UNION SELECT query FROM tallies"
    )["query"]
    texts = [normalise_query(spelling) or None for spelling in spellings.to_pylist()]
    # Numbered in sorted order, so that the order of the logs changes nothing.
    numbers = {text: number for number, text in enumerate(sorted(set(filter(None, texts))))}
    by_spelling = pa.array([numbers.get(text or "") for text in texts], pa.int32())
    database.register("spellings", {"spelling": spellings, "query": by_spelling})
    database.register(
        "query_texts",
        {"query": pa.array(numbers.values(), pa.int32()), "text": pa.array(numbers.keys(), pa.string())},
    )
