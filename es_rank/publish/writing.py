"""Write the table `planned` to the user's documents, where that is safe."""

from collections.abc import Iterator
from functools import partial

from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.engine.bulk import BulkWriter, Outcome, Result
from es_rank.engine.client import path
from es_rank.engine.index import Index
from es_rank.engine.lease import Lease
from es_rank.engine.rewriting import Change, Rewriter, check_whole_documents
from es_rank.engine.safety import OWN_INDEXER, Way, way_to_write, why_left_alone
from es_rank.errors import ConfigError, EsRankError
from es_rank.log import log
from es_rank.progress import bar
from es_rank.stored.values import Values
from es_rank.tables.database import Database

Ways = dict[str, Way]  # for each index that may be written to, by name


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


def safe_ways(target: Target, config: Config) -> Ways:
    if not config.write_documents:
        return {}
    return {index.name: way for index in target.indices if (way := way_to_write(index, config))}


def keep_safe_writes(database: Database, ways: Ways) -> int:
    """Returns how many are left to do."""
    database.execute("UPDATE planned SET changed = false WHERE NOT list_contains(?::VARCHAR[], _index)", list(ways))
    return int(database.value("SELECT count(*) FROM planned WHERE changed"))


def check_role(target: Target, ways: Ways) -> None:
    for index in target.indices:
        if index.name in ways:
            check_whole_documents(target.engine, index)


def write_planned(
    database: Database, target: Target, ways: Ways, lease: Lease, workers: int, max_rate: float | None
) -> Outcome:
    outcome = Outcome()
    if not (total := database.value("SELECT count(*) FROM planned WHERE changed")):
        return outcome
    log.info("Writing %s documents", f"{total:,}")

    def send(rewriter: Rewriter, changes: list[Change]) -> list[Result]:
        lease.renew()
        return rewriter.send(changes)

    with bar("Writing", total, "documents") as progress:
        for index in target.indices:
            if index.name in ways and not outcome.stopped:
                rewriter = Rewriter(target.engine, index, ways[index.name])
                writer = BulkWriter(index.name, partial(send, rewriter), outcome, workers, max_rate, progress.update)
                writer.write(_changes(database, index.name))
    if not outcome.stopped:
        refresh(target)
    return outcome


def refresh(target: Target) -> None:
    """So that a scan sees every earlier write, ours and the application's."""
    target.engine.call("POST", path(target.name, "_refresh"))


def indices_left_alone(indices: list[Index], config: Config) -> Iterator[str]:
    for index in indices:
        if config.write_documents and not way_to_write(index, config):
            yield (
                f"The documents of '{index.name}' are left alone. A write must either raise their versions, or "
                f"index them again, and then {why_left_alone(index)}. If your application never sets a version, "
                f"set internal_versions = true. {OWN_INDEXER}."
            )


def left_alone(target: Target, config: Config, outcome: Outcome) -> Iterator[str]:
    """Notes on the indices and the documents that no write was safe for."""
    yield from indices_left_alone(target.indices, config)
    for example in outcome.left_alone_examples[:1]:
        yield (
            f"Documents left alone, because a write could change them: {outcome.left_alone:,}. In "
            f"'{example.index_name}/{example.id}', {example.reason}. Correct that where they are indexed."
        )


def _changes(database: Database, index: str) -> Iterator[Change]:
    # In the order that they are stored, which the engine reads fastest. Through text, 1.2 stays 1.2.
    rows = database.stream(
        """SELECT _id, _routing, lift::VARCHAR::DOUBLE, head, settled, new_until
           FROM planned WHERE changed AND _index = ? ORDER BY _seq_no""",
        index,
    )
    for key, routing, lift, head, settled, new_until in rows:
        yield Change(key, routing, None if lift is None else Values(lift, head, settled, new_until))
