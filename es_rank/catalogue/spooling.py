"""Scan documents into Parquet files, one shard at a time."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.catalogue.target import Target
from es_rank.catalogue.value_columns import VALUE_TYPES
from es_rank.dsl import Json
from es_rank.engine import scan
from es_rank.engine.client import with_retries
from es_rank.engine.threads import in_parallel
from es_rank.progress import bar
from es_rank.stored.values import FORMAT_1_OBJECT, OBJECT

THREADS = 2
# With its shard, these name one write of one document, so they tell that nothing in it has changed.
STAMP = {"_index": pa.string(), "_seq_no": pa.int64(), "_primary_term": pa.int64()}
_ADDRESS = {"_id": pa.string(), "_routing": pa.string(), "_version": pa.int64()}
# Wider than the mapping, since a field that was mapped as a double may hold anything.
_VALUES = {name: pa.float64() if pa.types.is_floating(kind) else kind for name, kind in VALUE_TYPES.items()}

Columns = dict[str, pa.Array]


class Scan(NamedTuple):
    shard: int
    body: Json


def spool_stamps(target: Target, scans: list[Scan], stem: Path) -> None:
    """Ten times faster than reading ids, which the engine must unpack with each document's source."""
    _spool(target, scans, stem, {"stored_fields": "_none_"}, lambda hits: _columns(hits, STAMP))


def spool_documents(target: Target, scans: list[Scan], stem: Path) -> None:
    texts = {"keys": target.id_field, "category": target.category_field, "created": target.created_field}
    texts |= {f"interest_{number}": field for number, field in enumerate(target.interest_fields)}
    names = sorted({*filter(None, texts.values()), *target.value_fields.names(*_VALUES)})
    asked = [{"field": name, "format": "epoch_millis"} if name == target.created_field else name for name in names]

    def columns(hits: list[Json]) -> Columns:
        data = _columns(hits, STAMP | _ADDRESS)
        fields = [hit.get("fields", {}) for hit in hits]
        for name, field in texts.items():
            cells = [each.get(field) for each in fields] if field else [None] * len(hits)
            data[name] = pa.array([cell and list(map(str, cell)) for cell in cells], pa.list_(pa.string()))
        for name, kind in _VALUES.items():
            current, older = f"{OBJECT}.{name}", f"{FORMAT_1_OBJECT}.{name}"
            data[name] = pa.array([each.get(current) or each.get(older) for each in fields], pa.list_(kind))
        data["has_format_1"] = pa.array([f"{FORMAT_1_OBJECT}.lift" in each for each in fields], pa.bool_())
        return data

    _spool(target, scans, stem, {"_source": False, "version": True, "docvalue_fields": asked}, columns)


def _columns(hits: list[Json], kinds: dict[str, pa.DataType]) -> Columns:
    return {name: pa.array([hit.get(name) for hit in hits], kind) for name, kind in kinds.items()}


def _spool(
    target: Target, scans: list[Scan], stem: Path, request: Json, columns: Callable[[list[Json]], Columns]
) -> None:
    def table(hits: list[Json], shard: int) -> pa.Table:
        return pa.table(columns(hits) | {"shard": pa.repeat(shard, len(hits))})

    def fetch(number: int) -> None:
        shard, body = scans[number]
        body = request | body | {"seq_no_primary_term": target.has_sequence_numbers}
        if target.excluded:
            body["query"] = {"bool": {"filter": body["query"], "must_not": target.excluded}}
        params = scan.only_shard(shard, len(target.shard_numbers))
        with pq.ParquetWriter(f"{stem}-{number}.parquet", table([], shard).schema) as file:
            for hits in scan.pages(target.engine, target.name, target.indices, body, target.max_window, **params):
                if stop.is_set():
                    return
                file.write_table(table(hits, shard))
                progress.update(len(hits))

    def work() -> None:
        while not stop.is_set() and (number := next(numbers, None)) is not None:
            with_retries(partial(fetch, number))

    numbers, stop = iter(range(len(scans))), threading.Event()
    with bar("Reading", None, "documents") as progress:
        in_parallel(work, THREADS, stop)
