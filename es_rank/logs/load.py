"""Add one file, of any layout, to the tables that `read` is filling."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from es_rank.config import Config
from es_rank.logs import dates, layout, lines, rollups
from es_rank.logs.exports import CAROUSELS, NO_EXPORT
from es_rank.logs.files import LogFile, pattern_of
from es_rank.logs.layout import Layout
from es_rank.logs.lines import Malformed
from es_rank.logs.paths import EACH
from es_rank.logs.rows import Origin, Reason, Rows
from es_rank.logs.spans import Span
from es_rank.logs.sql import ADD_TO_CART, CLICK, IGNORE, IMPRESSION, PURCHASE, SEARCH, TOTALS, logs_sql
from es_rank.rendering import sql_text
from es_rank.tables.database import Database, Table

FIRST_BYTES = 256 * 1024  # from which a layout is worked out
# A table with no action is of impressions, and not of clicks, if a search has this many rows on average.
MIN_PAGE_ROWS = 3
_PARQUET_MAGIC = b"PAR1"
_KINDS = {
    "ignore": IGNORE,
    "impression": IMPRESSION,
    "click": CLICK,
    "add_to_cart": ADD_TO_CART,
    "purchase": PURCHASE,
    "search": SEARCH,
}
_ACTIONS = {name: name for name in _KINDS} | {"item_click": "click", "cart": "add_to_cart"}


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
    def reserve(cls, database: Database) -> _Rejects:
        return cls(database.reserve("rejected_lines"), database.reserve("scans"))


def load(file: LogFile, number: int, into: Rows, config: Config) -> LoadedFile | None:
    """None for a file with nothing in it."""
    database, left_out = into.events.database, Malformed()
    with tempfile.TemporaryDirectory(dir=database.folder) as folder, database.dropping_new_tables():
        path = _as_json_lines(database, file.unpacked(Path(folder)), Path(folder))
        if (found := _layout_of(database, path, config)) is None:
            return None
        if found.shape == "rollup":
            rows, spans = rollups.load(path, number, into)
            return LoadedFile(file.name, found, rows, spans=spans)
        if found.container != "parquet":
            path, left_out = lines.as_rows(path, found.separator, len(found.names), found.skip, Path(folder))
        return _parse(file.name, path, found, number, into, config, left_out)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(FIRST_BYTES)


def _as_json_lines(database: Database, path: Path, scratch: Path) -> Path:
    if not layout.is_json_document(_first_bytes(path)):
        return path
    objects = f"read_json_objects({sql_text(pattern_of(path))}, format = 'auto', compression = 'none')"
    copy = scratch / "lines"
    database.execute(
        f"COPY (SELECT json(json) FROM {objects}) TO {sql_text(copy)} (FORMAT csv, HEADER false, QUOTE '', ESCAPE '')"
    )
    return copy


def _layout_of(database: Database, path: Path, config: Config) -> Layout | None:
    start, actions = _first_bytes(path), _ACTIONS | config.actions
    if not start.startswith(_PARQUET_MAGIC):
        return layout.of_text(start, config, actions)
    stored = f"read_parquet({sql_text(pattern_of(path))}, hive_partitioning = false)"
    types = {name: sql_type for name, sql_type, *_ in database.rows(f"DESCRIBE FROM {stored}")}
    first = database.stream(f"SELECT to_json(first_rows) FROM (FROM {stored} LIMIT {layout.SAMPLED_ROWS}) first_rows")
    return layout.of_parquet(types, (row for (row,) in first), config, actions)


def _parse(
    name: str, path: Path, found: Layout, number: int, into: Rows, config: Config, left_out: Malformed
) -> LoadedFile:
    database = into.events.database
    rejects = _Rejects.reserve(database)
    source = {"pattern": pattern_of(path), "layout": found, "EACH": EACH, "MAX_LINE_BYTES": lines.MAX_LINE_BYTES}
    values = source | {
        "rejects": rejects,
        "file_number": number,
        "actions": _kinds_by_action(found, config),
        "search_lists": _search_lists(found, config),
        "date_formats": dates.formats(_day_first(database, path, found, source, config)),
        "personal": config.lambda_max > 0,
        "Reason": Reason,
        "Origin": Origin,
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
    if found.shape == "clicks":
        database.execute(logs_sql("read/whole_pages", events=into.events, file=number, min_rows=MIN_PAGE_ROWS))
    rejected = Malformed() if found.container == "parquet" else _rejected(rejects.lines)
    return LoadedFile(name, found, rows, left_out.plus(rejected), id_fields)


def _kinds_by_action(found: Layout, config: Config) -> dict[str, int]:
    """Actions are matched without their case, spaces, underscores or hyphens."""
    meanings = {**((found.columns and found.columns.export.actions) or _ACTIONS), **config.actions}
    return {re.sub(r"[\s_-]", "", action.lower()): _KINDS[meaning] for action, meaning in meanings.items()}


def _search_lists(found: Layout, config: Config) -> tuple[str, str | None]:
    """Patterns that their names have and lack, in lower case. A list's name and id are joined by " / "."""
    if config.search_lists is not None:
        return "(^| / )(" + "|".join(re.escape(name.lower()) for name in config.search_lists) + ")( / |$)", None
    return (found.columns.export if found.columns else NO_EXPORT).search_lists, CAROUSELS


def _day_first(database: Database, path: Path, found: Layout, source: dict[str, Any], config: Config) -> bool | None:
    """None if no date needs it. Finding out takes a pass over the file, so it is done only where one might."""
    if config.day_first is not None:
        return config.day_first
    if "timestamp" not in found.paths or found.is_typed("timestamp"):
        return None
    if found.container != "parquet" and not dates.any_unordered(_first_bytes(path)):
        return None
    order = logs_sql("read/date_order", **source, rejects=_Rejects.reserve(database), unordered=dates.UNORDERED)
    ((largest_first, largest_second, ambiguous),) = database.rows(order)
    return None if largest_first is None else dates.is_day_first(largest_first, largest_second, ambiguous)


def _id_fields(records: Table) -> dict[str, int]:
    named = f"SELECT id_field, count(*) FROM {records} WHERE kind > {IGNORE} AND id_field IS NOT NULL GROUP BY ALL"
    return dict(records.database.rows(named))


def _rejected(lines: Table) -> Malformed:
    """A line with only spaces and separators is blank, and one that has only numbers beside "Total" sums the rest."""
    totals = "|".join(TOTALS)
    ((count, example),) = lines.database.rows(
        rf"""SELECT count(DISTINCT line), arg_min('line ' || line || ' fails with: ' || rtrim(error_message, '.'), line)
             FROM {lines} WHERE NOT regexp_full_match(csv_line, '[\s,;|]*|(?i)[\W\d]*({totals})[\W\d]*')"""
    )
    return Malformed(count, (example or "").split("\n")[0])
