"""Move a model's bulky parts between tables and the side index."""

import base64
import hashlib
import io
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from operator import itemgetter

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.catalogue.target import Target
from es_rank.catalogue.value_columns import VALUES_BY_ID
from es_rank.config import SEARCH_SETTINGS
from es_rank.engine.side import Document, SideIndex
from es_rank.errors import EngineError
from es_rank.publish.installation import Installation
from es_rank.stored.model import FORMAT, Model
from es_rank.stored.names import lender_part_id, part_id, people_bucket_id, query_bucket_id
from es_rank.stored.people import Profile
from es_rank.stored.queries import QueryEvidence, query_key
from es_rank.tables.database import Table

ROWS_PER_PART = 50_000
PAIRS_PER_BUCKET = 500
PEOPLE_PER_BUCKET = 50
LENDERS_PER_PART = 5000
_VALUES_NAME = "values"


@dataclass(frozen=True)
class ModelParts:
    values: Table  # of each logged id, as the model leaves them
    queries: Table
    lenders: Table
    profiles: Table
    scanned: Table  # which only saves the next update time


def versioned(model: Model, parts: ModelParts) -> Model:
    """Name a model after its content, so that the same logs, index and settings give the same version."""
    database = parts.values.database
    hashes = [
        database.value(f"SELECT bit_xor(hash(part)) FROM {table} part")
        for table in (parts.values, parts.queries, parts.lenders, parts.profiles)
    ]
    settings = {name: value for name, value in (model.settings or {}).items() if name in SEARCH_SETTINGS}
    content = orjson.dumps([asdict(model.fit), model.day, model.id_field, settings, *hashes])
    pairs = database.value(f"SELECT coalesce(sum(len(ids)), 0) FROM {parts.queries}")
    return replace(
        model,
        version=f"{model.date:%Y%m%d}-{hashlib.sha256(content).hexdigest()[:10]}",
        value_parts=math.ceil(parts.values.count() / ROWS_PER_PART),
        query_buckets=math.ceil(pairs / PAIRS_PER_BUCKET),
        lender_parts=math.ceil(parts.lenders.count() / LENDERS_PER_PART),
        people_buckets=math.ceil(parts.profiles.count() / PEOPLE_PER_BUCKET),
    )


def store(parts: ModelParts, model: Model, installation: Installation) -> None:
    installation.side.write(_documents(parts, model, installation.target), guard=installation.lease.renew)


def earlier_scan(installation: Installation) -> pa.Table | None:
    """What the run that made the current model read of the index, or any part of it."""
    model = installation.state.current
    packed = _unpacked(installation.side, model, _scan_name(installation.target)) if model else []
    return pa.concat_tables(packed) if packed else None


def stored_values(side: SideIndex, model: Model) -> pa.Table:
    """Each logged id's values as the model left them."""
    packed = _unpacked(side, model, _VALUES_NAME)
    if len(packed) < model.value_parts:
        raise EngineError(f"Model {model.version} is no longer whole in '{side.name}'. Run `es-rank update`.")
    return pa.concat_tables([VALUES_BY_ID.empty_table(), *(part.cast(VALUES_BY_ID) for part in packed)])


def _documents(parts: ModelParts, model: Model, target: Target) -> Iterator[Document]:
    database = parts.values.database
    yield from _packed(model, _VALUES_NAME, database.arrow(f"FROM {parts.values} ORDER BY doc_id"))
    yield from _packed(model, _scan_name(target), database.arrow(f"FROM {parts.scanned} WHERE _seq_no >= 0"))

    queries = database.arrow(f"SELECT query, scope, hash(query, scope) AS entry FROM {parts.queries}")
    keys = list(map(query_key, queries["query"].to_pylist(), queries["scope"].to_pylist(), strict=True))
    buckets = [query_bucket_id(model, key) for key in keys]
    addresses = database.put("addresses", {"entry": queries["entry"], "key": _text(keys), "bucket": _text(buckets)})
    entries = database.view("entries", f"SELECT *, hash(query, scope) AS entry FROM {parts.queries}")
    yield from _bucketed(model, entries, addresses, QueryEvidence._fields)

    lenders = database.arrow(f"SELECT text AS texts, loan AS loans FROM {parts.lenders} ORDER BY place")
    for part in range(model.lender_parts):
        columns = lenders.slice(part * LENDERS_PER_PART, LENDERS_PER_PART).to_pydict()
        yield Document(lender_part_id(model, part), {"version": model.version} | columns)

    keys = database.arrow(f"SELECT key FROM {parts.profiles}")["key"].to_pylist()
    buckets = [people_bucket_id(model, key) for key in keys]
    addresses = database.put("addresses", {"key": _text(keys), "bucket": _text(buckets)})
    yield from _bucketed(model, parts.profiles, addresses, Profile._fields)


def _text(values: list[str]) -> pa.Array:
    return pa.array(values, pa.string())


def _bucketed(model: Model, entries: Table, addresses: Table, fields: tuple[str, ...]) -> Iterator[Document]:
    """Each entry is one JSON string, which the engine can pick out without parsing the rest of its bucket."""
    rows = entries.database.stream(
        f"""SELECT bucket, key, json_array({", ".join(fields)})::VARCHAR
            FROM {entries} NATURAL JOIN {addresses} ORDER BY bucket"""
    )
    for bucket, inside in groupby(rows, itemgetter(0)):
        yield Document(bucket, {"version": model.version} | {key: stored for _, key, stored in inside})


def _packed(model: Model, name: str, table: pa.Table) -> Iterator[Document]:
    for part, start in enumerate(range(0, len(table), ROWS_PER_PART)):
        file = io.BytesIO()
        pq.write_table(table.slice(start, ROWS_PER_PART), file, compression="zstd")
        source = {"version": model.version, "parquet": base64.b64encode(file.getvalue()).decode()}
        yield Document(part_id(model, name, part), source)


def _unpacked(side: SideIndex, model: Model, name: str) -> list[pa.Table]:
    parts: list[pa.Table] = []
    while found := side.get(part_id(model, name, len(parts))):
        parts.append(pq.read_table(io.BytesIO(base64.b64decode(found["_source"]["parquet"]))))
    return parts


def _scan_name(target: Target) -> str:
    """Its rows are of use only for the same format, indices and fields."""
    fields = [target.id_field, target.category_field, target.interest_fields]
    about = orjson.dumps([FORMAT, [index.uuid for index in target.indices], fields])
    return f"scan-{hashlib.sha256(about).hexdigest()[:10]}"
