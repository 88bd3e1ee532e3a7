"""Write values to the user's documents, where that is safe."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from es_rank.catalogue.target import Target
from es_rank.catalogue.value_columns import PLAIN_VALUE_COLUMNS
from es_rank.config import Config
from es_rank.engine.bulk import BulkWriter, Outcome, Result
from es_rank.engine.client import with_retries
from es_rank.engine.index import Index
from es_rank.engine.lease import Lease
from es_rank.engine.rewriting import Change, Rewriter, check_whole_documents
from es_rank.engine.safety import NoWay, Way, way_to_write
from es_rank.errors import ConfigError, EngineError, EsRankError
from es_rank.log import log
from es_rank.progress import bar
from es_rank.stored.state import State
from es_rank.stored.values import Values
from es_rank.tables.database import Table

MAX_WORKERS = 32


class WriteError(EsRankError):
    """Some writes did not land. `outcome` lists them; `result` is the job's usual result."""

    def __init__(self, outcome: Outcome, result: object) -> None:
        listed = "".join(f"\n  {each.index_name}/{each.id}: {each.reason}" for each in outcome.failures[:10])
        cause = f"Stopped early. {outcome.stopped}." if outcome.stopped else "Fix the cause and rerun."
        super().__init__(f"{outcome.failed:,} writes failed. {cause}{listed}")
        self.outcome, self.result = outcome, result


@dataclass(frozen=True)
class Pace:
    workers: int
    max_rate: float | None  # in documents a second

    def __post_init__(self) -> None:
        if not 1 <= self.workers <= MAX_WORKERS:
            raise ConfigError(f"workers is {self.workers}, and must be from 1 to {MAX_WORKERS}.")
        if self.max_rate is not None and not self.max_rate > 0:
            raise ConfigError(f"max_rate is {self.max_rate}, and must be above 0.")


@dataclass(frozen=True)
class WritePlan:
    target: Target
    # _index, _id, _routing, _version, _seq_no, the values that each should have, and whether what it has `differs`.
    documents: Table
    ways: dict[str, Way]  # for each index that may be written to, by name
    count: int  # of writes
    notes: list[str]

    @classmethod
    def of(cls, documents: Table, target: Target, config: Config, state: State) -> WritePlan:
        found = {
            index.name: way_to_write(index, config, reuses_versions=index.uuid in state.reusing_versions)
            for index in (target.indices if config.write_documents else [])
        }
        ways = {name: way for name, way in found.items() if isinstance(way, Way)}
        by_index = documents.database.rows(f"SELECT _index, count(*) FROM {documents} WHERE differs GROUP BY ALL")
        count = sum(writes for index, writes in by_index if index in ways)
        return cls(target, documents, ways, count, [way.note for way in found.values() if isinstance(way, NoWay)])


def check_role(plan: WritePlan) -> None:
    for index in plan.target.indices:
        if plan.count and index.name in plan.ways:
            check_whole_documents(plan.target.engine, index)


def write(plan: WritePlan, lease: Lease, pace: Pace) -> Outcome:
    outcome = Outcome()
    if not plan.count:
        return outcome
    log.info("Writing %s documents", f"{plan.count:,}")

    def send(rewriter: Rewriter, changes: list[Change]) -> list[Result]:
        lease.renew()
        return rewriter.send(changes)

    with bar("Writing", plan.count, "documents") as progress:
        for index in plan.target.indices:
            if index.name in plan.ways and not outcome.stopped:
                rewriter = Rewriter(plan.target.engine, index, plan.ways[index.name])
                sending = partial(send, rewriter)
                writer = BulkWriter(index.name, sending, outcome, pace.workers, pace.max_rate, progress.update)
                writer.write(_changes(plan.documents, index.name))
                _finish(rewriter, index, outcome)
    if not outcome.stopped:
        plan.target.refresh()
    return outcome


def _finish(rewriter: Rewriter, index: Index, outcome: Outcome) -> None:
    if rewriter.saw_reused_version:
        outcome.reusing_versions.append(index.uuid)
    try:
        if not outcome.stopped:
            with_retries(rewriter.check_same_index)
    except EngineError as error:
        outcome.stopped = str(error).rstrip(".")


def left_alone_notes(plan: WritePlan, outcome: Outcome) -> list[str]:
    """On the indices and the documents that no write was safe for."""
    if not outcome.left_alone:
        return plan.notes
    example = outcome.left_alone_examples[0]
    return [
        *plan.notes,
        f"Documents left alone, because a write could change them: {outcome.left_alone:,}. In "
        f"'{example.index_name}/{example.id}', {example.reason}. Correct that where they are indexed.",
    ]


def _changes(documents: Table, index: str) -> Iterator[Change]:
    # In the order that they are stored, which the engine reads fastest.
    rows = documents.database.stream(
        f"""SELECT _id, _routing, _version, _seq_no, lift IS NOT NULL, {PLAIN_VALUE_COLUMNS} FROM {documents}
            WHERE differs AND _index = ? ORDER BY _seq_no""",
        index,
    )
    for key, routing, version, seq_no, has_values, *values in rows:
        yield Change(key, routing, Values(*values) if has_values else None, version, seq_no)
