"""The side index, which holds all that es_rank stores outside the user's documents.

Everything of one model is written under its version before the `model` document names that version, so a
reader sees all of a model or none of it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import orjson

from es_rank.dsl import Json
from es_rank.engine import bulk, scan
from es_rank.engine.client import Engine, path, with_retries
from es_rank.errors import EngineError, RefusedError
from es_rank.stored.model import Model
from es_rank.stored.names import LEASE_ID, STATE_ID, control_id, side_name
from es_rank.stored.people import Control
from es_rank.stored.state import State

OWNER = "es_rank"
_SETTINGS = {"hidden": True}
_SHARDS = {"number_of_shards": 1, "auto_expand_replicas": "0-2"}
# A matching index template applies to the side index too, so these overrule what would break it.
_MAPPINGS = {
    "dynamic": False,
    "_source": {"enabled": True, "includes": [], "excludes": []},
    "_routing": {"required": False},
    "properties": {"version": {"type": "keyword"}, "control": {"type": "boolean"}},
}


class Document(NamedTuple):
    id: str
    source: Json | None  # None deletes it


class SideIndex:
    def __init__(self, engine: Engine, index: str) -> None:
        self.engine, self.index, self.name = engine, index, side_name(index)

    def get(self, document: str) -> Json | None:
        found: Json | None = self.engine.find("GET", path(self.name, "_doc", document))
        return found

    def state(self) -> State:
        if not (found := self.get(STATE_ID)):
            return State()
        state = State.from_source(found["_source"])
        if "unfinished" not in found["_source"] and (lease := self.get(LEASE_ID)):  # format 1 kept it there
            return replace(state, unfinished=not lease["_source"].get("finished", True))
        return state

    def model(self) -> Model:
        if model := self.state().current:
            return model
        raise RefusedError(f"No model is published for '{self.index}'. Run `es-rank update` with that name.")

    def controls(self) -> dict[str, Control]:
        """By person key."""
        hits = self._matching({"query": {"term": {"control": True}}})
        return {hit["_id"].removeprefix(control_id("")): Control(**hit["_source"]) for hit in hits}

    def check_ours(self) -> bool:
        """Whether the side index exists. Raises if someone else's index has its name."""
        found = self.engine.find("GET", path(self.name))
        if found and found.get(self.name, {}).get("mappings", {}).get("_meta", {}).get("owner") != OWNER:
            raise RefusedError(
                f"'{self.name}' exists and is not es_rank's. Rename it, or use an alias of '{self.index}'."
            )
        return bool(found)

    def create(self) -> None:
        if self.check_ours():
            return
        try:
            self._create(_SETTINGS | _SHARDS)
        except EngineError as error:
            if error.status != 400:
                raise
            if "_routing" in str(error):
                raise self._spoilt_by_template("_routing") from None
            self._create(_SETTINGS)  # a serverless cluster chooses its own shards
        self._undo_template()

    def put_state(self, state: State) -> None:
        self.engine.call("PUT", path(self.name, "_doc", STATE_ID), state.to_source(), refresh=True)

    def publish(self, state: State) -> None:
        """Put the state, and delete the parts of every model that it does not name."""
        self.put_state(state)
        kept = [model.version for model in state.models]
        stale = {"bool": {"filter": {"exists": {"field": "version"}}, "must_not": {"terms": {"version": kept}}}}
        self.write(Document(hit["_id"], None) for hit in self._matching({"query": stale, "_source": False}))

    def write(self, documents: Iterable[Document], guard: Callable[[], None] = lambda: None) -> None:
        """`guard` runs before every request."""

        def send(batch: list[Document]) -> list[bulk.Result]:
            guard()
            actions = [
                bulk.action("index", {"_id": each.id}, orjson.dumps(each.source))
                if each.source
                else bulk.action("delete", {"_id": each.id})
                for each in batch
            ]
            return list(map(bulk.result_of, bulk.post(self.engine, self.name, actions), map(len, actions), strict=True))

        outcome = bulk.BulkWriter(self.name, send).write(documents)
        if outcome.failed or outcome.stopped:
            raise EngineError(f"Could not write to '{self.name}': {outcome.stopped or outcome.failures[0].reason}.")
        if outcome.written:
            self.engine.call("POST", path(self.name, "_refresh"))

    def _matching(self, body: Json) -> list[Json]:
        return with_retries(lambda: [hit for hits in scan.scroll(self.engine, self.name, body, 1000) for hit in hits])

    def _create(self, settings: Json) -> None:
        mappings = _MAPPINGS | {"_meta": {"owner": OWNER, "ranks": self.index}}
        try:
            self.engine.call("PUT", path(self.name), {"settings": {"index": settings}, "mappings": mappings})
        except EngineError as error:
            if "resource_already_exists" not in str(error):
                raise

    def _undo_template(self) -> None:
        """A template's alias would show the side index in the user's searches, and its pipelines would alter it."""
        created = self.engine.call("GET", path(self.name), flat_settings=True)[self.name]
        if any(created["mappings"].get("_source", {}).get(key) for key in ("includes", "excludes")):
            self.engine.call("DELETE", path(self.name))
            raise self._spoilt_by_template("_source")
        for alias in created.get("aliases", ()):
            self.engine.call("DELETE", path(self.name, "_alias", alias))
        if pipelines := [name for name in created["settings"] if name.endswith("_pipeline")]:
            self.engine.call("PUT", path(self.name, "_settings"), dict.fromkeys(pipelines))

    def _spoilt_by_template(self, field: str) -> RefusedError:
        """Elasticsearch does not let an index overrule these."""
        return RefusedError(f"An index template sets `{field}` for '{self.name}'. Narrow the template's pattern.")
