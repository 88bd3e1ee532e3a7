"""What an update publishes and a search reads."""

import hashlib
import unicodedata
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from es_rank.config import Config
from es_rank.errors import RefusedError
from es_rank.values import ValueFields

# The version of everything kept in the engine: the document fields and the side index. A reader ignores the keys
# that it does not know and has a default for each that it misses, so only a changed meaning needs a new format.
FORMAT = 2

MAX_QUERY_LENGTH = 1000
MAX_DEPTH = 10_000  # the engine's default limit on from + size, and on a rescore window
SLOTS = ("organic", "tail", "explore")


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(days=day)


def day_of(when: date) -> int:
    return (when - date(1970, 1, 1)).days


@dataclass(frozen=True)
class Fit:
    """The parameters fitted to the logs. `k` and `p99` are in the unit of `prior`."""

    basis: Literal["rate", "count"]
    prior: float
    strength: float
    k: float
    p99: float
    pair_prior: float
    pair_strength: float
    examination: list[float]


@dataclass(frozen=True)
class Write:
    """One write of one of the user's documents."""

    index: str
    id: str
    seq_no: int


@dataclass(frozen=True)
class Model:
    """One published ranking."""

    version: str
    day: int  # the day that ages count from, in days since 1970
    fit: Fit
    format: int = FORMAT
    settings: dict[str, Any] | None = None  # format 1 has none
    id_field: str | None = None
    shards: int = 1
    max_window: int = MAX_DEPTH
    has_search_pipeline: bool = False
    has_source: bool = True
    has_format_1_values: bool = False
    inference_fields: list[str] = field(default_factory=list)
    query_buckets: int = 0
    people_buckets: int = 0
    value_parts: int = 0
    interest_fields: list[str] = field(default_factory=list)
    recent_clicks: float = 0.0
    # By index, the spans of sequence numbers (after, up to) in which new documents were written.
    new_spans: dict[str, list[list[int]]] = field(default_factory=dict)
    # A point in time that does not see these was opened before this model was published.
    last_writes: list[Write] = field(default_factory=list)

    @property
    def date(self) -> date:
        return date_of(self.day)

    @cached_property
    def config(self) -> Config | None:
        """The settings that the update had."""
        if self.settings is None:
            return None
        return Config(**{name: value for name, value in self.settings.items() if name in Config.model_fields})

    @cached_property
    def value_fields(self) -> ValueFields:
        return ValueFields(self.has_format_1_values)

    def documents(self, ids: list[str]) -> dict[str, Any]:
        return with_ids(self.id_field, ids)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Model":
        if (found := stored["format"]) not in range(1, FORMAT + 1):
            raise RefusedError(f"The model has format {found}, and this es_rank reads up to {FORMAT}. Upgrade it.")
        return _MODEL.validate_python({"has_format_1_values": found == 1} | stored)


_MODEL = TypeAdapter(Model)


class QueryEvidence(NamedTuple):
    """Decayed clicks and examinations of the documents shown for one query."""

    ids: list[str]
    clicks: list[float]
    examinations: list[float]
    entropy: float = 0.0  # of its clicks, in bits
    ambiguity: float = 0.0  # the share of `lambda_max` that it may use


NO_EVIDENCE = QueryEvidence([], [], [])


def normalise_query(query: str | None) -> str:
    """The one spelling under which a query's evidence is counted, stored and looked up."""
    if query is None or len(query) > MAX_QUERY_LENGTH:
        return ""
    return " ".join(unicodedata.normalize("NFKC", query).casefold().split())


def with_ids(id_field: str | None, ids: list[str]) -> dict[str, Any]:
    """A filter for the documents with these logged ids."""
    return {"terms": {id_field: ids}} if id_field else {"ids": {"values": ids}}


def filter_for(hits: list[dict[str, Any]]) -> dict[str, Any]:
    """A filter for these very hits. An id may repeat in another index, or under another routing value."""
    ids: dict[tuple[str, str | None], list[str]] = {}
    for hit in hits:
        ids.setdefault((hit["_index"], hit.get("_routing")), []).append(hit["_id"])
    groups = []
    for (index, routing), values in ids.items():
        unrouted = {"bool": {"must_not": {"exists": {"field": "_routing"}}}}
        routed = unrouted if routing is None else {"term": {"_routing": routing}}
        groups.append({"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": values}}, routed]}})
    return {"bool": {"should": groups}}


def interest_name(field: str, value: object) -> str:
    return f"{field.removesuffix('.keyword')}={value}"


def query_key(normalised: str) -> str:
    return hashlib.sha256(normalised.encode(errors="replace")).hexdigest()[:32]
