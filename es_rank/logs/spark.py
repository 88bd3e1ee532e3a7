"""A rollup on Apache Spark. Each task reads whole files as one machine would, and Spark runs the stages' own SQL."""

import itertools
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlglot
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from sqlglot import exp

from es_rank.config import Config
from es_rank.errors import LogError
from es_rank.logs import rollups, spans
from es_rank.logs.files import LogFile
from es_rank.logs.findings import hit_lists_without_ids, malformed_rows
from es_rank.logs.identities import from_searches, identify
from es_rank.logs.ignoring import without_people
from es_rank.logs.queries import Numbered, Wording, number_wording
from es_rank.logs.read import check_columns_found, read
from es_rank.logs.reduce import to_showings, window_days
from es_rank.logs.rows import Rows
from es_rank.logs.sql import logs_sql
from es_rank.logs.votes import count_votes
from es_rank.tables.database import scratch_database


class _Part(IntEnum):
    """A task can return only one table, so each of its rows says what it is."""

    EVENT = 1
    HIT = 2
    MARK = 3
    NOTE = 4
    ERROR = 5  # raised by the driver, without Spark's stack trace around it
    LACKING_COLUMN = 6


_TASK_OUTPUT = pa.schema(
    {
        "part": pa.int8(),
        "ms": pa.int64(),
        "search": pa.int64(),
        "person": pa.int64(),
        "session": pa.int64(),
        "query": pa.string(),
        "scope": pa.string(),
        "doc_id": pa.string(),
        "position": pa.int32(),
        "kinds": pa.int8(),
        "version": pa.int64(),
        "slot": pa.int8(),
        "swapped": pa.bool_(),
        "propensity": pa.float64(),
        "origin": pa.int8(),
        "lacks_ids": pa.bool_(),
        "file": pa.int32(),
        "mark": pa.int64(),
        "message": pa.string(),
    }
)


