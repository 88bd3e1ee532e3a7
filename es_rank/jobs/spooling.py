"""Scan documents into Parquet files, one shard at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.engine import scan
from es_rank.engine.client import Json, patiently
from es_rank.jobs.target import Target
from es_rank.model import HEAD, LIFT, NEW_UNTIL, SETTLED
from es_rank.progress import bar

THREADS = 2
# With its shard, these name one write of one document, so they tell that nothing in it has changed.
_STAMP = {"_index": pa.string(), "_seq_no": pa.int64(), "_primary_term": pa.int64()}
_ADDRESS = {"_id": pa.string(), "_routing": pa.string(), "_version": pa.int64()}

Columns = dict[str, pa.Array]


class Scan(NamedTuple):
    shard: int
    body: Json


def spool_stamps(target: Target, scans: list[Scan], stem: Path) -> None:
    """Ten times faster than reading ids, which the engine must unpack with each document's source."""
    _spool(target, scans, stem, {"stored_fields": "_none_"}, lambda hits: _columns(hits, _STAMP))


def spool_documents(target: Target, scans: list[Scan], stem: Path) -> None:
    wanted = {
        "keys": (target.id_field, None),
        "category": (target.category_field, None),
        "created": (target.created_field, None),
        "lift": (LIFT, pa.float64()),
        "head": (HEAD, pa.bool_()),
        "settled": (SETTLED, pa.bool_()),
        "new_until": (NEW_UNTIL, pa.int64()),
    }
    wanted |= {f"interest_{number}": (field, None) for number, field in enumerate(target.interest_fields)}
    names = sorted({field for field, _ in wanted.values() if field})
    fields = [{"field": name, "format": "epoch_millis"} if name == target.created_field else name for name in names]

    def columns(hits: list[Json]) -> Columns:
        data = _columns(hits, _STAMP | _ADDRESS)
        values = [hit.get("fields", {}) for hit in hits]
        for name, (field, kind) in wanted.items():
            cells = [each.get(field) for each in values] if field else [None] * len(hits)
            if kind is None:
                cells = [cell and list(map(str, cell)) for cell in cells]
            data[name] = pa.array(cells, pa.list_(kind or pa.string()))
        return data

    _spool(target, scans, stem, {"_source": False, "version": True, "docvalue_fields": fields}, columns)


def _columns(hits: list[Json], kinds: dict[str, pa.DataType]) -> Columns:
    return {name: pa.array([hit.get(name) for hit in hits], kind) for name, kind in kinds.items()}


def _spool(
    target: Target, scans: list[Scan], stem: Path, request: Json, columns: Callable[[list[Json]], Columns]
) -> None:
    def table(hits: list[Json], shard: int) -> pa.Table:
        return pa.table(columns(hits) | {"shard": pa.repeat(shard, len(hits))})

    def fetch(number: int) -> None:
        shard, body = scans[number]
        body = request | body | {"seq_no_primary_term": True}
        params = scan.only_shard(shard, len(target.shard_numbers))
        with pq.ParquetWriter(f"{stem}-{number}.parquet", table([], shard).schema) as file:
            for hits in scan.pages(target.engine, target.name, body, target.max_window, **params):
                file.write_table(table(hits, shard))
                progress.update(len(hits))

    with bar("Reading", None, "documents") as progress, ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda number: patiently(lambda: fetch(number)), range(len(scans))))
