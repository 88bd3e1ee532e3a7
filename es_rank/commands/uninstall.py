"""`rollback` and `uninstall`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from es_rank.catalogue.contents import read_held
from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.engine.bulk import Failure, Outcome
from es_rank.engine.client import Engine, path
from es_rank.engine.lease import Lease
from es_rank.engine.safety import check_safe
from es_rank.engine.side import Document, SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.publish import sharing, storage, writing
from es_rank.publish.settings import settings_for
from es_rank.scoring.popularity import Popularity
from es_rank.stored.names import control_id, script_ids
from es_rank.stored.state import State
from es_rank.tables.database import Database, scratch_database


@dataclass(frozen=True)
class UndoResult:
    version: str | None  # the model now published
    written: int
    failed: int
    failures: list[Failure]
    notes: list[str]


def rollback(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Return to the ranking and the settings before the last update, whether that update finished or not."""
    writing.check_pace(workers, max_rate)
    config = settings_for(config, client, index)
    target = _target(client, index, config)
    side, ways = SideIndex(target.engine, index), writing.safe_ways(target, config)
    lease, state = Lease(side), side.state()
    model, previous = (state.current, state.previous) if state.unfinished else (state.previous, None)
    if model is None:
        raise RefusedError(f"'{index}' has no previous ranking. `es-rank uninstall` returns to plain relevance.")
    target = replace(target, id_field=model.id_field)
    if ways:
        sharing.check_unshared(target, trust_values=True)
    with scratch_database() as database:
        if _plan(database, target, ways, storage.stored_values(side, model)):
            writing.check_role(target, ways)
        with lease.held():
            settings = model.config or config
            params = Popularity.of(model.fit, settings).params(settings.w)
            restored = replace(state, current=model, previous=previous, params=params)
            # Published first, so that a rerun after a crash heads for the same model.
            side.publish(replace(restored, unfinished=True))
            outcome = writing.write_planned(database, target, ways, lease, workers, max_rate)
            result = _result(model.version, outcome, list(writing.left_alone(target, config, outcome)))
            side.put_state(replace(restored, unfinished=False))
    return result


def uninstall(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Remove es_rank's values, stored scripts and side index. The engine cannot drop the empty mapping."""
    writing.check_pace(workers, max_rate)
    config = settings_for(config, client, index)
    side = SideIndex(Engine(client), index)
    is_installed = side.check_ours()
    try:
        target = _target(client, index, config)
    except EngineError as error:
        if not (error.status == 404 and is_installed):
            raise
        result = _result(None, Outcome(), [f"'{index}' no longer exists, so only what es_rank stored was removed."])
    else:
        result = _remove_values(target, side, config, workers, max_rate)
    return replace(result, notes=[*result.notes, *_remove_side_index(side), *_remove_scripts(side)])


def _remove_values(target: Target, side: SideIndex, config: Config, workers: int, max_rate: float | None) -> UndoResult:
    lease, ways = Lease(side), writing.safe_ways(target, config)
    shared = sharing.shared_documents(target) or {}
    notes = [f"Any documents that '{name}' ranks too keep their values." for name in shared]
    if not config.write_documents:
        notes.append("write_documents is false, so the values stay until your indexer writes without them.")
    with scratch_database() as database:
        if _plan(database, replace(target, excluded=list(shared.values())), ways, storage.VALUES.empty_table()):
            writing.check_role(target, ways)
        with lease.held():
            outcome = writing.write_planned(database, target, ways, lease, workers, max_rate)
    return _result(None, outcome, [*notes, *writing.left_alone(target, config, outcome)])


def _remove_side_index(side: SideIndex) -> Iterator[str]:
    """Who asked to be forgotten stays on record, or a later update would build their profiles from the logs."""
    controls = side.controls()
    forgotten = {key: control for key, control in controls.items() if control["forgotten_ms"] >= 0}
    if not forgotten:
        side.engine.find("DELETE", path(side.name))
        return
    side.write(
        Document(control_id(key), forgotten[key] | {"dismissed": []} if key in forgotten else None) for key in controls
    )
    state = side.state()
    side.publish(State(secret=state.secret, key_check=state.key_check))
    yield (
        f"'{side.name}' stays, with nothing but the keyed hashes of those who were forgotten ({len(forgotten):,}), "
        "so that no later update builds their profiles again. Delete it once their clicks have left your logs."
    )


def _remove_scripts(side: SideIndex) -> Iterator[str]:
    try:
        for name in script_ids(side.name).values():
            side.engine.find("DELETE", path("_scripts", name))
    except EngineError as error:
        if error.status != 403:
            raise
        yield "Stored scripts need a cluster privilege. If you installed them, rerun with it."


def _target(client: Any, index: str, config: Config) -> Target:
    target = Target.of(client, index, config.replace(id_field=None, category_field=None, interest_fields=None))
    check_safe(target.indices, writing=config.write_documents)
    return target


def _plan(database: Database, target: Target, ways: writing.Ways, values: pa.Table) -> int:
    """Leave the table `planned`, which takes the index to exactly these values. Returns how many writes that is."""
    database.put("snapshot", values)
    writing.refresh(target)
    read_held(database, target, "SELECT doc_id FROM snapshot")
    database.execute(
        """CREATE TABLE planned AS SELECT _index, _id, _routing, _seq_no, s.lift, s.head, s.settled, s.new_until,
             coalesce(h.lift IS DISTINCT FROM s.lift OR h.head <> s.head OR h.settled <> s.settled, false) AS changed
           FROM held h LEFT JOIN snapshot s USING (doc_id)"""
    )
    return writing.keep_safe_writes(database, ways)


def _result(version: str | None, outcome: Outcome, notes: list[str]) -> UndoResult:
    result = UndoResult(version, outcome.written, outcome.failed, outcome.failures, notes)
    if outcome.failed or outcome.stopped:
        raise writing.WriteError(outcome, result)
    return result