class _SparkTables:
    """Makes tables as a Database does, from DuckDB's SQL. A handle is the name of a temporary view."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._numbers = itertools.count(1)

    def select(self, selection: str) -> Any:
        return self._session.sql(_for_spark(selection))

    def put(self, label: str, frame: Any) -> str:
        name = f"{label}_{next(self._numbers)}"
        frame.createOrReplaceTempView(name)
        return name

    def put_arrow(self, label: str, data: pa.Table) -> str:
        return self.put(label, self._session.createDataFrame(data.to_pylist(), from_arrow_schema(data.schema)))

    def view(self, label: str, selection: str) -> str:
        # Views of views would be planned and computed again for each use.
        return self.create(label, selection)

    def rows(self, sql: str) -> list[Any]:
        return list(self.select(sql).collect())

    def create(self, label: str, selection: str) -> str:
        # A checkpoint is computed once however often it is read, and keeps Spark's plans short.
        return self.put(label, self.select(selection).localCheckpoint())


def write_rollup(spark: Any, files: list[LogFile], config: Config, output: Path) -> list[str]:
    """Returns notes on what was skipped.

    `spark` is a SparkSession or a master URL. Every executor must see the files and `output` at the same paths.
    """

    def read_files(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for number in batch["id"].to_pylist():
                yield from _read_in_task(files[number], number, config)

    if isinstance(spark, str):
        spark = SparkSession.builder.master(spark).appName("es-rank").getOrCreate()
    session = spark.newSession()  # so that our views stay out of the caller's
    file_numbers = session.range(len(files), numPartitions=len(files))
    rows = file_numbers.mapInArrow(read_files, from_arrow_schema(_TASK_OUTPUT)).persist()
    try:
        messages = rows.where(rows.message.isNotNull()).collect()
        for row in messages:
            if row.part == _Part.ERROR:
                raise LogError(row.message)
        lacking = Counter(row.message for row in messages if row.part == _Part.LACKING_COLUMN)
        check_columns_found({column for column in lacking if lacking[column] == len(files)}, config)
        notes = [row.message for row in messages if row.part == _Part.NOTE]

        tables = _SparkTables(session)
        events = tables.put("events", rows.where(rows.part == _Part.EVENT.value))
        hits = tables.put("hits", rows.where(rows.part == _Part.HIT.value))
        notes += _notes_on_hits(tables, events, hits)
        wording = Wording(_numbered(tables, rows, "query"), _numbered(tables, rows, "scope"))
        events, hits = identify(tables, from_searches(tables, events, hits), hits)
        showings = to_showings(tables, events, hits, wording, config)
        votes = count_votes(tables, without_people(tables, showings, config.ignore))
        marks = tables.put("marks", rows.where(rows.part == _Part.MARK.value))
        day_spans = _spans(tables, marks, showings.rows, config)
        stored = tables.select(rollups.stored_form(votes.daily, votes.dead_ends, day_spans))
        # One file holds each day whole, as it would in a rollup made on one machine.
        stored.repartition("date").write.parquet(str(output.resolve()))
    finally:
        rows.unpersist()
    return notes


def _numbered(tables: _SparkTables, rows: Any, column: str) -> Numbered[str]:
    """The tasks have normalised it already, so here a text is its own number."""
    names = (f"{column} AS {name}" for name in ("number", "spelling", "text"))
    texts = tables.put("texts", rows.selectExpr(*names).distinct().localCheckpoint())
    return Numbered(spellings=texts, texts=texts)


def _spans(tables: _SparkTables, marks: str, showings: str, config: Config) -> str:
    with scratch_database() as database:
        sampled = spans.sample_days(tables, marks, spans.hashing_of(database))
    return tables.put_arrow(
        "spans", rollups.span_rows(spans.describe(tables, showings, None, sampled, window_days(config)))
    )


def _notes_on_hits(tables: _SparkTables, events: str, hits: str) -> list[str]:
    """Counted here, because a search's impression events may be in another task's file."""
    ((searches,),) = tables.rows(logs_sql("read/searches_without_ids", events=events, hits=hits))
    return [str(hit_lists_without_ids(searches))] if searches else []


def _read_in_task(file: LogFile, number: int, config: Config) -> Iterator[pa.RecordBatch]:
    with scratch_database() as database:
        try:
            found = read(database, [file], config)
            _check_dated_events(file, found.rows)
        except LogError as error:
            yield _message(_Part.ERROR, str(error))
            return
        yield from database.batches(_task_rows(found.rows, number))
        yield from (_message(_Part.LACKING_COLUMN, column) for column in found.files.lacking_columns)
        for each in found.files.files:
            if each.malformed:
                yield _message(_Part.NOTE, str(malformed_rows(each)))


def _check_dated_events(file: LogFile, rows: Rows) -> None:
    if rows.tallies.count() or rows.rollups.count():
        raise LogError(f"{file.name} holds counts already. Leave it out, and give it to `update` as it is.")
    rollups.check_dated(rows.events, "ms")


def _task_rows(rows: Rows, number: int) -> str:
    """Events, hits and marks in the columns of _TASK_OUTPUT, with their queries and scopes normalised."""
    wording = number_wording(rows)
    return f"""
        SELECT part::TINYINT AS part, ms, search, person, session, q.text AS query, s.text AS scope, doc_id,
               position, kinds, version, slot, swapped, propensity, origin, lacks_ids, {number} AS file, mark,
               NULL::VARCHAR AS message
        FROM (
          SELECT *, {_Part.EVENT:d} AS part FROM {rows.events}
          UNION ALL BY NAME SELECT *, {_Part.HIT:d} AS part FROM {rows.hits}
          UNION ALL BY NAME SELECT *, {_Part.MARK:d} AS part FROM {spans.marks_of(rows)}
        ) r
        LEFT JOIN (FROM {wording.queries.spellings} JOIN {wording.queries.texts} USING (number)) q ON query = q.spelling
        LEFT JOIN (FROM {wording.scopes.spellings} JOIN {wording.scopes.texts} USING (number)) s ON scope = s.spelling
    """


def _message(part: _Part, text: str) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([{"part": part.value, "message": text}], _TASK_OUTPUT)


def _for_spark(sql: str) -> str:
    def portable(node: exp.Expr) -> exp.Expr:
        # Spark's own `hash` has only 32 bits.
        if isinstance(node, exp.Anonymous) and node.name.lower() == "hash":
            node.set("this", "xxhash64")
        if isinstance(node, exp.CTE):
            node.set("materialized", None)
        return node

    return sqlglot.parse_one(sql, read="duckdb").transform(portable).sql(dialect="spark")
