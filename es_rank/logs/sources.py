"""The way in: logs from files and indices, through each stage, to daily counts."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from es_rank.config import Config
from es_rank.engine.client import Engine
from es_rank.errors import ConfigError, LogError
from es_rank.log import log
from es_rank.logs import combine, ignoring, spans
from es_rank.logs.files import LogFile, find
from es_rank.logs.gaps import Gaps, find_gaps
from es_rank.logs.indices import INDEX_PREFIX, download
from es_rank.logs.overlaps import RAW, Choice, Part, choose
from es_rank.logs.read import FilesRead, Read, check_columns_found, read
from es_rank.logs.reduce import Totals, reduce, window_days
from es_rank.logs.spans import Span
from es_rank.logs.votes import count_votes, person_clicks
from es_rank.progress import bar
from es_rank.stored.days import date_of
from es_rank.tables.database import Database, Table

File = str | os.PathLike[str]
Logs = File | Iterable[File]


class Period(NamedTuple):
    """ISO dates, or None where nothing is dated."""

    first_day: str | None
    last_day: str | None

    @classmethod
    def of(cls, table: Table) -> Period:
        """From its column `day`."""
        ((first, last),) = table.database.rows(f"SELECT min(day), max(day) FROM {table}")
        if first is None:
            return cls(None, None)
        return cls(date_of(first).isoformat(), date_of(last).isoformat())


@dataclass(frozen=True)
class Counts:
    """What the logs hold."""

    # Rows that add up, by day, query, scope, doc_id, position, version, slot, swapped and searched. Each has:
    # - impressions, clicks, carts and purchases;
    # - engaged_impressions, those of visits in which something was chosen, or NULL where the logs cannot tell;
    # - propensity, the harmonic mean over its impressions;
    # - viewer_bits, clicker_bits and buyer_bits, with one of 62 bits set for each person who saw it, chose it, or
    #   carted or bought it.
    daily: Table
    # Rows that add up, by day, query and scope, of the `searches` that chose nothing and either found nothing
    # (`is_empty`) or were followed by a `next_query` that led to a click. A person counts once a day, in `viewer_bits`.
    dead_ends: Table
    person_clicks: Table  # user_id, doc_id, ms, position
    files: FilesRead
    totals: Totals
    spans: list[Span]  # what the logs hold of each day, if they were counted for a rollup
    gaps: Gaps
    idle_rules: list[int]  # of `ignore`, from 1, that cover nothing

    def ids(self) -> Table:
        return self.daily.database.create("ids", f"SELECT DISTINCT doc_id FROM {self.daily}")

    def renamed(self, aliases: Table) -> Counts:
        """With the `doc_id`, or each of them, that stands for a `logged` id."""
        if not aliases.count():
            return self
        daily, person_clicks = (
            aliases.database.create(
                "renamed",
                f"""SELECT own.* REPLACE (coalesce(other.doc_id, own.doc_id) AS doc_id)
                    FROM {table} own LEFT JOIN {aliases} other ON logged = own.doc_id""",
            )
            for table in (self.daily, self.person_clicks)
        )
        return replace(self, daily=daily, person_clicks=person_clicks)

    def distinct(self, column: str) -> int:
        return int(self.daily.database.value(f"SELECT count(DISTINCT {column}) FROM {self.daily}"))

    def period(self) -> Period:
        return Period.of(self.daily)


def names_in(logs: Logs) -> list[str]:
    if isinstance(logs, str | os.PathLike):
        return [os.fspath(logs)]
    return [os.fspath(each) for each in logs]


def stamps_of(logs: Logs) -> list[tuple[str, tuple[int, int] | None]] | None:
    """What changes when the logs do. None for logs in the cluster."""
    names = names_in(logs)
    if any(name.startswith(INDEX_PREFIX) for name in names):
        return None
    return [(file.name, file.stamp) for file in find(names)]


def count(
    database: Database, logs: Logs, config: Config, engine: Engine | None = None, *, for_rollup: bool = False
) -> Counts:
    """From paths, folders, globs and `index:` names, with progress."""
    names = names_in(logs)
    files = find(name for name in names if not name.startswith(INDEX_PREFIX))
    for number, name in enumerate(name for name in names if name.startswith(INDEX_PREFIX)):
        if engine is None:
            raise ConfigError(f"'{name}' is read from the cluster. Give its URL with --url.")
        files.append(download(engine, name, database.folder / f"index-{number}.jsonl"))
    log.info("Reading %s", files[0].name if len(files) == 1 else f"{len(files):,} files")
    return count_files(
        database, bar("Reading", len(files), "files", files), config, after_read=_log_rows, for_rollup=for_rollup
    )


def count_files(
    database: Database,
    files: Iterable[LogFile],
    config: Config,
    *,
    after_read: Callable[[FilesRead], None] | None = None,
    for_rollup: bool = False,
) -> Counts:
    """Silent. It leaves only the tables of its result, so one database can count many times."""
    with database.dropping_new_tables() as kept:
        found = read(database, files, config)
        if not found.files.files:
            raise LogError("None of the files holds a log. Give CSV, TSV, JSON Lines or Parquet files with rows.")
        check_columns_found(found.files.lacking_columns, config)
        if after_read:
            after_read(found.files)
        counts = _count_rows(found, config, for_rollup=for_rollup)
        kept.update((counts.daily, counts.dead_ends, counts.person_clicks))
    return counts


def _count_rows(found: Read, config: Config, *, for_rollup: bool) -> Counts:
    rows, database, window = found.rows, found.rows.events.database, window_days(config)
    has_rollups = for_rollup or bool(found.rolled_up)
    sampled = spans.sample_days(database, spans.marks_of(rows), spans.hashing_of(database)) if has_rollups else {}
    reduced = reduce(rows, config)
    database.drop(rows.events, rows.hits)  # the largest tables, whose memory the later stages need
    tallies, disputed_days = combine.merge_tallies(rows.tallies, reduced.showings.wording)

    own_spans = spans.describe(database, reduced.showings.rows, tallies, sampled, window) if sampled else []
    choice = choose([Part(RAW, span) for span in own_spans] + found.rolled_up) if found.rolled_up else Choice()
    logged = combine.outside(combine.Logged(reduced.showings, tallies), choice.covered)
    votes = count_votes(database, ignoring.without_people(database, logged.showings, config.ignore))
    combined = combine.combine(logged, votes, rows, choice)
    totals = Totals(
        **combined.sums,
        duplicates=reduced.duplicates + found.repeated_tallies,
        unsearched=reduced.unsearched,
        overlapping_days=len(choice.unresolved_days | disputed_days),
    )
    daily, dead_ends = ignoring.without_counts(combined.daily, combined.dead_ends, [] if for_rollup else config.ignore)
    unignored = ignoring.without_showings(database, reduced.showings, config.ignore)
    return Counts(
        daily=daily,
        dead_ends=dead_ends,
        person_clicks=person_clicks(unignored, votes.people, reduced.user_ids, config),
        files=found.files,
        totals=totals,
        spans=spans.joined(each.part.span for each in choice.taken) or own_spans,
        gaps=find_gaps(combined.daily, totals, window, is_cut=has_rollups),
        idle_rules=[] if for_rollup else ignoring.covering_nothing(config.ignore, reduced.showings, combined.daily),
    )


def _log_rows(found: FilesRead) -> None:
    log.info("Counting %s rows", f"{sum(file.rows for file in found.files):,}")
