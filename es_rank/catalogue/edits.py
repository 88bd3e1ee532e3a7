"""Tell whether the documents that were written lately still have the ids and categories that an update read."""

import tempfile
from pathlib import Path

import pyarrow as pa

from es_rank.catalogue.spooling import Scan, spool_documents
from es_rank.catalogue.target import Target
from es_rank.engine import scan
from es_rank.rendering import sql_text
from es_rank.tables.database import scratch_database

Writes = dict[str, list[int]]  # by index, each shard's last sequence number


def last_writes(target: Target) -> Writes:
    return {index.name: scan.last_writes(target.engine, index) for index in target.indices}


def are_as_scanned(target: Target, since: Writes, scanned: pa.Table) -> bool:
    """False too for a document that the scan lacks."""
    scans = [
        Scan(shard, {"query": {"bool": {"filter": [{"term": {"_index": name}}, {"range": {"_seq_no": {"gt": last}}}]}}})
        for name, by_shard in since.items()
        for shard, last in enumerate(by_shard)
    ]
    interests = "".join(f", interest_{number}" for number in range(len(target.interest_fields)))
    with scratch_database() as database:
        folder, read = Path(tempfile.mkdtemp(dir=database.folder)), f"hash(_index, _id, keys, category{interests})"
        spool_documents(target, scans, folder / "written")
        written = f"read_parquet({sql_text(folder / '*.parquet')}, hive_partitioning = false)"
        earlier = database.put("earlier", scanned)
        return not database.rows(f"(SELECT {read} FROM {written} EXCEPT SELECT {read} FROM {earlier}) LIMIT 1")
