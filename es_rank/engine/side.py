"""The side index, which holds all that es_rank stores outside the user's documents.

Everything of one model is written under its version before the `model` document names that version, so a
reader sees all of a model or none of it.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import orjson

from es_rank.engine import bulk, scan
from es_rank.engine.client import Engine, Json, path, with_retries
from es_rank.errors import EngineError, RefusedError
from es_rank.model import Model

PREFIX = "es_rank-"
STATE_ID, LEASE_ID = "model", "lease"
OWNER = "es_rank"
Marks = dict[str, list[list[int]]]  # by index UUID; jobs/arrivals.py keeps them
_SETTINGS = {"hidden": True}
_SHARDS = {"number_of_shards": 1, "auto_expand_replicas": "0-2"}
# A matching index template applies to the side index too, so these overrule what would break it.
_MAPPINGS = {
    "dynamic": False,
    "_source": {"enabled": True, "includes": [], "excludes": []},
    "_routing": {"required": False},
    "properties": {"version": {"type": "keyword"}, "control": {"type": "boolean"}},
}


def side_name(index: str) -> str:
    if re.fullmatch(r"[a-z0-9._-]{1,200}", index):
        return PREFIX + index
    return PREFIX + hashlib.sha256(index.encode()).hexdigest()[:16]


def bucket_id(model: Model, key: str) -> str:
    """Queries share documents, which makes publishing them many times faster."""
    return f"{model.version}-queries-{int(key, 16) % model.query_buckets}"


def people_bucket_id(model: Model, key: str) -> str:
    return f"{model.version}-people-{int(key, 16) % model.people_buckets}"


def control_id(key: str) -> str:
    """What a person has dismissed or had forgotten outlives every model."""
    return f"control-{key}"


def keyed_hash(secret: str) -> Callable[[str], str]:
    """With ES_RANK_USER_KEY set, the side index alone is not enough to test a guess at an id."""
    key = (secret + os.environ.get("ES_RANK_USER_KEY", "")).encode()
    return lambda user_id: hmac.digest(key, user_id.strip().encode(errors="replace"), "sha256")[:16].hex()


def person_key(secret: str, user_id: str, key_check: str) -> str:
    key_of = keyed_hash(secret)
    if key_of("") != key_check:
        raise RefusedError("ES_RANK_USER_KEY is not the one that the last update had. Set the same key everywhere.")
    return key_of(user_id)


def part_id(model: Model, table: str, part: int) -> str:
    return f"{model.version}-{table}-{part}"


@dataclass(frozen=True)
class State:
    """The document `model`."""

    current: Model | None = None
    previous: Model | None = None
    marks: Marks = field(default_factory=dict)
    # The parameters of the exported script, for apps that read them from here.
    params: dict[str, float] = field(default_factory=dict)
    secret: str = field(default_factory=secrets.token_hex, repr=False)
    # The hash of an empty user id, which shows whether a reader has the right key.
    key_check: str = ""
    # Whether the documents are part of the way from `current` to something else.
    unfinished: bool = False

    @property
    def models(self) -> list[Model]:
        return [model for model in (self.current, self.previous) if model]

    def to_dict(self) -> Json:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Json) -> "State":
        current, previous = (stored.get(name) and Model.from_dict(stored[name]) for name in ("current", "previous"))
        key_check = stored["key_check"] if "key_check" in stored else stored["current"]["key_check"]  # format 1
        unfinished = stored.get("unfinished", False)
        return cls(current, previous, stored["marks"], stored["params"], stored["secret"], key_check, unfinished)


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
        state = State.from_dict(found["_source"])
        if "unfinished" not in found["_source"] and (lease := self.get(LEASE_ID)):  # format 1 kept it there
            return replace(state, unfinished=not lease["_source"].get("finished", True))
        return state

    def model(self) -> Model:
        if model := self.state().current:
            return model
        raise RefusedError(f"No model is published for '{self.index}'. Run `es-rank update` with that name.")

    def controls(self) -> dict[str, Json]:
        """By person key."""
        hits = self._matching({"query": {"term": {"control": True}}})
        return {hit["_id"].removeprefix(control_id("")): hit["_source"] for hit in hits}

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
            self._create(_SETTINGS)  # a serverless cluster chooses its own shards
        self._undo_template()

    def put_state(self, state: State) -> None:
        self.engine.call("PUT", path(self.name, "_doc", STATE_ID), state.to_dict(), refresh=True)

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
            return list(map(bulk.result_of, bulk.post(self.engine, self.name, actions), map(len, actions)))

        outcome = bulk.BulkWriter(self.name, send).write(documents)
        if outcome.failed or outcome.stopped:
            raise EngineError(f"Could not write to '{self.name}': {outcome.stopped or outcome.failures[0].reason}.")
        if outcome.written:
            self.engine.call("POST", path(self.name, "_refresh"))

    def _matching(self, body: Json) -> list[Json]:
        return with_retries(lambda: [hit for hits in scan.pages(self.engine, self.name, body, 1000) for hit in hits])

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
        for alias in created.get("aliases", ()):
            self.engine.call("DELETE", path(self.name, "_alias", alias))
        if pipelines := [name for name in created["settings"] if name.endswith("_pipeline")]:
            self.engine.call("PUT", path(self.name, "_settings"), dict.fromkeys(pipelines))
