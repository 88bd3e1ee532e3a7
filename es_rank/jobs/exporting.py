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
from es_rank.engine.client import Engine, Json, path
from es_rank.engine.index import describe
from es_rank.engine.side import SideIndex
from es_rank.jobs.storage import stored_values
from es_rank.model import OBJECT
from es_rank.scoring.export import exported


@dataclass(frozen=True)
class Values:
    """Each document's `es_rank` object, by logged id."""

    by_id: dict[str, Json]

    def add_to(self, source: Mapping[str, Any], doc_id: str | int) -> Json:
        """A copy of a document with its current values, or with none if it is neutral."""
        document = {name: value for name, value in source.items() if name != OBJECT}
        values = self.by_id.get(str(doc_id))
        return document | {OBJECT: dict(values)} if values else document

    def save(self, file: str | os.PathLike[str]) -> None:
        """JSON Lines of {"doc_id": ..., "es_rank": {...}}."""
        with Path(file).open("wb") as lines:
            lines.writelines(orjson.dumps({"doc_id": key, OBJECT: own}) + b"\n" for key, own in self.by_id.items())


def current_values(client: Any, index: str) -> Values:
    """The values of the published model. Empty before the first update."""
    side = SideIndex(Engine(client), index)
    if (model := side.state().current) is None:
        return Values({})
    table = stored_values(side, model)
    # Through text, so that 1.2 does not become 1.2000000477.
    table = table.set_column(1, "lift", pc.cast(pc.cast(table["lift"], pa.string()), pa.float64()))
    return Values(
        {
            row.pop("doc_id"): {name: value for name, value in row.items() if value is not None}
            for row in table.to_pylist()
        }
    )


def export(client: Any, index: str, *, config: Config | None = None, install: bool = False) -> Json:
    """Stored scripts and a search template that give the document boost. `install` stores them."""
    engine = Engine(client)
    describe(engine, index)
    side = SideIndex(engine, index)
    bundle = exported(config or Config(), side.model(), side.name)
    for name, script in bundle["scripts"].items() if install else ():
        engine.call("PUT", path("_scripts", name), script)
    return bundle
