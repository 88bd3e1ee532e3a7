"""What one source holds of one day, in enough detail to tell whether another source holds the same events.

`sample_days` and `describe` run on Spark too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from es_rank.logs.rows import Rows
from es_rank.logs.sql import HOURS_PER_DAY, Tables, logs_sql
from es_rank.tables.database import Database, Table

MARKS = 2**44  # how many there are
SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class Sample:
    """Marks of a day's events: all those `below` a limit, and a few more."""

    marks: list[int]
    below: int
    hashing: int  # samples are comparable only if DuckDB hashed them alike

    @classmethod
    def union(cls, samples: Sequence[Sample | None]) -> Sample | None:
        known = [each for each in samples if each]
        if len(known) < len(samples) or len({each.hashing for each in known}) != 1:
            return None
        marks = sorted(mark for each in known for mark in each.marks)
        return cls(marks, min(each.below for each in known), known[0].hashing)

    def share_in(self, other: Sample) -> float:
        """The share of its events that the other has too."""
        ours, theirs = Counter(self.marks), Counter(other.marks)
        found = (ours & theirs).total()
        missing = sum(count for mark, count in (ours - theirs).items() if mark < other.below)
        return found / (found + missing) if found else 0.0


@dataclass(frozen=True)
class Span:
    """The names of its fields are part of a rollup's format."""

    day: int
    # Of the showings, which count on the day of their search.
    first_ms: int | None = None
    last_ms: int | None = None
    hour_rows: list[int] = field(default_factory=lambda: [0] * HOURS_PER_DAY)
    shown_actions: int = 0  # in searches that have impressions
    searched_actions: int = 0
    # Of the logged rows, which count on their own day.
    events: int = 0
    events_before: int = 0  # on the days when a search could have led to this day's purchases
    sample: Sample | None = None  # None in format 1

    @property
    def rows(self) -> int:
        return sum(self.hour_rows)

    def meets(self, other: Span) -> bool:
        if self.first_ms is None or self.last_ms is None or other.first_ms is None or other.last_ms is None:
            return False
        return self.first_ms <= other.last_ms and other.first_ms <= self.last_ms


class SampledDay(NamedTuple):
    events: int
    sample: Sample


def hashing_of(database: Database) -> int:
    return int(database.value("SELECT (hash('es_rank', 1::BIGINT) >> 33)::BIGINT"))


def marks_of(rows: Rows) -> Table:
    """The `file`, `ms`, `person` and `mark` of each row."""
    return rows.events.database.view("marks", logs_sql("spans/marks", rows=rows, MARKS=MARKS))


def sample_days[Handle](tables: Tables[Handle], marks: Handle, hashing: int) -> dict[int, SampledDay]:
    rows = tables.rows(logs_sql("spans/samples", marks=marks, MARKS=MARKS, SAMPLE_SIZE=SAMPLE_SIZE))
    return {day: SampledDay(events, Sample(sorted(picked), below, hashing)) for day, events, below, picked in rows}


def describe[Handle](
    tables: Tables[Handle], showings: Handle, tallies: Handle | None, sampled: dict[int, SampledDay], window_days: int
) -> list[Span]:
    hours = tables.rows(logs_sql("spans/hours", showings=showings))
    if tallies:
        hours += tables.rows(logs_sql("spans/tallied_hours", tallies=tallies))
    by_day: dict[int, list[Any]] = defaultdict(list)
    for day, *hour in hours:
        by_day[day].append(hour)

    def span(day: int) -> Span:
        hour, first_ms, last_ms, rows, shown, searched = np.array(by_day[day], np.int64).reshape(-1, 6).T
        before = (sampled.get(day - days) for days in range(1, window_days + 1))
        return Span(
            day,
            first_ms=min(first_ms.tolist(), default=None),
            last_ms=max(last_ms.tolist(), default=None),
            hour_rows=np.bincount(hour, rows, HOURS_PER_DAY).astype(int).tolist(),
            shown_actions=int(shown.sum()),
            searched_actions=int(searched.sum()),
            events=sampled[day].events,
            events_before=sum(each.events for each in before if each),
            sample=sampled[day].sample,
        )

    return [span(day) for day in sorted(sampled)]


def joined(spans: Iterable[Span]) -> list[Span]:
    """One for each day, from spans that share no events."""
    by_day = defaultdict(list)
    for span in spans:
        by_day[span.day].append(span)
    return [
        Span(
            day,
            first_ms=min((each.first_ms for each in parts if each.first_ms is not None), default=None),
            last_ms=max((each.last_ms for each in parts if each.last_ms is not None), default=None),
            hour_rows=np.sum([each.hour_rows for each in parts], axis=0).tolist(),
            shown_actions=sum(each.shown_actions for each in parts),
            searched_actions=sum(each.searched_actions for each in parts),
            events=sum(each.events for each in parts),
            events_before=sum(each.events_before for each in parts),
            sample=Sample.union([each.sample for each in parts]),
        )
        for day, parts in sorted(by_day.items())
    ]
