"""The published values, for the user's own indexer."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from es_rank.catalogue.value_columns import PLAIN_VALUE_COLUMNS
from es_rank.dsl import Json
from es_rank.engine.index import add_mapping, describe
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.publish.storage import stored_values
from es_rank.stored.model import FORMAT
from es_rank.stored.values import OBJECT, Values, without_values
from es_rank.tables.database import scratch_database


@dataclass(frozen=True)
class CurrentValues:
    """Each document's `_es_rank` object, by logged id."""

    by_id: dict[str, Json]

    @classmethod
    def read(cls, side: SideIndex) -> CurrentValues:
        if (model := side.state().current) is None:
            return cls({})
        if model.format < FORMAT:
            _map_values(side)
        with scratch_database() as database:
            values = database.put("values", stored_values(side, model))
            rows = database.stream(f"SELECT doc_id, {PLAIN_VALUE_COLUMNS} FROM {values} ORDER BY doc_id")
            return cls({doc_id: Values(*fields).to_source() for doc_id, *fields in rows})

    def add_to(self, source: Mapping[str, Any], doc_id: str | int) -> Json:
        """A copy of a document with its current values, or with none if it is neutral. `doc_id` is its logged id."""
        document = without_values(dict(source))
        values = self.by_id.get(str(doc_id))
        return document | {OBJECT: dict(values)} if values else document

    def save(self, file: str | os.PathLike[str]) -> None:
        """JSON Lines of {"doc_id": ..., "_es_rank": {...}}."""
        with Path(file).open("wb") as lines:
            lines.writelines(orjson.dumps({"doc_id": key, OBJECT: own}) + b"\n" for key, own in self.by_id.items())


def _map_values(side: SideIndex) -> None:
    """No update has mapped the new object yet, and a strict mapping would reject the caller's documents."""
    try:
        add_mapping(side.engine, describe(side.engine, side.index))
    except EngineError as error:
        if error.status == 403:
            raise RefusedError(f"'{side.index}' does not map `{OBJECT}` yet. Run `es-rank update` once.") from None
        if error.status != 404:
            raise
