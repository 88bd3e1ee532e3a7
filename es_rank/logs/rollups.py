"""Daily counts in Parquet: write them, and read them back."""

import glob
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from es_rank.errors import LogError
from es_rank.logs.files import LogFile
from es_rank.logs.layout import ROLLUP_COLUMN
from es_rank.logs.rows import Rollups
from es_rank.logs.sql import Handle, logs_sql
from es_rank.rendering import sql_text
from es_rank.tables.database import Database, Table

FORMAT = 2
# By format, the columns that not every format stores under these names.
_VARYING = {
    1: """NULL AS scope, false AS swapped, NULL AS engaged_impressions, 1 AS propensity, crowd AS viewer_bits,
          fans AS clicker_bits, CASE WHEN carts + purchases > 0 THEN fans ELSE 0 END AS buyer_bits""",
    2: "scope, swapped, engaged_impressions, propensity, viewer_bits, clicker_bits, buyer_bits",
}
_DAY = "date - DATE '1970-01-01'"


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


def stored_form(daily: Handle, spans: Handle) -> str:
    """The SELECT that gives a rollup's rows."""
    return logs_sql("rollup", daily=daily, spans=spans, format=FORMAT, format_column=ROLLUP_COLUMN)


def write(daily: Table, spans: Table, path: Path) -> None:
    check_dated(daily, "day")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    options = "FORMAT parquet, COMPRESSION zstd"
    daily.database.execute(f"COPY ({stored_form(daily, spans)}) TO {sql_text(partial)} ({options})")
    partial.replace(path)


def load(file: LogFile, number: int, into: Rollups) -> int:
    """Returns the number of rows."""
    database = into.daily.database
    stored = f"read_parquet({sql_text(file.pattern)}, hive_partitioning = false)"
    found = database.value(f"SELECT max({ROLLUP_COLUMN}) FROM {stored}")
    if found is None:
        return 0
    if found not in _VARYING:
        raise LogError(f"it is a rollup of format {found}, and this es_rank reads up to {FORMAT}. Upgrade es_rank")
    database.append(
        into.spans, f"SELECT DISTINCT {number} AS file, {_DAY} AS day, first_ms, last_ms, hour_rows FROM {stored}"
    )
    return database.append(
        into.daily,
        f"""SELECT {number} AS file, {_DAY} AS day, query, doc_id, position, version, slot, searched,
                   impressions, clicks, carts, purchases, {_VARYING[found]}
            FROM {stored}""",
    )


def days_in_folder(database: Database, folder: Path) -> Table:
    """The `day` of each row of a rollup that Spark wrote, without loading it."""
    parts = sql_text(glob.escape(str(folder)) + "/*.parquet")
    return database.view("days", f"SELECT {_DAY} AS day FROM read_parquet({parts})")
