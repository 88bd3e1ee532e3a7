"""`rollback`: return to the ranking before the last update."""

from dataclasses import replace
from typing import Any

from es_rank.config import Config
from es_rank.errors import RefusedError
from es_rank.publish import sharing, storage, writing
from es_rank.publish.apply import apply_rollback
from es_rank.publish.installation import Installation
from es_rank.publish.settings import settings_for
from es_rank.publish.undoing import UndoResult, undo_result, undo_target, writes_to_restore
from es_rank.publish.writing import Pace
from es_rank.tables.database import scratch_database


def rollback(
    client: Any, index: str, *, config: Config | None = None, workers: int = 2, max_rate: float | None = None
) -> UndoResult:
    """Return to the ranking and the settings before the last update, whether that update finished or not."""
    pace, config = Pace(workers, max_rate), settings_for(config, client, index)
    installation = Installation.read(undo_target(client, index, config))
    state = installation.state
    if (model := state.current if state.unfinished else state.previous) is None:
        raise RefusedError(f"'{index}' has no previous ranking. `es-rank uninstall` returns to plain relevance.")
    target = replace(installation.target, id_field=model.id_field)
    if config.write_documents:
        sharing.check_unshared(target, trust_values=True)
    with scratch_database() as database:
        values = storage.stored_values(installation.side, model)
        writes = writes_to_restore(database, target, values, state, config)
        outcome = apply_rollback(model, writes, installation, config, pace)
    return undo_result(model.version, outcome, writing.left_alone_notes(writes, outcome))
