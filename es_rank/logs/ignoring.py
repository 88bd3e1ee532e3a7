"""Leave out the evidence that `[[ignore]]` takes back.

Rollups name nobody, so a rule about a person is applied to raw logs, and a rollup of them lacks that person for good.
Any other rule is applied to the daily counts, so rollups keep what it covers and removing the rule brings that back.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache

from es_rank.config import Ignore
from es_rank.errors import LogError
from es_rank.logs.reduce import Showings
from es_rank.logs.sql import Tables, day_of, logs_sql
from es_rank.rendering import sql_text
from es_rank.stored.days import day_number
from es_rank.stored.queries import normalise_query
from es_rank.tables.database import Table, scratch_database


def without_people[Handle](
    tables: Tables[Handle], showings: Showings[Handle], rules: Sequence[Ignore]
) -> Showings[Handle]:
    """It runs on Spark too, so it keeps to plain SQL."""
    return without_showings(tables, showings, [rule for rule in rules if rule.user_id])


def without_showings[Handle](
    tables: Tables[Handle], showings: Showings[Handle], rules: Sequence[Ignore]
) -> Showings[Handle]:
    if not rules:
        return showings

    def kept(rows: Handle, applying: Sequence[Ignore]) -> Handle:
        covered = " OR ".join(f"({_covers_showing(rule, showings)})" for rule in applying) or "false"
        return tables.view("unignored", f"SELECT * FROM {rows} WHERE NOT coalesce({covered}, false)")

    about_searches = [rule for rule in rules if not rule.doc_id]
    return replace(showings, rows=kept(showings.rows, rules), records=kept(showings.records, about_searches))


def without_counts(daily: Table, dead_ends: Table, rules: Sequence[Ignore]) -> tuple[Table, Table]:
    if not (rules := [rule for rule in rules if not rule.user_id]):
        return daily, dead_ends
    # A query that is taken back is not to be suggested for another either.
    chains = [_covers_count(rule, column) for rule in rules if not rule.doc_id for column in ("query", "next_query")]
    kept = _less(daily, [_covers_count(rule) for rule in rules])
    if daily.count() and not kept.count():
        raise LogError("The rules under [[ignore]] cover all that these logs hold. Narrow them.")
    return kept, _less(dead_ends, chains)


def covering_nothing(rules: Sequence[Ignore], showings: Showings[Table], daily: Table) -> list[int]:
    """Their places among the rules, from 1."""

    def covers_any(rule: Ignore) -> bool:
        rows, test = (showings.rows, _covers_showing(rule, showings)) if rule.user_id else (daily, _covers_count(rule))
        return bool(daily.database.rows(f"SELECT 1 FROM {rows} WHERE {test} LIMIT 1"))

    return [place for place, rule in enumerate(rules, 1) if not covers_any(rule)]


def _less(table: Table, tests: list[str]) -> Table:
    covered = " OR ".join(f"({test})" for test in tests) or "false"
    return table.database.create("unignored", f"FROM {table} WHERE NOT coalesce({covered}, false)")


def _covers_count(rule: Ignore, query_column: str = "query") -> str:
    tests = {"day": _numbers(rule.days), query_column: _queries(rule), "doc_id": _texts(rule.doc_id)}
    return " AND ".join(f"{column} IN ({values})" for column, values in tests.items() if values)


def _covers_showing[Handle](rule: Ignore, showings: Showings[Handle]) -> str:
    queries, documents = _queries(rule), _texts(rule.doc_id)
    tests = {
        day_of("ms"): _numbers(rule.days),
        "query": queries and f"SELECT number FROM {showings.wording.queries.texts} WHERE text IN ({queries})",
        "doc": documents and f"SELECT doc FROM {showings.documents} WHERE doc_id IN ({documents})",
        "person": _people(rule.user_id),
    }
    return " AND ".join(f"{column} IN ({values})" for column, values in tests.items() if values)


def _texts(values: Sequence[str]) -> str:
    return ", ".join(map(sql_text, values))


def _queries(rule: Ignore) -> str:
    return _texts(list(map(normalise_query, rule.query)))


def _numbers(days: Sequence[date]) -> str:
    return ", ".join(str(day_number(day)) for day in days)


@cache
def _people(user_ids: tuple[str, ...]) -> str:
    """As reading the logs hashes them. An id that it takes for a placeholder names nobody."""
    if not user_ids:
        return ""
    with scratch_database() as database:
        database.execute(logs_sql("read/functions"))
        hashes = database.rows("SELECT person_of(id) FROM unnest(?::VARCHAR[]) ids(id)", list(user_ids))
    return ", ".join("NULL" if each is None else str(each) for (each,) in hashes)
