"""Add one file, of any layout, to the tables that `read` is filling."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from es_rank.config import Config
from es_rank.logs import dates, layout, rollups
from es_rank.logs.files import LogFile
from es_rank.logs.layout import Layout
from es_rank.logs.rows import Reason, Rows
from es_rank.logs.spans import Span
from es_rank.logs.sql import ADD_TO_CART, CLICK, IGNORE, IMPRESSION, PURCHASE, SEARCH, logs_sql
from es_rank.tables.database import Database, Table

_PARQUET_MAGIC = b"PAR1"
_KINDS = {
    "ignore": IGNORE,
    "impression": IMPRESSION,
    "click": CLICK,
    "add_to_cart": ADD_TO_CART,
    "purchase": PURCHASE,
    "search": SEARCH,
}
_SYNONYMS = {"item_click": "click", "cart": "add_to_cart"}


@dataclass(frozen=True)
class Malformed:
    rows: int = 0
    example: str = ""


@dataclass(frozen=True)
class LoadedFile:
    name: str
    layout: Layout
    rows: int  # that were loaded
    rejected: Malformed = field(default_factory=Malformed)  # lines that could not be split into columns
    id_fields: Mapping[str, int] = field(default_factory=dict)  # how many UBI events name each object_id_field
    spans: Sequence[Span] = ()  # of a rollup


@dataclass(frozen=True)
class _Rejects:
    """The tables that DuckDB makes as it scans text."""

    lines: Table
    scans: Table

    @classmethod
    def reserve(cls, database: Database) -> "_Rejects":
        return cls(database.reserve("rejected_lines"), database.reserve("scans"))


def load(file: LogFile, number: int, into: Rows, config: Config) -> LoadedFile | None:
    """None for a file with nothing in it."""
    database = into.events.database
    file = file.unpacked(database.folder)
    found = _layout_of(database, file, config)
    if found is None:
        return None
    if found.shape == "rollup":
        rows, spans = rollups.load(file, number, into)
        return LoadedFile(file.name, found, rows, spans=spans)
    with database.dropping_new_tables():
        try:
            return _parse(file, found, number, into, config)
        except duckdb.InvalidInputException as error:
            # Files joined from two systems mix their line endings, which DuckDB's strict mode cannot read.
            if "state machine" not in str(error):
                raise
            return _parse(file.with_one_line_ending(database.folder), found, number, into, config)


def _layout_of(database: Database, file: LogFile, config: Config) -> Layout | None:
    start = file.first_bytes()
    if not start.startswith(_PARQUET_MAGIC):
        return layout.of_text(start, config)
    described = database.rows("DESCRIBE FROM read_parquet(?, hive_partitioning = false)", file.pattern)
    return layout.of_parquet({name: sql_type for name, sql_type, *_ in described}, config)


def _parse(file: LogFile, found: Layout, number: int, into: Rows, config: Config) -> LoadedFile:
    database = into.events.database
    rejects = _Rejects.reserve(database)
    values = {
        "file": file,
        "layout": found,
        "rejects": rejects,
        "file_number": number,
        "actions": _kinds_by_action(config),
        "date_formats": dates.formats(_day_first(database, file, found, config)),
        "personal": config.lambda_max > 0,
        "Reason": Reason,
    }
    id_fields = {}
    if found.shape in ("ubi", "metarank"):
        records = database.create("records", logs_sql(f"read/{found.shape}_records", **values))
        database.append(into.hits, logs_sql("read/recorded_hits", records=records, **values))
        rows = database.append(into.events, logs_sql("read/recorded_events", records=records, **values))
        rows += database.value(f"SELECT count(hits) FROM {records}")
        id_fields = _id_fields(records)
    elif found.shape == "counts":
        rows = database.append(into.tallies, logs_sql("read/native_tallies", **values))
    else:
        rows = database.append(into.events, logs_sql("read/native_events", **values))
    rejected = Malformed() if found.container == "parquet" else _rejected(rejects.lines)
    return LoadedFile(file.name, found, rows, rejected, id_fields)


def _kinds_by_action(config: Config) -> dict[str, int]:
    """Actions are matched without their case, spaces, underscores or hyphens."""
    meanings = {name: name for name in _KINDS} | _SYNONYMS | config.actions
    return {re.sub(r"[\s_-]", "", action.lower()): _KINDS[meaning] for action, meaning in meanings.items()}


def _day_first(database: Database, file: LogFile, found: Layout, config: Config) -> bool | None:
    """None if no date needs it. Finding out takes a pass over the file, so it is done only where one might."""
    if config.day_first is not None:
        return config.day_first
    if "timestamp" not in found.columns or found.types.get("timestamp", "VARCHAR") != "VARCHAR":
        return None
    if found.container != "parquet" and not dates.any_unordered(file.first_bytes()):
        return None
    rejects = _Rejects.reserve(database)
    order = logs_sql("read/date_order", file=file, layout=found, rejects=rejects, pattern=dates.UNORDERED)
    ((largest_first, largest_second, ambiguous),) = database.rows(order)
    return None if largest_first is None else dates.is_day_first(largest_first, largest_second, ambiguous)


def _id_fields(records: Table) -> dict[str, int]:
    named = f"SELECT id_field, count(*) FROM {records} WHERE kind > {IGNORE} AND id_field IS NOT NULL GROUP BY ALL"
    return dict(records.database.rows(named))


def _rejected(lines: Table) -> Malformed:
    """A line with only spaces and separators is blank, not malformed."""
    ((count, example),) = lines.database.rows(
        rf"""SELECT count(DISTINCT line), arg_min('line ' || line || ' fails with: ' || rtrim(error_message, '.'), line)
             FROM {lines} WHERE NOT regexp_full_match(csv_line, '[\s,;|]*')"""
    )
    return Malformed(count, (example or "").split("\n")[0])
