"""The published ranking for use elsewhere: in the user's own indexer, in a file, or as stored scripts."""

from typing import Any

from es_rank.config import Config
from es_rank.dsl import Json
from es_rank.engine.client import Engine, path
from es_rank.engine.index import describe
from es_rank.engine.side import SideIndex
from es_rank.publish.current_values import CurrentValues
from es_rank.scoring.exported import exported


def current_values(client: Any, index: str) -> CurrentValues:
    """The values of the published model. Empty before the first update."""
    return CurrentValues.read(SideIndex(Engine(client), index))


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
