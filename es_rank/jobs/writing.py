"""Write the table `planned` to the user's documents, if that is safe."""

import json

from es_rank.config import Config
from es_rank.engine import scan
from es_rank.engine.bulk import BulkWriter, Outcome
from es_rank.engine.client import path
from es_rank.engine.index import OWN_INDEXER, Index
from es_rank.engine.lease import Lease
from es_rank.errors import ConfigError, EsRankError, RefusedError
from es_rank.jobs.target import Target
from es_rank.logs.database import Database, statement
from es_rank.model import OBJECT
from es_rank.progress import bar, log

OLDEST_SAMPLE = 1000


class WriteError(EsRankError):
    """Some writes did not land. `outcome` lists them; `result` is the job's usual result."""

    def __init__(self, outcome: Outcome, result: object) -> None:
        listed = "".join(f"\n  {each.index_name}/{each.id}: {each.reason}" for each in outcome.failures[:10])
        cause = f"Stopped early. {outcome.stopped}." if outcome.stopped else "Fix the cause and rerun."
        super().__init__(f"{outcome.failed:,} writes failed. {cause}{listed}")
        self.outcome, self.result = outcome, result


def check_pace(workers: int, max_rate: float | None) -> None:
    if not 1 <= workers <= 32:
        raise ConfigError(f"workers is {workers}, and must be from 1 to 32.")
    if max_rate is not None and not max_rate > 0:
        raise ConfigError(f"max_rate is {max_rate}, and must be above 0.")


def pending(database: Database) -> int:
    return int(database.value("SELECT count(*) FROM planned WHERE changed"))


def check_versions(database: Database, target: Target, config: Config) -> None:
    """Refuse documents whose versions the application sets, since an update would take its next one.

    Under internal versioning each step of a document's version uses up one sequence number of its shard. So
    the versions of the documents last written by sequence number s add up to at most s + 1 on each shard.
    """
    if config.internal_versions:
        return
    for index in target.indices:
        if database.value("SELECT count(*) FROM planned WHERE changed AND _index = ?", index.name):
            _put_oldest(database, target, index)
            found = database.rows(
                statement("outrun_versions", index=index.name, shards=None if index.is_resized else index.shards)
            )
            for document, version in found:
                raise RefusedError(
                    f"Nothing was written to '{index.name}': it has external versions ('{document}' is at version "
                    f"{version}, more than its writes explain). An update would raise them, and the engine would "
                    f"reject your application's next write. If only a past reindex kept them, set "
                    f"internal_versions = true. {OWN_INDEXER}."
                )


def _put_oldest(database: Database, target: Target, index: Index) -> None:
    """The earliest writes leave the least room for a counter to hide."""
    body = {
        "query": {"term": {"_index": index.name}},
        "size": min(OLDEST_SAMPLE, index.max_window),
        "sort": ["_seq_no"],
        "_source": False,
        "version": True,
        "seq_no_primary_term": True,
    }
    hits = scan.search(target.engine, target.name, body)["hits"]["hits"]
    database.put("oldest", {name: [hit[name] for hit in hits] for name in ("_id", "_version", "_seq_no")})


def write_planned(database: Database, target: Target, lease: Lease, workers: int, max_rate: float | None) -> Outcome:
    if not (total := pending(database)):
        return Outcome()
    log.info("Writing %s documents", f"{total:,}")
    names = ",".join(row[0] for row in database.rows("SELECT DISTINCT _index FROM planned WHERE changed"))

    def guard() -> None:
        lease.renew()
        # A bulk request would recreate an index that was deleted meanwhile.
        target.engine.once("GET", path(names, "_settings", "index.uuid"))

    actions = (row[0] for row in database.stream(statement("actions", removal=_removal(target))))
    with bar("Writing", total, "documents") as progress:
        outcome = BulkWriter(target.engine, guard, workers, max_rate, progress.update).write(actions)
    if not outcome.stopped:
        refresh(target)
    return outcome


def refresh(target: Target) -> None:
    """So that a scan sees every earlier write, ours and the application's."""
    target.engine.call("POST", path(target.name, "_refresh"))


def _removal(target: Target) -> str:
    # Only a script can drop a key, and an index with semantic_text takes no scripts in bulk.
    if any(spec.get("type") == "semantic_text" for index in target.indices for spec in index.fields.values()):
        return json.dumps({"doc": {OBJECT: None}})
    return json.dumps({"script": {"source": f"ctx._source.remove('{OBJECT}')"}})
