"""One search hit."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from es_rank.dsl import Json
from es_rank.stored.values import NEUTRAL


@dataclass(slots=True, eq=False)
class Hit:
    identity: Hashable
    key: str  # the id that logs use
    score: float
    relevance: float
    multiplier: float = 1.0
    parts: dict[str, float] = field(default_factory=dict)
    lift: float = NEUTRAL
    head: bool = False
    settled: bool = False
    new: bool = False  # known only offline: a search finds new documents by a filter
    pinned: bool = False
    interests: Sequence[str] = ()
    moved_by: str | None = None
    slot: str = "organic"
    propensity: float = 1.0
    swapped: bool = False
    raw: Json = field(default_factory=dict)


class Ranked(NamedTuple):
    """The start of a list, and whether that is all of it."""

    hits: list[Hit]
    complete: bool
