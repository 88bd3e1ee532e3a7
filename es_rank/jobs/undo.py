"""`rollback` and `uninstall`."""

from dataclasses import dataclass, field, replace
from typing import Any

from es_rank.config import Config
from es_rank.engine.bulk import Failure, Outcome
from es_rank.engine.client import path
from es_rank.engine.index import check_safe
from es_rank.engine.lease import Lease
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.jobs import storage, writing
from es_rank.jobs.held import read_held
from es_rank.jobs.target import Target
from es_rank.logs.database import Database, scratch_database
from es_rank.scoring.export import script_ids
from es_rank.scoring.popularity import Popularity


@dataclass(frozen=True)
class UndoResult:
    version: str | None  # the model now published
    written: int
    failed: int
    failures: list[Failure]
    notes: list[str] = field(default_factory=list)


def rollback(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Return to the ranking before the last update, whether that update finished or not."""
    config = config or Config()
    writing.check_pace(workers, max_rate)
    target = _target(client, index, config)
    side = SideIndex(target.engine, index)
    lease, state = Lease(side), side.state()
    model = state.current if lease.unfinished else state.previous
    if model is None:
        raise RefusedError(f"'{index}' has no previous ranking. `es-rank uninstall` returns to plain relevance.")
    target = replace(target, id_field=model.id_field)
    with scratch_database() as database:
        database.put("snapshot", storage.stored_values(side, model))
        _plan(database, target, config)
        with lease.held():
            # Published first, so that a rerun after a crash heads for the same model.
            params = Popularity.of(model.fit, config).params(config.w)
            previous = state.previous if lease.unfinished else None
            side.publish(replace(state, current=model, previous=previous, params=params))
            return _result(model.version, writing.write_planned(database, target, lease, workers, max_rate))


def uninstall(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Remove es_rank's values, stored scripts and side index. The engine cannot drop the empty mapping."""
    config = config or Config()
    writing.check_pace(workers, max_rate)
    target = _target(client, index, config)
    side = SideIndex(target.engine, index)
    side.check_ours()
    lease = Lease(side)
    with scratch_database() as database:
        database.put("snapshot", storage.VALUES.empty_table())
        _plan(database, target, config)
        with lease.held():
            result = _result(None, writing.write_planned(database, target, lease, workers, max_rate))
    if not config.write_documents:
        result.notes.append("write_documents is false, so the values stay until your indexer writes without them.")
    target.engine.find("DELETE", path(side.name))
    try:
        for name in script_ids(side.name).values():
            target.engine.find("DELETE", path("_scripts", name))
    except EngineError as error:
        if error.status != 403:
            raise
        result.notes.append("Stored scripts need a cluster privilege. If you installed them, rerun with it.")
    return result


def _target(client: Any, index: str, config: Config) -> Target:
    target = Target.of(client, index, config.replace(id_field=None, category_field=None, interest_fields=None))
    check_safe(target.indices, writing=config.write_documents)
    return target


def _plan(database: Database, target: Target, config: Config) -> None:
    """Leave the table `planned`, which takes the index to exactly the table `snapshot`."""
    writing.refresh(target)
    read_held(database, target, "SELECT doc_id FROM snapshot")
    database.execute(
        """CREATE TABLE planned AS SELECT _index, _id, _routing, _seq_no, s.lift, s.head, s.settled, s.new_until,
             ? AND (h.lift IS DISTINCT FROM s.lift OR h.head <> s.head OR h.settled <> s.settled) AS changed
           FROM held h LEFT JOIN snapshot s USING (doc_id)""",
        config.write_documents,
    )
    writing.check_versions(database, target, config)


def _result(version: str | None, outcome: Outcome) -> UndoResult:
    result = UndoResult(version, outcome.written, outcome.failed, outcome.failures)
    if outcome.failed or outcome.stopped:
        raise writing.WriteError(outcome, result)
    return result
