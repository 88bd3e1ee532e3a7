"""The third stage: decide which sources to take each day from, so that no event counts twice.

A source is one rollup, or all the raw logs. The fullest is taken first, and each of the rest is added unless its events
are already there. This only compares their spans.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from es_rank.logs.spans import Sample, Span, joined

RAW = -1  # in place of a rollup's file number
# Sources that differ in less than this share of their events are the same, and those that share less are apart.
NEGLIGIBLE = 0.01


class Part(NamedTuple):
    file: int
    span: Span


@dataclass(frozen=True)
class Taken:
    part: Part
    # A source that begins on this day takes clicks and purchases from the day before's searches for strays. So only
    # those count that are strays in this file too, which begins earlier.
    strays_confirmed_by: int | None


@dataclass(frozen=True)
class Choice:
    taken: list[Taken] = field(default_factory=list)
    covered: list[Span] = field(default_factory=list)  # times at which a rollup takes the raw logs' place
    unresolved_days: set[int] = field(default_factory=set)  # on which some events may be lost, or count twice


def choose(parts: list[Part]) -> Choice:
    by_day = defaultdict(list)
    for part in sorted(parts, key=_fullness, reverse=True):
        by_day[part.span.day].append(part)
    days = [_choose_for_day(each) for each in by_day.values()]
    return Choice(
        taken=[taken for day in days for taken in day.taken],
        covered=[span for day in days for span in day.covered],
        unresolved_days={number for day in days for number in day.unresolved_days},
    )


def _fullness(part: Part) -> tuple[int, ...]:
    """Clicks with no impression make a source fuller only where there are no impressions."""
    span = part.span
    return span.shown_actions, 0 if span.shown_actions else span.searched_actions, span.events, -part.file


def _choose_for_day(fullest_first: list[Part]) -> Choice:
    kept, repeats, covered, is_exact = fullest_first[:1], [], [], True
    for part in fullest_first[1:]:
        share, is_sure = _share(part.span, [each.span for each in kept])
        is_exact &= is_sure
        if not is_sure and (rollup := _rollup_in_place_of_logs(part, kept, share)):
            covered.append(rollup)
            kept.append(part)
        elif share < 1 / 2:
            kept.append(part)
        else:
            repeats.append(part)
    taken = [Taken(part, _looks_further_back(part, repeats)) for part in kept]
    return Choice(taken, covered, set() if is_exact else {kept[0].span.day})


def _share(span: Span, others: list[Span]) -> tuple[float, bool]:
    """How much of it the others hold, and whether that is surely all or nothing."""
    theirs = Sample.union([each.sample for each in others])
    if span.sample and theirs and span.sample.hashing == theirs.hashing:
        share = span.sample.share_in(theirs)
        return share, min(share, 1 - share) <= NEGLIGIBLE
    # With no samples, all that can be compared is the number of rows in each hour.
    meeting = [each for each in others if each.meets(span)]
    if not meeting:
        return 0, True
    share = float(np.minimum(span.hour_rows, joined(meeting)[0].hour_rows).sum() / max(span.rows, 1))
    times = (span.first_ms, span.last_ms, span.hour_rows)
    return share, share <= NEGLIGIBLE or any((each.first_ms, each.last_ms, each.hour_rows) == times for each in meeting)


def _rollup_in_place_of_logs(part: Part, kept: list[Part], share: float) -> Span | None:
    """Raw logs can be cut to the times that a rollup lacks, where that errs less than adding or dropping `part`."""
    logs = next((each.span for each in (part, *kept) if each.file == RAW), None)
    rollup = kept[0].span if part.file == RAW else part.span
    if logs is None or not logs.meets(rollup):
        return None
    shared = share * part.span.rows
    cut = sum(rows for rows, in_rollup in zip(logs.hour_rows, rollup.hour_rows, strict=True) if in_rollup)
    return rollup if abs(cut - shared) < min(shared, part.span.rows - shared) else None


def _looks_further_back(part: Part, repeats: list[Part]) -> int | None:
    """The fullest source with most of the same events that holds the most of the days before, unless that is `part`."""
    alike = [part] + [
        each
        for each in repeats
        if 2 * each.span.events >= part.span.events and _share(each.span, [part.span])[0] > 1 / 2
    ]
    most = max(each.span.events_before for each in alike)
    best = next(each for each in alike if each.span.events_before >= (1 - NEGLIGIBLE) * most)
    return None if best is part else best.file
