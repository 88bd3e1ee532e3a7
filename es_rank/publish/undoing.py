"""What `rollback` and `uninstall` share."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from es_rank.catalogue.contents import read_contents
from es_rank.catalogue.target import Target
from es_rank.config import Config
from es_rank.engine.bulk import Failure, Outcome
from es_rank.engine.safety import check_safe
from es_rank.publish.plan import plan_restore
from es_rank.publish.writing import WriteError, WritePlan
from es_rank.stored.state import State
from es_rank.tables.database import Database


@dataclass(frozen=True)
class UndoResult:
    version: str | None  # the model now published
    written: int
    failed: int
    failures: list[Failure]
    notes: list[str]


def undo_target(client: Any, index: str, config: Config) -> Target:
    """Undoing must work even if the fields that the settings name are gone."""
    target = Target.of(client, index, config.replace(id_field=None, category_field=None, interest_fields=None))
    check_safe(target.indices, writing=config.write_documents)
    return target


def writes_to_restore(
    database: Database, target: Target, values_by_id: pa.Table, state: State, config: Config
) -> WritePlan:
    values = database.put("values", values_by_id)
    target.refresh()
    contents = read_contents(target, database.create("ids", f"SELECT doc_id FROM {values}"))
    return plan_restore(contents, values, state, config)


def undo_result(version: str | None, outcome: Outcome, notes: list[str]) -> UndoResult:
    """Raises if any write did not land."""
    result = UndoResult(version, outcome.written, outcome.failed, outcome.failures, notes)
    if not outcome.is_complete:
        raise WriteError(outcome, result)
    return result
