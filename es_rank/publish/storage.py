"""Move a model's bulky parts between tables and the side index."""

import base64
import hashlib
import io
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby
from operator import itemgetter

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.catalogue.target import Target
from es_rank.config import SEARCH_SETTINGS
from es_rank.engine.lease import Lease
from es_rank.engine.side import Document, SideIndex, bucket_id
from es_rank.errors import EngineError
from es_rank.stored.model import FORMAT, Model
from es_rank.stored.names import part_id, people_bucket_id
from es_rank.stored.queries import query_key
from es_rank.tables.database import Database

ROWS_PER_PART = 50_000
PAIRS_PER_BUCKET = 500
PEOPLE_PER_BUCKET = 50
VALUES = pa.schema(
    {
        "doc_id": pa.string(),
        "lift": pa.float32(),
        "head": pa.bool_(),
        "settled": pa.bool_(),
        "new_until": pa.int64(),
    }
)
_VALUES_NAME = "values"

Documents = Iterator[tuple[str, dict[str, str]]]


def versioned(database: Database, model: Model) -> Model:
    """Name a model after its content, so that the same logs and index give the same version."""
    database.execute(
        """CREATE OR REPLACE TABLE snapshot AS SELECT DISTINCT ON (doc_id) doc_id, lift, head, settled, new_until
           FROM planned WHERE lift IS NOT NULL AND doc_id IS NOT NULL ORDER BY ALL"""
    )
    ((rows, values),) = database.rows("SELECT count(*), bit_xor(hash(s)) FROM snapshot s")
    ((pairs, evidence),) = database.rows("SELECT sum(len(ids)), bit_xor(hash(q)) FROM query_evidence q")
    ((people, profiles),) = database.rows("SELECT count(*), bit_xor(hash(p)) FROM profiles p")
    settings = {name: value for name, value in (model.settings or {}).items() if name in SEARCH_SETTINGS}
    content = orjson.dumps([asdict(model.fit), model.day, model.id_field, settings, values, evidence, profiles])
    return replace(
        model,
        version=f"{model.date:%Y%m%d}-{hashlib.sha256(content).hexdigest()[:10]}",
        value_parts=math.ceil(rows / ROWS_PER_PART),
        query_buckets=math.ceil((pairs or 0) / PAIRS_PER_BUCKET),
        people_buckets=math.ceil(people / PEOPLE_PER_BUCKET),
    )


def store(database: Database, target: Target, side: SideIndex, model: Model, lease: Lease) -> None:
    documents = _documents(database, target, model)
    side.write((Document(name, {"version": model.version} | source) for name, source in documents), lease.renew)


def _documents(database: Database, target: Target, model: Model) -> Documents:
    yield from _parts(model, _VALUES_NAME, database.arrow("FROM snapshot ORDER BY doc_id"))
    yield from _parts(model, _fetched_name(target), database.arrow("FROM fetched WHERE _seq_no >= 0"))

    queries = database.arrow("SELECT query FROM query_evidence")["query"]
    keys = pa.array([query_key(query) for query in queries.to_pylist()], pa.string())
    buckets = pa.array([bucket_id(model, key) for key in keys.to_pylist()], pa.string())
    database.put("query_keys", {"query": queries, "key": keys, "bucket": buckets})
    # Each query's evidence is one JSON string, which the engine can pick out without parsing the rest.
    yield from _bucketed(
        database,
        """SELECT bucket, key, json_array(ids, clicks, examinations, entropy, ambiguity)::VARCHAR
           FROM query_evidence JOIN query_keys USING (query)""",
    )

    people = database.arrow("FROM profiles")
    buckets = pa.array([people_bucket_id(model, key) for key in people["key"].to_pylist()], pa.string())
    database.put("people_keys", people.append_column("bucket", buckets))
    yield from _bucketed(database, "SELECT bucket, key, stored FROM people_keys")


def _bucketed(database: Database, selection: str) -> Documents:
    for bucket, rows in groupby(database.stream(f"{selection} ORDER BY bucket"), itemgetter(0)):
        yield bucket, {key: stored for _, key, stored in rows}


def _parts(model: Model, name: str, table: pa.Table) -> Documents:
    for part, start in enumerate(range(0, len(table), ROWS_PER_PART)):
        packed = io.BytesIO()
        pq.write_table(table.slice(start, ROWS_PER_PART), packed, compression="zstd")
        yield part_id(model, name, part), {"parquet": base64.b64encode(packed.getvalue()).decode()}


def _stored_parts(side: SideIndex, model: Model, name: str) -> list[pa.Table]:
    parts: list[pa.Table] = []
    while found := side.get(part_id(model, name, len(parts))):
        parts.append(pq.read_table(io.BytesIO(base64.b64decode(found["_source"]["parquet"]))))
    return parts


def _fetched_name(target: Target) -> str:
    """Rows are of use only for the same format, indices and fields."""
    about = [
        FORMAT,
        [index.uuid for index in target.indices],
        target.id_field,
        target.category_field,
        target.interest_fields,
    ]
    return f"fetched-{hashlib.sha256(orjson.dumps(about)).hexdigest()[:10]}"


def stored_fetched(side: SideIndex, model: Model | None, target: Target) -> pa.Table | None:
    """The table `fetched` of the run that made the model, or any part of it."""
    parts = _stored_parts(side, model, _fetched_name(target)) if model else []
    return pa.concat_tables(parts) if parts else None


def stored_values(side: SideIndex, model: Model) -> pa.Table:
    """Each logged id's values as the model left them."""
    parts = _stored_parts(side, model, _VALUES_NAME)
    if len(parts) < model.value_parts:
        raise EngineError(f"Model {model.version} is no longer whole in '{side.name}'. Run `es-rank update`.")
    return pa.concat_tables([VALUES.empty_table(), *(part.cast(VALUES) for part in parts)])
