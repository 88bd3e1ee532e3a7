"""The stored scripts that `export --install` puts in the cluster."""

from collections.abc import Iterator

from es_rank.engine.client import path
from es_rank.engine.side import SideIndex
from es_rank.errors import EngineError
from es_rank.scoring.popularity import painless
from es_rank.stored.model import FORMAT, Model
from es_rank.stored.names import script_ids


def migrate_script(side: SideIndex, model: Model | None) -> Iterator[str]:
    """A script that format 1 exported reads only format 1's object. Yields a note if it may still do so."""
    if model is None or model.format == FORMAT:
        return
    endpoint = path("_scripts", script_ids(side.name)["popularity"])
    try:
        if found := side.engine.find("GET", endpoint):
            transform = "log" if "log_p99" in found["script"]["source"] else "saturation"
            source = painless(transform, model.value_fields)
            side.engine.call("PUT", endpoint, {"script": {"lang": "painless", "source": source}})
    except EngineError as error:
        if error.status != 403:
            raise
        yield "This role cannot read stored scripts. If you installed es_rank's, run `es-rank export --install` now."


def remove_scripts(side: SideIndex) -> Iterator[str]:
    """Yields a note if they may still be there."""
    try:
        for name in script_ids(side.name).values():
            side.engine.find("DELETE", path("_scripts", name))
    except EngineError as error:
        if error.status != 403:
            raise
        yield "Stored scripts need a cluster privilege. If you installed them, rerun with it."
