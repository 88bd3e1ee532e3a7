"""The table `held`: what the index holds now for the documents that matter."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.client import Engine, Json, patiently
from es_rank.engine.index import INTEGER_RANGES, Index, describe, exact_field
from es_rank.logs.database import Database
from es_rank.model import HEAD, LIFT, NEW_UNTIL, SETTLED, interest_name, with_ids
from es_rank.progress import bar, log

SLICES = 2
_HAS_VALUES: Json = {"exists": {"field": LIFT}}


@dataclass(frozen=True)
class Target:
    """The user's index or alias, and the fields that es_rank reads from it."""

    engine: Engine
    name: str
    indices: list[Index]
    id_field: str | None
    category_field: str | None
    interest_fields: list[str]
    created_field: str | None = None

    @property
    def max_window(self) -> int:
        return min(index.max_window for index in self.indices)

    @classmethod
    def of(cls, client: Any, name: str, config: Config) -> "Target":
        engine = Engine(client)
        indices = describe(engine, name)
        id_field = exact_field(indices, "id_field", config.id_field)
        category = exact_field(indices, "category_field", config.category_field)
        interests = [exact_field(indices, "interest_fields", each) for each in config.interest_fields or ()] or [
            category
        ]
        return cls(engine, name, indices, id_field, category, list(filter(None, interests)))


def read_held(database: Database, target: Target, wanted: str) -> None:
    """`wanted` selects logged ids. Documents that already have values are always read."""
    log.info("Reading what '%s' holds", target.name)
    database.execute(f"CREATE OR REPLACE TABLE wanted AS {wanted}")
    spool = database.folder / "held"
    spool.mkdir()
    # A category gives a prior to documents with no evidence too.
    everything = target.category_field or target.created_field
    first: Json = {"match_all": {}} if everything else _HAS_VALUES
    _spool(target, [{"query": first, "slice": {"id": str(n), "max": SLICES}} for n in range(SLICES)], spool / "first")
    values: Json = {"files": spool / "*.parquet", "by_field": target.id_field is not None}
    values["interests"] = [interest_name(field, "") for field in target.interest_fields]
    if not everything:
        # Where an id names one document, finding it once is enough.
        is_unique = not target.id_field and len(target.indices) == 1
        found = "WHERE doc_id NOT IN (SELECT _id FROM read_parquet(?))" if is_unique else "WHERE ? IS NOT NULL"
        missing = [row[0] for row in database.rows(f"FROM wanted {found} ORDER BY ALL", str(values["files"]))]
        _spool(
            target,
            [{"query": {"bool": {"filter": named, "must_not": _HAS_VALUES}}} for named in lookups(target, missing)],
            spool / "rest",
        )
    database.derive("held", **values)


def read_logged(database: Database, target: Target) -> None:
    """`held` for the ids in `counts`, and `catalogue`, which has one row for each id."""
    read_held(database, target, "SELECT DISTINCT doc_id FROM counts")
    database.execute(
        """CREATE VIEW catalogue AS SELECT doc_id, min(category) AS category, min(interests) AS interests,
           count(*) AS copies FROM held GROUP BY ALL"""
    )


def lookups(target: Target, ids: list[str]) -> Iterator[Json]:
    """Filters that together find the documents with these logged ids."""
    field = target.id_field
    types = {index.fields.get(field or "", {}).get("type") for index in target.indices}
    for kind in types & INTEGER_RANGES.keys():
        # One id that the field could not hold would fail the whole request.
        ids = [each for each in ids if re.fullmatch(r"-?[0-9]{1,20}", each) and int(each) in INTEGER_RANGES[str(kind)]]
    size = target.max_window
    for start in range(0, len(ids), size):
        chunk = ids[start : start + size]
        yield with_ids(field, chunk)


def _spool(target: Target, bodies: list[Json], stem: Path) -> None:
    columns = {
        "keys": (target.id_field, None),
        "category": (target.category_field, None),
        "created": (target.created_field, None),
        "lift": (LIFT, pa.float64()),
        "head": (HEAD, pa.bool_()),
        "settled": (SETTLED, pa.bool_()),
        "new_until": (NEW_UNTIL, pa.int64()),
    }
    columns |= {f"interest_{number}": (field, None) for number, field in enumerate(target.interest_fields)}
    names = sorted({field for field, _ in columns.values() if field})
    fields = [{"field": name, "format": "epoch_millis"} if name == target.created_field else name for name in names]
    request = {"_source": False, "version": True, "seq_no_primary_term": True, "docvalue_fields": fields}
    about = [(name, pa.string()) for name in ("_index", "_id", "_routing")]
    about += [("_version", pa.int64()), ("_seq_no", pa.int64())]

    def table(hits: list[Json]) -> pa.Table:
        data = {name: pa.array([hit.get(name) for hit in hits], kind) for name, kind in about}
        values = [hit.get("fields", {}) for hit in hits]
        for name, (field, kind) in columns.items():
            cells = [each.get(field) for each in values] if field else [None] * len(hits)
            if kind is None:
                cells = [cell and list(map(str, cell)) for cell in cells]
            data[name] = pa.array(cells, pa.list_(kind or pa.string()))
        return pa.table(data)

    def fetch(number: int) -> None:
        with pq.ParquetWriter(f"{stem}-{number}.parquet", table([]).schema) as file:
            for hits in scan.pages(target.engine, target.name, request | bodies[number], target.max_window):
                file.write_table(table(hits))
                progress.update(len(hits))

    with bar("Reading", None, "documents") as progress, ThreadPoolExecutor(SLICES) as pool:
        list(pool.map(lambda number: patiently(lambda: fetch(number)), range(len(bodies))))


def unknown_ids(database: Database) -> tuple[int, int, list[str]]:
    """How many wanted ids the index lacks, out of how many, with a few of them."""
    ((count, examples),) = database.rows("SELECT count(*), min(doc_id, 3) FROM wanted ANTI JOIN held USING (doc_id)")
    return count, database.value("SELECT count(*) FROM wanted"), examples or []
