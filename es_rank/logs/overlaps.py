"""Count no day twice, where rollups overlap each other or the logs beside them.

Sources are compared by their rows in each hour, so that a few late events do not make two of them look alike.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from es_rank.tables.database import Database

# One source repeats another if it shares this much of its rows' hours.
REPEATED = 0.5
_IN_SPAN = "FROM showings WHERE ms BETWEEN ? AND ?"


class _Span(NamedTuple):
    """The part of one day that one rollup covers."""

    file: int
    day: int
    first_ms: int
    last_ms: int
    hour_rows: list[int]

    def is_repeated_by(self, other: "_Span") -> bool:
        meet = self.first_ms <= other.last_ms and other.first_ms <= self.last_ms
        return bool(meet and np.minimum(self.hour_rows, other.hour_rows).sum() >= REPEATED * sum(self.hour_rows))


def drop_overlaps(database: Database) -> set[int]:
    """Keeps the fullest source. Returns the days on which something was dropped."""
    counted = dict(database.rows("SELECT ms // 86400000, sum(greatest(impressions, clicks)) FROM tallies GROUP BY ALL"))
    kept: dict[int, list[_Span]] = defaultdict(list)
    affected = set()
    for span in map(_Span._make, database.rows("FROM rolled_spans ORDER BY list_sum(hour_rows) DESC, file")):
        rolled, raw = np.array(span.hour_rows), np.zeros(24, int)
        for hour, rows in database.rows(f"SELECT ms // 3600000 % 24, count(*) {_IN_SPAN} GROUP BY ALL", *span[2:4]):
            raw[hour] = rows
        in_logs = max(np.minimum(raw, rolled).sum(), counted.get(span.day, 0))
        if in_logs >= 0.99 * rolled.sum() or any(map(span.is_repeated_by, kept[span.day])):
            for table in ("rolled", "rolled_spans"):
                database.execute(f"DELETE FROM {table} WHERE file = ? AND day = ?", span.file, span.day)
            affected.add(span.day)
            continue
        kept[span.day].append(span)
        if hours := np.flatnonzero((raw > 0) & (raw <= rolled)).tolist():
            database.execute(f"DELETE {_IN_SPAN} AND ms // 3600000 % 24 IN ?", *span[2:4], hours)
            affected.add(span.day)
        if span.day in counted:
            database.execute("DELETE FROM tallies WHERE ms // 86400000 = ?", span.day)
            affected.add(span.day)
    return affected
