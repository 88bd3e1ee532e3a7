"""Read what the index holds now for the documents that matter.

Given an earlier run's scan, only the documents that were written since are read in full.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.catalogue.catalogue import Catalogue
from es_rank.catalogue.spooling import STAMP, THREADS, Scan, spool_documents, spool_stamps
from es_rank.catalogue.target import Target, chunks, lookups
from es_rank.dsl import MATCH_ALL, Json
from es_rank.engine import scan
from es_rank.log import log
from es_rank.rendering import sql_text
from es_rank.stored.people import interest_name
from es_rank.tables.database import Table


class UnknownIds(NamedTuple):
    """The ids that were asked for, and that the index lacks."""

    missing: int
    asked: int
    examples: list[str]


@dataclass(frozen=True)
class Contents:
    target: Target
    ids: Table  # doc_id, for each that was asked for
    # A row for each document: _index, _id, _routing, _version, _seq_no, doc_id, category, created, interests, its
    # values, and has_format_1.
    documents: Table
    aliases: Table  # the doc_id under which a `logged` id counts, for those that have another or several
    scanned: Table  # the same documents as the engine gave them, for the next run to start from

    def catalogue(self) -> Catalogue:
        products = self.documents.database.view(
            "products",
            f"""SELECT doc_id, min(category) AS category, min(interests) AS interests, count(*) AS copies
                FROM {self.documents} GROUP BY ALL""",
        )
        return Catalogue(products, scan.count(self.target.engine, self.target.name))

    def unknown_ids(self) -> UnknownIds:
        ((missing, examples),) = self.ids.database.rows(
            f"""SELECT count(*), min(ids.doc_id, 3) FROM {self.ids} ids
                ANTI JOIN {self.documents} USING (doc_id) ANTI JOIN {self.aliases} ON logged = ids.doc_id"""
        )
        return UnknownIds(missing, self.ids.count(), examples or [])


def read_contents(target: Target, ids: Table, earlier_scan: pa.Table | None = None) -> Contents:
    """The documents with these logged ids, and all that have values already."""
    log.info("Reading what '%s' holds", target.name)
    database = ids.database
    folder = Path(tempfile.mkdtemp(dir=database.folder))
    spooled = folder / "documents-*.parquet"
    # A category gives a prior to documents with no evidence too, and a report dates them all.
    reads_all = bool(target.category_field or target.created_field)
    listed = MATCH_ALL if reads_all else target.value_fields.exist()

    scans = [Scan(shard, {"query": listed}) for shard in target.shard_numbers]
    if earlier_scan:
        earlier = database.put("earlier", earlier_scan)
        also_known = [] if reads_all or not target.has_unique_ids else _unvalued_scans(target, earlier, ids)
        spool_stamps(target, scans + also_known, folder / "stamps")
        scans = _reuse_unchanged(earlier, listed, folder)
    spool_documents(target, _sliced(target, scans), folder / "documents-listed")
    if not reads_all:
        spool_documents(target, _lookup_scans(target, ids, spooled), folder / "documents-looked-up")

    scanned = database.derive("catalogue/scanned", files=spooled)
    named = database.derive(
        "catalogue/named",
        scanned=scanned,
        ids=ids,
        has_id_field=target.id_field is not None,
        is_integer=bool(target.id_ranges),
        is_normalised=any("normalizer" in mapping for mapping in target.id_mappings),
    )
    aliases = database.create(
        "aliases",
        f"""SELECT DISTINCT logged, doc_id FROM {named}
            WHERE logged IN (SELECT logged FROM {named} WHERE logged <> doc_id)""",
    )
    documents = database.derive(
        "catalogue/documents",
        scanned=scanned,
        named=named,
        has_id_field=target.id_field is not None,
        interest_prefixes=[interest_name(field, "") for field in target.interest_fields],
    )
    database.drop(named)
    return Contents(target, ids, documents, aliases, scanned)


def _sliced(target: Target, scans: list[Scan]) -> list[Scan]:
    """So that an index of one shard keeps every thread busy too."""
    if len(scans) != 1 or len(target.shard_numbers) != 1 or not all(each.is_safe_to_scroll for each in target.indices):
        return scans
    return [Scan(0, scans[0].body | {"slice": {"id": str(n), "max": THREADS}}) for n in range(THREADS)]


def _lookup_scans(target: Target, ids: Table, spooled: Path) -> list[Scan]:
    """For the documents with these ids and no values. Where an id names one document, finding it once is enough."""
    unfound = (
        f"WHERE doc_id NOT IN (SELECT _id FROM read_parquet({sql_text(spooled)}))" if target.has_unique_ids else ""
    )
    missing = [doc_id for (doc_id,) in ids.database.rows(f"SELECT doc_id FROM {ids} {unfound} ORDER BY ALL")]
    queries = [
        {"bool": {"filter": named, "must_not": target.value_fields.exist()}} for named in lookups(target, missing)
    ]
    return [Scan(shard, {"query": query}) for query in queries for shard in target.shard_numbers]


def _unvalued_scans(target: Target, earlier: Table, ids: Table) -> list[Scan]:
    """For the wanted documents that had no values, if they have not been written since."""
    by_shard = ids.database.rows(
        f"""SELECT shard, list(_seq_no ORDER BY _seq_no) FROM {earlier} SEMI JOIN {ids} ON _id = doc_id
            WHERE lift IS NULL GROUP BY shard"""
    )
    return [
        Scan(shard, {"query": {"terms": {"_seq_no": chunk}}})
        for shard, numbers in by_shard
        for chunk in chunks(target, numbers)
    ]


def _reuse_unchanged(earlier: Table, listed: Json, folder: Path) -> list[Scan]:
    """Spools the rows of `earlier` whose stamps the index still has. Returns scans for the rest of `listed`."""
    database, stamp = earlier.database, ", ".join(["shard", *STAMP])
    files = sql_text(folder / "stamps-*.parquet")
    stamps = database.view("stamps", f"FROM read_parquet({files}, hive_partitioning = false)")
    known = database.derive("catalogue/known_stamps", stamps=stamps, earlier=earlier, stamp=stamp)
    unchanged = database.arrow(f"FROM {earlier} SEMI JOIN {known} USING ({stamp})")
    pq.write_table(unchanged, folder / "documents-unchanged.parquet")

    # From the first unknown write on, so that a document rewritten at this moment is still found.
    since: dict[int, list[Json]] = {}
    for shard, index, start in database.rows(
        f"SELECT shard, _index, min(_seq_no) FROM {stamps} ANTI JOIN {known} USING ({stamp}) GROUP BY ALL"
    ):
        later = {"bool": {"filter": [{"term": {"_index": index}}, {"range": {"_seq_no": {"gte": start}}}]}}
        since.setdefault(shard, []).append(later)
    database.drop(known)
    return [
        Scan(shard, {"query": {"bool": {"filter": [listed, {"bool": {"should": later}}]}}})
        for shard, later in since.items()
    ]
