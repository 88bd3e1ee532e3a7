"""`uninstall`: remove all that es_rank has put in the cluster."""

from dataclasses import replace
from typing import Any

from es_rank.catalogue.value_columns import VALUES_BY_ID
from es_rank.config import Config
from es_rank.engine.bulk import Outcome
from es_rank.engine.client import Engine
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError
from es_rank.publish import sharing, writing
from es_rank.publish.installation import Installation
from es_rank.publish.removal import remove_side_index
from es_rank.publish.scripts import remove_scripts
from es_rank.publish.settings import settings_for
from es_rank.publish.undoing import UndoResult, undo_result, undo_target, writes_to_restore
from es_rank.publish.writing import Pace
from es_rank.tables.database import scratch_database


def uninstall(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Remove es_rank's values, stored scripts and side index. The engine cannot drop the empty mapping."""
    pace, config = Pace(workers, max_rate), settings_for(config, client, index)
    side = SideIndex(Engine(client), index)
    is_installed = side.check_ours()
    try:
        target = undo_target(client, index, config)
    except EngineError as error:
        if not (error.status == 404 and is_installed):
            raise
        result = undo_result(None, Outcome(), [f"'{index}' no longer exists, so only what es_rank stored was removed."])
    else:
        result = _remove_values(Installation.read(target), config, pace)
    return replace(result, notes=[*result.notes, *remove_side_index(side), *remove_scripts(side)])


def _remove_values(installation: Installation, config: Config, pace: Pace) -> UndoResult:
    target, lease = installation.target, installation.lease
    shared = sharing.shared_documents(target) or {}
    notes = [f"Any documents that '{name}' ranks too keep their values." for name in shared]
    if any("filter" in index.aliases.get(target.name, {}) for index in target.indices):
        notes.append("Documents that have left the alias's filter keep any values. Uninstall from the index for those.")
    if not config.write_documents:
        notes.append("write_documents is false, so the values stay until your indexer writes without them.")
    with scratch_database() as database:
        unshared = replace(target, excluded=list(shared.values()))
        writes = writes_to_restore(database, unshared, VALUES_BY_ID.empty_table(), installation.state, config)
        writing.check_role(writes)
        with lease.held():
            outcome = writing.write(writes, lease, pace)
    return undo_result(None, outcome, [*notes, *writing.left_alone_notes(writes, outcome)])
