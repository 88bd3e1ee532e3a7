"""The side index's document `model`, which names the published ranking."""

import secrets
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from es_rank.dsl import Json
from es_rank.errors import RefusedError
from es_rank.stored.model import FORMAT, Model


class Arrivals(NamedTuple):
    """The sequence numbers at which the application wrote to one index, from one day's update until the next."""

    day: int
    after: int
    up_to: int


@dataclass(frozen=True)
class State:
    current: Model | None = None
    previous: Model | None = None
    withdrawn: Model | None = None  # by a rollback. Rankers may still be serving it, so it stays until the next update
    arrivals: Annotated[dict[str, list[Arrivals]], Field(alias="marks")] = field(default_factory=dict)  # by index UUID
    # The parameters of the exported script, for apps that read them from here.
    params: dict[str, float] = field(default_factory=dict)
    secret: str = field(default_factory=secrets.token_hex, repr=False)
    key_check: str = ""  # see `person_keys`
    # Whether the documents are part of the way from `current` to something else.
    unfinished: bool = False
    # The UUIDs of indices whose application was seen to edit a document without raising its version.
    reusing_versions: list[str] = field(default_factory=list)

    @property
    def models(self) -> list[Model]:
        """All whose parts are in the side index."""
        return [model for model in (self.current, self.previous, self.withdrawn) if model]

    def to_source(self) -> Json:
        source: Json = _STATE.dump_python(self, mode="json", by_alias=True)
        return source

    @classmethod
    def from_source(cls, source: Json) -> State:
        current, previous = source["current"], source["previous"]
        models = {"current": current and _upgraded(current), "previous": previous and _upgraded(previous)}
        # Format 1 kept the key check in the model.
        key_check = {"key_check": current["key_check"]} if "key_check" not in source else {}
        return _STATE.validate_python(source | models | key_check)


_STATE = TypeAdapter(State)


def _upgraded(model: Json) -> Json:
    if (found := model["format"]) > FORMAT:
        raise RefusedError(f"The model has format {found}, and this es_rank reads up to {FORMAT}. Upgrade it.")
    return {"has_format_1_values": found == 1} | model
