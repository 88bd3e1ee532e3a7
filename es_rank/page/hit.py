"""One search hit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from es_rank.dsl import Json
from es_rank.stored.values import NEUTRAL


@dataclass(slots=True, eq=False)
class Hit:
    identity: Hashable  # of its document, or of its family if the search collapses
    key: str  # the id that logs use
    score: float
    relevance: float
    multiplier: float = 1.0
    parts: dict[str, float] = field(default_factory=dict)
    lift: float = NEUTRAL
    head: bool = False
    settled: bool = False
    new: bool = False  # known only in a window: otherwise a filter finds new documents
    keys: Sequence[str] = ()  # all of its logged ids
    family_key: str | None = None
    pinned: bool = False
    interests: Sequence[str] = ()
    moved_by: str | None = None
    slot: str = "organic"
    propensity: float = 1.0
    swapped: bool = False
    cursor: list[object] | None = None  # in place of its sort values, should it end a page
    raw: Json = field(default_factory=dict)

    @property
    def pair_key(self) -> str:
        """The logged id under which the query's evidence for it is kept."""
        return self.family_key or self.key


class Ranked(NamedTuple):
    """The start of a list, and whether that is all of it."""

    hits: list[Hit]
    complete: bool
