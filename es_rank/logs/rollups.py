"""Daily counts in Parquet: write them, and read them back."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.errors import LogError
from es_rank.logs.files import pattern_of
from es_rank.logs.layout import ROLLUP_COLUMN
from es_rank.logs.rows import Rows
from es_rank.logs.spans import Sample, Span
from es_rank.logs.sql import logs_sql
from es_rank.rendering import sql_text
from es_rank.tables.database import Database, Table

FORMAT = 2
_DAY = "date - DATE '1970-01-01'"
_SPAN_COLUMNS = {
    "first_ms": pa.int64(),
    "last_ms": pa.int64(),
    "hour_rows": pa.list_(pa.int64()),
    "shown_actions": pa.int64(),
    "searched_actions": pa.int64(),
    "events": pa.int64(),
    "events_before": pa.int64(),
    "sample": pa.list_(pa.int64()),
    "sample_below": pa.int64(),
    "sample_hashing": pa.int64(),
}


class _Format(NamedTuple):
    """The SQL that reads what differs between formats."""

    counts: str
    spans: str
    dead_ends: str | None = None


_FORMATS = {
    1: _Format(
        """NULL AS scope, false AS swapped, NULL AS engaged_impressions, 1 AS propensity, crowd AS viewer_bits,
           fans AS clicker_bits, CASE WHEN carts + purchases > 0 THEN fans ELSE 0 END AS buyer_bits""",
        """first_ms, last_ms, hour_rows,
           sum((impressions + clicks + carts + purchases) * sign(impressions))::BIGINT AS shown_actions,
           sum((clicks + carts + purchases) * searched::INTEGER)::BIGINT AS searched_actions FROM {} GROUP BY ALL""",
    ),
    2: _Format(
        "scope, swapped, engaged_impressions, propensity, viewer_bits, clicker_bits, buyer_bits",
        ", ".join(_SPAN_COLUMNS) + " FROM {} WHERE doc_id IS NULL AND query IS NULL",
        "query, scope, next_query, is_empty, searches, viewer_bits FROM {} WHERE searches IS NOT NULL",
    ),
}


def check_replaceable(path: Path) -> None:
    """A slip in the output name must not destroy a raw log."""
    with suppress(OSError, ValueError):
        if ROLLUP_COLUMN in pq.read_schema(path).names:
            return
    if path.exists():
        raise LogError(f"{path} exists and is not a rollup. Choose another output.")


def check_dated(table: Table, time_column: str) -> None:
    if table.database.value(f"SELECT count(*) - count({time_column}) FROM {table}"):
        raise LogError("A rollup is by day, and some of these logs have no timestamp. Add one.")


def span_rows(spans: list[Span]) -> pa.Table:
    def row(span: Span) -> dict[str, Any]:
        if not (sample := span.sample):
            return vars(span)
        return vars(span) | {"sample": sample.marks, "sample_below": sample.below, "sample_hashing": sample.hashing}

    return pa.Table.from_pylist(list(map(row, spans)), pa.schema({"day": pa.int32(), **_SPAN_COLUMNS}))


def stored_form[Handle](daily: Handle, dead_ends: Handle, spans: Handle) -> str:
    """The SELECT that gives a rollup's rows. `spans` holds `span_rows`."""
    tables = {"daily": daily, "dead_ends": dead_ends, "spans": spans}
    return logs_sql("rollup", **tables, span_columns=_SPAN_COLUMNS, format=FORMAT, format_column=ROLLUP_COLUMN)


def write(daily: Table, dead_ends: Table, spans: list[Span], path: Path) -> None:
    check_dated(daily, "day")
    check_dated(dead_ends, "day")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    options = "FORMAT parquet, COMPRESSION zstd"
    stored = stored_form(daily, dead_ends, daily.database.put("spans", span_rows(spans)))
    daily.database.execute(f"COPY ({stored}) TO {sql_text(partial)} ({options})")
    partial.replace(path)


def load(path: Path, number: int, into: Rows) -> tuple[int, list[Span]]:
    """Returns the number of rows, and the file's spans."""
    database = into.rollups.database
    stored = f"read_parquet({sql_text(pattern_of(path))}, hive_partitioning = false)"
    found = database.value(f"SELECT max({ROLLUP_COLUMN}) FROM {stored}")
    if found is None:
        return 0, []
    if found not in _FORMATS:
        raise LogError(f"it is a rollup of format {found}, and this es_rank reads up to {FORMAT}. Upgrade es_rank")
    rows = database.append(
        into.rollups,
        f"""SELECT {number} AS file, {_DAY} AS day, query, doc_id, position, version, slot, searched,
                   impressions, clicks, carts, purchases, {_FORMATS[found].counts}
            FROM {stored} WHERE doc_id IS NOT NULL""",
    )
    if dead_ends := _FORMATS[found].dead_ends:
        database.append(into.rolled_dead_ends, f"SELECT {number} AS file, {_DAY} AS day, {dead_ends.format(stored)}")
    spans = database.arrow(f"SELECT {_DAY} AS day, {_FORMATS[found].spans.format(stored)}").to_pylist()
    return rows, [_span(**row) for row in spans]


def _span(sample: list[int] | None = None, sample_below: int = 0, sample_hashing: int = 0, **rest: Any) -> Span:
    return Span(**rest, sample=Sample(sample, sample_below, sample_hashing) if sample else None)


def days_in_folder(database: Database, folder: Path) -> Table:
    """The `day` of each row of a rollup that Spark wrote, without loading it."""
    parts = sql_text(pattern_of(folder) + "/*.parquet")
    return database.view("days", f"SELECT {_DAY} AS day FROM read_parquet({parts}) WHERE doc_id IS NOT NULL")
