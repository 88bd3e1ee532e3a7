"""The first stage: log files of any layout, as clean rows."""

import lzma
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import duckdb

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs.columns import NotALogError
from es_rank.logs.files import LogFile
from es_rank.logs.lines import Malformed
from es_rank.logs.load import LoadedFile, load
from es_rank.logs.overlaps import Part
from es_rank.logs.rows import Reason, Rows
from es_rank.logs.sql import SEARCH, logs_sql
from es_rank.logs.suggestions import settings_text
from es_rank.tables.database import Database, Table

# Past this share of malformed rows, a file is more likely misread than damaged.
MAX_MALFORMED = 0.01
# With this many rows at position 1 for each at position 0, the zeros are a placeholder, not the top of the page.
ONES_PER_PLACEHOLDER = 5
MAX_UNREAD_COLUMNS = 20  # to name


@dataclass(frozen=True)
class FileSummary:
    name: str
    format: str
    rows: int
    ignored: int  # other lists and actions, totals, and searches with no click in a table of clicks
    malformed: int
    example: str
    position_bases: list[int]


@dataclass(frozen=True)
class FilesRead:
    """What was found in the files, before any counting."""

    files: list[FileSummary]
    not_logs: list[str]
    other_actions: Counter[str]
    other_lists: Counter[str]
    id_fields: Counter[str]
    searches_without_ids: int  # that list their hits by something else, and have no other record of them
    unread_columns: list[str]  # of files that have no query
    lacking_columns: frozenset[str]  # that are set, and that no file has
    suggestion: str  # settings that would read more of them


@dataclass(frozen=True)
class Read:
    rows: Rows  # with none skipped, positions from 1, and a search or a person for every event
    files: FilesRead
    repeated_tallies: int  # removed as copies of another row in their file
    rolled_up: list[Part]


@dataclass(frozen=True)
class _Skipped:
    malformed: dict[int, Malformed]  # by file
    ignored: Counter[int]  # by file
    other_actions: Counter[str]
    other_lists: Counter[str]


def read(database: Database, files: Iterable[LogFile], config: Config) -> Read:
    database.execute(logs_sql("read/functions"))
    rows = Rows.empty(database)
    loaded: list[LoadedFile] = []
    not_logs = []
    for file in files:
        try:
            if found := load(file, len(loaded), rows, config):
                loaded.append(found)
        except duckdb.OutOfMemoryException:
            raise
        except (LogError, OSError, EOFError, UnicodeError, lzma.LZMAError, duckdb.Error) as error:
            if not (file.optional and isinstance(error, NotALogError | UnicodeError)):
                raise LogError(f"Cannot read {file.name}: {_cause(error)}") from error
            not_logs.append(file.name)

    skipped = _remove_skipped(rows.events, rows.tallies)
    _move_searches(rows)
    bases = _count_positions_from_one(rows.events, rows.tallies)
    summaries = [_summary(file, number, skipped, bases[number]) for number, file in enumerate(loaded)]
    for summary in summaries:
        _check_mostly_readable(summary)
    id_fields = sum((Counter(file.id_fields) for file in loaded), Counter[str]())
    without_ids = database.value(logs_sql("read/searches_without_ids", events=rows.events, hits=rows.hits))

    if database.value(f"SELECT count(*) - count(coalesce(search, person)) FROM {rows.events}"):
        database.execute(logs_sql("read/fill_search_ids", events=rows.events))
    repeated_tallies = database.value(logs_sql("read/drop_repeated_tallies", tallies=rows.tallies))
    columns = [file.layout.columns for file in loaded if file.layout.columns]
    files_read = FilesRead(
        files=summaries,
        not_logs=not_logs,
        other_actions=skipped.other_actions,
        other_lists=skipped.other_lists,
        id_fields=id_fields,
        searches_without_ids=without_ids,
        unread_columns=sorted({name for each in columns for name in each.unread})[:MAX_UNREAD_COLUMNS],
        lacking_columns=frozenset.intersection(*(each.lacking for each in columns)) if columns else frozenset(),
        suggestion=settings_text(
            {ours: theirs for each in columns for ours, theirs in each.suggested.items()},
            (name for name in skipped.other_actions if " without an " not in name),
        ),
    )
    rolled_up = [Part(number, span) for number, file in enumerate(loaded) for span in file.spans]
    return Read(rows, files_read, repeated_tallies, rolled_up)


