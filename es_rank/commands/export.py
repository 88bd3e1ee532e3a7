"""The published ranking for use elsewhere: in the user's own indexer, in a file, or as stored scripts."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.client import Engine, path
from es_rank.engine.index import add_mapping, describe
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError, RefusedError
from es_rank.publish.storage import stored_values
from es_rank.scoring.exported import exported
from es_rank.stored.model import FORMAT
from es_rank.stored.values import OBJECT, Values, without_values


@dataclass(frozen=True)
class CurrentValues:
    """Each document's `_es_rank` object, by logged id."""

    by_id: dict[str, Json]

    def add_to(self, source: Mapping[str, Any], doc_id: str | int) -> Json:
        """A copy of a document with its current values, or with none if it is neutral."""
        document = without_values(dict(source))
        values = self.by_id.get(str(doc_id))
        return document | {OBJECT: dict(values)} if values else document

    def save(self, file: str | os.PathLike[str]) -> None:
        """JSON Lines of {"doc_id": ..., "_es_rank": {...}}."""
        with Path(file).open("wb") as lines:
            lines.writelines(orjson.dumps({"doc_id": key, OBJECT: own}) + b"\n" for key, own in self.by_id.items())


def current_values(client: Any, index: str) -> CurrentValues:
    """The values of the published model. Empty before the first update."""
    side = SideIndex(Engine(client), index)
    if (model := side.state().current) is None:
        return CurrentValues({})
    if model.format < FORMAT:
        _map_values(side)
    table = stored_values(side, model)
    # Through text, a lift of 1.2 does not become 1.2000000477.
    table = table.set_column(1, "lift", pc.cast(pc.cast(table["lift"], pa.string()), pa.float64()))
    return CurrentValues({row.pop("doc_id"): Values(**row).to_source() for row in table.to_pylist()})


def export(client: Any, index: str, *, config: Config | None = None, install: bool = False) -> Json:
    """Stored scripts and a search template that give the document boost. `install` stores them."""
    engine = Engine(client)
    describe(engine, index)
    side = SideIndex(engine, index)
    model = side.model()
    bundle = exported(config or model.config or Config(), model, side.name)
    for name, script in bundle["scripts"].items() if install else ():
        engine.call("PUT", path("_scripts", name), script)
    return bundle


def _map_values(side: SideIndex) -> None:
    """No update has mapped the new object yet, and a strict mapping would reject the caller's documents."""
    try:
        add_mapping(side.engine, describe(side.engine, side.index))
    except EngineError as error:
        if error.status == 403:
            raise RefusedError(
                f"'{side.index}' has no mapping for `{OBJECT}` yet. Run `es-rank update` once."
            ) from None
        if error.status != 404:
            raise
