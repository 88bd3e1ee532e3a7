"""The reduction on Apache Spark. Each task reads whole files as one machine would; the SQL is the same."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs import reduce, rollups
from es_rank.logs.files import LogFile
from es_rank.logs.read import read
from es_rank.tables.database import scratch_database, statement

_COLUMNS = (
    "ms long, search long, person long, query string, doc_id string, position int, "
    "kinds tinyint, version long, slot tinyint, note string"
)
# `kinds` is 0 in a search's own record, and -1 in a note about a file.
_ROWS = """SELECT ms, search, person, q.text AS query, doc_id, position, kinds, version, slot, NULL::VARCHAR AS note
  FROM (FROM events UNION ALL BY NAME SELECT *, 0::TINYINT AS kinds FROM rankings) e
  LEFT JOIN spellings s ON e.query = s.spelling LEFT JOIN query_texts q ON s.query = q.query"""


def write_rollup(session: Any, files: list[LogFile], config: Config, output: Path) -> list[str]:
    """Every executor must see the files and `output` at the same paths. Returns notes on skipped rows."""

    def read_files(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch["id"].to_pylist():
                yield from _rows(files[number], config)

    session = session.newSession()  # so that our views stay out of the caller's
    rows = session.range(0, len(files), 1, len(files)).mapInArrow(read_files, _COLUMNS).persist()
    try:
        notes = [row.note for row in rows.where("kinds = -1").collect()]
        if errors := [note[1:] for note in notes if note.startswith("!")]:
            raise LogError(errors[0])
        for name, part in {"events": rows.where("kinds > 0"), "rankings": rows.where("kinds = 0")}.items():
            part.createOrReplaceTempView(name)
        # The tasks have normalised the queries already, so here a query's number is its text.
        rows.selectExpr("query", "query AS spelling", "query AS text").distinct().createOrReplaceTempView("spellings")
        session.table("spellings").createOrReplaceTempView("query_texts")
        values = reduce.step_values(config, has_rankings=not session.table("rankings").isEmpty())
        for step in (*reduce.TO_SHOWINGS, *reduce.TO_COUNTS):
            table = session.sql(_for_spark(statement(f"logs/reduce/{step}", **values)))
            # Later steps read these several times. A checkpoint also keeps Spark's plans short.
            (table.localCheckpoint() if step in ("showings", "people") else table).createOrReplaceTempView(step)
        # One file holds each day whole, as it would in a rollup made on one machine.
        session.sql(_for_spark(rollups.selection("event_spans"))).repartition("date").write.parquet(
            str(output.resolve())
        )
    finally:
        rows.unpersist()
    return notes


def _rows(file: LogFile, config: Config) -> Iterator[pa.RecordBatch]:
    with scratch_database() as database:
        try:
            notes = [
                f"Malformed rows skipped in {each.name}: {each.malformed:,}. For one, {each.example}."
                for each in read(database, [file], config, allow_nothing=True).files
                if each.malformed
            ]
            if database.value("SELECT (SELECT count(*) FROM tallies) + (SELECT count(*) FROM rolled)"):
                raise LogError(f"{file.name} holds counts already. Leave it out, and give it to `update` as it is.")
            rollups.check_dated(database, "SELECT count(*) - count(ms) FROM events")
        except LogError as error:
            notes = [f"!{error}"]  # raised by the driver, without Spark's stack trace around it
        reduce.prepare(database)
        yield from (rows := database.batches(_ROWS))
        yield pa.RecordBatch.from_pylist([{"kinds": -1, "note": note} for note in notes], rows.schema)


def _for_spark(sql: str) -> str:
    def portable(node: exp.Expr) -> exp.Expr:
        # Spark's own `hash` has only 32 bits.
        if isinstance(node, exp.Anonymous) and node.name.lower() == "hash":
            node.set("this", "xxhash64")
        if isinstance(node, exp.CTE):
            node.set("materialized", None)
        return node

    return sqlglot.parse_one(sql, read="duckdb").transform(portable).sql(dialect="spark")
