"""Daily counts in Parquet: write them, read them back, and count no day twice."""

from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from es_rank.errors import LogError
from es_rank.logs.files import LogFile
from es_rank.logs.layout import ROLLUP_MARK
from es_rank.rendering import sql_text
from es_rank.tables.database import Database, statement

FORMAT = 1


def check_replaceable(path: Path) -> None:
    """A slip in the output name must not destroy a raw log."""
    with suppress(OSError, ValueError):
        if ROLLUP_MARK in pq.read_schema(path).names:
            return
    if path.exists():
        raise LogError(f"{path} exists and is not a rollup. Choose another output.")


def check_dated(database: Database, undated: str = "SELECT count(*) - count(day) FROM counts") -> None:
    if database.value(undated):
        raise LogError("A rollup is by day, and some of these logs have no timestamp. Add one.")


def selection(spans: str) -> str:
    return statement("logs/reduce/rollup", format=FORMAT, mark=ROLLUP_MARK, spans=spans)


def write(database: Database, path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    database.execute(f"COPY ({selection('spans')}) TO {sql_text(partial)} (FORMAT parquet, COMPRESSION zstd)")
    partial.replace(path)


def load(database: Database, file: LogFile, number: int) -> int:
    source = f"read_parquet({sql_text(file.pattern)}, hive_partitioning = false)"
    if (found := database.value(f"SELECT max({ROLLUP_MARK}) FROM {source}")) not in (FORMAT, None):
        raise LogError(f"it is a rollup of format {found}, and this es_rank reads {FORMAT}. Upgrade es_rank")
    dated = f"(SELECT {number} AS file, date - DATE '1970-01-01' AS day, * EXCLUDE (date, {ROLLUP_MARK}) FROM {source})"
    database.execute(f"INSERT INTO rolled_spans SELECT DISTINCT file, day, first_ms, last_ms, hour_rows FROM {dated}")
    counts = f"SELECT * EXCLUDE (first_ms, last_ms, hour_rows, crowd, fans), crowd AS viewer_bits, fans AS clicker_bits FROM {dated}"
    return int(database.value(f"INSERT INTO rolled BY NAME {counts}"))
