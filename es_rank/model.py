"""What an update publishes and a search reads."""

import hashlib
import unicodedata
from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple

from es_rank.errors import RefusedError

# The version of everything kept in the engine: the document fields and the side index.
FORMAT = 1

OBJECT = "es_rank"
FIELDS = {
    "lift": {"type": "float"},
    "head": {"type": "boolean"},  # at or above the 80th percentile of decayed clicks
    "settled": {"type": "boolean"},  # shown enough to need no more exploring
    "new_until": {"type": "integer"},
}
LIFT, HEAD, SETTLED, NEW_UNTIL = (f"{OBJECT}.{name}" for name in FIELDS)
MAPPING = {OBJECT: {"properties": FIELDS}}

# A lift is a rate over the global prior, so 1 is neutral whatever the traffic or the model.
NEUTRAL = 1.0
MAX_LIFT = 1e9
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
class Model:
    """One published ranking."""

    version: str
    day: int  # the day that ages count from, in days since 1970
    fit: Fit
    id_field: str | None = None
    shards: int = 1
    max_window: int = MAX_DEPTH
    has_search_pipeline: bool = False
    query_buckets: int = 0
    people_buckets: int = 0
    value_parts: int = 0
    interest_fields: list[str] = field(default_factory=list)
    # The hash of an empty user id, which shows whether a reader has the right key.
    key_check: str = ""
    recent_clicks: float = 0.0
    # By index, the spans of sequence numbers (after, up to) in which new documents were written.
    new_spans: dict[str, list[list[int]]] = field(default_factory=dict)

    @property
    def date(self) -> date:
        return date_of(self.day)

    def documents(self, ids: list[str]) -> dict[str, Any]:
        return with_ids(self.id_field, ids)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT} | asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Model":
        fields = dict(stored)
        if (found := fields.pop("format")) != FORMAT:
            raise RefusedError(f"The model has format {found}, and this es_rank reads {FORMAT}. Upgrade it.")
        return cls(fit=Fit(**fields.pop("fit")), **fields)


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


def interest_name(field: str, value: object) -> str:
    return f"{field.removesuffix('.keyword')}={value}"


def query_key(normalised: str) -> str:
    return hashlib.sha256(normalised.encode(errors="replace")).hexdigest()[:32]