def check_columns_found(lacking: Iterable[str], config: Config) -> None:
    for ours in sorted(lacking):
        theirs = "' or '".join(config.column_names[ours])
        raise LogError(f"The logs have no column '{theirs}'. Correct or remove {ours} under [columns].")


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text. Save it as UTF-8 CSV, TSV or JSON Lines, or as Parquet."
    if isinstance(error, LogError) and "\n" in str(error):  # it ends with settings to copy
        return str(error)
    return str(error).splitlines()[0].rstrip(".") + "."


def _remove_skipped(*tables: Table) -> _Skipped:
    skipped = _Skipped({}, Counter(), Counter(), Counter())
    for table in tables:
        groups = table.database.rows(
            f"""SELECT file, skipped.reason, min(skipped.detail) AS detail, count(*) FROM {table}
                WHERE skipped.reason IS NOT NULL
                GROUP BY file, skipped.reason, CASE WHEN skipped.reason <> {Reason.MALFORMED:d} THEN skipped.detail END
                ORDER BY detail"""
        )
        for file, reason, detail, count in groups:
            if reason == Reason.MALFORMED:
                skipped.malformed[file] = Malformed(count, detail)
            else:
                skipped.ignored[file] += count
            if reason == Reason.OTHER_ACTION:
                skipped.other_actions[detail] += count
            elif reason == Reason.OTHER_LIST:
                skipped.other_lists[detail] += count
        if groups:
            table.database.execute(f"DELETE FROM {table} WHERE skipped.reason IS NOT NULL")
    return skipped


def _move_searches(rows: Rows) -> None:
    """A `search` event is a search's own record, which lists no hits."""
    database, searches = rows.events.database, f"FROM {rows.events} WHERE kinds = {SEARCH}"
    if database.append(rows.hits, f"SELECT file, ms, search, person, session, query, scope, user_id {searches}"):
        database.execute(f"DELETE {searches}")


def _count_positions_from_one(*tables: Table) -> defaultdict[int, list[int]]:
    """Returns the bases that each file counted from: 0, 1, both or neither."""
    by_file = defaultdict(list)
    for table in tables:
        database = table.database
        bases = database.create(
            "bases",
            f"""SELECT file, application, count(*) FILTER (position = 0) AS zeros,
                       count(*) FILTER (position = 1) AS ones,
                       CASE WHEN zeros * {ONES_PER_PLACEHOLDER} > ones THEN 0 ELSE 1 END AS base
                FROM {table} WHERE position IS NOT NULL GROUP BY file, application""",
        )
        for file, base in database.rows(f"SELECT DISTINCT file, base FROM {bases} ORDER BY base"):
            by_file[file].append(base)
        if database.value(f"SELECT sum(zeros) FROM {bases}"):
            database.execute(
                f"""UPDATE {table} t SET position = CASE WHEN base = 0 THEN position + 1 ELSE NULL END FROM {bases} b
                    WHERE t.file = b.file AND t.application = b.application AND (base = 0 OR position = 0)"""
            )
        database.drop(bases)
    return by_file


def _summary(file: LoadedFile, number: int, skipped: _Skipped, position_bases: list[int]) -> FileSummary:
    malformed, layout = skipped.malformed.get(number, Malformed()).plus(file.rejected), file.layout
    return FileSummary(
        name=file.name,
        format=f"{(layout.columns and layout.columns.export.name) or layout.shape} ({layout.container})",
        rows=file.rows + file.rejected.rows,
        ignored=skipped.ignored[number],
        malformed=malformed.rows,
        example=malformed.example,
        position_bases=position_bases,
    )


def _check_mostly_readable(file: FileSummary) -> None:
    if file.malformed > MAX_MALFORMED * file.rows:
        raise LogError(
            f"Cannot read {file.name}: {file.malformed:,} of its {file.rows:,} rows are "
            f"malformed. For one, {file.example}. Correct or remove them."
        )
