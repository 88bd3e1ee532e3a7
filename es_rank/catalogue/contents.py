"""The table `held`: what the index holds now for the documents that matter.

The table `fetched` has the same documents as the engine gave them. Given those of an earlier run, only documents
that were written since are read in full.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from es_rank.catalogue.spooling import THREADS, Scan, spool_documents, spool_stamps
from es_rank.catalogue.target import Target, chunks, lookups
from es_rank.dsl import Json
from es_rank.log import log
from es_rank.stored.people import interest_name
from es_rank.tables.database import Database


def read_held(database: Database, target: Target, wanted: str, earlier: pa.Table | None = None) -> None:
    """`wanted` selects logged ids. Documents that already have values are always read."""
    log.info("Reading what '%s' holds", target.name)
    database.execute(f"CREATE OR REPLACE TABLE wanted AS {wanted}")
    spool = database.folder / "held"
    spool.mkdir()
    files = spool / "*.parquet"
    # A category gives a prior to documents with no evidence too.
    everything = bool(target.category_field or target.created_field)
    has_values = target.value_fields.exist()
    first: Json = {"match_all": {}} if everything else has_values
    # Where an id names one document, finding it once is enough.
    is_unique = not target.id_field and len(target.indices) == 1
    scans = [Scan(shard, {"query": first}) for shard in target.shard_numbers]
    if earlier:
        database.put("earlier", earlier)
        listed = scans + (_unvalued(database, target) if is_unique and not everything else [])
        scans = _keep_unchanged(database, target, listed, first, spool)
    if len(scans) == 1 == len(target.shard_numbers) and all(index.is_safe_to_scroll for index in target.indices):
        scans = [Scan(0, scans[0].body | {"slice": {"id": str(n), "max": THREADS}}) for n in range(THREADS)]
    spool_documents(target, scans, spool / "first")
    if not everything:
        found = "WHERE doc_id NOT IN (SELECT _id FROM read_parquet(?))" if is_unique else "WHERE ? IS NOT NULL"
        missing = [row[0] for row in database.rows(f"FROM wanted {found} ORDER BY ALL", str(files))]
        rest = [{"query": {"bool": {"filter": named, "must_not": has_values}}} for named in lookups(target, missing)]
        spool_documents(target, [Scan(shard, body) for body in rest for shard in target.shard_numbers], spool / "rest")
    database.derive("fetched", files=files)
    interests = [interest_name(field, "") for field in target.interest_fields]
    database.derive("held", by_field=target.id_field is not None, interests=interests)


def read_logged(database: Database, target: Target, earlier: pa.Table | None = None) -> None:
    """`held` for the ids in `counts`, and `catalogue`, which has one row for each id."""
    read_held(database, target, "SELECT DISTINCT doc_id FROM counts", earlier)
    database.execute(
        """CREATE VIEW catalogue AS SELECT doc_id, min(category) AS category, min(interests) AS interests,
           count(*) AS copies FROM held GROUP BY ALL"""
    )


def unknown_ids(database: Database) -> tuple[int, int, list[str]]:
    """How many wanted ids the index lacks, out of how many, with a few of them."""
    ((count, examples),) = database.rows("SELECT count(*), min(doc_id, 3) FROM wanted ANTI JOIN held USING (doc_id)")
    return count, database.value("SELECT count(*) FROM wanted"), examples or []


def _unvalued(database: Database, target: Target) -> list[Scan]:
    """Scans for the wanted documents that had no values, if they have not been written since."""
    by_shard = database.rows(
        """SELECT shard, list(_seq_no ORDER BY _seq_no) FROM earlier SEMI JOIN wanted ON _id = doc_id
           WHERE lift IS NULL GROUP BY shard"""
    )
    return [
        Scan(shard, {"query": {"terms": {"_seq_no": chunk}}})
        for shard, numbers in by_shard
        for chunk in chunks(target, numbers)
    ]


def _keep_unchanged(database: Database, target: Target, listed: list[Scan], first: Json, spool: Path) -> list[Scan]:
    """Spools the rows of `earlier` that still hold, and returns scans for the other matches of `first`."""
    stamps = database.folder / "stamps"
    spool_stamps(target, listed, stamps)
    database.run("stamps", files=f"{stamps}-*.parquet")
    pq.write_table(database.arrow("FROM unchanged"), spool / "unchanged.parquet")
    scans = []
    # From the first unknown write on, so that a document rewritten at this moment is still found.
    for shard, starts in database.rows("FROM unknown_from"):
        since = [
            {"bool": {"filter": [{"term": {"_index": index}}, {"range": {"_seq_no": {"gte": start}}}]}}
            for index, start in starts.items()
        ]
        scans.append(Scan(shard, {"query": {"bool": {"filter": [first, {"bool": {"should": since}}]}}}))
    return scans
