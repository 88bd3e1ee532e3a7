"""The third stage: count no day twice, where rollups overlap each other or the logs beside them.

Sources are compared by their rows in each hour, so that a few late events do not make two of them look alike. The
fullest source is kept. What is left of each is a view, so nothing large is copied.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from es_rank.logs.queries import Wording
from es_rank.logs.reduce import Showings
from es_rank.logs.rows import Rollups
from es_rank.logs.sql import HOURS_PER_DAY, day_of, hour_of, logs_sql
from es_rank.stored.days import MS_PER_HOUR
from es_rank.tables.database import Table

# One rollup repeats another if it shares this much of its rows' hours.
REPEATED = 0.5
# The logs take the place of a rollup if they hold this much of it.
COMPLETE = 0.99


@dataclass(frozen=True)
class Disjoint:
    """Sources of which no two hold the same events, so that their counts add up."""

    showings: Showings[Table]
    tallies: Table  # ms, query, doc_id, position, impressions, clicks
    rollups: Rollups
    overlapping_days: frozenset[int]  # on which something was left out


@dataclass(frozen=True)
class _Span:
    """The part of one day that one rollup covers."""

    file: int
    day: int
    first_ms: int
    last_ms: int
    hour_rows: list[int]

    @property
    def rows(self) -> int:
        return sum(self.hour_rows)

    def rows_shared_with(self, hour_rows: list[int]) -> int:
        return int(np.minimum(self.hour_rows, hour_rows).sum())

    def is_repeated_by(self, other: "_Span") -> bool:
        meet = self.first_ms <= other.last_ms and other.first_ms <= self.last_ms
        return meet and self.rows_shared_with(other.hour_rows) >= REPEATED * self.rows


def remove_overlaps(showings: Showings[Table], tallies: Table, rollups: Rollups) -> Disjoint:
    sources = _choose_between_rollups_and_logs(showings, tallies, rollups)
    return _merge_shared_tallies(sources, showings.wording)


def _choose_between_rollups_and_logs(showings: Showings[Table], tallies: Table, rollups: Rollups) -> Disjoint:
    database = tallies.database
    fullest_first = f"""SELECT file, day, first_ms, last_ms, hour_rows FROM {rollups.spans}
                        ORDER BY list_sum(hour_rows) DESC, file"""
    spans = [_Span(*row) for row in database.rows(fullest_first)]
    if not spans:
        return Disjoint(showings, tallies, rollups, frozenset())

    tallied = dict(
        database.rows(f"SELECT {day_of('ms')}, sum(greatest(impressions, clicks)) FROM {tallies} GROUP BY ALL")
    )
    # The hours, since 1970, in which a kept rollup takes the showings' place. Each span sees what the fuller ones left.
    covered = database.empty("covered", "hour BIGINT, first_ms BIGINT, last_ms BIGINT")
    uncovered = database.view(
        "uncovered",
        f"FROM {showings.rows} ANTI JOIN {covered} ON hour = ms // {MS_PER_HOUR} AND ms BETWEEN first_ms AND last_ms",
    )
    kept: dict[int, list[_Span]] = defaultdict(list)
    dropped: list[_Span] = []
    covered_days = set()
    for span in spans:
        logged = _hour_rows(uncovered, span)
        in_logs = max(span.rows_shared_with(logged), tallied.get(span.day, 0))
        if in_logs >= COMPLETE * span.rows or any(span.is_repeated_by(other) for other in kept[span.day]):
            dropped.append(span)
            continue
        kept[span.day].append(span)
        hours = [hour for hour in range(HOURS_PER_DAY) if 0 < logged[hour] <= span.hour_rows[hour]]
        if hours:
            since_1970 = [span.day * HOURS_PER_DAY + hour for hour in hours]
            database.execute(f"INSERT INTO {covered} SELECT unnest(?), ?, ?", since_1970, span.first_ms, span.last_ms)
            covered_days.add(span.day)

    # Tallies have no hours, so a kept rollup takes their place for its whole day.
    replaced_days = {day for day in tallied if kept[day]}
    return Disjoint(
        showings=replace(showings, rows=uncovered) if covered_days else showings,
        tallies=_without_days(tallies, replaced_days),
        rollups=_without_spans(rollups, dropped),
        overlapping_days=frozenset(covered_days | replaced_days | {span.day for span in dropped}),
    )


def _hour_rows(showings: Table, span: _Span) -> list[int]:
    by_hour = f"SELECT {hour_of('ms')}, count(*) FROM {showings} WHERE ms BETWEEN ? AND ? GROUP BY ALL"
    rows = dict(showings.database.rows(by_hour, span.first_ms, span.last_ms))
    return [rows.get(hour, 0) for hour in range(HOURS_PER_DAY)]


def _without_days(tallies: Table, days: set[int]) -> Table:
    if not days:
        return tallies
    left_out = tallies.database.put("days", {"day": pa.array(days, pa.int64())})
    return tallies.database.view("tallies", f"FROM {tallies} ANTI JOIN {left_out} ON day = {day_of('ms')}")


def _without_spans(rollups: Rollups, spans: list[_Span]) -> Rollups:
    if not spans:
        return rollups
    database = rollups.daily.database
    left_out = database.put("spans", {"file": [span.file for span in spans], "day": [span.day for span in spans]})
    return Rollups(
        daily=database.view("rollups", f"FROM {rollups.daily} ANTI JOIN {left_out} USING (file, day)"),
        spans=database.view("rollup_spans", f"FROM {rollups.spans} ANTI JOIN {left_out} USING (file, day)"),
    )


def _merge_shared_tallies(sources: Disjoint, wording: Wording[Table]) -> Disjoint:
    """Only rows at a time that several files share can be in two of them, so only those are compared."""
    tallies, database = sources.tallies, sources.tallies.database
    times = database.create("times", f"SELECT ms FROM {tallies} GROUP BY ms HAVING min(file) <> max(file)")
    cells = database.create(
        "shared_cells", logs_sql("overlaps/shared_cells", tallies=tallies, shared_times=times, wording=wording)
    )
    columns = "ms, query, scope, doc_id, position, slot, swapped, propensity, segment, impressions, clicks"
    merged = database.view(
        "tallies",
        f"SELECT {columns} FROM {tallies} ANTI JOIN {times} USING (ms) UNION ALL SELECT {columns} FROM {cells}",
    )
    days = {day for (day,) in database.rows(f"SELECT DISTINCT {day_of('ms')} FROM {cells} WHERE disputed")}
    return replace(sources, tallies=merged, overlapping_days=sources.overlapping_days | days)
