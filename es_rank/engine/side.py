"""The side index, which holds all that es_rank stores outside the user's documents.

Everything of one model is written under its version before the `model` document names that version, so a
reader sees all of a model or none of it.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from es_rank.engine import scan
from es_rank.engine.client import Engine, Json, path, patiently
from es_rank.errors import EngineError, RefusedError
from es_rank.model import Model

PREFIX = "es_rank-"
STATE_ID = "model"
Marks = dict[str, list[list[int]]]  # by index UUID; jobs/arrivals.py keeps them
_OWNED = {"owner": "es_rank"}
_DEFINITION = {
    "settings": {"index": {"hidden": True, "number_of_shards": 1, "auto_expand_replicas": "0-2"}},
    "mappings": {
        "_meta": _OWNED,
        "dynamic": False,
        "properties": {"version": {"type": "keyword"}, "control": {"type": "boolean"}},
    },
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


def person_key(secret: str, user_id: str, model: Model) -> str:
    key_of = keyed_hash(secret)
    if key_of("") != model.key_check:
        raise RefusedError("ES_RANK_USER_KEY is not the one that the last update had. Set the same key everywhere.")
    return key_of(user_id)


def part_id(model: Model, table: str, part: int) -> str:
    return f"{model.version}-{table}-{part}"


@dataclass(frozen=True)
class State:
    current: Model | None = None
    previous: Model | None = None
    marks: Marks = field(default_factory=dict)
    # The parameters of the exported script, for apps that read them from here.
    params: dict[str, float] = field(default_factory=dict)
    secret: str = field(default_factory=secrets.token_hex, repr=False)

    def to_dict(self) -> Json:
        models = {"current": self.current, "previous": self.previous}
        return {name: model and model.to_dict() for name, model in models.items()} | {
            "marks": self.marks,
            "params": self.params,
            "secret": self.secret,
        }

    @classmethod
    def from_dict(cls, stored: Json) -> "State":
        current, previous = (stored[name] and Model.from_dict(stored[name]) for name in ("current", "previous"))
        return cls(current, previous, stored["marks"], stored["params"], stored["secret"])


class SideIndex:
    def __init__(self, engine: Engine, index: str) -> None:
        self.engine, self.index, self.name = engine, index, side_name(index)

    def get(self, document: str) -> Json | None:
        found: Json | None = self.engine.find("GET", path(self.name, "_doc", document))
        return found

    def state(self) -> State:
        found = self.get(STATE_ID)
        return State.from_dict(found["_source"]) if found else State()

    def model(self) -> Model:
        if model := self.state().current:
            return model
        raise RefusedError(f"No model is published for '{self.index}'. Run `es-rank update` with that name.")

    def controls(self) -> dict[str, Json]:
        """By person key."""
        pages = patiently(
            lambda: list(scan.pages(self.engine, self.name, {"query": {"term": {"control": True}}}, 5000))
        )
        return {hit["_id"].removeprefix(control_id("")): hit["_source"] for hits in pages for hit in hits}

    def check_ours(self) -> bool:
        """Whether the side index exists. Raises if someone else's index has its name."""
        found = self.engine.find("GET", path(self.name))
        if found and found.get(self.name, {}).get("mappings", {}).get("_meta") != _OWNED:
            raise RefusedError(
                f"'{self.name}' exists and is not es_rank's. Rename it, or use an alias of '{self.index}'."
            )
        return bool(found)

    def create(self) -> None:
        if not self.check_ours():
            try:
                self.engine.call("PUT", path(self.name), _DEFINITION)
            except EngineError as error:
                if "resource_already_exists" not in str(error):
                    raise

    def publish(self, state: State) -> None:
        self.engine.call("PUT", path(self.name, "_doc", STATE_ID), state.to_dict(), refresh=True)
        kept = [model.version for model in (state.current, state.previous) if model]
        stale = {"bool": {"filter": {"exists": {"field": "version"}}, "must_not": {"terms": {"version": kept}}}}
        self.engine.call(
            "POST", path(self.name, "_delete_by_query"), {"query": stale}, conflicts="proceed", refresh=True
        )
