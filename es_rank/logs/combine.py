"""The last stage: add the votes to what arrived already counted, as tallies or in rollups."""

from dataclasses import dataclass, replace

import pyarrow as pa

from es_rank.logs.overlaps import RAW, Choice
from es_rank.logs.queries import Wording
from es_rank.logs.reduce import Showings
from es_rank.logs.rows import Rows
from es_rank.logs.spans import Span
from es_rank.logs.sql import day_of, logs_sql
from es_rank.logs.votes import Votes
from es_rank.tables.database import Table

_TAKEN = pa.schema({"file": pa.int32(), "day": pa.int32(), "confirmed_by": pa.int32()})


@dataclass(frozen=True)
class Logged:
    """What the raw logs hold, with no event twice."""

    showings: Showings[Table]
    tallies: Table


@dataclass(frozen=True)
class Combined:
    daily: Table
    dead_ends: Table
    sums: dict[str, int]  # most of the fields of Totals


def merge_tallies(tallies: Table, wording: Wording[Table]) -> tuple[Table, set[int]]:
    """Tallies with no cell in two files, and the days on which two files gave one cell different counts."""
    database = tallies.database
    if not tallies.count():
        return tallies, set()
    # Only rows at a time that several files share can be in two of them, so only those are compared.
    times = database.create("times", f"SELECT ms FROM {tallies} GROUP BY ms HAVING min(file) <> max(file)")
    cells = database.create(
        "shared_cells", logs_sql("combine/shared_cells", tallies=tallies, shared_times=times, wording=wording)
    )
    columns = "ms, query, scope, doc_id, position, slot, swapped, propensity, impressions, clicks"
    merged = database.view(
        "tallies",
        f"SELECT {columns} FROM {tallies} ANTI JOIN {times} USING (ms) UNION ALL SELECT {columns} FROM {cells}",
    )
    return merged, {day for (day,) in database.rows(f"SELECT DISTINCT {day_of('ms')} FROM {cells} WHERE disputed")}


def outside(logged: Logged, spans: list[Span]) -> Logged:
    """What was logged at other times than these. They are views, so nothing large is copied."""
    if not spans:
        return logged
    database = logged.tallies.database
    times = database.put("times", {name: [getattr(span, name) for span in spans] for name in ("first_ms", "last_ms")})
    showings, records, tallies = (
        database.view("uncovered", f"FROM {table} ANTI JOIN {times} ON ms BETWEEN first_ms AND last_ms")
        for table in (logged.showings.rows, logged.showings.records, logged.tallies)
    )
    return Logged(replace(logged.showings, rows=showings, records=records), tallies)


def combine(logged: Logged, votes: Votes[Table], rows: Rows, choice: Choice) -> Combined:
    database, dead_ends = rows.rollups.database, f"FROM {votes.dead_ends}"
    daily = database.create("daily", f"FROM {votes.daily}")
    database.append(daily, logs_sql("combine/tallies_daily", tallies=logged.tallies, wording=logged.showings.wording))
    taken = chosen = None
    if choice.taken:
        parts = [(each.part.file, each.part.span.day, each.strays_confirmed_by) for each in choice.taken]
        taken = database.put("taken", pa.table(list(zip(*parts, strict=True)), schema=_TAKEN))
        cells = database.view("cells", f"SELECT {RAW} AS file, * FROM {daily} UNION ALL BY NAME FROM {rows.rollups}")
        chosen = database.view(
            "chosen", logs_sql("combine/chosen", cells=cells, taken=taken, is_stray=_is_stray(cells))
        )
        daily = database.create("daily", f"SELECT * EXCLUDE (file) FROM {chosen}")
        dead_ends = f"""SELECT * EXCLUDE (file)
            FROM (SELECT {RAW} AS file, * {dead_ends} UNION ALL BY NAME FROM {rows.rolled_dead_ends})
            WHERE day IS NULL OR (file, day) IN (SELECT (file, day) FROM {taken})"""
    totals = logs_sql("combine/totals", logged=logged, people=votes.people, taken=taken, chosen=chosen, RAW=RAW)
    (sums,) = database.arrow(totals).to_pylist()
    whole_sums = {name: int(total or 0) for name, total in sums.items()}
    return Combined(daily, database.create("dead_ends", dead_ends), whole_sums)


def _is_stray(cells: Table) -> str:
    """SQL for a cell whose events lack what led to them, in logs that usually have it."""
    ((has_impressions, has_searches),) = cells.database.rows(f"SELECT max(impressions), max(searched) FROM {cells}")
    if has_impressions:
        return "impressions = 0"
    return "NOT searched" if has_searches else "false"
