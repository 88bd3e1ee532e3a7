"""What is stored about one query, and under which spelling."""

import hashlib
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import TypeAdapter

MAX_QUERY_LENGTH = 1000


class PairEvidence(NamedTuple):
    clicks: float
    examinations: float
    people: float
    resting: bool


class QueryEvidence(NamedTuple):
    """Decayed evidence on the documents shown for one query. Format 1 has no `people` or `resting`."""

    ids: list[str]
    clicks: list[float]  # with what carts and purchases add
    examinations: list[float]
    entropy: float = 0.0  # of its clicks, in bits
    ambiguity: float = 0.0  # the share of `lambda_max` that it may use
    people: Sequence[float] = ()  # who chose each
    resting: Sequence[bool] = ()  # whether each was shown lately

    def by_id(self) -> dict[str, PairEvidence]:
        people, resting = self.people or self.clicks, self.resting or [False] * len(self.ids)
        pairs = map(PairEvidence, self.clicks, self.examinations, people, resting, strict=True)
        return dict(zip(self.ids, pairs, strict=True))

    def with_pairs(self, by_id: Mapping[str, PairEvidence]) -> QueryEvidence:
        clicks, examinations, people, resting = map(list, zip(*by_id.values(), strict=True))
        return self._replace(ids=list(by_id), clicks=clicks, examinations=examinations, people=people, resting=resting)

    @classmethod
    def from_json(cls, stored: str) -> QueryEvidence:
        return _EVIDENCE.validate_json(stored)


_EVIDENCE = TypeAdapter(QueryEvidence)
NO_EVIDENCE = QueryEvidence([], [], [])


def normalise_query(query: str | None) -> str:
    """The one spelling under which a query's evidence is counted, stored and looked up."""
    if query is None or len(query) > MAX_QUERY_LENGTH:
        return ""
    return " ".join(unicodedata.normalize("NFKC", query).casefold().split())


def normalise_scope(scope: object) -> str | None:
    """None is no scope, which stands for all of them. A number, such as a tenant's, is the same as its text."""
    return None if scope is None else normalise_query(str(scope)) or None


def query_key(normalised: str, scope: str | None = None) -> str:
    # No normalised text holds a line break.
    text = normalised if scope is None else f"{normalised}\n{scope}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
