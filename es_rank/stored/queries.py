"""What is stored about one query, and under which spelling."""

import hashlib
import unicodedata
from typing import NamedTuple

from pydantic import TypeAdapter

MAX_QUERY_LENGTH = 1000


class QueryEvidence(NamedTuple):
    """Decayed clicks and examinations of the documents shown for one query."""

    ids: list[str]
    clicks: list[float]
    examinations: list[float]
    entropy: float = 0.0  # of its clicks, in bits
    ambiguity: float = 0.0  # the share of `lambda_max` that it may use

    @classmethod
    def from_json(cls, stored: str) -> "QueryEvidence":
        return _EVIDENCE.validate_json(stored)


_EVIDENCE = TypeAdapter(QueryEvidence)
NO_EVIDENCE = QueryEvidence([], [], [])


def normalise_query(query: str | None) -> str:
    """The one spelling under which a query's evidence is counted, stored and looked up."""
    if query is None or len(query) > MAX_QUERY_LENGTH:
        return ""
    return " ".join(unicodedata.normalize("NFKC", query).casefold().split())


def normalise_scope(scope: str | None) -> str | None:
    """None is no scope, which stands for all of them."""
    return normalise_query(scope) or None


def query_key(normalised: str) -> str:
    return hashlib.sha256(normalised.encode(errors="replace")).hexdigest()[:32]
